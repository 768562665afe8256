%% Connects to its own node as another one would, over a plain socket. Each check crashes if it fails.
-module(mock_peer).
-export([main/0, idle/0]).

-define(MOCK, 'mock@127.0.0.1').
-define(ATOM_CACHE, (1 bsl 13)).
-define(FRAGMENTS, (1 bsl 23)).
%% What every node has, with monitors, payloads in exit signals, spawn requests and aliases.
-define(BASIC, 16#D_034F_0FBC).
-define(DAMAGES, 600).

main() ->
    {ok, _} = net_kernel:start('real@127.0.0.1', #{}),
    register(echo, spawn(fun echo/0)),
    rand:seed(exsss, 11),
    [Check() || Check <- [fun atom_cache/0, fun pass_through/0, fun interleaving/0, fun bad_frames/0,
                          fun unread/0, fun false_counts/0, fun damage/0]],
    io:put_chars("finished\n"),
    halt().

echo() ->
    receive {From, Message} when node(From) =:= ?MOCK, is_pid(From) -> From ! Message; _ -> ok end,
    echo().

idle() -> ok.

%% An atom is spelled out once.
atom_cache() ->
    Socket = connect(?ATOM_CACHE bor ?FRAGMENTS),
    [<<131, 68, Count, First/binary>>, <<131, 68, Count, Second/binary>>] = [ask(Socket, marker) || _ <- [1, 2]],
    {{_, _}, nomatch} = {binary:match(First, <<"marker">>), binary:match(Second, <<"marker">>)},
    close(Socket).

pass_through() ->
    Socket = connect(0),
    Large = {binary:copy(<<1>>, 200000), marker},
    ok = gen_tcp:send(Socket, [112, term_to_binary({6, pid(), '', echo}), term_to_binary({pid(), Large})]),
    <<112, Terms/binary>> = next(Socket),
    {_, Used} = binary_to_term(Terms, [used]),
    Large = binary_to_term(binary:part(Terms, Used, byte_size(Terms) - Used)),
    close(Socket).

%% Another sender's message passes a bulk message. The next one of the same sender does not.
interleaving() ->
    Socket = connect(?FRAGMENTS),
    Sender = spawn(fun() -> pid() ! binary:copy(<<0>>, 32 bsl 20), pid() ! same end),
    until(fun() -> process_info(Sender, status) =:= {status, suspended} end),
    spawn(fun() -> pid() ! other end),
    until(fun() -> erlang:send(pid(), lost, [nosuspend]) =:= nosuspend end),
    [other, last_fragment, same] = [landmark(Socket) || _ <- [1, 2, 3]],
    close(Socket).

landmark(Socket) ->
    case next(Socket) of
        <<131, 70, _:64, 1:64, _/binary>> -> last_fragment;
        <<131, 68, 0, Terms/binary>> ->
            {_, Used} = binary_to_term(<<131, Terms/binary>>, [used]),
            binary_to_term(<<131, (binary:part(Terms, Used - 1, byte_size(Terms) - Used + 1))/binary>>);
        _ -> landmark(Socket)
    end.

%% Each run of frames ends the connection.
bad_frames() ->
    Send = bare({6, pid(), '', echo}),
    First = fun(Left) -> [<<131, 69, 1:64, Left:64, 0>>, Send] end,
    Runs = [[<<1, 2, 3>>], [<<131>>], [<<131, 68>>], [<<131, 68, 1, 7, 255, 82, 0>>], [<<131, 68, 1, 8, 0, 1, 255, 106>>],
            [<<131, 68, 255, 0>>], [<<131, 68, 0, 82, 0>>], [<<131, 68, 0, 105, 16#FFFFFF:32>>], [<<112, 106>>],
            [[<<131, 68, 0>>, Send]], [[<<131, 68, 0>>, Send, <<108, 16#FFFFFFFF:32>>]],
            [[<<131, 68, 0>>, Send, binary:copy(<<104, 1>>, 200000)]],
            [First(0)], [First(2), First(2)], [First(3), <<131, 70, 1:64, 1:64, 106>>], [<<131, 70, 1:64, 1:64, 106>>],
            [whole([{}])], [whole([{99}])], [whole([{1, self(), self()}])], [whole([{35, 0, pid(), self()}])]],
    [begin
         Socket = connect(?ATOM_CACHE bor ?FRAGMENTS),
         [ok = gen_tcp:send(Socket, Frame) || Frame <- Run],
         {Run, closed} = {Run, next(Socket)},
         close(Socket)
     end || Run <- Runs].

%% A corrupt message ends the connection only once its receiver can look at it.
unread() ->
    Socket = connect(?FRAGMENTS),
    Receiver = spawn(fun() -> receive _ -> ok end end),
    erlang:suspend_process(Receiver),
    ok = gen_tcp:send(Socket, [whole([{2, '', Receiver}]), 0]),
    <<131, 68, _/binary>> = ask(Socket, marker),
    {message_queue_len, 1} = process_info(Receiver, message_queue_len),
    erlang:resume_process(Receiver),
    closed = next(Socket),
    {message_queue_len, 0} = process_info(Receiver, message_queue_len),
    close(Socket).

%% Messages that say that they are huge, and never go on, take memory only for what has come.
false_counts() ->
    Socket = connect(?FRAGMENTS),
    Before = erlang:memory(total),
    Frames = [[<<131, 69, N:64, (1 bsl 62):64, 0>>, bare({6, pid(), '', echo})] || N <- lists:seq(1, 2000)],
    [ok = gen_tcp:send(Socket, Frame) || Frame <- Frames],
    <<131, 68, _/binary>> = ask(Socket, marker),
    true = erlang:memory(total) - Before < 64 bsl 20,
    close(Socket).

%% After each damaged signal the node either answers or has closed the connection.
damage() ->
    Victim = victim(),
    Signals = signals(Victim),
    Step = fun(_, {Socket, Closed}) ->
        _ = gen_tcp:send(Socket, damaged(pick(Signals), Victim)),
        case probe(Socket, ask(Socket, <<"probe">>)) of
            answered -> {Socket, Closed};
            closed -> close(Socket), {connect(?FRAGMENTS), Closed + 1}
        end
    end,
    {Last, Count} = lists:foldl(Step, {connect(?FRAGMENTS), 0}, lists:seq(1, ?DAMAGES)),
    true = Count > 0 andalso Count < ?DAMAGES andalso is_process_alive(Victim),
    close(Last).

probe(_, closed) -> closed;
probe(Socket, Frame) ->
    case binary:longest_common_suffix([Frame, <<"probe">>]) of
        5 -> answered;
        _ -> probe(Socket, next(Socket))
    end.

%% No single damaged byte makes its pid that of a live process, which a valid signal could end.
victim() ->
    Pid = spawn(fun() -> receive stay -> process_flag(trap_exit, true), receive never -> ok end; stop -> ok end end),
    Bytes = term_to_binary(Pid),
    case binary:part(Bytes, byte_size(Bytes), -10) of
        <<High, Low, _/binary>> when High > 0, Low > 200 ->
            Pid ! stay,
            until(fun() -> process_info(Pid, trap_exit) =:= {trap_exit, true} end),
            Pid;
        _ -> Pid ! stop, victim()
    end.

signals(To) ->
    {From, Theirs} = {pid(), binary_to_term(<<131, 90, 3:16, (bare(?MOCK))/binary, 9:32, 1:32, 2:32, 3:32>>)},
    Message = [#{id => N, name => <<"name">>, score => 1.5} || N <- [1, 300]],
    [[{1, From, To}], [{2, '', To}, Message], [{3, From, To, normal}], [{6, From, '', nobody}, Message],
     [{7, From, To}], [{8, From, To, normal}], [{12, '', To, {0, label, 1, From, 0}}, Message],
     [{19, From, To, Theirs}], [{20, From, To, Theirs}], [{21, From, To, make_ref(), normal}],
     [{22, From, To}, Message], [{24, From, To}, normal], [{26, From, To}, normal],
     [{28, From, To, make_ref()}, normal], [{29, Theirs, From, From, {?MODULE, idle, 0}, [link, monitor]}, []],
     [{31, make_ref(), To, 3, From}], [{33, From, alias()}, Message], [{35, 1, From, To}], [{36, 1, From, To}]].

damaged([Control | Payload] = Terms, Victim) ->
    Bytes = iolist_to_binary(whole(Terms)),
    At = rand:uniform(byte_size(Bytes) - 1),
    <<Before:At/binary, _, After/binary>> = Bytes,
    Odd = pick([0, -1, 1 bsl 70, rand:uniform(40), [], [a | b], {}, other, pid(), Victim, make_ref(), <<1:1>>]),
    case rand:uniform(5) of
        1 -> Before;
        2 -> [Before, rand:uniform(256) - 1, After];
        3 -> whole([Control, Odd]);
        _ -> whole([setelement(rand:uniform(tuple_size(Control)), Control, Odd) | Payload])
    end.

pick(List) -> lists:nth(rand:uniform(length(List)), List).

pid() -> binary_to_term(<<131, 88, (bare(?MOCK))/binary, 1:32, 0:32, 9:32>>).
bare(Term) -> <<131, Bytes/binary>> = term_to_binary(Term), Bytes.
whole(Terms) -> [<<131, 68, 0>> | [bare(Term) || Term <- Terms]].

%% Sends a message to `echo`, and gives the next frame.
ask(Socket, Message) ->
    _ = gen_tcp:send(Socket, whole([{6, pid(), '', echo}, {pid(), Message}])),
    next(Socket).

next(Socket) ->
    case gen_tcp:recv(Socket, 0, 30000) of
        {ok, <<>>} -> next(Socket);
        {ok, Frame} -> Frame;
        {error, Reason} when Reason =/= timeout -> closed
    end.

connect(Flags) ->
    {port, Port, _} = erl_epmd:port_please("real", {127, 0, 0, 1}),
    {ok, Socket} = gen_tcp:connect({127, 0, 0, 1}, Port, [binary, {active, false}, {packet, 2}, {nodelay, true}]),
    Name = atom_to_binary(?MOCK),
    ok = gen_tcp:send(Socket, <<$N, (?BASIC bor Flags):64, 9:32, (byte_size(Name)):16, Name/binary>>),
    case next(Socket) of
        <<"sok">> -> ok;
        <<"salive">> -> ok = gen_tcp:send(Socket, <<"strue">>)
    end,
    <<$N, _:64, Challenge:32, _/binary>> = next(Socket),
    Digest = erlang:md5([atom_to_list(erlang:get_cookie()), integer_to_list(Challenge)]),
    ok = gen_tcp:send(Socket, <<$r, 0:32, Digest/binary>>),
    <<$a, _/binary>> = next(Socket),
    ok = inet:setopts(Socket, [{packet, 4}]),
    until(fun() -> nodes(hidden) =:= [?MOCK] end),
    Socket.

close(Socket) ->
    gen_tcp:close(Socket),
    until(fun() -> nodes(hidden) =:= [] end).

until(Condition) -> until(Condition, 30000).

until(Condition, Tries) when Tries > 0 ->
    Condition() orelse begin timer:sleep(if Tries > 29950 -> 0; true -> 1 end), until(Condition, Tries - 1) end.
