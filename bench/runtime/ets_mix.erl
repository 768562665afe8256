%% ETS set and ordered_set tables shared by four processes, in read-heavy and write-heavy mixes.
-module(ets_mix).
-export([run/1]).

-define(OPERATIONS_PER_SCALE, 3000).
-define(WORKERS, 4).
-define(KEYS, 5000).

-spec run(pos_integer()) -> term().
run(Scale) ->
    Mixes = [{10, {read_concurrency, true}}, {50, {write_concurrency, true}}],
    [exercise(Type, Mix, Scale) || Type <- [set, ordered_set], Mix <- Mixes].

exercise(Type, {WritePercent, Tuning}, Scale) ->
    Owner = self(),
    Table = ets:new(?MODULE, [Type, public, Tuning]),
    ets:insert(Table, [row({shared, K}, K) || K <- lists:seq(0, ?KEYS - 1, 2)]),
    Count = Scale * ?OPERATIONS_PER_SCALE,
    Work = fun(Id) -> Owner ! {self(), work(Count, Table, Id, WritePercent, Scale + Id, 0)} end,
    Workers = [spawn_link(fun() -> Work(Id) end) || Id <- lists:seq(1, ?WORKERS)],
    Sum = lists:sum([receive {Worker, Part} -> Part end || Worker <- Workers]),
    Hits = ets:select(Table, [{{'_', '$1', '_', '_'}, [{'>', '$1', 0}], ['$1']}]),
    ets:delete(Table),
    {Sum, lists:sum(Hits)}.

row(Key, N) -> {Key, 0, N, [<<"name">>, {level, N rem 7}]}.

%% Workers change only their own rows, and the counters of shared rows, which nobody reads.
work(0, _Table, _Id, _WritePercent, _Seed, Sum) ->
    Sum;
work(N, Table, Id, WritePercent, Seed, Sum) ->
    K = (Seed bsr 8) rem ?KEYS,
    Value =
        case Seed rem 100 < WritePercent of
            true -> write(N rem 4, Table, Id, K), 0;
            false when N rem 2 =:= 0 -> read(Table, {shared, K});
            false -> read(Table, {Id, K})
        end,
    work(N - 1, Table, Id, WritePercent, Seed * 48271 rem 2147483647, Sum + Value).

write(0, Table, Id, K) -> ets:delete(Table, {Id, K});
write(1, Table, _Id, K) -> ets:update_counter(Table, {shared, K - K rem 2}, 1);
write(_, Table, Id, K) -> ets:insert(Table, row({Id, K}, K)).

read(Table, Key) ->
    case ets:lookup(Table, Key) of
        [{_, _, Value, [_, {level, Level}]}] -> Value + Level;
        [] -> 0
    end.
