-module(ets_chunks).
-export([run/0]).

run() ->
    [
        chunks(Type, Key, Limit)
     || Type <- [bag, duplicate_bag], Key <- [k, '_'], Limit <- [1, 2, 4, 5, 9]
    ] ++ [follows_table(set) | [{repaired(Type), past_the_end(Type)} || Type <- [set, ordered_set]]].

%% A key with more objects than fit in a chunk gives the newest first.
chunks(Type, Key, Limit) ->
    Table = ets:new(t, [Type]),
    [ets:insert(Table, {k, N}) || N <- lists:seq(1, 5)],
    {First, Continuation} = ets:select(Table, [{{Key, '$1'}, [], ['$1']}], Limit),
    {First, lists:sort(rest(ets:select(Continuation)))}.

rest('$end_of_table') -> [];
rest({Chunk, Continuation}) -> Chunk ++ rest(ets:select(Continuation)).

everything() -> [{{'$1'}, [], ['$1']}].

filled(Options) ->
    Table = ets:new(before, Options),
    ets:insert(Table, [{1}, {2}, {3}]),
    Table.

follows_table(Type) ->
    {First, Continuation} = ets:select(filled([Type, named_table]), everything(), 1),
    ets:rename(before, renamed),
    All = lists:sort(First ++ rest(ets:select(Continuation))),
    ets:delete(renamed),
    filled([Type, named_table]),
    {All, failure(fun() -> ets:select(Continuation) end), ets:delete(before)}.

repaired(Type) ->
    {First, Continuation} = ets:select(filled([Type]), everything(), 1),
    Damaged = setelement(maps:get(Type, #{set => 4, ordered_set => 5}), Continuation, <<>>),
    Rest = rest(ets:select(ets:repair_continuation(Damaged, everything()))),
    {failure(fun() -> ets:select(Damaged) end), lists:sort(First ++ Rest)}.

past_the_end(Type) ->
    [failure(fun() -> ets:Step(filled([Type]), '$end_of_table') end) || Step <- [next, prev, next_lookup]].

failure(Fun) ->
    try Fun() catch error:Reason -> Reason end.
