%% `atomics` and `counters`: ranges, wrap-around, and updates from many processes.
-module(atomic_arrays).
-export([run/0]).

run() ->
    [[atomics(Signed) || Signed <- [true, false]],
     [counters(Options) || Options <- [[atomics], [write_concurrency]]],
     [call(Module, new, [Size, Options])
      || {Module, Options} <- [{atomics, []}, {counters, [write_concurrency]}],
         Size <- [0, -1, x, 1 bsl 62, 1 bsl 64]],
     call(atomics, get, [make_ref(), 1])].

values() -> [0, -1, 1 bsl 60, (1 bsl 63) - 1, 1 bsl 63, -(1 bsl 63), (1 bsl 64) - 1, 1 bsl 64, 1.0].

atomics(Signed) ->
    Array = atomics:new(3, [{signed, Signed}]),
    [[{call(atomics, Function, [Array, 2, Value]), atomics:get(Array, 2)}
      || Function <- [put, add, add_get, exchange], Value <- values()],
     [call(atomics, get, [Array, At]) || At <- [0, 1, 3, 4, x]],
     [call(atomics, compare_exchange, [Array, 1, Expected, 5]) || Expected <- [1, 0, 0, x]],
     [maps:get(Key, atomics:info(Array)) || Key <- [size, min, max]]].

counters(Options) ->
    Array = counters:new(20, Options),
    Add = fun() -> [counters:add(Array, 17, 1) || _ <- lists:seq(1, 1000)] end,
    [receive {'DOWN', Monitor, _, _, _} -> ok end || {_, Monitor} <- [spawn_monitor(Add) || _ <- lists:seq(1, 8)]],
    [[{call(counters, Function, [Array, 9, Value]), counters:get(Array, 9)}
      || Function <- [put, add], Value <- values()],
     [call(counters, get, [Array, At]) || At <- [0, 1, 17, 20, 21]],
     maps:get(size, counters:info(Array))].

call(Module, Function, Arguments) ->
    try apply(Module, Function, Arguments) catch Class:Reason -> {Class, Reason} end.
