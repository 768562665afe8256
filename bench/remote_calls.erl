%% Times traffic between two nodes on loopback, both started with the same `erl` command.
-module(remote_calls).
-behaviour(gen_server).
-export([main/1, init/1, handle_call/3, handle_cast/2]).

-define(ROUNDS, 101).

-spec main([string()]) -> no_return().
main([Erl | Arguments]) ->
    Options = #{name => server, host => "127.0.0.1", longnames => true, connection => standard_io,
                exec => {os:find_executable(Erl), Arguments}, args => ["-pa", filename:absname(".")]},
    {ok, Peer, Node} = peer:start(Options),
    {ok, Server} = erpc:call(Node, gen_server, start, [?MODULE, [], []]),
    Call = fun(Request) -> fun() -> gen_server:call(Server, Request) end end,
    Rows = [#{id => N, name => <<"name">>, state => active} || N <- lists:seq(1, 200)],
    [report(Name, Server, Clients, Count, Operation)
     || {Name, Clients, Count, Operation} <-
            [{"gen_server:call", 1, 20, Call(ping)},
             {"gen_server:call, 16 callers", 16, 10, Call(ping)},
             {"erpc:call", 1, 20, fun() -> erpc:call(Node, erlang, node, []) end},
             {"gen_server:cast", 1, 500, fun() -> gen_server:cast(Server, {event, 1}) end},
             {"call with 200 maps", 1, 5, Call(Rows)},
             {"call with 1 MiB", 1, 1, Call(binary:copy(<<0>>, 1 bsl 20))}]],
    peer:stop(Peer),
    halt().

report(Name, Server, Clients, Count, Operation) ->
    Client = fun() -> [begin Operation(), ok end || _ <- lists:seq(1, Count)], gen_server:call(Server, done) end,
    Round = fun() ->
        Monitors = [element(2, spawn_monitor(Client)) || _ <- lists:seq(1, Clients)],
        [receive {'DOWN', Monitor, _, _, Reason} -> normal = Reason end || Monitor <- Monitors]
    end,
    Times = lists:sort([element(1, timer:tc(Round)) / (Clients * Count) || _ <- lists:seq(1, ?ROUNDS)]),
    io:format("~-30s best ~8.2f us, median ~8.2f us~n", [Name, hd(Times), lists:nth(?ROUNDS div 2 + 1, Times)]).

-spec init([]) -> {ok, []}.
init([]) -> {ok, []}.

-spec handle_call(term(), gen_server:from(), []) -> {reply, term(), []}.
handle_call(Request, _From, State) -> {reply, Request, State}.

-spec handle_cast(term(), []) -> {noreply, []}.
handle_cast(_Request, State) -> {noreply, State}.
