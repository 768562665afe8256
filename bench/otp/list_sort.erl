%% lists:sort, usort, keysort and merge on integers, binaries and tuples, with and without a fun.
-module(list_sort).
-export([run/1]).

-define(ROUNDS_PER_SCALE, 2).
-define(LENGTH, 10_000).

-spec run(pos_integer()) -> term().
run(Scale) ->
    erlang:phash2([one_round(Scale + I) || I <- lists:seq(1, Scale * ?ROUNDS_PER_SCALE)]).

one_round(Seed) ->
    Numbers = numbers(?LENGTH, Seed),
    Rows = [{N rem 100, integer_to_binary(N), N / 8} || N <- Numbers],
    Sorted = lists:sort(Numbers),
    Results = [
        lists:merge(Sorted, lists:usort([N rem 5000 || N <- Numbers])),
        lists:sort(lists:sublist(Numbers, 100) ++ Sorted),
        lists:sort(Rows),
        lists:keysort(2, Rows),
        lists:sort(fun({_, _, A}, {_, _, B}) -> A >= B end, Rows)
    ],
    [erlang:phash2(lists:sublist(Result, 1 + Seed rem 1000, 50)) || Result <- Results].

numbers(0, _Seed) -> [];
numbers(N, Seed) -> [Seed | numbers(N - 1, Seed * 48271 rem 2147483647)].
