%% Call tracing: patterns, match specifications, returns and counters.
-module(trace_calls).
-export([run/0, outer/1, loop/1, wide/12, fail/1, guarded/1, depth/1, pairs/1, id/1, nap/0]).

run() ->
    [global(), local(), wide_arguments(), returns(), exceptions(), filters(), deep_stack(), last_calls(),
     meta(), counters(), sessions(), bifs(), information(), errors(), profilers()].

id(X) -> X.
outer(X) -> {outer, inner(X)}.
inner(X) -> X + 1.
loop(0) -> done;
loop(N) -> loop(N - 1).
wide(0, _, _, _, _, _, _, _, _, _, K, L) -> {K, L};
wide(A, B, C, D, E, F, G, H, I, J, K, L) -> wide(A - 1, L, B, C, D, E, F, G, H, I, J, K).
fail(Class) -> {failed, erlang:Class(oops)}.
guarded(Class) -> try ?MODULE:fail(Class) catch C:R:Stack -> {C, R, [F || {?MODULE, F, _, _} <- lists:sublist(Stack, 2)]} end.
depth(0) -> erlang:garbage_collect(), [];
depth(N) -> Kept = id({N}), [Kept | ?MODULE:depth(N - 1)].
pairs(N) -> {N, N}.
nap() -> receive after 20 -> ok end.

%% The result of `Fun` in a process with these flags, and the events without their pid.
traced(Flags, Fun) ->
    {Pid, Monitor} = spawn_monitor(fun() -> receive go -> exit({result, Fun()}) end end),
    1 = erlang:trace(Pid, true, Flags),
    Pid ! go,
    receive {'DOWN', Monitor, _, _, Reason} -> {Reason, events(Pid)} end.

events(Pid) ->
    Reference = erlang:trace_delivered(Pid),
    receive {trace_delivered, Pid, Reference} -> ok end,
    drain(Pid).

drain(Pid) ->
    receive
        Event when element(1, Event) =:= trace, element(2, Event) =:= Pid ->
            [tl(tl(tuple_to_list(Event))) | drain(Pid)];
        Event when element(1, Event) =:= trace_ts, element(2, Event) =:= Pid ->
            {_, _, _} = element(tuple_size(Event), Event),
            [[stamped | lists:droplast(tl(tl(tuple_to_list(Event))))] | drain(Pid)]
    after 0 -> []
    end.

with(Functions, Spec, Options, Fun) ->
    Counts = [erlang:trace_pattern({?MODULE, F, '_'}, Spec, Options) || F <- Functions],
    Result = Fun(),
    [erlang:trace_pattern({?MODULE, F, '_'}, false, Options) || F <- Functions],
    {Counts, Result}.

calls(Functions, Spec, Options, Flags, Fun) ->
    with(Functions, Spec, Options, fun() -> traced([call | Flags], Fun) end).

global() ->
    Fun = fun() -> {outer(1), ?MODULE:outer(2), apply(?MODULE, id(outer), [3]), (id(fun ?MODULE:outer/1))(4)} end,
    Fun(),
    [calls([outer, inner], true, [], [], Fun), traced([call], Fun), calls([outer], true, [global], [arity, timestamp], Fun)].

local() ->
    [calls([outer, inner, loop], true, [local], Flags, fun() -> {?MODULE:outer(1), loop(2)} end)
     || Flags <- [[], [arity], [silent]]].

wide_arguments() ->
    Fun = fun() -> ?MODULE:wide(2, b, c, d, e, f, g, h, i, j, id({k}), id([l])) end,
    [calls([wide], [{'_', [], [{return_trace}]}], [Scope], [], Fun) || Scope <- [local, global]].

returns() ->
    [calls([outer, inner, loop], Spec, [local], Flags, fun() -> {outer(id(1)), loop(id(2))} end)
     || Spec <- [true, [{'_', [], [{return_trace}]}]], Flags <- [[], [return_to]]].

exceptions() ->
    [calls([fail], [{'_', [], [{Action}]}], [local], [return_to], fun() -> guarded(id(Class)) end)
     || Action <- [return_trace, exception_trace], Class <- [throw, error, exit]]
    ++ [calls([fail], [{'_', [], [{exception_trace}]}], [], [], fun() -> ?MODULE:fail(exit) end), uncaught_throw()].

uncaught_throw() ->
    logger:set_primary_config(level, none),
    {_, {{Reason, _}, Events}} = calls([fail], [{'_', [], [{exception_trace}]}], [], [], fun() -> ?MODULE:fail(throw) end),
    {Reason, Events}.

filters() ->
    Fun = fun() -> {outer(id(1)), outer(id(2)), outer(id(3))} end,
    Results =
        [calls([inner], Spec, [local], [], Fun)
         || Spec <- [[{['$1'], [{'>', '$1', 1}], [{message, {{'$1', {caller}}}}]}],
                     [{'_', [], [{message, false}, {return_trace}]}],
                     [{[1], [], [{silent, true}]}, {[3], [], [{silent, false}]}, {'_', [], []}],
                     [{[2], [], [{enable_trace, arity}]}, {'_', [], []}],
                     [{[2], [], [{message, {trace, [call], []}}]}, {'_', [], []}],
                     [{'_', [], [{message, {caller_line}}]}],
                     [{['$1'], [{'<', {get_tcw}, 2}], [{message, {set_tcw, '$1'}}]}]]],
    {Results, erlang:system_flag(trace_control_word, 0)}.

deep_stack() ->
    {_, {{result, List}, Events}} =
        calls([depth], [{'_', [], [{return_trace}]}], [local], [], fun() -> depth(id(300)) end),
    {erlang:phash2(List), length(Events), erlang:phash2(Events)}.

last_calls() ->
    Fun = fun() -> loop(id(20000)), element(2, process_info(self(), stack_size)) < 100 end,
    with([loop], true, [call_time], fun() ->
        {traced([call], Fun), [N || {_, N, _, _} <- element(2, erlang:trace_info({?MODULE, loop, 1}, call_time))]}
    end).

meta() ->
    with([inner], [{'_', [], [{return_trace}]}], [meta], fun() -> traced([], fun() -> outer(id(1)) end) end).

counters() ->
    Read = fun(F, A, Item) -> element(2, erlang:trace_info({?MODULE, F, A}, Item)) end,
    [with([loop], true, [call_count], fun() ->
         [begin erlang:trace_pattern({?MODULE, loop, 1}, How, [call_count]), loop(id(9)), Read(loop, 1, call_count) end
          || How <- [true, pause, restart, true, false]]
     end),
     with([pairs], true, [call_memory], fun() ->
         traced([call], fun() -> [pairs(N) || N <- id([1, 2, 3])] end),
         [{Calls, Words} || {_, Calls, Words} <- Read(pairs, 1, call_memory)]
     end),
     with([nap], true, [call_time], fun() ->
         traced([call], fun nap/0),
         [{Calls, Seconds} || {_, Calls, Seconds, _} <- Read(nap, 0, call_time)]
     end)].

sessions() ->
    [A, B] = [trace:session_create(Name, self(), []) || Name <- [a, b]],
    {Pid, Monitor} = spawn_monitor(fun() -> receive go -> exit(?MODULE:outer(1)) end end),
    Set = [trace:process(A, Pid, true, [call]), trace:process(B, Pid, true, [call, arity]),
           trace:function(A, {?MODULE, outer, 1}, true, []), trace:function(B, {?MODULE, inner, 1}, true, [local])],
    Names = fun(Subject) -> lists:sort([Name || {Name, _} <- trace:session_info(Subject)]) end,
    Seen = [Names(Pid), Names({?MODULE, inner, 1}), trace:info(B, Pid, flags), erlang:trace_info(Pid, flags)],
    Pid ! go,
    receive {'DOWN', Monitor, _, _, _} -> ok end,
    {Set, Seen, events(Pid), [trace:session_destroy(S) || S <- [A, B, A]], Names({?MODULE, inner, 1}),
     attempt(fun() -> trace:process(A, self(), true, [call]) end)}.

bifs() ->
    Bifs = [{erlang, send, 3}, {erlang, atom_to_list, 1}, {erlang, length, 1}, {lists, keyfind, 3}, {binary, part, 3}],
    [1 = erlang:trace_pattern(Bif, [{'_', [], [{exception_trace}]}], []) || Bif <- Bifs],
    Result = traced([call], fun() ->
        [attempt(fun() -> erlang:send(nobody, hello, []) end), attempt(fun() -> atom_to_list(id(1)) end),
         length(atom_to_list(id(abc))), apply(id(lists), keyfind, [a, 1, [{a}]]), binary:part(id(<<"abc">>), 1, 1)]
    end),
    [1 = erlang:trace_pattern(Bif, false, []) || Bif <- Bifs],
    Result.

information() ->
    All = fun() -> erlang:trace_info({?MODULE, id, 1}, all) end,
    [All(), erlang:trace_info({?MODULE, absent, 0}, traced), erlang:trace_info(on_load, all)
     | [with([id], Spec, Options, All)
        || {Spec, Options} <- [{true, []}, {[{[a], [], []}], [local]}, {true, [call_count, call_time, call_memory]}]]].

errors() ->
    [attempt(fun() -> erlang:trace_pattern(Subject, Spec, Options) end)
     || {Subject, Spec, Options} <- [{{'_', id, 1}, true, []}, {{?MODULE, id, 1}, [bad], []},
                                     {{?MODULE, id, 1}, true, [global, local]}, {send, true, [local]},
                                     {{?MODULE, id, 1}, [{'_', [], []}], [call_count]},
                                     {'receive', [{'_', [], [{caller}]}], []}, {{absent, '_', '_'}, true, []}]].

profilers() ->
    Options = #{type => call_count, report => return, pattern => {?MODULE, loop, 1}},
    {done, {call_count, [{?MODULE, loop, 1, [{_, Calls, _}]}]}} = tprof:profile(?MODULE, loop, [99], Options),
    Calls.

attempt(Fun) -> try Fun() catch Class:Reason -> {Class, Reason} end.
