%% Garbage collection: a large live tree is gradually replaced amid short-lived garbage.
-module(gc_live_heap).
-export([run/1]).

-define(LEAVES_PER_SCALE, 7000).

-spec run(pos_integer()) -> term().
run(Scale) ->
    Leaves = Scale * ?LEAVES_PER_SCALE,
    total(churn(Leaves, Scale, Leaves, build(0, Leaves))).

build(First, 1) ->
    leaf(First);
build(First, Count) ->
    Half = Count div 2,
    {node, First + Half, build(First, Half), build(First + Half, Count - Half)}.

leaf(N) -> {leaf, lists:seq(N, N + N rem 8), <<N:64>>, N / 2}.

churn(0, _Seed, _Leaves, Tree) ->
    Tree;
churn(N, Seed, Leaves, Tree) ->
    Scratch = [{K, [Seed]} || K <- lists:seq(1, 20)],
    {Offset, _} = lists:nth(1 + Seed rem 20, Scratch),
    Updated = replace(Seed rem Leaves, leaf(N + Offset), Tree),
    churn(N - 1, Seed * 48271 rem 2147483647, Leaves, Updated).

replace(Index, Leaf, {node, Split, Left, Right}) when Index < Split ->
    {node, Split, replace(Index, Leaf, Left), Right};
replace(Index, Leaf, {node, Split, Left, Right}) ->
    {node, Split, Left, replace(Index, Leaf, Right)};
replace(_Index, Leaf, _Old) ->
    Leaf.

total({node, _, Left, Right}) -> total(Left) + total(Right);
total({leaf, List, <<N:64>>, Half}) -> lists:sum(List) + N + trunc(Half).
