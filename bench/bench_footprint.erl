%% Measures memory after boot, memory per idle process, timer latency under load and the gain from a second
%% scheduler (Linux).
-module(bench_footprint).
-export([main/1]).

-define(IDLE_PROCESSES_PER_SCALE, 100_000).
-define(BUSY_PROCESSES, 100).
-define(WAKE_UPS, 1000).

-spec main([string()]) -> no_return().
main([Probe, Scale]) ->
    Value = probe(Probe, list_to_integer(Scale)),
    io:format("~nmeasured ~b ok~n", [Value]),
    halt(0).

probe("boot_rss", _Scale) ->
    rss_bytes() div 1024;
probe("idle_process", Scale) ->
    {Parent, Count} = {self(), Scale * ?IDLE_PROCESSES_PER_SCALE},
    Before = rss_bytes(),
    Last = spawn_chain(Count, Parent),
    After = rss_bytes(),
    %% Every process has to be alive to pass this along.
    Last ! {count, 0},
    receive {count, Count} -> (After - Before) div Count end;
probe("timer_p99", _Scale) ->
    Busy = [spawn_link(fun() -> spin(I) end) || I <- lists:seq(1, ?BUSY_PROCESSES)],
    Delays = lists:sort([wake_up_delay() || _ <- lists:seq(1, ?WAKE_UPS)]),
    [Pid ! {stop, self()} || Pid <- Busy],
    [receive {Pid, _State} -> ok end || Pid <- Busy],
    true = hd(Delays) >= 0,
    lists:nth(?WAKE_UPS * 99 div 100, Delays);
probe("parallel_compute", Scale) ->
    share_of_time(fun() -> repeat(50 * Scale, fun(N) -> lists:sort([churn(5, I) || I <- lists:seq(N, N + 2000)]) end) end);
probe("parallel_signals", Scale) ->
    share_of_time(fun() -> repeat(20_000 * Scale, fun spawn_and_wait/1) end);
probe("parallel_ets_reads", Scale) ->
    Table = ets:new(shared, [named_table]),
    ets:insert(Table, [{N, <<"value">>} || N <- lists:seq(0, 999)]),
    share_of_time(fun() -> repeat(400_000 * Scale, fun(N) -> ets:lookup(shared, N rem 1000) end) end).

%% The time that four independent workers take on two schedulers, in thousandths of their time on one.
share_of_time(Work) ->
    [One, Two] = [begin
                      erlang:system_flag(schedulers_online, Online),
                      element(1, timer:tc(fun() -> [wait(Ref) || Ref <- [start(Work) || _ <- [1, 2, 3, 4]]] end))
                  end || Online <- [1, 2]],
    1000 * Two div One.

repeat(0, _Step) -> ok;
repeat(N, Step) -> Step(N), repeat(N - 1, Step).

spawn_and_wait(N) ->
    Timer = erlang:send_after(60_000, self(), N),
    wait(start(fun() -> binary_to_existing_atom(<<"ok">>) end)),
    erlang:cancel_timer(Timer).

start(Work) -> element(2, spawn_monitor(Work)).

wait(Monitor) -> receive {'DOWN', Monitor, process, _, Reason} -> normal = Reason end.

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
