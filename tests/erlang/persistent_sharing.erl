%% A persistent term keeps its sharing, so this one does not take 2^40 cells.
-module(persistent_sharing).
-export([run/0]).

run() ->
    Leaf = {binary:copy(atom_to_binary(node()), 100), 1 bsl length(atom_to_list(node())) * 10},
    ok = persistent_term:put(?MODULE, lists:foldl(fun(_, Inner) -> [Inner | Inner] end, Leaf, lists:seq(1, 40))),
    Stored = persistent_term:get(?MODULE),
    Results = [erts_debug:same(hd(Stored), tl(Stored)), erts_debug:size_shared(Stored), leaf(Stored) =:= Leaf],
    true = persistent_term:erase(?MODULE),
    timer:sleep(50),
    garbage_collect(),
    Results ++ [leaf(Stored) =:= Leaf].

leaf([_ | Inner]) -> leaf(Inner);
leaf(Leaf) -> Leaf.
