%% What must not change when calls are inlined: reloading, purging, tracing, stack traces and pre-emption.
%% Each case warms its code first. Only PURLIN_TIER makes it certain that the code is then optimised.
-module(optimised_code).
-export([run/0]).

-define(WARM, 60000).

run() ->
    [reloading_in_a_loop(), purging_an_inlined_frame(), purging_the_code_around_a_frame(), literal_of_purged_code(),
     tracing(local), tracing(global), tracing_a_throw(), returning_to_a_catcher(), stack_traces(), recursion_in_stack_traces(), long_lists(),
     preempted_floats(), changing_types(), local_throws(), counted_lines(), lines_under_coverage(), impossible_handler(),
     unchanged_maps()].

load(Module, Source) -> load(Module, Source, []).

load(Module, Source, Options) ->
    Head = io_lib:format("-module(~w). -compile([export_all, nowarn_export_all]).\n", [Module]),
    {ok, Tokens, _} = erl_scan:string(lists:flatten([Head, Source])),
    {ok, Module, File} = compile:forms(forms(Tokens), Options),
    code:purge(Module),
    {module, Module} = code:load_binary(Module, "", File).

forms([]) -> [];
forms(Tokens) ->
    {Form, [Dot | Rest]} = lists:splitwith(fun(Token) -> element(1, Token) =/= dot end, Tokens),
    [element(2, erl_parse:parse_form(Form ++ [Dot])) | forms(Rest)].

%% The pause lets the optimiser finish.
warm(Work) ->
    [begin [Work() || _ <- lists:seq(1, 4)], timer:sleep(2) end || _ <- lists:seq(1, 3)].

sum_versions(0, _, Sum) -> Sum;
sum_versions(N, Changes, Sum) ->
    case Changes of
        #{N := Change} -> Change();
        #{} -> ok
    end,
    sum_versions(N - 1, Changes, Sum + inlined_a:version()).

reloading_in_a_loop() ->
    Version = fun(N) -> fun() -> load(inlined_a, io_lib:format("version() -> ~w.", [N])) end end,
    (Version(1))(),
    warm(fun() -> sum_versions(?WARM div 10, #{1 => fun() -> ok end}, 0) end),
    Delete = fun() -> code:purge(inlined_a), code:delete(inlined_a) end,
    {sum_versions(3000, #{2000 => Version(1000), 1000 => Version(1000000)}, 0),
     try sum_versions(3000, #{5 => Delete}, 0) catch error:Reason -> Reason end}.

pause(Parent) when is_pid(Parent) -> Parent ! paused, receive go -> ok end;
pause(_) -> ok.

through_b(Parent) -> {inlined_b:call(fun pause/1, Parent)}.

repeat(0, _) -> ok;
repeat(N, Work) -> Work(), repeat(N - 1, Work).

paused(Work) ->
    Parent = self(),
    {Pid, Ref} = spawn_monitor(fun() -> exit(Work(Parent)) end),
    receive paused -> fun() -> Pid ! go, receive {'DOWN', Ref, _, _, Reason} -> Reason end end end.

purging_an_inlined_frame() ->
    Source = "call(Fun, X) -> [Fun(X)].",
    load(inlined_b, Source),
    warm(fun() -> repeat(?WARM div 10, fun() -> through_b(none) end) end),
    Finish = paused(fun through_b/1),
    load(inlined_b, Source),
    {code:soft_purge(inlined_b), code:purge(inlined_b), Finish()}.

%% The caller's frame has gone in a last call, so its purge must leave the process alone.
purging_the_code_around_a_frame() ->
    load(inlined_d, "call(Fun, X, Kept) -> Fun(X), Kept."),
    load(inlined_c, "call(Fun, X) -> inlined_d:call(Fun, X, {a, \"literal\"})."),
    Call = fun(Parent) -> inlined_c:call(fun pause/1, Parent) end,
    warm(fun() -> repeat(?WARM div 10, fun() -> Call(none) end) end),
    Finish = paused(Call),
    code:delete(inlined_c),
    Purged = code:soft_purge(inlined_c),
    timer:sleep(50),
    {Purged, Finish()}.

keep_literal(Parent) ->
    Literal = inlined_e:literal(),
    pause(Parent),
    {element(2, Literal), Literal}.

literal_of_purged_code() ->
    load(inlined_e, "literal() -> {one, [two, <<\"three\">>]}."),
    warm(fun() -> repeat(?WARM div 10, fun() -> keep_literal(none) end) end),
    Finish = paused(fun keep_literal/1),
    code:delete(inlined_e),
    Purged = code:soft_purge(inlined_e),
    timer:sleep(50),
    load(inlined_e, "literal() -> {four, [five, <<\"six\">>]}."),
    {Purged, Finish()}.

count_down(0, _) -> done;
count_down(N, AtThree) ->
    N =:= 3 andalso AtThree(),
    count_down(inlined_f:less(N), AtThree).

traced(Pattern, Flags, Work) ->
    Parent = self(),
    {Pid, Ref} = spawn_monitor(fun() ->
        Work(fun() -> erlang:trace(self(), true, [call, {tracer, Parent}]), erlang:trace_pattern(Pattern, true, Flags) end)
    end),
    receive {'DOWN', Ref, _, _, normal} -> ok end,
    Delivered = erlang:trace_delivered(Pid),
    receive {trace_delivered, Pid, Delivered} -> erlang:trace_pattern(Pattern, false, Flags) end,
    calls(Pid).

calls(Pid) -> receive {trace, Pid, call, Call} -> [Call | calls(Pid)] after 0 -> [] end.

tracing(Kind) ->
    load(inlined_f, "less(N) -> minus(N, 1).\nminus(A, B) -> A - B."),
    warm(fun() -> count_down(?WARM div 10, fun() -> ok end) end),
    traced({inlined_f, '_', '_'}, [Kind], fun(Start) -> count_down(1000, Start) end).

throw_down(0, _) -> done;
throw_down(N, AtThree) ->
    N =:= 3 andalso AtThree(),
    throw_down(try thrown(N - 1) catch throw:Less:Stack -> Less + 0 * length(Stack) end, AtThree).

thrown(Value) -> throw(Value).

tracing_a_throw() ->
    warm(fun() -> throw_down(?WARM div 10, fun() -> ok end) end),
    traced({erlang, throw, 1}, [global], fun(Start) -> throw_down(1000, Start) end).

catcher(X) -> try {passer(X)} catch error:Reason -> Reason end.
passer(X) -> [inlined_h:fail(X)].

returning_to_a_catcher() ->
    load(inlined_h, "fail(X) -> 1 / X."),
    erlang:trace_pattern({inlined_h, fail, 1}, true, [local]),
    warm(fun() -> repeat(?WARM div 10, fun() -> catcher(id(0)) end) end),
    {Pid, Ref} = spawn_monitor(fun() -> receive go -> exit({catcher(id(0)), catcher(id(1))}) end end),
    erlang:trace(Pid, true, [call, return_to]),
    Pid ! go,
    receive {'DOWN', Ref, _, _, Results} -> {Results, [receive {trace, Pid, return_to, To} -> To end || _ <- [1, 2]]} end.

own_frames(Work) ->
    try Work() catch Class:Reason:Stack ->
        {Class, Reason, [{F, A, proplists:get_value(line, At)} || {?MODULE, F, A, At} <- Stack]}
    end.

outer(X) -> {middle(X)}.
middle(X) -> last_call(X) + 1.
last_call(X) -> inner(X).
inner(X) -> 100 div X.

stack_traces() ->
    warm(fun() -> repeat(?WARM div 10, fun() -> own_frames(fun() -> outer(id(1)) end) end) end),
    [own_frames(fun() -> outer(id(X)) end) || X <- [0, zero, 0, 0, 0, 0, 5]].

inverses([]) -> [];
inverses([X | Rest]) -> [{X, 1 / X} | inverses(Rest)].

recursion_in_stack_traces() ->
    warm(fun() -> inverses(lists:seq(1, ?WARM div 10)) end),
    [own_frames(fun() -> inverses(List) end) || _ <- lists:seq(1, 5), List <- [[0], [1, 0], [1, 2, 3, 0], [1 | 2], [4]]].

%% Collections make the list's last cell old while it is being built.
long_lists() ->
    Make = fun() -> [lists:duplicate(N rem 7, {N}) || N <- lists:seq(1, 3000), N rem 1000 > 0 orelse garbage_collect()] end,
    warm(Make),
    erlang:phash2(Make()).

drift(0, A, B) -> A + B;
drift(N, A, B) -> drift(N - 1, B + 0.5, A * 1.0001 + N).

preempted_floats() ->
    warm(fun() -> drift(?WARM div 10, 0.5, 1.5) end),
    Refs = [element(2, spawn_monitor(fun() -> exit(drift(20000 + N, N / 3, 1.0e-300)) end)) || N <- lists:seq(1, 8)],
    [receive {'DOWN', Ref, _, _, Sum} -> Sum end || Ref <- Refs].

scaled(Values) -> lists:foldl(fun(X, {Sum, #{seen := N} = Map}) -> {Sum + 3 * X, Map#{seen := N + 1}} end, {0, #{seen => 0}}, Values).

changing_types() ->
    Plain = lists:seq(1, ?WARM div 10),
    warm(fun() -> scaled(Plain) end),
    [own_frames(fun() -> scaled([1, 2, Odd, 3]) end) || Odd <- [1 bsl 58, 1 bsl 59, 1 bsl 64, 0.5, 1.0e308, atom, 7]].

first_over(Limit, Values) ->
    try
        lists:foreach(fun(X) -> X > Limit andalso throw({over, X}) end, Values)
    catch
        throw:{over, X} when X < 100 -> X
    end.

local_throws() ->
    warm(fun() -> repeat(?WARM div 10, fun() -> own_frames(fun() -> first_over(2, id([1, 2, 3])) end) end) end),
    [own_frames(fun() -> first_over(2, Values) end) || Values <- [[1], [5], [1, 500], [1, 500], [2, 7]]].

counted_lines() ->
    case code:coverage_support() of
        false -> unsupported;
        true ->
            load(inlined_g, "twice(X) ->\n add(X, X).\nadd(A, B) ->\n A + B.", [line_coverage, force_line_counters]),
            warm(fun() -> repeat(?WARM div 10, fun() -> inlined_g:twice(id(2)) end) end),
            code:get_coverage(line, inlined_g)
    end.

lines_under_coverage() ->
    load(inlined_i, "update(X) ->\n Y = maps:get(b,\n #{a => X}),\n {Y}.", [line_coverage]),
    try inlined_i:update(1) catch error:Reason:Stack -> {Reason, proplists:get_value(line, element(4, lists:keyfind(inlined_i, 1, Stack)))} end.

%% The Erlang compiler knows that nothing raises here, and gives the slot of `Kept` to the inner handler.
impossible_handler() ->
    Source = "outer() -> [inner(unused)].\ninner(Kept) -> try catch ok, << <<X>> || false, X <- [1] >> catch error:_ -> Kept end.",
    load(inlined_j, Source, [no_copt, no_ssa_opt, no_bool_opt, no_postopt]),
    [inlined_j:outer() || _ <- lists:seq(1, 5)].

keeps_map(Old, New) ->
    Map = #{key => Old, other => 0},
    erts_debug:same(Map, with_key(Map, New)).

with_key(Map, Value) -> Map#{key := Value}.

unchanged_maps() ->
    warm(fun() -> repeat(?WARM div 10, fun() -> keeps_map(id(1), id(2)) end) end),
    [keeps_map(id(1), id(New)) || New <- [1, 2]].

id(X) -> erlang:element(1, erlang:make_tuple(1, X)).
