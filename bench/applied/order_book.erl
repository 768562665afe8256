%% An exchange's matching engine: limit orders, market orders and cancellations, by price and then time.
-module(order_book).
-export([run/1]).

-define(ORDERS_PER_SCALE, 35_000).
%% An order expires after this many later requests.
-define(LIFETIME, 2000).

-record(order, {id, trader, side, price, quantity}).
-record(book, {bids = gb_trees:empty(), asks = gb_trees:empty(), resting = #{}, positions = #{}, volume = 0, last = 1000}).

-spec run(pos_integer()) -> term().
run(Scale) ->
    rand:seed(exsss, Scale),
    Step = fun(Id, Acc) -> handle({cancel, Id - ?LIFETIME}, handle(request(Id, Acc), Acc)) end,
    Book = lists:foldl(Step, #book{}, lists:seq(1, Scale * ?ORDERS_PER_SCALE)),
    0 = lists:sum([Shares || {Shares, _Cash} <- maps:values(Book#book.positions)]),
    {Book#book.volume, map_size(Book#book.resting), erlang:phash2(Book#book.positions)}.

request(Id, #book{last = Last}) ->
    Side = element(rand:uniform(2), {buy, sell}),
    Order = #order{id = Id, trader = Id rem 23, side = Side, price = market, quantity = 10 * rand:uniform(20)},
    case rand:uniform(10) of
        1 -> {place, Order};
        N when N =< 4 -> {cancel, Id - rand:uniform(40)};
        _ when Side =:= buy -> {place, Order#order{price = Last + 4 - rand:uniform(15)}};
        _ -> {place, Order#order{price = Last - 4 + rand:uniform(15)}}
    end.

handle({place, Order}, Book) ->
    match(Order, Book);
handle({cancel, Id}, #book{resting = Resting} = Book) ->
    case maps:take(Id, Resting) of
        {{Side, Key}, Rest} ->
            Level = queue:delete_with(fun(Order) -> Order#order.id =:= Id end, gb_trees:get(Key, levels(Side, Book))),
            store(Side, Key, Level, Book#book{resting = Rest});
        error ->
            Book
    end.

match(#order{quantity = 0}, Book) ->
    Book;
match(#order{side = Side} = Order, Book) ->
    Levels = levels(opposite(Side), Book),
    case gb_trees:is_empty(Levels) of
        true ->
            rest(Order, Book);
        false ->
            {Key, Level} = gb_trees:smallest(Levels),
            {{value, Best}, Behind} = queue:out(Level),
            case crosses(Order, Best#order.price) of
                true -> fill(Order, Best, Key, Behind, Book);
                false -> rest(Order, Book)
            end
    end.

crosses(#order{price = market}, _Price) -> true;
crosses(#order{side = buy, price = Limit}, Price) -> Price =< Limit;
crosses(#order{side = sell, price = Limit}, Price) -> Price >= Limit.

fill(Taker, #order{id = Id, side = Side, price = Price} = Maker, Key, Behind, Book) ->
    Quantity = min(Taker#order.quantity, Maker#order.quantity),
    Positions = settle(Taker, Quantity, Price, settle(Maker, Quantity, Price, Book#book.positions)),
    Traded = Book#book{positions = Positions, volume = Book#book.volume + Quantity, last = Price},
    Book1 = case Maker#order.quantity - Quantity of
        0 -> store(Side, Key, Behind, Traded#book{resting = maps:remove(Id, Traded#book.resting)});
        Left -> store(Side, Key, queue:in_r(Maker#order{quantity = Left}, Behind), Traded)
    end,
    match(Taker#order{quantity = Taker#order.quantity - Quantity}, Book1).

settle(#order{trader = Trader, side = Side}, Quantity, Price, Positions) ->
    Bought = case Side of buy -> Quantity; sell -> -Quantity end,
    {Shares, Cash} = maps:get(Trader, Positions, {0, 0}),
    Positions#{Trader => {Shares + Bought, Cash - Bought * Price}}.

rest(#order{price = market}, Book) ->
    Book;
rest(#order{id = Id, side = Side, price = Price} = Order, #book{resting = Resting} = Book) ->
    Key = key(Side, Price),
    Level = case gb_trees:lookup(Key, levels(Side, Book)) of
        {value, Orders} -> Orders;
        none -> queue:new()
    end,
    store(Side, Key, queue:in(Order, Level), Book#book{resting = Resting#{Id => {Side, Key}}}).

%% The best price on each side has the smallest key.
key(buy, Price) -> -Price;
key(sell, Price) -> Price.

opposite(buy) -> sell;
opposite(sell) -> buy.

levels(buy, Book) -> Book#book.bids;
levels(sell, Book) -> Book#book.asks.

store(Side, Key, Level, Book) ->
    Levels = case queue:is_empty(Level) of
        true -> gb_trees:delete(Key, levels(Side, Book));
        false -> gb_trees:enter(Key, Level, levels(Side, Book))
    end,
    case Side of
        buy -> Book#book{bids = Levels};
        sell -> Book#book{asks = Levels}
    end.
