%% Selective receive: picking messages out of a backlog by priority, by tag and by fresh reference.
-module(selective_receive).
-export([run/1]).

-define(ROUNDS_PER_SCALE, 33).
-define(BACKLOG, 500).

-spec run(pos_integer()) -> term().
run(Scale) ->
    Server = spawn_link(fun serve/0),
    Sum = lists:sum([one_round(Server, Scale + I) || I <- lists:seq(1, Scale * ?ROUNDS_PER_SCALE)]),
    Server ! stop,
    Sum.

one_round(Server, Seed) ->
    Ids = lists:seq(1, ?BACKLOG),
    Server ! {flood, self(), [{job, priority(Seed + Id), Id} || Id <- Ids]},
    Calls = lists:sum([call(Server, Id) || Id <- Ids]),
    Picked = lists:sum([receive {job, _, Id} -> Id end || Id <- lists:seq(?BACKLOG, 1, -3)]),
    Calls + Picked + drain(0).

priority(N) when N rem 5 =:= 0 -> high;
priority(_) -> low.

call(Server, N) ->
    Ref = make_ref(),
    Server ! {double, self(), Ref, N},
    receive {Ref, Reply} -> Reply end.

drain(Hash) ->
    receive
        {job, high, Id} -> drain(mix(Hash, Id))
    after 0 ->
        receive
            {job, low, Id} -> drain(mix(Hash, Id))
        after 0 -> Hash
        end
    end.

mix(Hash, Id) -> (Hash * 31 + Id) rem 1_000_003.

serve() ->
    receive
        {flood, To, Messages} ->
            [To ! Message || Message <- Messages],
            serve();
        {double, From, Ref, N} ->
            From ! {Ref, 2 * N},
            serve();
        stop ->
            ok
    end.
