-module(microstates).
-export([run/0]).

run() ->
    Switched = [erlang:system_flag(microstate_accounting, Action) || Action <- [reset, true, reset]],
    timer:sleep(20),
    WasOn = erlang:system_flag(microstate_accounting, false),
    [Counted, Later] = [begin timer:sleep(5), sleep_time() end || _ <- [1, 2]],
    erlang:system_flag(microstate_accounting, reset),
    Refused = try erlang:system_flag(microstate_accounting, sometimes) catch error:Reason -> Reason end,
    [Switched, WasOn, Counted > 0, Counted =:= Later, sleep_time(), Refused].

sleep_time() ->
    lists:sum([Time || #{type := scheduler, counters := #{sleep := Time}} <- msacc:stats()]).
