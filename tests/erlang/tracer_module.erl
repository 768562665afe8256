%% A tracer module, through the library in tracer_module.c, and local patterns on a NIF.
-module(tracer_module).
-export([run/0, enabled/3, trace/5, trace_call/5]).
-nifs([enabled/3, trace/5, trace_call/5, double/1]).

run() ->
    Refused = try erlang:trace(self(), true, [call, {tracer, ?MODULE, none}]) catch error:Reason -> Reason end,
    Source = filename:rootname(proplists:get_value(source, module_info(compile))) ++ ".c",
    Include = filename:join([code:root_dir(), "usr", "include"]),
    "" = os:cmd(io_lib:format("cc -shared -fPIC -I '~ts' -o tracer_module.so '~ts'", [Include, Source])),
    ok = erlang:load_nif("./tracer_module", 0),
    1 = erlang:trace_pattern({?MODULE, double, 1}, [{'_', [], [{exception_trace}, {message, seen}]}], [local]),
    Work = fun() -> register(tracee, self()), double(4), try double(four) catch error:badarg -> ok end end,
    [Refused, events(call, [call, procs], Work), events(register, [call, procs, monotonic_timestamp], Work), removed()].

enabled(_, _, _) -> erlang:nif_error(not_loaded).
trace(_, _, _, _, _) -> erlang:nif_error(not_loaded).
trace_call(_, _, _, _, _) -> erlang:nif_error(not_loaded).
double(_) -> erlang:nif_error(not_loaded).

events(Tag, Flags, Work) ->
    {Tracee, Monitor} = spawn_monitor(fun() -> receive go -> Work() end end),
    State = {self(), Tag},
    1 = erlang:trace(Tracee, true, [{tracer, ?MODULE, State} | Flags]),
    {tracer, {?MODULE, State}} = erlang:trace_info(Tracee, tracer),
    Tracee ! go,
    receive {'DOWN', Monitor, _, _, normal} -> ok end,
    Ref = erlang:trace_delivered(all),
    receive {trace_delivered, all, Ref} -> flush() end.

flush() ->
    receive {Callback, Tag, Term, Options} -> [{Callback, Tag, Term, lists:sort(maps:to_list(Options))} | flush()]
    after 0 -> []
    end.

%% The module asks for its own removal once its receiver has ended.
removed() ->
    {Receiver, Monitor} = spawn_monitor(fun() -> receive stop -> ok end end),
    1 = erlang:trace(self(), true, [procs, {tracer, ?MODULE, {Receiver, none}}]),
    Before = erlang:trace_info(self(), flags),
    Receiver ! stop,
    receive {'DOWN', Monitor, _, _, _} -> {Before, erlang:trace_info(self(), flags)} end.
