defmodule LazyStreams do
  @moduledoc "Parses and windows generated CSV lines through a lazy `Stream` pipeline."

  def run(scale) do
    Stream.iterate(scale, &rem(&1 * 48_271, 2_147_483_647))
    |> Stream.zip(Stream.cycle(["north", "south", "east"]))
    |> Stream.map(fn {n, sensor} -> "#{sensor},#{rem(n, 1000)}, #{rem(n, 7)}\n" end)
    |> Stream.take(scale * 25_000)
    |> Stream.map(&parse/1)
    |> Stream.filter(fn {_sensor, _value, quality} -> quality > 0 end)
    |> Stream.transform(%{}, fn {sensor, value, _quality}, last ->
      {[value - Map.get(last, sensor, 0)], Map.put(last, sensor, value)}
    end)
    |> Stream.chunk_every(8)
    |> Stream.flat_map(&Tuple.to_list(Enum.min_max(&1)))
    |> Stream.dedup()
    |> Stream.with_index()
    |> Enum.reduce(0, fn {change, index}, sum -> rem(sum + abs(change) * index, 1_000_000_007) end)
  end

  defp parse(line) do
    [sensor, value, quality] = line |> String.split(",") |> Enum.map(&String.trim/1)
    {sensor, String.to_integer(value), String.to_integer(quality)}
  end
end
