%% What other processes see of one that is on a dirty scheduler.
-module(long_calls).
-export([run/0]).

run() ->
    Holders = [hold() || _ <- lists:seq(1, erlang:system_info(dirty_cpu_schedulers_online))],
    Running = lists:usort([await_call(Pid) || Pid <- Holders]),
    receive after 20 -> ok end,
    {_, Waiter} = spawn_monitor(fun() -> erts_debug:dirty_cpu(wait, 1) end),
    Held = receive {'DOWN', Waiter, _, _, _} -> passed after 50 -> held end,
    [exit(Pid, kill) || Pid <- Holders],
    Seen = [Running, Held, receive {'DOWN', Waiter, _, _, Reason} -> Reason end],
    erlang:system_flag(scheduler_wall_time, true),
    Seen ++ [length(statistics(scheduler_wall_time_all)) - length(statistics(scheduler_wall_time))].

hold() ->
    Parent = self(),
    Pid = spawn(fun() -> erts_debug:dirty_cpu(alive_waitexitingonly, Parent) end),
    receive {alive, Pid} -> Pid end.

await_call(Pid) ->
    case process_info(Pid, current_function) of
        {current_function, {erts_debug, _, _} = Function} -> Function;
        _ -> receive after 1 -> await_call(Pid) end
    end.
