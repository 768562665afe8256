-module(ets_bag_chunks).
-export([run/0]).

%% A key with more objects than fit in a chunk gives the newest first.
run() ->
    [
        chunks(Type, Key, Limit)
     || Type <- [bag, duplicate_bag], Key <- [k, '_'], Limit <- [1, 2, 4, 5, 9]
    ].

chunks(Type, Key, Limit) ->
    Table = ets:new(t, [Type]),
    [ets:insert(Table, {k, N}) || N <- lists:seq(1, 5)],
    {First, Continuation} = ets:select(Table, [{{Key, '$1'}, [], ['$1']}], Limit),
    {First, lists:sort(rest(ets:select(Continuation)))}.

rest('$end_of_table') -> [];
rest({Chunk, Continuation}) -> Chunk ++ rest(ets:select(Continuation)).
