%% A process that waits in a system call can still be inspected, and holds up no purge.
-module(blocked_processes).
-export([run/0]).

run() ->
    Folder = string:trim(os:cmd("mktemp -d")),
    Pipe = filename:join(Folder, "pipe"),
    "" = os:cmd("mkfifo " ++ Pipe),
    {Reader, Monitor} = spawn_monitor(fun() -> read(Pipe) end),
    await_open(Reader),
    [Reader ! Message || Message <- [first, second]],
    Seen = [process_info(Reader, [message_queue_len, messages, {dictionary, key}]), check_process_code(Reader, lists)],
    ok = file:write_file(Pipe, "text", [raw]),
    Result = receive {'DOWN', Monitor, _, _, Reason} -> Reason end,
    ok = file:del_dir_r(Folder),
    [Seen, Result].

read(Pipe) ->
    put(key, lists:seq(1, 3)),
    {ok, File} = file:open(Pipe, [read, raw]),
    exit({file:read(File, 4), receive First -> First end, receive Second -> Second end}).

await_open(Reader) ->
    timer:sleep(20),
    case process_info(Reader, current_function) of
        {current_function, {prim_file, _, _}} -> ok;
        _ -> await_open(Reader)
    end.
