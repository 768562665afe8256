%% System monitors and profiles, saved calls, traced ports, and tokens on spawns and exits.
-module(trace_system).
-export([run/0, echo/1]).

run() ->
    [long_queue(), session_monitor(), profile(), saved_calls(), port_events(), spawn_tokens(), exit_tokens(),
     port_keeps_token(), link_order(), message_memory(), old_code(), shared_control_word(),
     applied_exit(), deep_pattern()].

echo(Term) -> Term.

next() -> receive Message -> Message after 5000 -> timeout end.

%% Runs Work in a process of its own, and returns its result.
apart(Work) ->
    {_, Monitor} = spawn_monitor(fun() -> exit({result, Work()}) end),
    receive {'DOWN', Monitor, _, _, {result, Result}} -> Result end.

%% A process that does each fun that it is told to, and ignores all other messages.
worker() -> spawn(fun Loop() -> receive {do, Work} -> Work() end, Loop() end).

do(Worker, Work) ->
    {Main, Tag} = {self(), make_ref()},
    Worker ! {do, fun() -> Main ! {Tag, Work()} end},
    receive {Tag, Result} -> Result end.

delivered() ->
    Ref = erlang:trace_delivered(all),
    receive {trace_delivered, all, Ref} -> ok end.

%% Ends the worker, and gives the messages that it has ignored.
ignored(Worker) ->
    delivered(),
    {messages, Messages} = do(Worker, fun() -> process_info(self(), messages) end),
    exit(Worker, kill),
    Messages.

long_queue() ->
    apart(fun() ->
        Worker = worker(),
        erlang:system_monitor(self(), [{long_message_queue, {10, 500}}]),
        {_, Options} = erlang:system_monitor(),
        Await = fun() -> receive {monitor, Worker, long_message_queue, IsLong} -> IsLong after 5000 -> timeout end end,
        [Worker ! filler || _ <- lists:seq(1, 500)],
        Long = Await(),
        do(Worker, fun() -> [receive filler -> ok end || _ <- lists:seq(1, 490)] end),
        Short = Await(),
        erlang:system_monitor(undefined),
        exit(Worker, kill),
        {Options, Long, Short}
    end).

session_monitor() ->
    {module, trace} = code:ensure_loaded(trace),
    erlang:function_exported(trace, system, 3) andalso apart(fun() ->
        Session = trace:session_create(monitor, self(), []),
        [ok = apply(trace, system, [Session, Event, Value])
         || {Event, Value} <- [{busy_port, true}, {long_gc, 9000}, {large_heap, 100000}, {long_gc, false}]],
        Large = spawn(fun() -> Kept = lists:seq(1, 200000), garbage_collect(), ?MODULE:echo(Kept) end),
        Event = receive {monitor, Large, Tag, _} -> Tag after 5000 -> timeout end,
        Result = {trace:info(Session, system, all), erlang:system_monitor(), Event},
        trace:session_destroy(Session),
        Result
    end).

profile() ->
    apart(fun() ->
        Worker = worker(),
        undefined = erlang:system_profile(self(), [runnable_procs, monotonic_timestamp]),
        do(Worker, fun() -> receive after 1 -> ok end end),
        Events = [receive {profile, Worker, Activity, {?MODULE, _, _}, Time} when is_integer(Time) -> Activity
                  after 5000 -> timeout
                  end || Activity <- [inactive, active]],
        {_, Options} = erlang:system_profile(undefined, []),
        exit(Worker, kill),
        {Events, Options}
    end).

saved_calls() ->
    apart(fun() ->
        Before = process_info(self(), last_calls),
        process_flag(save_calls, 7),
        ?MODULE:echo(forgotten),
        erlang:send(self(), ?MODULE:echo(first), []),
        echo(next()),
        receive never -> ok after 0 -> ok end,
        _ = erlang:phash2(self()),
        {Before, process_info(self(), last_calls)}
    end).

port_events() ->
    Tracer = worker(),
    apart(fun() ->
        Port = open_port({spawn, "cat"}, [binary]),
        1 = erlang:trace(Port, true, [ports, send, 'receive', {tracer, Tracer}]),
        Flags = erlang:trace_info(Port, flags),
        register(traced_port, Port),
        port_command(Port, ["a", <<"b">>]),
        {Port, {data, <<"ab">>}} = next(),
        port_close(Port),
        Names = #{Port => port, self() => owner},
        Events = do(Tracer, fun() -> [next() || _ <- lists:seq(1, 6)] end),
        exit(Tracer, kill),
        {Flags, named(Events, Names)}
    end).

named(Term, Names) when is_map_key(Term, Names) -> map_get(Term, Names);
named(Term, Names) when is_tuple(Term) -> list_to_tuple(named(tuple_to_list(Term), Names));
named([Head | Tail], Names) -> [named(Head, Names) | named(Tail, Names)];
named(Term, _) -> Term.

%% The steps of the sequential trace that Work causes, by serial number. Work returns names for the processes.
steps(Work) ->
    Tracer = worker(),
    seq_trace:set_system_tracer(Tracer),
    Names = apart(fun() ->
        [seq_trace:set_token(Flag, true) || Flag <- [send, 'receive']],
        Known = Work(),
        seq_trace:set_token([]),
        Known#{self() => parent}
    end),
    Steps = [{Serial, Step, From, To, element(1, Message)}
             || {seq_trace, 0, {Step, Serial, From, To, Message}} <- ignored(Tracer)],
    seq_trace:set_system_tracer(false),
    seq_trace:reset_trace(),
    lists:sort(named(Steps, Names)).

spawn_tokens() ->
    steps(fun() ->
        Parent = self(),
        Child = spawn(fun() -> Parent ! {hello} end),
        {hello} = next(),
        #{Child => child}
    end).

exit_tokens() ->
    steps(fun() ->
        process_flag(trap_exit, true),
        Child = spawn_link(fun() -> exit(done) end),
        {'EXIT', Child, done} = next(),
        #{Child => child}
    end).

port_keeps_token() ->
    Label = apart(fun() ->
        Port = open_port({spawn, "cat"}, []),
        seq_trace:set_token(label, kept),
        port_command(Port, "x"),
        {Port, {data, _}} = next(),
        seq_trace:get_token(label)
    end),
    seq_trace:reset_trace(),
    Label.

%% A link shows in its place among the messages of the process that makes it.
link_order() ->
    {Tracer, Worker} = {worker(), worker()},
    erlang:trace(Worker, true, ['receive', procs, {tracer, Tracer}]),
    Worker ! first,
    link(Worker),
    Worker ! second,
    unlink(Worker),
    do(Worker, fun() -> ok end),
    Events = [element(3, Event) || Event <- ignored(Tracer)],
    exit(Worker, kill),
    Events.

%% A message counts for the function that takes it.
message_memory() ->
    apart(fun() ->
        Function = {?MODULE, next, 0},
        self() ! {lists:seq(1, 10)},
        _ = process_info(self(), messages),
        erlang:trace_pattern(Function, true, [call_memory]),
        erlang:trace(self(), true, [call]),
        next(),
        {call_memory, [{_, Calls, Words}]} = erlang:trace_info(Function, call_memory),
        erlang:trace_pattern(Function, false, [call_memory]),
        {Calls, Words}
    end).

%% A pattern applies to the version that was current when it was set.
old_code() ->
    Load = fun(Version) ->
        Forms = [{attribute, 1, module, traced_twice}, {attribute, 1, export, [{get, 0}]},
                 {function, 1, get, 0, [{clause, 1, [], [], [{'fun', 1, {function, version, 0}}]}]},
                 {function, 1, version, 0, [{clause, 1, [], [], [{integer, 1, Version}]}]}],
        {ok, Module, Code} = compile:forms(Forms),
        {module, Module} = code:load_binary(Module, "", Code),
        Module:get()
    end,
    {Old, New} = list_to_tuple(lists:map(Load, [1, 2])),
    1 = erlang:trace_pattern({traced_twice, version, 0}, true, [call_count]),
    {[Old(), Old(), New()], erlang:trace_info({traced_twice, version, 0}, call_count)}.

shared_control_word() ->
    Session = trace:session_create(word, self(), []),
    trace:function(Session, {?MODULE, echo, 1}, [{'_', [], [{set_tcw, 5}, {message, false}]}], [meta]),
    ?MODULE:echo(set),
    trace:session_destroy(Session),
    Tested = erlang:match_spec_test([], [{'_', [], [{message, {set_tcw, 6}}]}], trace),
    {Tested, erlang:system_flag(trace_control_word, 0)}.

applied_exit() ->
    1 = erlang:trace_pattern({erlang, exit, 1}, true, [meta]),
    {Pid, Monitor} = spawn_monitor(fun() -> apply(erlang, ?MODULE:echo(exit), [applied]) end),
    Call = receive {trace_ts, Pid, call, Called, _} -> Called after 5000 -> timeout end,
    erlang:trace_pattern({erlang, exit, 1}, false, [meta]),
    receive {'DOWN', Monitor, _, _, Reason} -> {Call, Reason} end.

deep_pattern() ->
    Guard = lists:foldl(fun(_, Inner) -> {'not', Inner} end, true, lists:seq(1, 150000)),
    try erlang:trace_pattern({?MODULE, echo, 1}, [{'_', [Guard], []}]) catch error:Reason -> Reason end.
