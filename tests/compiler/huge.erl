%% Runs a generated function of 50,000 instructions until it is hot, and prints its result.
-module(huge).
-export([main/1]).

-define(STEPS, 12500).

main([]) ->
    Step = fun(N) ->
        [{test, is_lt, {f, N + 2}, [{x, 0}, {integer, N rem 1000}]},
         {gc_bif, '*', {f, 0}, 1, [{x, 0}, {integer, 3}], {x, 0}},
         {label, N + 2},
         {gc_bif, 'bxor', {f, 0}, 1, [{x, 0}, {integer, N}], {x, 0}}]
    end,
    Head = [{label, 1}, {func_info, {atom, subject}, {atom, run}, 1}, {label, 2}],
    Code = Head ++ lists:flatmap(Step, lists:seq(1, ?STEPS)) ++ [return],
    %% Each release's assembly ends with the functions and the number of labels.
    {ok, subject, Empty} = compile:forms([{attribute, 1, module, subject}], [to_asm]),
    [_, _ | Middle] = lists:reverse(tl(tl(tuple_to_list(Empty)))),
    Module = [subject, [{run, 1}]] ++ lists:reverse(Middle) ++ [[{function, run, 1, 2, Code}], ?STEPS + 3],
    {ok, subject, File} = compile:forms(list_to_tuple(Module), [from_asm, no_postopt]),
    {module, subject} = code:load_binary(subject, "", File),
    Expect = fun(N, X) when X < N rem 1000 -> (X * 3) bxor N; (N, X) -> X bxor N end,
    Expected = lists:foldl(Expect, 7, lists:seq(1, ?STEPS)),
    [Expected] = lists:usort([subject:run(7) || _ <- lists:seq(1, 5000)]),
    io:format("agrees~n").
