%% Request and reply latency: one pair of processes alone, then eight pairs at once.
-module(ping_pong).
-export([run/1]).

-define(TRIPS_PER_SCALE, 27_000).

-spec run(pos_integer()) -> term().
run(Scale) ->
    Trips = Scale * ?TRIPS_PER_SCALE,
    {pairs(1, Trips), pairs(8, Trips div 8)}.

pairs(Count, Trips) ->
    Owner = self(),
    Play = fun(Id) -> Owner ! {self(), ping(spawn_link(fun pong/0), Trips, Id)} end,
    Players = [spawn_link(fun() -> Play(Id) end) || Id <- lists:seq(1, Count)],
    lists:sum([receive {Player, Sum} -> Sum end || Player <- Players]).

ping(Peer, 0, Sum) ->
    Peer ! stop,
    Sum;
ping(Peer, N, Sum) ->
    Peer ! {ping, self(), N},
    receive {pong, Reply} -> ping(Peer, N - 1, Sum + Reply) end.

pong() ->
    receive
        {ping, From, N} ->
            From ! {pong, N rem 1000},
            pong();
        stop ->
            ok
    end.
