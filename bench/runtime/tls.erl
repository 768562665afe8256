%% TLS 1.3 over loopback: full handshakes, then small echoes and bulk data on one connection.
-module(tls).
-export([run/1, run/3]).

-define(LOOPBACK, {127, 0, 0, 1}).
-define(OPTIONS, [binary, {active, false}, {nodelay, true}]).
-define(BULK_BYTES, 65536).

-spec run(pos_integer()) -> term().
run(Scale) ->
    run(4 * Scale, 200 * Scale, 60 * Scale).

%% Takes the number of each, so that one can be timed alone.
-spec run(non_neg_integer(), non_neg_integer(), non_neg_integer()) -> term().
run(Handshakes, Echoes, Blocks) ->
    {ok, _} = application:ensure_all_started(ssl),
    Key = [{key, {namedCurve, secp256r1}}, {digest, sha256}],
    Chain = #{root => Key, intermediates => [], peer => Key},
    #{server_config := Server, client_config := Client} =
        public_key:pkix_test_data(#{server_chain => Chain, client_chain => Chain}),
    {ok, Listener} = ssl:listen(0, [{ip, ?LOOPBACK} | ?OPTIONS] ++ Server),
    {ok, {_, Port}} = ssl:sockname(Listener),
    Options = [{server_name_indication, disable} | ?OPTIONS] ++ Client,
    Session = fun(Trips, Size) ->
        spawn_link(fun() -> accept(Listener) end),
        session(Port, Options, Trips, Size)
    end,
    Sum = lists:sum([Session(1, 1) || _ <- lists:seq(1, Handshakes)]),
    Result = {Sum, Session(Echoes, 100), Session(Blocks, ?BULK_BYTES)},
    ok = ssl:close(Listener),
    Result.

accept(Listener) ->
    {ok, Transport} = ssl:transport_accept(Listener),
    {ok, Socket} = ssl:handshake(Transport),
    echo(Socket).

echo(Socket) ->
    case ssl:recv(Socket, 0) of
        {ok, Data} ->
            ok = ssl:send(Socket, Data),
            echo(Socket);
        {error, closed} ->
            ok
    end.

session(Port, Options, Trips, Size) ->
    {ok, Socket} = ssl:connect(?LOOPBACK, Port, Options),
    Bytes = lists:sum([trip(Socket, binary:copy(<<N>>, Size)) || N <- lists:seq(1, Trips)]),
    ok = ssl:close(Socket),
    Bytes.

trip(Socket, Message) ->
    ok = ssl:send(Socket, Message),
    {ok, Message} = ssl:recv(Socket, byte_size(Message)),
    byte_size(Message).
