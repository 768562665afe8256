%% Ports to OS processes and descriptors.
-module(ports).
-export([run/0]).

run() ->
    Trapped = process_flag(trap_exit, true),
    Results = [outputs(), executables(), echoes(), failures(), operations(), backlog(), leftovers(), commands(),
               flow_control(), broken_pipe()],
    process_flag(trap_exit, Trapped),
    Results.

%% All that a port sends until it ends, with the pieces of a stream joined.
collect(Port) ->
    receive
        {Port, eof} -> port_close(Port), [eof | collect(Port)];
        {Port, {data, Data}} when is_binary(Data) ->
            case collect(Port) of
                [More | Rest] when is_binary(More) -> [<<Data/binary, More/binary>> | Rest];
                Rest -> [Data | Rest]
            end;
        {Port, Message} -> [Message | collect(Port)];
        {'EXIT', Port, Reason} -> [{exit, Reason}]
    after 10000 -> [timeout]
    end.

sh(Script, Options) ->
    collect(open_port({spawn_executable, "/bin/sh"}, [{args, ["-c", Script]} | Options])).

outputs() ->
    [sh("printf ab", [binary]), sh("printf ab; exit 3", [binary, exit_status, eof]),
     sh("kill -9 $$", [exit_status]), sh("kill -TERM $$", [exit_status]),
     sh("printf 'abc\\nabcd\\r\\n\\nab'", [{line, 3}, exit_status]), sh("printf 'a\\nb'", [{line, 9}, binary, eof]),
     sh("printf '\\002ab\\000\\005c'", [{packet, 1}]), sh("printf a; printf b >&2", [binary, stderr_to_stdout]),
     sh("printf four >&4", [binary, nouse_stdio]), sh("yes 2>&- | head -c 2", [binary, in])].

executables() ->
    os:putenv("PORTS_KEPT", "kept"),
    os:putenv("PORTS_GONE", "here"),
    [sh("echo $0", [binary, {arg0, "name"}]), sh("pwd", [binary, {cd, "/"}]),
     sh("echo $PORTS_KEPT ${PORTS_GONE-gone} $NEW", [binary, {env, [{"PORTS_GONE", false}, {"NEW", "new"}]}]),
     collect(open_port({spawn_executable, <<"/bin/echo">>}, [binary, {args, ["", <<"a b">>, c]}])),
     collect(open_port({spawn, "echo $((1 + 2))"}, [binary])),
     collect(open_port({spawn_executable, "/"}, [exit_status]))].

echoes() ->
    [begin
         Port = open_port({spawn, "cat"}, [{packet, Size}]),
         true = port_command(Port, [<<"a">>, "b"]),
         Port ! {self(), {command, []}},
         Echoes = [receive {Port, Data} -> Data end || _ <- [1, 2]],
         Port ! {self(), close},
         {Echoes, receive {Port, closed} -> closed end, collect(Port)}
     end || Size <- [1, 2, 4]].

failures() ->
    TooLong = open_port({spawn, "cat"}, [{packet, 1}]),
    TooLong ! {self(), {command, <<0:2048>>}},
    [collect(TooLong)] ++
        [attempt(fun() -> open_port(Name, []) end)
         || Name <- [cat, {spawn, 1}, {spawn, [0]}, {other, "cat"}, {fd, a, b}, {spawn_driver, "none"},
                     {spawn_executable, "/no/such/file"}, {spawn_executable, "/dev/null"}]] ++
        [attempt(fun() -> open_port({spawn, "cat"}, Options) end)
         || Options <- [a, [a], [in | out], [{packet, 3}], [{line, 0}], [{line, 1}, {packet, 1}], [{args, []}],
                        [{env, [a]}], [{env, [{"A=", "b"}]}], [nouse_stdio, stderr_to_stdout], [{cd, 1}]]] ++
        [attempt(fun() -> open_port({fd, 2, 2}, [out, exit_status]) end)].

operations() ->
    Port = open_port({spawn, "cat"}, []),
    true = register(ports_cat, Port),
    true = port_command(ports_cat, "abc"),
    Echo = receive {Port, Data} -> Data end,
    Other = spawn(fun() -> receive stop -> ok end end),
    Calls = [fun() -> [erlang:port_info(Port, Item) || Item <- [name, input, output, registered_name, monitors]] end,
             fun() -> [Item || {Item, _} <- erlang:port_info(Port)] end,
             fun() -> erlang:port_info(Port, nothing) end,
             fun() -> lists:member(Port, erlang:ports()) end,
             fun() -> {erlang:port_get_data(Port), erlang:port_set_data(Port, {"x"}), erlang:port_get_data(Port)} end,
             fun() -> port_command(Port, [], [force]) end,
             fun() -> port_command(Port, [], [other]) end,
             fun() -> port_control(Port, 1, []) end,
             fun() -> erlang:port_call(Port, 1, []) end,
             fun() -> port_connect(Port, nobody) end,
             fun() -> {port_connect(Port, Other), erlang:port_info(Port, connected) =:= {connected, Other}} end,
             fun() -> port_close(Port) end],
    Open = [attempt(Call) || Call <- Calls],
    Other ! stop,
    [Echo, Open, collect(Port), whereis(ports_cat), [attempt(Call) || Call <- Calls]].

%% More than a pipe holds, to a program that is slow to start reading.
backlog() ->
    Port = open_port({spawn, "sh -c 'sleep 0.3; head -c 3000000 | wc -c'"}, [binary]),
    Block = <<0:8000000>>,
    true = port_command(Port, Block),
    timer:sleep(50),
    [port_command(Port, Block, [nosuspend]), port_command(Port, Block), port_command(Port, Block), collect(Port)].

%% A closed port leaves neither a descriptor nor a zombie.
leftovers() ->
    Descriptors = fun() -> length(element(2, file:list_dir("/proc/self/fd"))) end,
    Before = Descriptors(),
    Port = open_port({spawn, "cat"}, []),
    {os_pid, Child} = erlang:port_info(Port, os_pid),
    port_close(Port),
    IsClean = fun() -> not filelib:is_dir("/proc/" ++ integer_to_list(Child)) andalso Descriptors() =< Before end,
    [collect(Port), eventually(IsClean, 500)].

commands() ->
    [os:cmd("echo a; echo b >&2"), length(os:cmd("head -c 200000 /dev/zero")), os:cmd("yes 2>&-", #{max_size => 3}),
     inet:gethostname() =:= {ok, hd(string:lexemes(os:cmd("uname -n"), ".\n"))}].

eventually(Fun, Tries) ->
    Fun() orelse Tries > 0 andalso ok =:= timer:sleep(10) andalso eventually(Fun, Tries - 1).

attempt(Fun) ->
    try Fun() catch Class:Reason -> {Class, Reason} end.

%% A busy port suspends who sends it messages, and `kill` ends it with its queue unwritten.
flow_control() ->
    Port = open_port({spawn, "sleep 1"}, [out]),
    Owner = self(),
    Block = binary:copy(<<0>>, 1 bsl 16),
    Sender = spawn(fun Send() -> Port ! {Owner, {command, Block}}, erlang:port_info(Port, id) =:= undefined orelse Send() end),
    Monitor = monitor(process, Sender),
    Wait = fun Wait() ->
        case process_info(Sender, status) of
            {status, Status} when Status =/= suspended -> receive after 1 -> Wait() end;
            Final -> Final
        end
    end,
    Held = Wait(),
    exit(Port, kill),
    {Held, receive {'EXIT', Port, Reason} -> Reason end, receive {'DOWN', Monitor, _, _, Why} -> Why end}.

broken_pipe() ->
    os:cmd("kill -PIPE $$; echo survived").
