defmodule ProtocolDispatch do
  @moduledoc "Renders documents through a protocol of its own, `String.Chars` and `Inspect`."

  defprotocol Html do
    def render(value)
  end

  defmodule Tag do
    defstruct [:name, attributes: [], children: []]
  end

  defmodule Money do
    defstruct [:cents, :currency]
  end

  defimpl String.Chars, for: Money do
    def to_string(%{cents: cents, currency: currency}),
      do: "#{div(cents, 100)}.#{String.pad_leading("#{rem(cents, 100)}", 2, "0")} #{currency}"
  end

  defimpl Html, for: Tag do
    def render(%{name: name, attributes: attributes, children: children}) do
      attributes = for {key, value} <- attributes, do: [" #{key}=\"", Html.render(value), ?"]
      ["<#{name}", attributes, ?>, Html.render(children), "</#{name}>"]
    end
  end

  defimpl Html, for: List do
    def render(values), do: Enum.map(values, &Html.render/1)
  end

  defimpl Html, for: BitString do
    def render(text), do: for(<<byte <- text>>, do: escape(byte))

    defp escape(?<), do: "&lt;"
    defp escape(?&), do: "&amp;"
    defp escape(byte), do: byte
  end

  defimpl Html, for: [Atom, Integer, Date, Money] do
    def render(value), do: to_string(value)
  end

  defimpl Html, for: Tuple do
    def render(value), do: Html.render(inspect(value))
  end

  def run(scale) do
    Enum.reduce(1..(scale * 250), 0, fn page, sum ->
      :erlang.crc32(sum, Html.render(%Tag{name: :table, children: Enum.map(page..(page + 19), &row/1)}))
    end)
  end

  defp row(n) do
    cells = [n, "fish & chips <#{n}>", %Money{cents: n * 37, currency: :EUR}, Date.add(~D[2020-01-01], n), {:ok, n}]
    %Tag{name: :tr, attributes: [id: n, class: :row], children: Enum.map(cells, &%Tag{name: :td, children: [&1]})}
  end
end
