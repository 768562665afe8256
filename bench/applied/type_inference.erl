%% Hindley-Milner type inference by unification, over programs of which some are ill-typed.
-module(type_inference).
-export([run/1]).

-define(PROGRAMS_PER_SCALE, 500).

-record(state, {next = 0, bindings = #{}}).

-spec run(pos_integer()) -> term().
run(Scale) ->
    Verdicts = [check(program(N)) || N <- lists:seq(1, Scale * ?PROGRAMS_PER_SCALE)],
    {length([Type || {ok, Type} <- Verdicts]), erlang:phash2(Verdicts)}.

program(N) ->
    Map = lambda([f, xs], {branch, call(null, [xs]), nil,
                           call(cons, [call(f, [call(head, [xs])]), call(map, [f, call(tail, [xs])])])}),
    Fold = lambda([f, acc, xs], {branch, call(null, [xs]), acc,
                                 call(fold, [f, call(f, [acc, call(head, [xs])]), call(tail, [xs])])}),
    Compose = lambda([f, g, x], call(f, [call(g, [x])])),
    Stages = [stage(N + I) || I <- lists:seq(1, 3 + N rem 6)],
    Pipeline = lists:foldl(fun(Stage, Inner) -> call(compose, [Stage, Inner]) end, lambda([x], x), Stages),
    Last = case N rem 7 of
        0 -> call(plus, [call(Pipeline, [nil]), 1]);
        1 -> lambda([x], call(Pipeline, [call(cons, [x, x])]));
        _ -> Pipeline
    end,
    {define, map, Map, {define, fold, Fold, {define, compose, Compose, Last}}}.

stage(N) when N rem 3 =:= 0 -> call(map, [lambda([x], call(pair, [x, N]))]);
stage(N) when N rem 3 =:= 1 -> call(fold, [lambda([acc, x], call(cons, [x, acc])), nil]);
stage(_) -> call(map, [lambda([x], call(cons, [x, nil]))]).

lambda(Parameters, Body) -> lists:foldr(fun(Name, Inner) -> {lambda, Name, Inner} end, Body, Parameters).

call(Function, Arguments) -> lists:foldl(fun(Argument, Inner) -> {apply, Inner, Argument} end, Function, Arguments).

builtins() ->
    {A, B} = {{var, a}, {var, b}},
    #{nil => {forall, [a], list(A)},
      cons => {forall, [a], arrow(A, arrow(list(A), list(A)))},
      head => {forall, [a], arrow(list(A), A)},
      tail => {forall, [a], arrow(list(A), list(A))},
      null => {forall, [a], arrow(list(A), {type, bool, []})},
      pair => {forall, [a, b], arrow(A, arrow(B, {type, pair, [A, B]}))},
      plus => {forall, [], arrow(int(), arrow(int(), int()))}}.

int() -> {type, int, []}.
list(Element) -> {type, list, [Element]}.
arrow(From, To) -> {type, '->', [From, To]}.

check(Program) ->
    try infer(Program, builtins(), #state{}) of
        {Type, State} -> {ok, resolve(Type, State)}
    catch
        throw:{type_error, Reason} -> {error, Reason}
    end.

infer(Number, _Env, State) when is_integer(Number) ->
    {int(), State};
infer(Name, Env, State) when is_atom(Name) ->
    instantiate(maps:get(Name, Env), State);
infer({lambda, Name, Body}, Env, State0) ->
    {Parameter, State1} = fresh(State0),
    {Result, State2} = infer(Body, Env#{Name => {forall, [], Parameter}}, State1),
    {arrow(Parameter, Result), State2};
infer({apply, Function, Argument}, Env, State0) ->
    {[FunctionType, ArgumentType], State1} = infer_all([Function, Argument], Env, State0),
    {Result, State2} = fresh(State1),
    {Result, unify(FunctionType, arrow(ArgumentType, Result), State2)};
infer({branch, Test, Then, Else}, Env, State0) ->
    {[TestType, ThenType, ElseType], State1} = infer_all([Test, Then, Else], Env, State0),
    {ThenType, unify(ThenType, ElseType, unify(TestType, {type, bool, []}, State1))};
infer({define, Name, Value, Body}, Env, State0) ->
    {Self, State1} = fresh(State0),
    {Type, State2} = infer(Value, Env#{Name => {forall, [], Self}}, State1),
    State3 = unify(Self, Type, State2),
    infer(Body, Env#{Name => generalise(resolve(Type, State3), Env, State3)}, State3).

infer_all(Expressions, Env, State) ->
    lists:mapfoldl(fun(Expression, Acc) -> infer(Expression, Env, Acc) end, State, Expressions).

fresh(#state{next = Next} = State) -> {{var, Next}, State#state{next = Next + 1}}.

instantiate({forall, Variables, Type}, State0) ->
    {Fresh, State1} = lists:mapfoldl(fun(_, Acc) -> fresh(Acc) end, State0, Variables),
    {rename(Type, lists:zip(Variables, Fresh)), State1}.

rename({var, Id} = Variable, Names) -> proplists:get_value(Id, Names, Variable);
rename({type, Name, Arguments}, Names) -> {type, Name, [rename(Argument, Names) || Argument <- Arguments]}.

generalise(Type, Env, State) ->
    Fixed = [free(resolve(Known, State)) -- Bound || {forall, Bound, Known} <- maps:values(Env)],
    {forall, ordsets:subtract(free(Type), ordsets:union(Fixed)), Type}.

free({var, Id}) -> [Id];
free({type, _, Arguments}) -> ordsets:union([free(Argument) || Argument <- Arguments]).

follow({var, Id} = Variable, #state{bindings = Bindings} = State) ->
    case Bindings of
        #{Id := Type} -> follow(Type, State);
        #{} -> Variable
    end;
follow(Type, _State) ->
    Type.

resolve(Type, State) ->
    case follow(Type, State) of
        {type, Name, Arguments} -> {type, Name, [resolve(Argument, State) || Argument <- Arguments]};
        Variable -> Variable
    end.

unify(A, B, State) ->
    case {follow(A, State), follow(B, State)} of
        {Same, Same} -> State;
        {{var, Id}, Type} -> bind(Id, Type, State);
        {Type, {var, Id}} -> bind(Id, Type, State);
        {{type, Name, As}, {type, Name, Bs}} -> lists:foldl(fun({X, Y}, Acc) -> unify(X, Y, Acc) end, State, lists:zip(As, Bs));
        {{type, Found, _}, {type, Wanted, _}} -> throw({type_error, {mismatch, Found, Wanted}})
    end.

bind(Id, Type, #state{bindings = Bindings} = State) ->
    case occurs(Id, Type, State) of
        true -> throw({type_error, infinite_type});
        false -> State#state{bindings = Bindings#{Id => Type}}
    end.

occurs(Id, Type, State) ->
    case follow(Type, State) of
        {var, Other} -> Other =:= Id;
        {type, _, Arguments} -> lists:any(fun(Argument) -> occurs(Id, Argument, State) end, Arguments)
    end.
