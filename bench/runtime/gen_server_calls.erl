%% gen_server calls and casts from sixteen clients to four key-value servers.
-module(gen_server_calls).
-behaviour(gen_server).
-export([run/1]).
-export([init/1, handle_call/3, handle_cast/2]).

-define(REQUESTS_PER_SCALE, 1000).
-define(SERVERS, 4).
-define(CLIENTS, 16).

-spec run(pos_integer()) -> term().
run(Scale) ->
    Owner = self(),
    Servers = [start() || _ <- lists:seq(1, ?SERVERS)],
    Shards = list_to_tuple(Servers),
    Work = fun(Id) -> Owner ! {self(), client(Id, Shards, Scale * ?REQUESTS_PER_SCALE, 0)} end,
    Clients = [spawn_link(fun() -> Work(Id) end) || Id <- lists:seq(1, ?CLIENTS)],
    Sum = lists:sum([receive {Client, Part} -> Part end || Client <- Clients]),
    lists:foreach(fun gen_server:stop/1, Servers),
    Sum.

start() ->
    {ok, Pid} = gen_server:start_link(?MODULE, #{}, []),
    Pid.

client(_Id, _Shards, 0, Sum) ->
    Sum;
client(Id, Shards, N, Sum) ->
    Key = {Id, N rem 49},
    Server = element(1 + N rem ?SERVERS, Shards),
    case N rem 5 of
        0 -> gen_server:cast(Server, {put, Key, N});
        _ -> ok
    end,
    client(Id, Shards, N - 1, Sum + gen_server:call(Server, {get, Key}, 60_000)).

-spec init(map()) -> {ok, map()}.
init(Store) -> {ok, Store}.

-spec handle_call({get, term()}, gen_server:from(), map()) -> {reply, term(), map()}.
handle_call({get, Key}, _From, Store) -> {reply, maps:get(Key, Store, 0), Store}.

-spec handle_cast({put, term(), term()}, map()) -> {noreply, map()}.
handle_cast({put, Key, Value}, Store) -> {noreply, Store#{Key => Value}}.
