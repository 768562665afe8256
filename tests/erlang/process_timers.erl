%% Timers and receive timeouts.
-module(process_timers).
-export([run/0]).

-define(TRY(Call), try Call catch Class:Reason -> {Class, Reason} end).

run() ->
    [order(), never_early(), cancelling(), options(), recipients(), timeouts(), busy(), errors()].

next() -> receive Message -> Message after 5000 -> timeout end.
flush() -> receive Message -> [Message | flush()] after 30 -> [] end.

lasts(Millis, Fun) ->
    Start = erlang:monotonic_time(microsecond),
    Fun(),
    erlang:monotonic_time(microsecond) - Start >= Millis * 1000.

order() ->
    Now = erlang:monotonic_time(millisecond),
    [erlang:send_after(Now + 200 + Time, self(), Time, [{abs, true}]) || Time <- [60, 0, 40, 20]],
    Timer = erlang:start_timer(Now + 280, self(), {a, "term"}, [{abs, true}]),
    [[next() || _ <- [1, 2, 3, 4]], next() =:= {timeout, Timer, {a, "term"}}, erlang:cancel_timer(Timer)].

never_early() ->
    [[lasts(Time, fun() -> receive after Time -> ok end end),
      lasts(Time, fun() -> erlang:send_after(Time, self(), tick), tick = next() end)] || Time <- [0, 1, 2, 11]].

cancelling() ->
    Timer = erlang:send_after(60000, self(), never),
    Left = erlang:read_timer(Timer),
    {_, Monitor} = spawn_monitor(fun() -> exit(erlang:cancel_timer(Timer)) end),
    Cancelled = receive {'DOWN', Monitor, _, _, Millis} -> Millis end,
    Many = [erlang:send_after(100000 + N, self(), never) || N <- lists:seq(1, 5000)],
    [Left > 50000, Left =< 60000, Cancelled =< Left, erlang:read_timer(Timer), erlang:cancel_timer(make_ref()),
     erlang:cancel_timer(alias()), lists:all(fun(Each) -> is_integer(erlang:cancel_timer(Each)) end, Many), flush()].

options() ->
    [begin
         Timer = erlang:send_after(60000, self(), never),
         Result = erlang:Function(Timer, Options),
         Replies = [{Tag, Own =:= Timer, is_integer(Left)} || {Tag, Own, Left} <- flush()],
         {is_integer(Result) orelse Result, Replies, is_integer(erlang:cancel_timer(Timer))}
     end
     || {Function, Options} <- [{read_timer, [{async, true}]}, {read_timer, [{async, false}]},
                                {cancel_timer, [{async, true}]}, {cancel_timer, [{info, false}]},
                                {cancel_timer, [{async, true}, {info, false}]}]].

recipients() ->
    erlang:send_after(100, process_timers_name, by_name),
    erlang:send_after(1, process_timers_nobody, lost),
    register(process_timers_name, self()),
    Named = next(),
    unregister(process_timers_name),
    {Pid, Monitor} = spawn_monitor(fun() -> receive stop -> ok end end),
    Timer = erlang:send_after(60000, Pid, never),
    Pid ! stop,
    receive {'DOWN', Monitor, _, _, _} -> ok end,
    [Named, erlang:read_timer(Timer), erlang:read_timer(erlang:send_after(60000, Pid, never))].

%% A timeout that was cut short must neither end nor delay a later one.
timeouts() ->
    Interrupted = fun(Time) -> erlang:send_after(1, self(), early), receive early -> ok after Time -> receive early -> ok end end end,
    Interrupted(30),
    Longer = lasts(80, fun() -> receive never -> ok after 80 -> ok end end),
    Interrupted(60000),
    Shorter = lasts(5000, fun() -> receive never -> ok after 10 -> ok end end),
    Interrupted(20),
    erlang:send_after(60, self(), late),
    Unbounded = receive late -> late end,
    [erlang:send_after(Time, self(), other) || Time <- [5, 10, 15]],
    Passed = lasts(40, fun() -> receive never -> ok after 40 -> ok end end),
    [Longer, Shorter, Unbounded, Passed, flush()].

busy() ->
    Spinners = [spawn(fun Spin() -> Spin() end) || _ <- lists:seq(1, 2 * erlang:system_info(schedulers))],
    Result = receive after 10 -> woke end,
    [exit(Pid, kill) || Pid <- Spinners],
    Result.

errors() ->
    [attempt(Function, Arguments)
     || {Function, Arguments} <- [{send_after, [-1, self(), a]}, {send_after, [1.0, self(), a]},
                                  {send_after, [1 bsl 50, self(), a]}, {start_timer, [1, {a, node()}, a]},
                                  {start_timer, [1, self(), a, [bad]]}, {cancel_timer, [a]},
                                  {read_timer, [make_ref(), [{info, true}]]}]].

attempt(Function, Arguments) -> ?TRY(apply(erlang, Function, Arguments)).
