defmodule StructUpdates do
  @moduledoc "Casts and validates parameters into nested structs, as a web form does."

  defmodule Address do
    defstruct street: "", city: "", visits: 0
  end

  defmodule User do
    defstruct id: nil, name: "", age: 0, roles: [], address: %Address{}
  end

  defmodule Changeset do
    defstruct data: nil, changes: %{}, errors: [], valid?: true
  end

  @fields [id: "id", name: "name", age: "age"]

  def run(scale) do
    Enum.reduce(1..(scale * 30_000), 0, fn n, sum ->
      case register(%{"id" => n, "name" => "user #{rem(n, 1000)}", "age" => rem(n, 130)}) do
        {:ok, user} -> sum + user.age + user.address.visits + length(user.roles)
        {:error, changeset} -> sum + length(Keyword.get_values(changeset.errors, :age))
      end
    end)
  end

  defp register(params) do
    changeset =
      %User{}
      |> cast(params)
      |> validate(:age, &(&1 in 18..120), "is out of range")
      |> validate(:name, &(not String.ends_with?(&1, "13")), "is taken")

    with %Changeset{valid?: true, data: data, changes: changes} <- changeset do
      user = struct!(data, changes)
      user = update_in(user.address.visits, &(&1 + rem(user.id, 7)))
      {:ok, put_in(%{user | roles: [:member | user.roles]}, [Access.key!(:address), Access.key!(:city)], "Oslo")}
    else
      invalid -> {:error, invalid}
    end
  end

  defp cast(data, params) do
    changes = for {field, key} <- @fields, Map.has_key?(params, key), into: %{}, do: {field, params[key]}
    %Changeset{data: data, changes: changes}
  end

  defp validate(%Changeset{} = changeset, field, check, message) do
    if check.(Map.fetch!(changeset.changes, field)),
      do: changeset,
      else: %{changeset | valid?: false, errors: [{field, message} | changeset.errors]}
  end
end
