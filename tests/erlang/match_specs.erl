%% The language of match specifications.
-module(match_specs).
-export([run/0]).

run() -> [heads(), expressions(), mistakes(), traces(), compiled(), deep()].

test(Subject, Spec, Dialect) ->
    try erlang:match_spec_test(Subject, Spec, Dialect) catch error:Reason -> Reason end.

heads() ->
    [test(Subject, [{Head, [], ['$$']}], table)
     || {Subject, Head} <- [{{a, b}, {'$2', '$1'}}, {{1, 1}, {'$1', '$1'}}, {{1, 1.0}, {'$1', '$1'}}, {1, 1.0},
                            {[1, 2 | 3], ['$10', '_' | '$9']}, {{a}, {'_', '_'}}, {x, '$0'}, {x, '$01'}, {x, '$'},
                            {#{1 => {2}, 3 => 4}, #{1 => {'$1'}}}, {#{}, #{1 => '_'}}, {[], #{}}, {#{1 => 2}, #{}},
                            {<<"text">>, <<"text">>}, {1 bsl 80, 1 bsl 80}, {'$_', '$_'}]].

%% Each as a body, where a failure is 'EXIT', and as a guard, where it moves on to the next clause.
expressions() ->
    Subject = {7, 2.5, [a, b], <<1, 2, 3>>, #{k => v}},
    Head = {'$1', '$2', '$3', '$4', '$5'},
    Fail = {hd, '$1'},
    Expressions =
        ['$_', '$$', '_', {const, {'$1'}}, {{}}, {{'$1', {{a, [b, 1]}}}}, ['$1', x | '$2'], #{'$1' => ['$2']},
         #{1 => 2}, {{Fail, 1}}, Fail, {'=:=', {self}, self()}, {'=:=', {node}, {node, {self}}},
         {element, 2, '$_'}, {is_record, {{r, 1}}, r, 2}, {binary_part, '$4', 1, 2}, {binary_part, '$4', {{0, 1}}},
         {map_get, k, '$5'}, {map_get, j, '$5'}, {is_map_key, k, '$5'}, {is_function, '$1', 0}, {'div', 1, 0},
         {{{'andalso', true, 1}, {'orelse', false, 2}}}]
        ++ [{Name, '$1', Right} || Name <- ['+', '-', '*', '/', 'div', 'rem', 'band', 'bor', 'bxor', 'bsl', 'bsr',
                                            '<', '=<', '>', '>=', '==', '/=', '=:=', '=/=', min, max],
                                   Right <- [2, 7.0]]
        ++ [{Name, Argument} || Name <- ['-', '+', 'bnot', 'not', abs, round, trunc, float, ceil, floor, hd, tl,
                                         length, size, bit_size, byte_size, map_size, tuple_size, is_atom,
                                         is_binary, is_bitstring, is_boolean, is_float, is_function, is_integer,
                                         is_list, is_map, is_number, is_pid, is_port, is_reference, is_tuple],
                                Argument <- ['$1', '$2', '$3', '$4', '$5', '$_', true]]
        ++ [{Name, A, B} || Name <- ['and', 'or', 'xor', 'andalso', 'orelse'],
                            A <- [true, false, 1], B <- [true, false, Fail]]
        ++ [{Name, true, false, true} || Name <- ['and', 'or', 'andalso', 'orelse']],
    [{test(Subject, [{Head, [], [ignored, Expression]}], table),
      test(Subject, [{Head, [true, Expression], [first]}, {'_', [], [second]}], table)}
     || Expression <- Expressions].

mistakes() ->
    Bodies = [[], x, [x | y], ['$1'], [{}], [{1, 2}], [{unknown, 1}], [{hd}], [{is_record, x, y}], [{const}],
              [{const, 1, 2}], [{'and'}], [{'orelse'}], [{self, 1}], [{message, 1}], [{return_trace}]],
    [test(x, Spec, table)
     || Spec <- [x, [], [x], [{'_', [], [x]} | x], [{'_', x, [x]}], [{#{'$1' => 1}, [], [x]}],
                 [{#{'_' => 1}, [], [x]}] | [[{'_', [], Body}] || Body <- Bodies]]]
        ++ [test(x, [{'_', [], [x]}], Dialect) || Dialect <- [trace, other]].

traces() ->
    [test([1, 2], [Clause], trace)
     || Clause <- [{'_', [], []}, {['$1'], [], []}, {['$1', '$2'], [{'<', '$1', '$2'}], [{message, '$$'}]},
                   {{'_', '_'}, [], [{message, '$_'}, {return_trace}]}, {'_', [], [{exception_trace}]},
                   {'_', [{message, 1}], []}, {'_', [], [{return_trace, 1}]}, {'_', [], [{message}]}, {x, [], []}]].

compiled() ->
    Spec = ets:match_spec_compile([{{'$1', a}, [], [{{'$1', "text"}}]}, {b, [], ['$_']}]),
    garbage_collect(),
    [ets:match_spec_run([{1, a}, c, b, {2, a}], Spec), is_reference(Spec), ets:test_ms({1}, [{{'$1'}, [], ['$1']}])]
        ++ [ets:is_compiled_ms(Term) || Term <- [Spec, make_ref(), x]]
        ++ [try Fun() catch error:Reason -> Reason end
            || Fun <- [fun() -> ets:match_spec_compile([]) end, fun() -> ets:match_spec_run([b | c], Spec) end,
                       fun() -> ets:match_spec_run([], make_ref()) end]].

deep() ->
    Nest = fun(Wrap, Core) -> lists:foldl(fun(_, Term) -> Wrap(Term) end, Core, lists:seq(1, 200)) end,
    Wrap = fun(Term) -> {[Term]} end,
    test(Nest(Wrap, 1), [{Nest(Wrap, '$1'), [], [Nest(fun(Term) -> {'+', Term, 1} end, '$1')]}], table).
