%% What process_info tells of a heap, as far as it does not depend on the sizes of terms.
-module(heap_sizes).
-export([run/0, woken/0]).

run() ->
    Pid = spawn_opt(fun() -> receive go -> erlang:hibernate(?MODULE, woken, []) end end, [{min_heap_size, 9000}]),
    {heap_size, Before} = process_info(Pid, heap_size),
    Pid ! go,
    [Before >= 9000, hibernated_size(Pid) < 50, adds_up()].

woken() -> ok.

hibernated_size(Pid) ->
    case process_info(Pid, [current_function, total_heap_size]) of
        [{_, {erlang, hibernate, 3}}, {_, Size}] -> Size;
        _ -> receive after 1 -> hibernated_size(Pid) end
    end.

adds_up() ->
    Pid = spawn(fun() -> receive stop -> ok end end),
    [{_, Info}, {_, Total}] = process_info(Pid, [garbage_collection_info, total_heap_size]),
    Total =:= lists:sum([proplists:get_value(Key, Info) || Key <- [heap_block_size, old_heap_block_size, mbuf_size]]).
