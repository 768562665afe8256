%% Times traffic between two nodes on loopback. The second is started with the `erl` on PATH.
-module(remote_calls).
-behaviour(gen_server).
-export([main/1, init/1, handle_call/3, handle_cast/2]).

-spec main([string()]) -> no_return().
main([Scale]) ->
    Options = #{name => server, host => "127.0.0.1", longnames => true, connection => standard_io, wait_boot => 60_000,
                exec => os:find_executable("erl"), args => ["-pa", filename:dirname(code:which(?MODULE))]},
    {ok, Peer, Node} = peer:start(Options),
    {ok, Server} = erpc:call(Node, gen_server, start, [?MODULE, [], []]),
    Call = fun(Request) -> fun() -> Request = gen_server:call(Server, Request, infinity) end end,
    Rows = [#{id => N, name => <<"name">>, state => active} || N <- lists:seq(1, 200)],
    Rounds = 20 * list_to_integer(Scale),
    Times = [report(Name, Server, Rounds, Clients, Count, Operation)
     || {Name, Clients, Count, Operation} <-
            [{"gen_server:call", 1, 20, Call(ping)},
             {"gen_server:call, 16 callers", 16, 10, Call(ping)},
             {"erpc:call", 1, 20, fun() -> Node = erpc:call(Node, erlang, node, []) end},
             {"gen_server:cast", 1, 500, fun() -> gen_server:cast(Server, {event, 1}) end},
             {"call with 200 maps", 1, 5, Call(Rows)},
             {"call with 1 MiB", 1, 1, Call(binary:copy(<<0>>, 1 bsl 20))}]],
    io:format("measured ~b ~b~n", [lists:sum(Times), gen_server:call(Server, count)]),
    peer:stop(Peer),
    halt().

%% Prints the time of one operation, and returns that of all.
report(Name, Server, Rounds, Clients, Count, Operation) ->
    Client = fun() -> [begin Operation(), ok end || _ <- lists:seq(1, Count)], gen_server:call(Server, done) end,
    Round = fun() ->
        Monitors = [element(2, spawn_monitor(Client)) || _ <- lists:seq(1, Clients)],
        [receive {'DOWN', Monitor, _, _, Reason} -> normal = Reason end || Monitor <- Monitors]
    end,
    Times = lists:sort([element(1, timer:tc(Round)) || _ <- lists:seq(1, Rounds)]),
    Each = [Time / (Clients * Count) || Time <- [hd(Times), lists:nth(Rounds div 2, Times)]],
    io:format("~-30s best ~8.2f us, median ~8.2f us~n", [Name | Each]),
    lists:sum(Times).

-spec init([]) -> {ok, 0}.
init([]) -> {ok, 0}.

-spec handle_call(term(), gen_server:from(), integer()) -> {reply, term(), integer()}.
handle_call(count, _From, Count) -> {reply, Count, Count};
handle_call(Request, _From, Count) -> {reply, Request, Count + 1}.

-spec handle_cast(term(), integer()) -> {noreply, integer()}.
handle_cast(_Request, Count) -> {noreply, Count + 1}.
