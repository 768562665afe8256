defmodule EnumReports do
  @moduledoc "Groups, sorts and sums rows with `Enum`, `Map`, `MapSet` and comprehensions."

  @regions [:north, :south, :east, :west]

  def run(scale), do: 1..(scale * 20) |> Enum.map(&report(sales(&1))) |> :erlang.phash2()

  defp sales(seed) do
    for n <- 1..2000 do
      mixed = rem(n * 7919 + seed * 104_729, 10_007)
      %{id: n, region: Enum.at(@regions, rem(mixed, 4)), customer: rem(mixed, 300), cents: mixed, paid?: rem(n, 9) > 0}
    end
  end

  defp report(sales) do
    {paid, unpaid} = Enum.split_with(sales, & &1.paid?)
    debtors = MapSet.new(unpaid, & &1.customer)

    best =
      paid
      |> Enum.reject(&(&1.customer in debtors))
      |> Enum.group_by(& &1.customer, & &1.cents)
      |> Enum.map(fn {customer, amounts} -> {customer, Enum.sum(amounts)} end)
      |> Enum.sort_by(fn {customer, total} -> {total, customer} end, :desc)
      |> Enum.take(10)

    rises =
      paid
      |> Enum.map(& &1.cents)
      |> Enum.chunk_every(2, 1, :discard)
      |> Enum.count(fn [before, later] -> later > before end)

    regions = for {region, count} <- Enum.frequencies_by(sales, & &1.region), into: %{}, do: {region, count * 100 / length(sales)}
    {best, rises, Enum.sort(regions), paid |> Enum.uniq_by(& &1.customer) |> Enum.with_index() |> List.last()}
  end
end
