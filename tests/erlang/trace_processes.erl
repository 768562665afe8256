%% Tracing of messages and of the life of processes, sequential tracing and the system monitor.
-module(trace_processes).
-export([run/0, child/0]).

run() ->
    [messages(), filtered_messages(), life(), inheritance(), new_processes(), turns(), collections(),
     timestamps(), dead_tracer(), sensitive(), sequential(), monitor(), errors()].

child() -> receive stop -> ok end.

%% The events of a process with these flags that runs `Fun`.
traced(Flags, Fun) ->
    {Pid, Monitor} = spawn_monitor(fun() -> receive go -> Fun() end end),
    await_waiting(Pid),
    1 = erlang:trace(Pid, true, Flags),
    Pid ! go,
    receive {'DOWN', Monitor, _, _, _} -> ok end,
    Reference = erlang:trace_delivered(all),
    receive {trace_delivered, all, Reference} -> ok end,
    {Own, Others} = lists:partition(fun(Event) -> element(2, Event) =:= Pid end, drain()),
    anonymous(Own ++ Others, #{Pid => tracee, self() => main}).

await_waiting(Pid) ->
    process_info(Pid, status) =:= {status, waiting} orelse (erlang:yield() andalso await_waiting(Pid)).

drain() ->
    receive Event when element(1, Event) =:= trace; element(1, Event) =:= trace_ts; element(1, Event) =:= seq_trace ->
        [Event | drain()]
    after 0 -> []
    end.

anonymous(Pid, Names) when is_pid(Pid) -> maps:get(Pid, Names, other);
anonymous(Reference, _) when is_reference(Reference) -> reference;
anonymous(Tuple, Names) when is_tuple(Tuple) -> list_to_tuple(anonymous(tuple_to_list(Tuple), Names));
anonymous([Head | Tail], Names) -> [anonymous(Head, Names) | anonymous(Tail, Names)];
anonymous(Term, _) -> Term.

dead() ->
    {Pid, Monitor} = spawn_monitor(fun() -> ok end),
    receive {'DOWN', Monitor, _, _, _} -> Pid end.

messages() ->
    Dead = dead(),
    traced([send, 'receive'], fun() ->
        register(traced_name, self()),
        [begin To ! {to, N}, receive {to, N} -> ok end end
         || {N, To} <- [{1, self()}, {2, traced_name}, {3, {traced_name, node()}}]],
        Dead ! lost,
        catch nobody ! unnamed,
        receive never -> ok after 1 -> ok end
    end).

filtered_messages() ->
    1 = erlang:trace_pattern(send, [{['_', {keep, '$1'}], [], [{message, '$1'}]}], []),
    1 = erlang:trace_pattern('receive', [{['_', '$1', {drop, '_'}], [], [{message, '$1'}]}], []),
    Events = traced([send, 'receive'], fun() -> [receive M -> ok end || M <- [self() ! {keep, 1}, self() ! {drop, 2}]] end),
    Specs = [erlang:trace_info(Event, match_spec) || Event <- [send, 'receive']],
    [1 = erlang:trace_pattern(Event, true, []) || Event <- [send, 'receive']],
    {Events, Specs}.

life() ->
    traced([procs], fun() ->
        process_flag(trap_exit, true),
        Child = spawn_link(?MODULE, child, []),
        unlink(Child),
        link(Child),
        Child ! stop,
        receive {'EXIT', Child, _} -> ok end,
        register(traced_name, self()),
        unregister(traced_name),
        exit(finished)
    end).

inheritance() ->
    Main = self(),
    Flags = fun(Pid) -> {flags, Set} = erlang:trace_info(Pid, flags), unlink(Pid), Pid ! stop, lists:sort(Set) end,
    [begin
         traced([call, Flag], fun() ->
             Main ! {flags, [Flags(erlang:Spawn(?MODULE, child, [])) || Spawn <- [spawn, spawn_link, spawn_link]]}
         end),
         receive {flags, Inherited} -> {Flag, Inherited} end
     end || Flag <- [set_on_spawn, set_on_first_spawn, set_on_link, set_on_first_link]].

new_processes() ->
    0 = erlang:trace(new_processes, true, [procs]),
    Settings = erlang:trace_info(new_processes, flags),
    {Pid, Monitor} = spawn_monitor(?MODULE, child, []),
    0 = erlang:trace(new_processes, false, [all]),
    exit(Pid, kill),
    receive {'DOWN', Monitor, _, _, _} -> ok end,
    Events = [receive {trace, Pid, spawned, _, Call} -> Call end, receive {trace, Pid, exit, Why} -> Why end],
    drain(),
    {Settings, Events, erlang:trace_info(new_processes, flags)}.

turns() ->
    Tags = [Tag || {trace, tracee, Tag, _} <- traced([running], fun() -> receive after 20 -> ok end end)],
    lists:sublist(Tags, 3).

collections() ->
    Events = traced([garbage_collection], fun erlang:garbage_collect/0),
    [{Tag, lists:sort(proplists:get_keys(Sizes))}
     || {trace, tracee, Tag, Sizes} <- Events, Tag =:= gc_major_start orelse Tag =:= gc_major_end].

timestamps() ->
    [begin
         Before = Clock(),
         [{trace_ts, tracee, exit, normal, Stamp}] = traced([procs, Flag], fun() -> ok end),
         Before < Stamp andalso Stamp < Clock()
     end || {Flag, Clock} <- [{monotonic_timestamp, fun erlang:monotonic_time/0},
                              {strict_monotonic_timestamp,
                               fun() -> {erlang:monotonic_time(), erlang:unique_integer([monotonic])} end}]].

dead_tracer() ->
    {Tracer, Monitor} = spawn_monitor(?MODULE, child, []),
    Pid = spawn(?MODULE, child, []),
    1 = erlang:trace(Pid, true, [send, {tracer, Tracer}]),
    Before = erlang:trace_info(Pid, tracer) =:= {tracer, Tracer},
    Tracer ! stop,
    receive {'DOWN', Monitor, _, _, _} -> ok end,
    After = [erlang:trace_info(Pid, Item) || Item <- [tracer, flags]],
    Pid ! stop,
    {Before, After}.

sensitive() ->
    traced([send], fun() -> process_flag(sensitive, true), self() ! secret end).

sequential() ->
    Main = self(),
    Relay = spawn(fun() -> receive M -> seq_trace:print(relaying), Main ! {M, seq_trace:get_token(label)} end end),
    Tracer = spawn(fun() -> receive report -> Main ! {report, drain()} end end),
    false = seq_trace:set_system_tracer(Tracer),
    [seq_trace:set_token(Item, Value) || {Item, Value} <- [{label, 17}, {send, true}, {'receive', true}, {print, true}]],
    Relay ! hello,
    Reply = receive {hello, _} = R -> R end,
    Token = seq_trace:set_token([]),
    Reference = erlang:trace_delivered(all),
    receive {trace_delivered, all, Reference} -> ok end,
    Tracer = seq_trace:set_system_tracer(false),
    Tracer ! report,
    Events = receive {report, Report} -> Report end,
    seq_trace:reset_trace(),
    {Reply, seq_trace:get_token(), lists:sort(anonymous([Token | Events], #{Main => main}))}.

monitor() ->
    undefined = erlang:system_monitor(self(), [{large_heap, 100000}]),
    Pid = spawn(fun() -> List = lists:seq(1, 200000), erlang:garbage_collect(), receive stop -> List end end),
    Keys = receive {monitor, Pid, large_heap, Sizes} -> lists:sort(proplists:get_keys(Sizes)) end,
    Pid ! stop,
    {_, Options} = erlang:system_monitor(undefined),
    {Keys, Options, erlang:system_monitor()}.

errors() ->
    Dead = dead(),
    [try erlang:trace(Target, How, Flags) catch error:Reason -> Reason end
     || {Target, How, Flags} <- [{Dead, true, [send]}, {self(), neither, [send]}, {self(), true, [nonsense]},
                                 {nobody, true, [send]}, {self(), true, [send | call]}, {self(), false, [all]},
                                 {self(), true, [send, {tracer, Dead}]}]]
    ++ [erlang:trace_info(Dead, flags)].
