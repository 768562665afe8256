defmodule RegisteredServers do
  @moduledoc "Tasks fill shopping carts: a `GenServer` each, under a `DynamicSupervisor` and found by `Registry`."

  defmodule Cart do
    use GenServer, restart: :temporary

    defstruct items: %{}, changes: 0

    def start_link(name), do: GenServer.start_link(__MODULE__, %__MODULE__{}, name: name)

    @impl true
    def init(cart), do: {:ok, cart}

    @impl true
    def handle_cast({:add, item, count}, cart),
      do: {:noreply, %{cart | items: Map.update(cart.items, item, count, &(&1 + count)), changes: cart.changes + 1}}

    @impl true
    def handle_call(:total, _from, cart), do: {:reply, Enum.sum(Map.values(cart.items)) + cart.changes, cart}
  end

  def run(scale) do
    children = [{Registry, keys: :unique, name: Carts}, {DynamicSupervisor, name: CartSupervisor}]
    {:ok, _} = Supervisor.start_link(children, strategy: :one_for_one)

    1..(scale * 500)
    |> Task.async_stream(&shop/1, max_concurrency: 16, timeout: :infinity)
    |> Enum.reduce(0, fn {:ok, total}, sum -> sum + total end)
  end

  defp shop(id) do
    cart = {:via, Registry, {Carts, id}}
    {:ok, _} = DynamicSupervisor.start_child(CartSupervisor, {Cart, cart})

    totals =
      for n <- 1..25 do
        GenServer.cast(cart, {:add, rem(id + n * n, 11), n})
        GenServer.call(cart, :total, :infinity)
      end

    :ok = GenServer.stop(cart)
    Enum.sum(totals)
  end
end
