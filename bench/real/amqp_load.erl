%% Sends persistent messages through one queue of an AMQP 0-9-1 broker, with confirms and acknowledgements,
%% and prints a checksum of what arrives. It writes the frames itself, to leave the CPU to the broker.
-module(amqp_load).
-export([main/1]).

-define(QUEUE, 4, "load").
-define(BATCH, 100).
-define(WINDOW, 500).

-define(CONNECTION, 10:16).
-define(CHANNEL, 20:16).
-define(QUEUES, 50:16).
-define(BASIC, 60:16).
-define(CONFIRM, 85:16).

-spec main([string()]) -> no_return().
main([Port, Type, Total]) ->
    Count = list_to_integer(Total),
    Consumer = connect(list_to_integer(Port)),
    Table = <<12, "x-queue-type", $S, (length(Type)):32, (list_to_binary(Type))/binary>>,
    Durable = 2,
    <<?QUEUES, 11:16, _/binary>> = call(Consumer, 1, <<?QUEUES, 10:16, 0:16, ?QUEUE, Durable, (byte_size(Table)):32, Table/binary>>),
    <<?BASIC, 11:16>> = call(Consumer, 1, <<?BASIC, 10:16, 0:32, ?WINDOW:16, 0>>),
    <<?BASIC, 21:16, _/binary>> = call(Consumer, 1, <<?BASIC, 20:16, 0:16, ?QUEUE, 0, 0, 0:32>>),
    spawn_link(fun() ->
        Publisher = connect(list_to_integer(Port)),
        <<?CONFIRM, 11:16>> = call(Publisher, 1, <<?CONFIRM, 10:16, 0>>),
        publish(Publisher, 0, 0, Count)
    end),
    io:format("~b", [consume(Consumer, 0, Count, 0)]),
    halt().

connect(Port) ->
    {ok, Socket} = gen_tcp:connect({127, 0, 0, 1}, Port, [binary, {active, false}, {nodelay, true}, {buffer, 1 bsl 17}]),
    put(unread, <<>>),
    ok = gen_tcp:send(Socket, <<"AMQP", 0, 0, 9, 1>>),
    <<?CONNECTION, 10:16, _/binary>> = next_frame(Socket),
    Login = <<?CONNECTION, 11:16, 0:32, 5, "PLAIN", 12:32, 0, "guest", 0, "guest", 5, "en_US">>,
    <<?CONNECTION, 30:16, Limits:6/binary, _Heartbeat:16>> = call(Socket, 0, Login),
    ok = gen_tcp:send(Socket, frame(1, 0, <<?CONNECTION, 31:16, Limits/binary, 0:16>>)),
    <<?CONNECTION, 41:16, _/binary>> = call(Socket, 0, <<?CONNECTION, 40:16, 1, "/", 0, 0>>),
    <<?CHANNEL, 11:16, _/binary>> = call(Socket, 1, <<?CHANNEL, 10:16, 0>>),
    Socket.

publish(_Socket, _Sent, Count, Count) ->
    ok;
publish(Socket, Sent, Confirmed, Count) when Sent < Count, Sent - Confirmed < ?WINDOW ->
    ok = gen_tcp:send(Socket, [message(N) || N <- lists:seq(Sent + 1, Sent + ?BATCH)]),
    publish(Socket, Sent + ?BATCH, Confirmed, Count);
publish(Socket, Sent, Confirmed, Count) ->
    <<?BASIC, 80:16, Tag:64, _Multiple>> = next_frame(Socket),
    publish(Socket, Sent, max(Tag, Confirmed), Count).

message(N) ->
    Body = binary:copy(<<N:64>>, 32),
    {HasDeliveryMode, Persistent} = {16#1000, 2},
    [frame(1, 1, <<?BASIC, 40:16, 0:16, 0, ?QUEUE, 0>>),
     frame(2, 1, <<?BASIC, 0:16, (byte_size(Body)):64, HasDeliveryMode:16, Persistent>>),
     frame(3, 1, Body)].

consume(_Socket, Count, Count, Checksum) ->
    Checksum;
consume(Socket, Received, Count, Checksum) ->
    <<?BASIC, 60:16, Size, _Consumer:Size/binary, Tag:64, _/binary>> = next_frame(Socket),
    _Header = next_frame(Socket),
    Body = next_frame(Socket),
    [ok = gen_tcp:send(Socket, frame(1, 1, <<?BASIC, 80:16, Tag:64, 1>>)) || Tag rem ?BATCH =:= 0],
    consume(Socket, Received + 1, Count, erlang:crc32(Checksum, Body)).

call(Socket, Channel, Method) ->
    ok = gen_tcp:send(Socket, frame(1, Channel, Method)),
    next_frame(Socket).

frame(Type, Channel, Payload) ->
    <<Type, Channel:16, (byte_size(Payload)):32, Payload/binary, 16#CE>>.

next_frame(Socket) ->
    case get(unread) of
        <<_Type, _Channel:16, Size:32, Payload:Size/binary, 16#CE, Rest/binary>> ->
            put(unread, Rest),
            Payload;
        Start ->
            {ok, More} = gen_tcp:recv(Socket, 0),
            put(unread, iolist_to_binary([Start, More])),
            next_frame(Socket)
    end.
