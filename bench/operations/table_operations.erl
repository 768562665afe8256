%% ETS beyond single keys, and the life of processes and tables.
-module(table_operations).
-export([operations/0]).
-include("operation.hrl").

-spec operations() -> [bench_operations:operation()].
operations() ->
    Rows = [{{user, N}, integer_to_binary(N), #{visits => N}} || N <- lists:seq(1, 1000)],
    [Set, Ordered, Bag] = [ets:new(table, [public, Type]) || Type <- [set, ordered_set, bag]],
    [ets:insert(Table, Rows) || Table <- [Set, Ordered]],
    ets:insert(Bag, [{N rem 50, N} || N <- lists:seq(1, 1000)]),
    ets:insert(ets:new(named, [public, named_table]), Rows),
    [Key, Row] = ?OPAQUE([{user, 77}, {{user, 0}, <<"name">>, #{}}]),
    Idle = spawn(fun() -> receive stop -> ok end end),
    [?TIMED("lookup by name", ets:lookup(named, Key)),
     ?TIMED("member", ets:member(Set, Key)),
     ?TIMED("insert and delete", ets:insert(Set, Row) and ets:delete(Set, element(1, Row))),
     ?TIMED("insert and delete, ordered", ets:insert(Ordered, Row) and ets:delete(Ordered, element(1, Row))),
     ?TIMED("update_element", ets:update_element(Set, Key, {2, <<"77">>})),
     ?TIMED("next, ordered", ets:next(Ordered, Key)),
     ?TIMED("lookup 20 in a bag", ets:lookup(Bag, 7)),
     ?TIMED("match_object by key", ets:match_object(Set, {Key, '_', '_'})),
     ?TIMED("select_count", ets:select_count(Set, [{{'_', <<"5">>, '_'}, [], [true]}])),
     ?TIMED("tab2list", length(ets:tab2list(Set))),
     ?TIMED("foldl", ets:foldl(fun(_, Count) -> Count + 1 end, 0, Set)),
     ?TIMED("info", ets:info(Set, size)),
     ?TIMED("new and delete", ets:delete(ets:new(table, []))),
     ?TIMED("spawn and wait", begin {_, Monitor} = spawn_monitor(fun() -> ok end), receive {_, Monitor, _, _, Why} -> Why end end),
     ?TIMED("link and unlink", link(Idle) and unlink(Idle)),
     ?TIMED("is_process_alive", is_process_alive(Idle)),
     ?TIMED("process_info of another", process_info(Idle, [status, message_queue_len])),
     ?TIMED("register and unregister", register(some_name, Idle) and unregister(some_name)),
     ?TIMED("garbage_collect", garbage_collect()),
     ?TIMED("receive with no wait", receive never -> ok after 0 -> none end)].
