%% gen_udp on loopback and Unix sockets, with both back ends.
-module(net_udp).
-export([run/0]).

-define(LOOPBACK, {127, 0, 0, 1}).

run() ->
    Tests = [fun passive/1, fun active/1, fun connected/1, fun local/1],
    [Test([{inet_backend, Backend}]) || Backend <- [inet, socket], Test <- Tests] ++ [ancillary([])].

open(Backend, Options) ->
    {ok, Socket} = gen_udp:open(0, Backend ++ [{ip, ?LOOPBACK}, binary, {active, false}, {recbuf, 100000} | Options]),
    {ok, Port} = inet:port(Socket),
    {Socket, Port}.

next(Socket, Port) ->
    receive
        {udp, Socket, Host, Port, Data} -> {Host, Data};
        {udp_passive, Socket} -> passive
    after 5000 -> none
    end.

passive(Backend) ->
    {{A, From}, {B, To}} = {open(Backend, []), open(Backend, [list])},
    Early = [gen_udp:recv(B, 0, 0), gen_udp:recv(B, 0, 5)],
    Sent = [gen_udp:send(A, ?LOOPBACK, To, Data) || Data <- [["a", <<"b">>], <<>>, <<0:70000/unit:8>>]],
    {ok, {Host, From, First}} = gen_udp:recv(B, 0),
    {ok, {Host, From, Second}} = gen_udp:recv(B, 0),
    [Early, Sent, Host, First, Second, gen_udp:close(A), gen_udp:close(B), gen_udp:recv(B, 0)].

active(Backend) ->
    {{A, From}, {B, To}} = {open(Backend, []), open(Backend, [])},
    [ok = gen_udp:send(A, ?LOOPBACK, To, [N, N]) || N <- lists:seq(1, 50)],
    [{inet:setopts(B, [{active, Mode}]), [next(B, From) || _ <- lists:seq(1, Count)]}
     || {Mode, Count} <- [{once, 1}, {2, 3}, {true, 47}]].

connected(Backend) ->
    {{A, From}, {B, To}} = {open(Backend, []), open(Backend, [])},
    ok = gen_udp:connect(A, ?LOOPBACK, To),
    ok = gen_udp:send(A, "x"),
    {ok, {_, From, Data}} = gen_udp:recv(B, 0),
    ok = gen_udp:close(B),
    [Data, inet:peername(A) =:= {ok, {?LOOPBACK, To}}, gen_udp:send(A, "y"), gen_udp:recv(A, 0, 5000)].

ancillary(Backend) ->
    {{A, _}, {B, To}} = {open(Backend, []), open(Backend, [{recvtos, true}, {recvttl, true}])},
    ok = gen_udp:send(A, ?LOOPBACK, To, [{tos, 16}, {ttl, 9}], "x"),
    {ok, {_, _, Items, Data}} = gen_udp:recv(B, 0),
    [lists:sort(Items), Data].

local(Backend) ->
    Address = {local, iolist_to_binary([0, "net_udp", os:getpid(), io_lib:write(Backend)])},
    {ok, Socket} = gen_udp:open(0, Backend ++ [{ifaddr, Address}, {active, false}]),
    ok = gen_udp:send(Socket, Address, 0, "x"),
    {ok, {From, Port, Data}} = gen_udp:recv(Socket, 0),
    [From =:= Address, Port, Data].
