-module(ets_statistics).
-export([run/0]).

%% The figures depend on the hash, so only how they agree with each other is compared.
run() ->
    [agrees(Type, Size) || Type <- [set, bag], Size <- [0, 1, 3000]] ++
        [ets:info(ets:new(t, [ordered_set]), stats)].

agrees(Type, Size) ->
    Table = ets:new(t, [Type]),
    ets:insert(Table, [{N} || N <- lists:seq(1, Size)]),
    {Slots, Mean, Deviation, Expected, Least, Most, Kept, _Locks} = ets:info(Table, stats),
    Lengths = [length(ets:slot(Table, Slot)) || Slot <- lists:seq(0, Slots - 1)],
    {round(Mean * Slots), Deviation =< 2 * Expected, Least =:= lists:min(Lengths), Most =:= lists:max(Lengths), Kept}.
