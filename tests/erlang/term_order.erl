%% Comparison, type tests and portable hashes of every type of term.
-module(term_order).
-export([run/0]).

run() -> [orders(), extremes(), logic(), types(), hashes(), deep(), sharing()].

data() ->
    Large = maps:from_keys(lists:seq(1, 40), 1),
    <<_:3, Unaligned:800/bits, _/bits>> = binary:copy(<<"abc">>, 40),
    [0, 0.0, -0.0, 1, 1.0, -1, 1.5, 1 bsl 27, -(1 bsl 27), (1 bsl 53) + 1, 9007199254740992.0, 1 bsl 59,
     1 bsl 60, -(1 bsl 60), 1 bsl 64, (1 bsl 64) + 1, 18446744073709551616.0, -1.0e300, 1.0e-300,
     '', a, true, 'é', '€', long_prefix_a, long_prefix_b, fun lists:sort/1, fun lists:sort/2,
     {}, {1}, {1.0}, {0, 2}, #{}, #{1 => 1}, #{1 => 1.0}, #{1.0 => 1}, #{2 => 0},
     Large, Large#{7 := 1.0}, Large#{7 := 2, 30 := 0}, maps:remove(7, Large#{7.0 => 1}),
     [], [1], [1.0], [1 | 2], "hello", "hell" ++ [256, $o], [[]],
     <<>>, <<0:1>>, <<0>>, <<1:1>>, <<"abcdefghijklm">>, <<"abcdefghijklm", 5:3>>, Unaligned].

terms() ->
    [make_ref(), fun() -> ok end, list_to_port("#Port<0.1>"), self() | data()].

orders() ->
    Terms = terms(),
    Digit = fun(true) -> $1; (false) -> $0 end,
    [[[Digit(call(Operator, [A, B])) || B <- Terms]
      || Operator <- ['==', '/=', '=:=', '=/=', '<', '=<', '>', '>='], A <- Terms],
     [[$1 + erts_internal:cmp_term(A, B) || B <- Terms] || A <- Terms]].

extremes() ->
    [call(Function, [A, B]) || Function <- [min, max], A <- [1, 1.0, a], B <- [1, 1.0, a]].

logic() ->
    Values = [true, false, 0],
    [[call(Operator, [A, B]) || Operator <- ['and', 'or', 'xor'], A <- Values, B <- Values],
     [call('not', [A]) || A <- Values]].

types() ->
    Tests = [is_atom, is_binary, is_bitstring, is_boolean, is_float, is_function, is_integer, is_list,
             is_map, is_number, is_pid, is_port, is_reference, is_tuple],
    [[[Test || Test <- Tests, call(Test, [Term])] || Term <- terms()],
     [call(is_function, [Term, Arity])
      || Term <- [a, fun lists:sort/1], Arity <- [-1, 0, 1, 257, 1 bsl 64, -(1 bsl 64), x]],
     [call(is_record, [Term, Name | Size])
      || Term <- [{}, {r}, {r, 1}, r], Name <- [r, s, 1], Size <- [[], [-1], [2], [x]]]].

hashes() ->
    [[{call(phash2, [Term]), call(phash2, [{x, Term}, 1 bsl 32]), call(phash, [{x, Term}, 1 bsl 32])}
      || Term <- data()],
     [call(Function, [a, Range]) || Function <- [phash, phash2], Range <- [-1, 0, 1, 7, (1 bsl 32) + 1, x]]].

deep() ->
    Nest = fun(Leaf) -> lists:foldl(fun(N, Acc) -> {[#{a => Acc, b => N}], N} end, Leaf, lists:seq(1, 20000)) end,
    [A, B, C] = [Nest(Leaf) || Leaf <- [1, 1.0, 2]],
    [A =:= Nest(1), A =:= B, A == B, A < C, erlang:phash2(A), maps:is_key(Nest(1), #{A => 1})].

sharing() ->
    Shared = lists:foldl(fun(_, Acc) -> [Acc | Acc] end, [], lists:seq(1, 10)),
    [Head | Tail] = Copy = erts_debug:copy_shared(Shared, true),
    [erts_debug:flat_size(Shared), erts_debug:size_shared(Shared), erts_debug:size(Copy),
     erts_debug:same(Head, Tail), erts_debug:same(Copy, Shared), Copy =:= Shared].

call(Function, Arguments) -> call(erlang, Function, Arguments).

call(Module, Function, Arguments) ->
    try apply(Module, Function, Arguments) catch Class:Reason -> {Class, Reason} end.
