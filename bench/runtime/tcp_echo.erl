%% gen_tcp over loopback: eight passive clients exchange framed messages with active-once servers.
-module(tcp_echo).
-export([run/1]).

-define(TRIPS_PER_SCALE, 85).
-define(CLIENTS, 8).
-define(LOOPBACK, {127, 0, 0, 1}).
-define(OPTIONS, [binary, {ip, ?LOOPBACK}, {packet, 4}, {active, false}, {nodelay, true}]).

-spec run(pos_integer()) -> term().
run(Scale) ->
    Owner = self(),
    {ok, Listener} = gen_tcp:listen(0, [{backlog, ?CLIENTS} | ?OPTIONS]),
    {ok, Port} = inet:port(Listener),
    Ids = lists:seq(1, ?CLIENTS),
    [spawn_link(fun() -> accept(Listener) end) || _ <- Ids],
    Trips = Scale * ?TRIPS_PER_SCALE,
    Clients = [spawn_link(fun() -> Owner ! {self(), client(Port, Id, Trips)} end) || Id <- Ids],
    Sum = lists:sum([receive {Client, Bytes} -> Bytes end || Client <- Clients]),
    ok = gen_tcp:close(Listener),
    Sum.

accept(Listener) ->
    {ok, Socket} = gen_tcp:accept(Listener),
    echo(Socket).

echo(Socket) ->
    ok = inet:setopts(Socket, [{active, once}]),
    receive
        {tcp, Socket, Data} ->
            ok = gen_tcp:send(Socket, Data),
            echo(Socket);
        {tcp_closed, Socket} ->
            ok
    end.

client(Port, Id, Trips) ->
    {ok, Socket} = gen_tcp:connect(?LOOPBACK, Port, ?OPTIONS),
    Bytes = lists:sum([trip(Socket, Id, N) || N <- lists:seq(1, Trips)]),
    ok = gen_tcp:close(Socket),
    Bytes.

trip(Socket, Id, N) ->
    Message = binary:copy(<<Id:32, N:32>>, 1 bsl (N rem 10)),
    ok = gen_tcp:send(Socket, Message),
    {ok, Message} = gen_tcp:recv(Socket, 0),
    byte_size(Message).
