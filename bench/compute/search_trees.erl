%% Persistent search trees: a red-black tree written with deep patterns, and gb_trees.
-module(search_trees).
-export([run/1]).

-define(ROUNDS_PER_SCALE, 2).
-define(KEYS, 10_000).

-spec run(pos_integer()) -> term().
run(Scale) ->
    lists:sum([one_round(Scale + I) || I <- lists:seq(1, Scale * ?ROUNDS_PER_SCALE)]).

one_round(Seed) ->
    Keys = keys(?KEYS, Seed),
    Probes = keys(?KEYS, Seed + 1000),
    RedBlack = lists:foldl(fun insert/2, leaf, Keys),
    General = lists:foldl(fun(K, T) -> gb_trees:enter(K, Seed, T) end, gb_trees:empty(), Keys),
    Pruned = lists:foldl(fun gb_trees:delete_any/2, General, Probes),
    length([K || K <- Probes, member(K, RedBlack)]) + depth(RedBlack)
        + lists:sum(gb_trees:keys(Pruned)).

keys(0, _Seed) -> [];
keys(N, Seed) -> [Seed rem (3 * ?KEYS) | keys(N - 1, Seed * 48271 rem 2147483647)].

insert(Key, Tree) ->
    {_, Left, Root, Right} = add(Key, Tree),
    {black, Left, Root, Right}.

add(Key, leaf) -> {red, leaf, Key, leaf};
add(Key, {Colour, Left, K, Right}) when Key < K -> balance(Colour, add(Key, Left), K, Right);
add(Key, {Colour, Left, K, Right}) when Key > K -> balance(Colour, Left, K, add(Key, Right));
add(_, Tree) -> Tree.

balance(black, {red, {red, A, X, B}, Y, C}, Z, D) -> rotated(A, X, B, Y, C, Z, D);
balance(black, {red, A, X, {red, B, Y, C}}, Z, D) -> rotated(A, X, B, Y, C, Z, D);
balance(black, A, X, {red, {red, B, Y, C}, Z, D}) -> rotated(A, X, B, Y, C, Z, D);
balance(black, A, X, {red, B, Y, {red, C, Z, D}}) -> rotated(A, X, B, Y, C, Z, D);
balance(Colour, Left, Key, Right) -> {Colour, Left, Key, Right}.

rotated(A, X, B, Y, C, Z, D) -> {red, {black, A, X, B}, Y, {black, C, Z, D}}.

member(_, leaf) -> false;
member(Key, {_, Left, K, _}) when Key < K -> member(Key, Left);
member(Key, {_, _, K, Right}) when Key > K -> member(Key, Right);
member(_, _) -> true.

depth(leaf) -> 0;
depth({_, Left, _, Right}) -> 1 + max(depth(Left), depth(Right)).
