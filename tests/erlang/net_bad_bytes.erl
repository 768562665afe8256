%% What each packet type makes of bytes that a peer sends at random, or cuts short.
-module(net_bad_bytes).
-export([run/0]).

-define(TYPES, [1, 2, 4, asn1, cdr, sunrm, fcgi, tpkt, line, http, http_bin, httph, httph_bin, ssl_tls]).

run() ->
    {ok, Listener} = gen_tcp:listen(0, [binary, {ip, loopback}, {active, false}]),
    {ok, Port} = inet:port(Listener),
    rand:seed(exsss, 1),
    Inputs = [<<255, 255, 255, 255, 255, 255>>, <<0:128>>, <<"GET / HTTP/1.1\r\nHost">>, <<"\r\n: x\n\0 \r\nHTTP/9 z\n">>,
              <<"GIOP", 1, 0, 0, 0, 255, 255, 255, 255>>, <<16#30, 16#89, -1:72>>, <<3, 0, 0, 2>>, <<22, 3, 3, 0, 2, 1, 2, 128>>,
              binary:copy(<<"x">>, 300) | [rand:bytes(Size) || Size <- [3, 40, 200]]],
    [{Type, Active, [exchange(Listener, Port, Type, Active, Input) || Input <- Inputs]}
     || Type <- ?TYPES, Active <- [false, true]].

exchange(Listener, Port, Type, Active, Input) ->
    {ok, Peer} = gen_tcp:connect({127, 0, 0, 1}, Port, []),
    {ok, Socket} = gen_tcp:accept(Listener),
    ok = gen_tcp:send(Peer, Input),
    ok = gen_tcp:close(Peer),
    ok = inet:setopts(Socket, [{packet, Type}, {packet_size, 256}, {active, Active}]),
    Results = read(Socket, Active),
    gen_tcp:close(Socket),
    Results.

read(Socket, false) ->
    case gen_tcp:recv(Socket, 0, 10000) of
        {ok, Packet} -> [anonymous(Packet) | read(Socket, false)];
        Error -> [Error]
    end;
read(Socket, true) ->
    receive
        {tcp_closed, Socket} -> [closed];
        Message when element(2, Message) =:= Socket -> [anonymous(Message) | read(Socket, true)]
    after 10000 -> [silence]
    end.

anonymous(Message) when is_port(element(2, Message)) -> erlang:delete_element(2, Message);
anonymous(Message) -> Message.
