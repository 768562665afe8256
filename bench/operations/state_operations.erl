%% Calls by name, and state outside the heap.
-module(state_operations).
-export([operations/0]).
-include("operation.hrl").

-spec operations() -> [bench_operations:operation()].
operations() ->
    [Module, Key, Row] = ?OPAQUE([bench_operations, {config, 1}, {7, <<"name">>, [a, b], 1.5}]),
    [Set, Ordered, Shared] = [ets:new(table, [public | Options])
                              || Options <- [[], [ordered_set], [{read_concurrency, true}, {write_concurrency, auto}]]],
    [ets:insert(Table, [{N, <<"name">>, [a, b], N} || N <- lists:seq(1, 1000)]) || Table <- [Set, Ordered, Shared]],
    persistent_term:put(Key, Row),
    Counters = counters:new(1, []),
    true = register(Module, self()),
    Parent = self(),
    [?TIMED("call by a variable module", Module:identity(Key)),
     ?TIMED("apply with a list", apply(Module, identity, ?OPAQUE([Key]))),
     ?TIMED("function_exported", erlang:function_exported(Module, identity, 1)),
     ?TIMED("put and get an atom", begin put(count, Row), get(count) end),
     ?TIMED("put and get a tuple", begin put(Key, Row), get(Key) end),
     ?TIMED("persistent_term:get", persistent_term:get(Key)),
     ?TIMED("counters:add", counters:add(Counters, 1, 1)),
     ?TIMED("ets:lookup", ets:lookup(Set, 77)),
     ?TIMED("ets:lookup, ordered", ets:lookup(Ordered, 77)),
     ?TIMED("ets:lookup, concurrent", ets:lookup(Shared, 77)),
     ?TIMED("ets:lookup_element", ets:lookup_element(Set, 77, 2)),
     ?TIMED("ets:insert", ets:insert(Set, Row)),
     ?TIMED("ets:update_counter", ets:update_counter(Set, 78, {4, 0})),
     ?TIMED("ets:select of 1,000", ets:select(Ordered, [{{'$1', '_', '_', '$2'}, [{'<', '$2', 10}], ['$1']}])),
     ?TIMED("whereis", is_pid(whereis(Module))),
     ?TIMED("make_ref", is_reference(?OPAQUE(make_ref()))),
     ?TIMED("monotonic_time", is_integer(?OPAQUE(erlang:monotonic_time()))),
     ?TIMED("system_time", is_integer(?OPAQUE(erlang:system_time(millisecond)))),
     ?TIMED("send to self and receive", begin self() ! Row, receive Message -> Message end end),
     ?TIMED("monitor and demonitor", demonitor(monitor(process, Parent), [flush])),
     ?TIMED("start and cancel a timer", is_integer(erlang:cancel_timer(erlang:send_after(5000, self(), Key)))),
     ?TIMED("process_info", process_info(self(), message_queue_len))].
