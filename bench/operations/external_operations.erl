%% The external term format, both ways.
-module(external_operations).
-export([operations/0]).
-include("operation.hrl").

-spec operations() -> [bench_operations:operation()].
operations() -> lists:append([both_ways(Name, ?OPAQUE(Term), term_to_binary(Term)) || {Name, Term} <- shapes()]).

shapes() ->
    Many = fun(Make) -> [Make(N) || N <- lists:seq(1, 1000)] end,
    Row = fun(N) -> #{id => N, name => <<"name">>, state => active} end,
    [{"one atom", ok},
     {"one call", {'$gen_call', {self(), make_ref()}, {get, <<"key">>}}},
     {"one map", Row(1)},
     {"integers", Many(fun(N) -> N * N end)},
     {"big integers", Many(fun(N) -> N bsl 70 end)},
     {"floats", Many(fun(N) -> N / 7 end)},
     {"recurring atoms", Many(fun(N) -> element(1 + N rem 3, {created, updated, deleted}) end)},
     {"distinct atoms", Many(fun(N) -> list_to_atom("name_" ++ integer_to_list(N)) end)},
     {"tuples", Many(fun(N) -> {point, N, {N, -N}} end)},
     {"small maps", Many(Row)},
     {"maps with binary keys", Many(fun(N) -> #{<<"id">> => N, <<"name">> => <<"x">>, <<"tags">> => []} end)},
     {"large map", maps:from_list(Many(fun(N) -> {N, N} end))},
     {"strings", Many(fun(N) -> "entry number " ++ integer_to_list(N) end)},
     {"short binaries", Many(fun(N) -> <<"user-", N:64>> end)},
     {"200-byte binaries", Many(fun(N) -> binary:copy(<<N:32>>, 50) end)},
     {"1 MiB binary", binary:copy(<<1>>, 1 bsl 20)},
     {"pids", Many(fun(_) -> spawn(fun() -> ok end) end)},
     {"references", Many(fun(_) -> make_ref() end)},
     {"funs", Many(fun(N) -> fun() -> N end end)},
     {"100,000 tuples", [{N, ok} || N <- lists:seq(1, 100000)]}].

%% Identifiers differ between systems, so the results leave the terms out.
both_ways(Name, Term, Encoded) ->
    [?TIMED("encode " ++ Name, byte_size(term_to_binary(Term)) > 9),
     ?TIMED("decode " ++ Name, binary_to_term(Encoded) =:= ok)].
