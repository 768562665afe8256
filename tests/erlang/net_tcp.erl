%% gen_tcp on loopback and Unix sockets, with both back ends.
-module(net_tcp).
-export([run/0]).

-define(LOOPBACK, {127, 0, 0, 1}).

run() ->
    Common = [fun passive/1, fun active/1, fun packets/1, fun bad_packets/1, fun half_close/1,
              fun accepting/1, fun bulk/1, fun local/1, fun file_transfer/1],
    Driver = [fun options/1, fun counters/1, fun send_timeout/1, fun reset/1, fun late_close/1,
              fun many/1, fun services/1],
    [attempt(Test, inet) || Test <- Common ++ Driver] ++ [attempt(Test, socket) || Test <- Common].

attempt(Test, Backend) ->
    {name, Name} = erlang:fun_info(Test, name),
    {Pid, Monitor} = spawn_monitor(fun() -> exit(Test([{inet_backend, Backend}])) end),
    receive {'DOWN', Monitor, _, Pid, Result} -> {Name, Backend, anonymous(Result)}
    after 20000 -> {Name, Backend, timeout}
    end.

anonymous(Port) when is_port(Port) -> socket;
anonymous({'$inet', _, _}) -> socket;
anonymous([Head | Tail]) -> [anonymous(Head) | anonymous(Tail)];
anonymous(Tuple) when is_tuple(Tuple) -> list_to_tuple(anonymous(tuple_to_list(Tuple)));
anonymous(Other) -> Other.

listen(Backend, Options) ->
    {ok, Listener} = gen_tcp:listen(0, Backend ++ [{ip, ?LOOPBACK}, {active, false}, binary | Options]),
    {ok, Port} = inet:port(Listener),
    {Listener, Port}.

connect(Backend, Port) ->
    gen_tcp:connect(?LOOPBACK, Port, Backend ++ [binary, {active, false}, {nodelay, true}]).

%% A raw sender, and a receiver with these options.
pair(Backend, Options) ->
    {Listener, Port} = listen(Backend, Options),
    {ok, Sender} = connect(Backend, Port),
    {ok, Receiver} = gen_tcp:accept(Listener),
    ok = gen_tcp:close(Listener),
    {Sender, Receiver}.

messages(Count) -> [receive Message -> Message after 5000 -> none end || _ <- lists:seq(1, Count)].

passive(Backend) ->
    {A, B} = pair(Backend, []),
    Early = [gen_tcp:recv(B, 0, 0), gen_tcp:recv(B, 0, 5)],
    ok = gen_tcp:send(A, ["ab", <<"cd">>, [$e | <<"f">>]]),
    Parts = [gen_tcp:recv(B, 2), gen_tcp:recv(B, 1), gen_tcp:recv(B, 0)],
    Names = inet:peername(A) =:= inet:sockname(B),
    ok = gen_tcp:close(A),
    [Early, Parts, Names, gen_tcp:recv(B, 0), gen_tcp:send(A, "x")].

active(Backend) ->
    {A, B} = pair(Backend, [{packet, 1}]),
    ok = gen_tcp:send(A, [[1, Byte] || Byte <- "abcde"]),
    Steps = [{inet:setopts(B, Options), messages(Count)}
             || {Options, Count} <- [{[{active, once}], 1}, {[{active, 2}, list], 3},
                                     {[{active, true}, binary, {header, 1}], 2}]],
    Refused = gen_tcp:recv(B, 0),
    ok = gen_tcp:close(A),
    [Steps, Refused, messages(1)].

packets(Backend) ->
    Cases = [{2, <<0, 2, "hi", 0, 0>>, 2}, {4, <<3:32, "abc">>, 1}, {line, <<"one\ntwo\n">>, 2},
             {asn1, <<4, 2, "hi">>, 1}, {sunrm, <<1:1, 2:31, "hi">>, 1}, {tpkt, <<3, 0, 6:16, "hi">>, 1},
             {cdr, <<"GIOP", 1, 0, 0, 0, 2:32, "hi">>, 1}, {fcgi, <<1, 1, 1:16, 2:16, 1, 0, "hi_">>, 1},
             {http, <<"GET /a HTTP/1.1\r\nHost: b\r\n\r\nbad\r\n">>, 4},
             {http_bin, <<"HTTP/1.1 200 OK\r\nX-Y: z\r\n\r\n">>, 3}],
    [begin
         {A, B} = pair(Backend, [{packet, Type}]),
         [ok = gen_tcp:send(A, [Byte]) || <<Byte>> <= Bytes],
         {Type, [gen_tcp:recv(B, 0, 5000) || _ <- lists:seq(1, Count)]}
     end || {Type, Bytes, Count} <- Cases].

bad_packets(Backend) ->
    {A, B} = pair(Backend, [{packet, 4}, {packet_size, 10}]),
    ok = gen_tcp:send(A, <<11:32>>),
    {C, D} = pair(Backend, [{packet, 4}]),
    ok = gen_tcp:send(C, <<-1:32>>),
    ok = inet:setopts(D, [{active, true}]),
    [gen_tcp:recv(B, 0, 5000), messages(1)].

half_close(Backend) ->
    {A, B} = pair(Backend, [{exit_on_close, false}]),
    ok = gen_tcp:send(A, "question"),
    [gen_tcp:shutdown(A, write), gen_tcp:recv(B, 8), gen_tcp:recv(B, 0), gen_tcp:send(B, "answer"),
     gen_tcp:recv(A, 6)].

accepting(Backend) ->
    {Listener, Port} = listen(Backend, []),
    Parent = self(),
    TimedOut = gen_tcp:accept(Listener, 5),
    spawn(fun() -> Parent ! gen_tcp:accept(Listener) end),
    {ok, Client} = connect(Backend, Port),
    Accepted = messages(1),
    OwnerGone = gen_tcp:recv(Client, 0),
    ok = gen_tcp:close(Listener),
    [TimedOut, Accepted, OwnerGone, gen_tcp:accept(Listener), connect(Backend, Port)].

bulk(Backend) ->
    {A, B} = pair(Backend, [{packet, 4}]),
    ok = inet:setopts(A, [{packet, 4}]),
    Packets = [[binary:copy(<<N:32>>, 1 bsl N), N, binary:copy(<<N>>, 600)] || N <- lists:seq(1, 21)],
    spawn_link(fun() -> [ok = gen_tcp:send(A, Packet) || Packet <- Packets] end),
    lists:usort([gen_tcp:recv(B, 0) =:= {ok, iolist_to_binary(Packet)} || Packet <- Packets]).

local(Backend) ->
    Address = {local, iolist_to_binary([0, "net_tcp", os:getpid(), io_lib:write(Backend)])},
    {ok, Listener} = gen_tcp:listen(0, Backend ++ [{ifaddr, Address}, {active, false}]),
    {ok, A} = gen_tcp:connect(Address, 0, Backend),
    {ok, B} = gen_tcp:accept(Listener),
    [inet:peername(A) =:= {ok, Address}, inet:peername(B), gen_tcp:send(A, "x"), gen_tcp:recv(B, 0)].

file_transfer(Backend) ->
    {A, B} = pair(Backend, []),
    Path = code:which(lists),
    {ok, <<_:3/binary, Part:1000/binary, _/binary>>} = file:read_file(Path),
    {ok, File} = file:open(Path, [raw, read]),
    [file:sendfile(File, A, 3, 1000, []), gen_tcp:recv(B, 1000) =:= {ok, Part}].

options(Backend) ->
    {A, B} = pair(Backend, [{send_timeout, 7}, {keepalive, true}, {packet, line}]),
    Names = [active, buffer, delay_send, deliver, exit_on_close, header, high_watermark, low_watermark,
             keepalive, linger, mode, nodelay, packet, packet_size, priority, tos, send_timeout,
             show_econnreset, read_packets, {raw, 6, 1, 4}],
    [inet:getopts(B, Names),
     inet:setopts(A, [{linger, {true, 3}}, {priority, 3}, {tos, 16}, {high_watermark, 10}, {active, 5}]),
     inet:getopts(A, Names), inet:setopts(A, [{active, 32767}]), inet:setopts(A, [{packet, 3}]),
     prim_inet:getstatus(B), prim_inet:gettype(B), gen_tcp:recv(B, 1),
     gen_tcp:unrecv(B, "back\n"), gen_tcp:recv(B, 0)].

counters(Backend) ->
    {A, B} = pair(Backend, [{packet, 2}]),
    ok = inet:setopts(A, [{packet, 2}]),
    [{ok, _} = begin gen_tcp:send(A, Data), gen_tcp:recv(B, 0) end || Data <- ["a", "abcde"]],
    [inet:getstat(A), inet:getstat(B)].

send_until_error(Socket, Data) ->
    case gen_tcp:send(Socket, Data) of
        ok -> send_until_error(Socket, Data);
        Error -> Error
    end.

send_timeout(Backend) ->
    {A, _} = pair(Backend, []),
    ok = inet:setopts(A, [{send_timeout, 20}, {send_timeout_close, true}]),
    [send_until_error(A, <<0:800000>>), gen_tcp:send(A, "x")].

reset(Backend) ->
    [begin
         {A, B} = pair(Backend, [{show_econnreset, Show}]),
         ok = inet:setopts(A, [{linger, {true, 0}}]),
         ok = gen_tcp:close(A),
         gen_tcp:recv(B, 0)
     end || Show <- [false, true]].

%% What a port has queued is still written after it closes.
late_close(Backend) ->
    {A, B} = pair(Backend, []),
    Data = binary:copy(<<"12345678">>, 2000000),
    ok = gen_tcp:send(A, Data),
    port_close(A),
    [gen_tcp:recv(B, byte_size(Data)) =:= {ok, Data}, gen_tcp:recv(B, 0)].

many(Backend) ->
    Pairs = [pair(Backend, []) || _ <- lists:seq(1, 300)],
    [ok = inet:setopts(B, [{active, once}]) || {_, B} <- Pairs],
    [ok = gen_tcp:send(A, "x") || {A, _} <- Pairs],
    lists:usort([receive {tcp, B, Data} -> Data end || {_, B} <- Pairs]).

services(_) ->
    {ok, Interfaces} = inet:getifaddrs(),
    [inet:getaddr("localhost", inet), inet:gethostname(), inet:getservbyname(ssh, tcp),
     inet:getservbyport(22, tcp), lists:keyfind("lo", 1, Interfaces),
     inet:ifget("lo", [addr, mtu, flags, netmask, hwaddr])].
