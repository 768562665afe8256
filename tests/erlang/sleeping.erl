%% A receive with no clause sleeps, whatever messages come.
-module(sleeping).
-export([run/0]).

run() ->
    [sleeps(fun() -> receive after infinity -> ok end end),
     sleeps(fun() -> receive after 60000 -> ok end end)].

sleeps(Fun) ->
    Pid = spawn(Fun),
    Pid ! first,
    await_waiting(Pid, 100),
    Pid ! second,
    Status = await_waiting(Pid, 100),
    Messages = process_info(Pid, messages),
    exit(Pid, kill),
    {Status, Messages}.

await_waiting(Pid, Tries) ->
    case process_info(Pid, status) of
        {status, Status} when Status =:= waiting; Tries =:= 0 -> Status;
        _ -> receive after 10 -> await_waiting(Pid, Tries - 1) end
    end.
