%% Large maps with integer, tuple and binary keys: insert, look up, remove, fold and merge.
-module(large_maps).
-export([run/1]).

-define(KEYS_PER_SCALE, 10_000).

-spec run(pos_integer()) -> term().
run(Scale) ->
    Count = Scale * ?KEYS_PER_SCALE,
    Keys = [
        fun(N) -> N end,
        fun(N) -> {cell, N rem 100, N div 100} end,
        fun(N) -> <<"user:", (integer_to_binary(N))/binary>> end
    ],
    [exercise(Count, Scale, Key) || Key <- Keys].

exercise(Count, Seed, Key) ->
    Map = churn(Count, Seed, fun(N) -> Key(N rem (Count div 2)) end, #{}),
    Hits = length([N || N <- lists:seq(1, Count), is_map_key(Key(N), Map)]),
    Doubled = maps:map(fun(_, V) -> 2 * V end, maps:filter(fun(_, V) -> V > 1 end, Map)),
    Merged = maps:merge(Map, Doubled),
    {map_size(Merged), Hits, maps:fold(fun(_, V, Sum) -> Sum + V end, 0, Merged)}.

churn(0, _Seed, _Key, Map) ->
    Map;
churn(N, Seed, Key, Map) ->
    K = Key(Seed),
    Updated =
        case Map of
            #{K := _} when N rem 8 =:= 0 -> maps:remove(K, Map);
            #{K := Seen} -> Map#{K := Seen + 1};
            #{} -> Map#{K => 1}
        end,
    churn(N - 1, next(Seed), Key, Updated).

next(Seed) -> Seed * 48271 rem 2147483647.
