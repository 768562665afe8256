%% Measures memory after boot, memory per idle process and timer latency under load (Linux).
-module(bench_footprint).
-export([main/1]).

-define(IDLE_PROCESSES, 1_000_000).
-define(BUSY_PROCESSES, 100).
-define(WAKE_UPS, 1000).

-spec main([string()]) -> no_return().
main([Probe]) ->
    Value = probe(Probe),
    io:format("~nmeasured ~b ok~n", [Value]),
    halt(0).

probe("boot_rss") ->
    rss_bytes() div 1024;
probe("idle_process") ->
    Parent = self(),
    Before = rss_bytes(),
    Last = spawn_chain(?IDLE_PROCESSES, Parent),
    After = rss_bytes(),
    %% Every process has to be alive to pass this along.
    Last ! {count, 0},
    receive {count, ?IDLE_PROCESSES} -> (After - Before) div ?IDLE_PROCESSES end;
probe("timer_p99") ->
    Busy = [spawn_link(fun() -> spin(I) end) || I <- lists:seq(1, ?BUSY_PROCESSES)],
    Delays = lists:sort([wake_up_delay() || _ <- lists:seq(1, ?WAKE_UPS)]),
    [Pid ! {stop, self()} || Pid <- Busy],
    [receive {Pid, _State} -> ok end || Pid <- Busy],
    true = hd(Delays) >= 0,
    lists:nth(?WAKE_UPS * 99 div 100, Delays).

rss_bytes() ->
    {ok, Status} = file:read_file("/proc/self/status"),
    [_, Rest] = binary:split(Status, <<"VmRSS:">>),
    [KiB | _] = binary:split(Rest, [<<" ">>, <<"\t">>], [global, trim_all]),
    binary_to_integer(KiB) * 1024.

%% Each process knows the one before it, so no list of pids adds to the measurement.
spawn_chain(0, Previous) ->
    Previous;
spawn_chain(N, Previous) ->
    Parent = self(),
    Pid = spawn(fun() ->
        Parent ! started,
        receive {count, Count} -> Previous ! {count, Count + 1} end
    end),
    receive started -> spawn_chain(N - 1, Pid) end.

spin(State) ->
    receive
        {stop, From} -> From ! {self(), State}
    after 0 -> spin(churn(1_000_000, State))
    end.

churn(0, State) -> State;
churn(N, State) -> churn(N - 1, State * 48271 rem 2147483647).

%% Microseconds by which a 1 ms sleep overruns.
wake_up_delay() ->
    Start = erlang:monotonic_time(microsecond),
    receive after 1 -> erlang:monotonic_time(microsecond) - Start - 1000 end.
