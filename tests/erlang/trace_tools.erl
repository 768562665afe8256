%% OTP's debuggers and profilers, which are built on tracing.
-module(trace_tools).
-export([run/0, fib/1, copies/1]).

run() ->
    group_leader(spawn_link(fun discard_output/0), self()),
    Folder = "trace_tools_" ++ os:getpid(),
    ok = file:make_dir(Folder),
    try [dbg(), dbg_to_files(Folder), cprof(), eprof(), tprof(), fprof(Folder), cover(Folder)]
    after file:del_dir_r(Folder)
    end.

fib(N) when N < 2 -> N;
fib(N) -> fib(N - 1) + fib(N - 2).

copies(0) -> [];
copies(N) -> [{N} | copies(N - 1)].

discard_output() ->
    receive {io_request, From, Tag, _} -> From ! {io_reply, Tag, ok} end,
    discard_output().

dbg() ->
    Main = self(),
    {ok, _} = dbg:tracer(process, {fun(Event, _) -> Main ! {event, Event} end, none}),
    {ok, _} = dbg:p(Main, [call]),
    {ok, _} = dbg:tp(?MODULE, fib, [{'_', [], [{return_trace}]}]),
    ?MODULE:fib(5),
    Events = [receive {event, {trace, Main, call, Call}} -> Call end,
              receive {event, {trace, Main, return_from, _, Result}} -> Result end],
    dbg:stop(),
    Events.

dbg_to_files(Folder) ->
    {Main, Ring} = {self(), {filename:join(Folder, "ring"), wrap, ".trc", 200, 3}},
    {ok, _} = dbg:tracer(port, dbg:trace_port(file, Ring)),
    {ok, _} = dbg:p(Main, [call]),
    {ok, _} = dbg:tp(?MODULE, fib, []),
    [?MODULE:fib(N) || N <- lists:seq(1, 19)],
    ok = dbg:flush_trace_port(),
    dbg:stop(),
    Collect = fun(end_of_trace, Calls) -> Main ! {calls, lists:reverse(Calls)};
                 ({trace, _, call, {_, _, [N]}}, Calls) -> [N | Calls]
              end,
    dbg:trace_client(file, Ring, {Collect, []}),
    receive {calls, Calls} -> {Calls, lists:sort(filelib:wildcard("ring*", Folder))} end.

cprof() ->
    cprof:start(?MODULE, fib),
    ?MODULE:fib(10),
    cprof:pause(?MODULE, fib),
    Counts = cprof:analyse(?MODULE),
    cprof:stop(?MODULE, fib),
    Counts.

eprof() ->
    {ok, 55} = eprof:profile([], ?MODULE, fib, [10], {?MODULE, fib, 1}),
    Calls = [Count || {_, Functions} <- eprof:dump(), {{?MODULE, fib, 1}, {Count, _}} <- Functions],
    eprof:stop(),
    Calls.

tprof() ->
    [begin
         Options = #{type => Type, report => return, pattern => {?MODULE, copies, 1}},
         {_, {Type, [{?MODULE, copies, 1, [{_, Calls, Used}]}]}} = tprof:profile(?MODULE, copies, [999], Options),
         {Calls, Type =:= call_time orelse Used}
     end || Type <- [call_count, call_time, call_memory]].

fprof(Folder) ->
    [Trace, Analysis] = [filename:join(Folder, Name) || Name <- ["trace", "analysis"]],
    55 = fprof:apply(?MODULE, fib, [10], [{file, Trace}]),
    ok = fprof:profile([{file, Trace}]),
    ok = fprof:analyse([{dest, Analysis}]),
    fprof:stop(),
    {ok, Report} = file:consult(Analysis),
    [Calls || {_, {{?MODULE, fib, 1}, Calls, _, _}, _} <- Report].

cover(Folder) ->
    Source = filename:join(Folder, "covered.erl"),
    ok = file:write_file(Source, "-module(covered).\n-export([f/1]).\nf(0) ->\n zero;\nf(_) ->\n other.\n"),
    {ok, Module} = cover:compile_module(Source),
    [Module:f(N) || N <- [0, 1, 2]],
    Calls = cover:analyse(Module, calls, line),
    cover:stop(),
    Calls.
