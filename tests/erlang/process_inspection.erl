%% process_info, process_flag and the tasks that one process does for another.
-module(process_inspection).
-export([run/0, subject/1]).

run() ->
    Pid = spawn(?MODULE, subject, [self()]),
    receive ready -> ok end,
    await_status(Pid, waiting),
    Results = [items(Pid), sizes(Pid), tasks(Pid), errors(Pid)],
    exit(Pid, kill),
    Results ++ [dead(Pid), busy(), flags()].

subject(Parent) ->
    put(key, {value, 1}),
    process_flag(trap_exit, true),
    process_flag(priority, low),
    Parent ! ready,
    receive never -> ok end.

attempt(Function, Arguments) ->
    try apply(erlang, Function, Arguments) catch Class:Reason -> {Class, Reason} end.

await_status(Pid, Status) ->
    case process_info(Pid, status) of
        {status, Status} -> ok;
        _ -> timer:sleep(1), await_status(Pid, Status)
    end.

items(Pid) ->
    Unnamed = [process_info(Pid, registered_name), process_info(Pid, [registered_name]), process_info(Pid, [])],
    Fixed = process_info(Pid, [status, current_function, initial_call, dictionary, {dictionary, key}, {dictionary, none},
                               trap_exit, priority, error_handler, links, monitors, monitored_by, suspending, trace,
                               last_calls, max_heap_size, min_heap_size, message_queue_data, status]),
    register(process_inspection_name, Pid),
    [Pid ! Message || Message <- [first, {second, <<"binary">>}]],
    {current_location, {Module, Function, Arity, Location}} = process_info(Pid, current_location),
    [Unnamed, Fixed, [Item || {Item, _} <- process_info(Pid)], process_info(Pid, registered_name),
     process_info(Pid, [message_queue_len, messages]), {Module, Function, Arity, lists:keyfind(line, 1, Location)},
     process_info(Pid, [parent, group_leader]) =:= [{parent, self()}, {group_leader, group_leader()}],
     process_info(self(), status), lists:member(Pid, processes())].

sizes(Pid) ->
    Items = [memory, heap_size, total_heap_size, stack_size, reductions],
    {garbage_collection, Collection} = process_info(Pid, garbage_collection),
    [[{Item, is_integer(Size)} || {Item, Size} <- process_info(Pid, Items)], [Key || {Key, _} <- Collection],
     is_binary(element(2, process_info(Pid, backtrace)))].

tasks(Pid) ->
    [garbage_collect(), garbage_collect(self()), garbage_collect(Pid), garbage_collect(Pid, [{type, minor}]),
     garbage_collect(Pid, [{async, {id, 1}}]), receive {garbage_collect, _, _} = Reply -> Reply end,
     check_process_code(Pid, ?MODULE), check_process_code(self(), ?MODULE), process_info(Pid, messages),
     erlang:yield(), erlang:bump_reductions(10)].

errors(Pid) ->
    [attempt(Function, Arguments)
     || {Function, Arguments} <- [{process_info, [a]}, {process_info, [Pid, bad]}, {process_info, [Pid, [status | a]]},
                                  {garbage_collect, [Pid, [{type, bad}]]}, {bump_reductions, [-1]},
                                  {process_flag, [Pid, trap_exit, true]}, {process_flag, [bad, true]}]].

dead(Pid) ->
    [is_process_alive(Pid), process_info(Pid), process_info(Pid, messages), process_info(Pid, []),
     attempt(process_info, [Pid, bad]), garbage_collect(Pid), check_process_code(Pid, ?MODULE)].

busy() ->
    Self = self(),
    Pid = spawn(fun() -> put(a, b), Self ! ready, (fun Spin() -> Spin() end)() end),
    receive ready -> ok end,
    [process_info(Pid, dictionary), garbage_collect(Pid), exit(Pid, kill)].

flags() ->
    Changes = [{trap_exit, true}, {trap_exit, bad}, {priority, high}, {priority, bad}, {error_handler, error_handler},
               {min_heap_size, 1000}, {min_heap_size, 10000000}, {min_bin_vheap_size, 50000}, {fullsweep_after, 0},
               {max_heap_size, 10}, {max_heap_size, #{size => 1 bsl 30, kill => false}}, {max_heap_size, #{}},
               {message_queue_data, off_heap}, {message_queue_data, bad}, {save_calls, 10001}, {sensitive, true}],
    [begin
         {_, Monitor} = spawn_monitor(fun() -> exit([attempt(process_flag, [Flag, Value]) || _ <- [1, 2]]) end),
         receive {'DOWN', Monitor, _, _, Result} -> {Flag, Result} end
     end
     || {Flag, Value} <- Changes].
