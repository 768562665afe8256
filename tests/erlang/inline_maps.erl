%% One instruction meets maps of many shapes in turn, so that where it last found its key is no guide.
-module(inline_maps).
-export([run/0]).

t(Fun) -> try Fun() catch Class:Reason -> {Class, Reason} end.

run() ->
    Shapes = [maps:merge(maps:from_keys(lists:seq(1, Extra), extra), Fields)
              || Extra <- [0, 1, 28, 29, 30, 31, 32, 40],
                 Fields <- [#{}, #{a => 1}, #{b => 2, 1.5 => 0}, #{a => 1, b => 2, c => 3}, #{a => 1, b => 2, 1.5 => 4}]],
    [erlang:phash2(uses(Map, Map)) || Map <- Shapes ++ [not_a_map] ++ lists:reverse(Shapes)].

uses(Map, Value) ->
    [case Map of #{a := A, b := B} -> {A, B}; #{1.5 := Float} -> Float; #{b := B} -> B; _ -> none end,
     if is_map_key(a, Map) -> yes; true -> no end,
     if Map#{a := 1, b := 2} =:= Map -> same; true -> other end,
     t(fun() -> map_get(b, Map) end), t(fun() -> (Map#{a => 0})#{a := Value, b := [Value]} end),
     t(fun() -> Map#{a => Value, b => 7, 1.5 => x} end), t(fun() -> Map#{1 := one, 2 := two} end),
     [{t(fun() -> maps:find(Key, Map) end), t(fun() -> maps:is_key(Key, Map) end), t(fun() -> maps:put(Key, Value, Map) end)}
      || Key <- [a, 1, 1.0, {b}]],
     is_map(Map) andalso t(fun() -> Same = Map#{a := map_get(a, Map), b := map_get(b, Map)}, erts_debug:same(Same, Map) end),
     Map].
