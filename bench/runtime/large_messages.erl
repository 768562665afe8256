%% Large messages: tables of rows go to workers, which change a row and send everything back.
-module(large_messages).
-export([run/1]).

-define(ROUNDS_PER_SCALE, 22).
-define(WORKERS, 4).

-spec run(pos_integer()) -> term().
run(Scale) ->
    Workers = [spawn_link(fun worker/0) || _ <- lists:seq(1, ?WORKERS)],
    Table = [row(Scale + I) || I <- lists:seq(1, 1000)],
    Round = fun(N, Rows) -> exchange(Workers, N, Rows) end,
    Final = lists:foldl(Round, Table, lists:seq(1, Scale * ?ROUNDS_PER_SCALE)),
    [Worker ! stop || Worker <- Workers],
    erlang:phash2(Final).

row(N) ->
    Payload = binary:copy(<<N:32>>, N rem 24),
    {N, integer_to_list(N), #{score => N / 3, tags => [a, {b, N}]}, Payload}.

exchange(Workers, N, Rows) ->
    [Worker ! {self(), N, Rows} || Worker <- Workers],
    Replies = [receive {Worker, Reply} -> Reply end || Worker <- Workers],
    lists:nth(1 + N rem ?WORKERS, Replies).

worker() ->
    receive
        {From, N, Rows} ->
            Sum = lists:sum([Id || {Id, _, _, _} <- Rows]),
            From ! {self(), [row((Sum + N) rem 10_000) | lists:droplast(Rows)]},
            worker();
        stop ->
            ok
    end.
