%% Timers: many processes set, read and cancel long timeouts, and let short ones fire.
-module(timers).
-export([run/1]).

-define(TIMERS_PER_SCALE, 360).
-define(PROCESSES, 100).

-spec run(pos_integer()) -> term().
run(Scale) ->
    Owner = self(),
    Work = fun(Id) -> Owner ! {self(), work(Id, Scale * ?TIMERS_PER_SCALE, [], 0)} end,
    Workers = [spawn_link(fun() -> Work(Id) end) || Id <- lists:seq(1, ?PROCESSES)],
    lists:sum([receive {Worker, Sum} -> Sum end || Worker <- Workers]).

%% Short timers are only awaited at the end, so the time spent asleep is a few milliseconds.
work(_Id, 0, Pending, Short) ->
    lists:foreach(fun cancel/1, Pending),
    lists:sum([receive {tick, N} -> N after 600_000 -> 0 end || _ <- lists:seq(1, Short)]);
work(Id, N, Pending, Short) when N rem 4 =:= 0 ->
    erlang:send_after(1 + N rem 3, self(), {tick, Id + N}),
    work(Id, N - 1, Pending, Short + 1);
work(Id, N, Pending, Short) when N rem 50 =:= 1 ->
    lists:foreach(fun cancel/1, Pending),
    work(Id, N - 1, [], Short);
work(Id, N, Pending, Short) ->
    Timer = erlang:start_timer(600_000 + Id * N rem 60_000, self(), expired),
    true = erlang:read_timer(Timer) > 0,
    work(Id, N - 1, [Timer | Pending], Short).

cancel(Timer) -> true = is_integer(erlang:cancel_timer(Timer)).
