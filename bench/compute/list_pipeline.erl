%% Higher-order functions of the lists module, closures and list comprehensions.
-module(list_pipeline).
-export([run/1]).

-define(ROUNDS_PER_SCALE, 200).

-spec run(pos_integer()) -> term().
run(Scale) ->
    Step = fun(I, Acc) -> (Acc * 31 + pipeline(Scale + I)) rem 1_000_000_007 end,
    lists:foldl(Step, 0, lists:seq(1, Scale * ?ROUNDS_PER_SCALE)).

pipeline(Seed) ->
    Values = lists:map(fun(X) -> X * Seed rem 1009 end, lists:seq(1, 1000)),
    Kept = lists:filter(fun(X) -> X rem 3 =/= Seed rem 3 end, Values),
    {Low, High} = lists:partition(fun(X) -> X < 500 end, Kept),
    {Running, Total} = lists:mapfoldl(fun(X, Sum) -> {Sum + X, Sum + X} end, 0, Kept),
    Pairs = lists:zip(Kept, lists:reverse(Running)),
    Spread = lists:flatmap(fun({A, B}) -> [A, B - A] end, Pairs),
    Halves = lists:filtermap(fun(X) -> X rem 2 =:= 0 andalso {true, X div 2} end, Spread),
    Grid = [[A * B || B <- lists:sublist(High, 20), A < B] || A <- lists:sublist(Low, 20)],
    Found = [Sum || Key <- lists:sublist(Values, 10), {_, Sum} <- [lists:keyfind(Key, 1, Pairs)]],
    {Firsts, _} = lists:unzip(lists:dropwhile(fun({A, _}) -> A < 900 end, Pairs)),
    true = lists:all(fun erlang:is_integer/1, Firsts),
    Total + lists:sum(lists:flatten(Grid)) + lists:max([0 | Found]) + length(Firsts ++ Low)
        + lists:foldr(fun(X, Acc) -> X - Acc end, 0, Halves).
