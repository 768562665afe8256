%% Maps on both sides of 32 entries. With integer keys, large maps iterate as on BEAM.
-module(map_bifs).
-export([run/0]).

run() ->
    [sized(Size) || Size <- [0, 1, 2, 31, 32, 33, 34, 200, 3000]] ++ [keys(), merges(), errors()].

sized(Size) ->
    Pairs = [{Key * 7 - 20, Key} || Key <- lists:seq(1, Size)],
    Map = maps:from_list(Pairs),
    Grown = lists:foldr(fun({Key, Value}, Acc) -> maps:put(Key, Value, Acc) end, #{}, Pairs),
    Shrunk = maps:remove(extra, maps:put(extra, 1, Map)),
    Orders = [maps:keys(Map), maps:values(Map), maps:to_list(Map), [Key || Key := _ <- Map],
              maps:fold(fun(Key, _, Acc) -> [Key | Acc] end, [], Map),
              [Key || Key := _ <- maps:iterator(Map, ordered)],
              [Key || Key := _ <- maps:iterator(Map, reversed)]],
    {map_size(Map), Map =:= Grown, Map =:= Shrunk, erts_internal:term_type(Shrunk),
     [{lists:sublist(Order, 5), erlang:phash2(Order)} || Order <- Orders],
     [call(maps, Function, [Key, Map]) || Function <- [get, find, is_key], Key <- [-13, -13.0]],
     [erlang:phash2(call(maps, Function, [Key, Map])) || Function <- [take, remove], Key <- [-13, 0]],
     [erlang:phash2(call(maps, update, [Key, new, Map])) || Key <- [-13, 0]]}.

keys() ->
    Keys = [<<1>>, [1], [], #{1 => 1}, {1.0}, {1}, a, 0.0, -0.0, 1.0, 2, 1 bsl 70, 1, <<1:1>>, 1],
    Map = maps:from_list(lists:zip(Keys, lists:seq(1, length(Keys)))),
    [maps:to_list(Map), [maps:get(Key, Map) || Key <- Keys], maps:from_keys([2, 1, 2], x),
     maps:from_list([{N rem 3, N} || N <- lists:seq(1, 100)])].

merges() ->
    Ranges = [{1, 0}, {1, 3}, {2, 20}, {15, 40}, {1, 100}, {60, 400}],
    [erlang:phash2(maps:to_list(maps:merge(range(Left, left), range(Right, right))))
     || Left <- Ranges, Right <- Ranges].

range({From, To}, Value) -> maps:from_keys(lists:seq(From, To), Value).

errors() ->
    [[call(maps, Function, [key, no_map]) || Function <- [get, find, is_key, take, remove]],
     [call(maps, Function, [key, value, no_map]) || Function <- [put, update]],
     [call(maps, Function, [no_map]) || Function <- [keys, values, from_list]],
     [call(maps, merge, Arguments) || Arguments <- [[a, b], [#{}, b], [a, #{}]]],
     [call(maps, from_list, [List]) || List <- [[a], [{a}], [{a, b} | c]]],
     call(maps, from_keys, [[a | b], c]),
     [call(erlang, Function, [key, Map]) || Function <- [map_get, is_map_key], Map <- [#{}, no_map]],
     call(erlang, map_size, [no_map]),
     [call(erts_internal, map_next, Arguments)
      || Arguments <- [[0, no_map, []], [0, #{}, other], [0, #{}, iterator], [2, #{1 => 2}, []],
                       [-1, range({1, 40}, x), []], [[3], #{1 => 2}, iterator], [[1 | x], #{1 => 2}, iterator]]],
     [call(erts_internal, map_to_tuple_keys, [Map]) || Map <- [#{2 => a, 1 => b}, range({1, 40}, x), no_map]],
     [call(erts_internal, map_hashmap_children, [Map]) || Map <- [#{}, no_map]]].

call(Module, Function, Arguments) ->
    try apply(Module, Function, Arguments) catch Class:Reason -> {Class, Reason} end.
