%% Times one cold call of Module:run(Scale) in a fresh process, prints the outcome and halts.
-module(bench_driver).
-export([main/1]).

-spec main([string()]) -> no_return().
main([Module, Scale]) ->
    Parent = self(),
    Args = [list_to_atom(Module), list_to_integer(Scale)],
    {Pid, Ref} = spawn_monitor(fun() -> Parent ! {self(), apply(fun timed/2, Args)} end),
    receive
        {Pid, {Micros, Result}} ->
            io:format("~nmeasured ~b ~w~n", [Micros, Result]),
            halt(0);
        {'DOWN', Ref, process, Pid, Reason} ->
            io:format("crashed: ~0P~n", [Reason, 25]),
            halt(1)
    end.

%% The module is not loaded yet, so loading and translating it are part of the time.
timed(Module, Scale) ->
    Start = erlang:monotonic_time(microsecond),
    Result = Module:run(Scale),
    {erlang:monotonic_time(microsecond) - Start, Result}.
