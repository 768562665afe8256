%% Explains a difference: erl -run random_judge main FOLDER BATCH SEED FILE
%%
%% Each line of FILE is the name of a side, a tab and its results as random_run writes them. Stock comes first.
%% It prints the program's source, and for the first input on which the sides differ, what each gave
%% and which of them erl_eval agrees with.
-module(random_judge).
-export([main/1]).

main([Corpus, Batch, Seed, File]) ->
    timer:apply_after(120_000, erlang, halt, [2]),
    Folder = filename:join(Corpus, Batch),
    Source = filename:join(Folder, "random_" ++ Batch ++ ".erl"),
    print_source(Source, Seed),
    {ok, Text} = file:read_file(File),
    Sides = [{Name, binary_to_term(base64:decode(Results))}
             || Line <- string:lexemes(Text, "\n"), [Name, Results] <- [string:split(Line, "\t")]],
    {_, Inputs} = lists:keyfind(list_to_integer(Seed), 1, random_run:inputs(Folder)),
    random_support:install(Folder, list_to_integer(Batch)),
    Evaluated = random_run:results(evaluator(Source, list_to_atom([$p | Seed])), Inputs),
    %% The last result, if there is one more than there are inputs, is a count of calls.
    Cases = [{N, [{Name, nth(N, Results)} || {Name, Results} <- Sides]} || N <- lists:seq(1, length(Inputs) + 1)],
    Differing = [Case || {_, [{_, Stock} | Others]} = Case <- Cases, lists:any(fun({_, Result}) -> Result =/= Stock end, Others)],
    case {Differing, [Case || {N, Results} = Case <- Differing, not is_stocks_fault(Results, nth(N, Evaluated))]} of
        {[], _} -> io:format("inputs: ~tkP~n", [Inputs, 200]);
        {[{N, Results} | _], []} ->
            print_case(N, nth(N, Inputs), Results, nth(N, Evaluated)),
            io:format("Stock OTP is at fault.~n");
        {_, [{N, Results} | _]} -> print_case(N, nth(N, Inputs), Results, nth(N, Evaluated))
    end,
    halt(0).

print_case(N, Input, Results, Evaluated) ->
    io:format("input ~b: ~tkp~n", [N, Input]),
    [io:format("~ts:~n    ~tkP~n", [Name, Result, 200]) || {Name, Result} <- Results ++ [{erl_eval, without_frames(Evaluated)}]],
    Agreeing = [Name || {Name, Result} <- Results, without_frames(Result) =:= without_frames(Evaluated)],
    io:format("Stack traces aside, erl_eval agrees with: ~ts~n", [lists:join(", ", Agreeing ++ ["none" || Agreeing =:= []])]).

%% Purlin's modes must agree with each other. Stock must have lost a line, or else differ from both them and erl_eval.
is_stocks_fault([{_, Stock}, {_, Purlin} | Others], Evaluated) ->
    Judged = without_frames(Evaluated),
    lists:all(fun({_, Result}) -> Result =:= Purlin end, Others)
        andalso (lacks_only_lines(Stock, Purlin) orelse without_frames(Purlin) =:= Judged andalso without_frames(Stock) =/= Judged).

%% Stock sometimes finds no line for a function_clause error, depending on the code before the function.
lacks_only_lines({Module, Function, Arguments, undefined}, {Module, Function, Arguments, _}) when is_list(Arguments) -> true;
lacks_only_lines([A | As], [B | Bs]) -> lacks_only_lines(A, B) andalso lacks_only_lines(As, Bs);
lacks_only_lines(A, B) when is_tuple(A), is_tuple(B) -> lacks_only_lines(tuple_to_list(A), tuple_to_list(B));
lacks_only_lines(A, B) -> A =:= B.

nth(N, Results) when N =< length(Results) -> lists:nth(N, Results);
nth(_, _) -> not_run.

print_source(Source, Seed) ->
    {ok, Text} = file:read_file(Source),
    [{_, Options} | Lines] = lists:enumerate(string:split(Text, "\n", all)),
    Mark = list_to_binary(["%% seed ", Seed]),
    [_ | Rest] = lists:dropwhile(fun({_, Line}) -> Line =/= Mark end, Lines),
    io:format("~ts ~ts~n", [Source, Options]),
    [io:format("~5b  ~ts~n", [N, Line]) || {N, Line} <- lists:takewhile(fun({_, Line}) -> Line =/= <<>> end, Rest)].

%% Local calls are interpreted. Qualified calls go to the compiled modules, so that reloads work.
evaluator(Source, Entry) ->
    {ok, Forms} = epp:parse_file(Source, []),
    Functions = #{{Name, Arity} => Clauses || {function, _, Name, Arity, Clauses} <- erl_expand_records:module(Forms, [])},
    fun(Arguments) -> evaluate(Functions, Entry, Arguments) end.

evaluate(Functions, Name, Arguments) ->
    Fun = {'fun', erl_anno:new(0), {clauses, map_get({Name, length(Arguments)}, Functions)}},
    Local = {value, fun(Callee, Values) -> evaluate(Functions, Callee, Values) end},
    apply(erl_eval:expr(Fun, #{}, Local, none, value), Arguments).

%% Interpreted code has frames and funs of its own.
without_frames({'$frames', _}) -> '$frames';
without_frames({'$fun', _, Arity}) -> {'$fun', Arity};
without_frames([Head | Tail]) -> [without_frames(Head) | without_frames(Tail)];
without_frames(Tuple) when is_tuple(Tuple) -> list_to_tuple(without_frames(tuple_to_list(Tuple)));
without_frames(Other) -> Other.
