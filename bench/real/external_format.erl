%% Times `term_to_binary` and `binary_to_term` alone, on terms of many shapes.
-module(external_format).
-export([main/0]).

-define(ROUNDS, 60).
%% Of encoded terms, in one round.
-define(BYTES, 40000).

-spec main() -> no_return().
main() ->
    [report(Name, Term) || {Name, Term} <- shapes()],
    halt().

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

report(Name, Term) ->
    Bytes = term_to_binary(Term),
    Count = 1 + ?BYTES div (byte_size(Bytes) + 20),
    Times = [best(fun() -> encode(Term, Count) end) / Count, best(fun() -> decode(Bytes, Count) end) / Count],
    io:format("~-24s encode ~12.1f ns, decode ~12.1f ns~n", [Name | Times]).

best(Round) ->
    {_, Monitor} = spawn_monitor(fun() ->
        exit(lists:min([element(1, timer:tc(Round, nanosecond)) || _ <- lists:seq(1, ?ROUNDS)]))
    end),
    receive {'DOWN', Monitor, _, _, Time} -> Time end.

encode(_, 0) -> ok;
encode(Term, Count) -> <<131, _/binary>> = term_to_binary(Term), encode(Term, Count - 1).

decode(_, 0) -> ok;
decode(Bytes, Count) -> false = binary_to_term(Bytes) =:= [], decode(Bytes, Count - 1).
