%% Equality and order of terms that share no memory.
-module(comparison_operations).
-export([operations/0]).
-include("operation.hrl").

-spec operations() -> [bench_operations:operation()].
operations() ->
    lists:append([compare(Name, Term, ?COPY(Term), ?OPAQUE(Greater)) || {Name, Term, Greater} <- terms()]).

terms() ->
    Tree = fun(Leaf) -> [{call, {N, 1}, {atom, N, f}, [{var, N, 'X'}]} || N <- lists:seq(1, 50)] ++ [Leaf] end,
    Text = binary:copy(<<"0123456789">>, 20),
    [{"atoms", apple, apricot},
     {"pairs", {user, 17}, {user, 18}},
     {"nested tuples", {b_var, {name, 3}, [x]}, {b_var, {name, 3}, [y]}},
     {"short binaries", <<"content-length">>, <<"content-type">>},
     {"long binaries", <<Text/binary, 1>>, <<Text/binary, 2>>},
     {"strings", "/usr/local/share/doc/a", "/usr/local/share/doc/b"},
     {"small maps", #{a => 1, b => {2}, c => 3}, #{a => 1, b => {2}, c => 4}},
     {"bignums", 1 bsl 200, 1 bsl 200 + 1},
     {"syntax trees", Tree(a), Tree(b)}].

compare(Name, Term, Equal, Greater) ->
    [?TIMED("equality of " ++ Name, Term =:= Equal), ?TIMED("order of " ++ Name, Term < Greater)].
