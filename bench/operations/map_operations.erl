%% Small and large maps, with keys of several types.
-module(map_operations).
-export([operations/0]).
-include("operation.hrl").

-spec operations() -> [bench_operations:operation()].
operations() ->
    Struct = ?OPAQUE(#{id => 1, name => <<"Ada">>, email => <<"ada@example.org">>, age => 36, city => london,
                       tags => [a, b], admin => false, score => 1.5, visits => 12, '__struct__' => user}),
    Headers = ?OPAQUE(#{<<"x-header-", (integer_to_binary(N))/binary>> => N || N <- lists:seq(1, 12)}),
    Pairs = [{N * 7919, N} || N <- lists:seq(1, 10_000)],
    Integers = maps:from_list(Pairs),
    Binaries = #{integer_to_binary(K) => V || {K, V} <- Pairs},
    Tuples = #{{K rem 100, K div 100} => V || {K, V} <- Pairs},
    Few = lists:sublist(Pairs, 10),
    [Field, Header, Integer, Binary, Tuple, Value, Other] =
        ?OPAQUE([name, <<"x-header-7">>, 7919 * 77, <<"609763">>, {63, 6097}, 5, #{age => 37, zip => 1}]),
    [?TIMED("match three fields", case Struct of #{id := I, age := A, visits := V} -> I + A + V end),
     ?TIMED("update one field", Struct#{visits := Value}),
     ?TIMED("update three fields", Struct#{visits := Value, age := Value, city := Value}),
     ?TIMED("add a field", Struct#{nickname => Value}),
     ?TIMED("build three fields", #{x => Value, y => Field, z => Integer}),
     ?TIMED("get by a variable atom", maps:get(Field, Struct)),
     ?TIMED("find by a variable atom", maps:find(Field, Struct)),
     ?TIMED("put by a variable atom", maps:put(Field, Value, Struct)),
     ?TIMED("remove a field", maps:remove(Field, Struct)),
     ?TIMED("merge small maps", maps:merge(Struct, Other)),
     ?TIMED("get a binary key of 12", maps:get(Header, Headers)),
     ?TIMED("put a binary key of 12", Headers#{Binary => Value}),
     ?TIMED("from_list of 10", maps:from_list(Few)),
     ?TIMED("to_list of 12", maps:to_list(Headers)),
     ?TIMED("fold over 12", maps:fold(fun(_, V, Sum) -> V + Sum end, 0, Headers)),
     ?TIMED("get an integer key of 10,000", maps:get(Integer, Integers)),
     ?TIMED("get a binary key of 10,000", maps:get(Binary, Binaries)),
     ?TIMED("get a tuple key of 10,000", maps:get(Tuple, Tuples)),
     ?TIMED("put an integer key of 10,000", map_size(Integers#{Value => Value})),
     ?TIMED("update a binary key of 10,000", map_size(Binaries#{Binary := Value})),
     ?TIMED("remove a tuple key of 10,000", map_size(maps:remove(Tuple, Tuples))),
     ?TIMED("from_list of 10,000", maps:from_list(Pairs)),
     ?TIMED("build 10,000 by put", lists:foldl(fun({K, V}, Map) -> Map#{K => V} end, #{}, Pairs)),
     ?TIMED("to_list of 10,000", maps:to_list(Integers)),
     ?TIMED("keys of 10,000", maps:keys(Integers)),
     ?TIMED("fold over 10,000", maps:fold(fun(_, V, Sum) -> V + Sum end, 0, Binaries)),
     ?TIMED("merge 10,000 with 10,000", map_size(maps:merge(Integers, Binaries)))].
