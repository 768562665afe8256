%% A tree-walking interpreter for a small functional language: tagged tuples and environments.
-module(interpreter).
-export([run/1]).

-define(PROGRAMS_PER_SCALE, 16).

-spec run(pos_integer()) -> term().
run(Scale) ->
    lists:sum([eval(program(Scale + I), []) || I <- lists:seq(1, Scale * ?PROGRAMS_PER_SCALE)]).

program(N) ->
    Minus = fun(K) -> {op, '-', {var, n}, {const, K}} end,
    Choose = {branch, {op, '<', {var, n}, {const, 2}}, {var, n},
        {op, '+', call(fib, [Minus(1)]), call(fib, [Minus(2)])}},
    Range = {branch, {op, '==', {var, n}, {const, 0}}, {const, nil},
        {pair, {var, n}, call(range, [Minus(1)])}},
    Fold = {unpair, {var, list}, {var, acc}, head, tail,
        call(fold, [{var, f}, call(f, [{var, head}, {var, acc}]), {var, tail}])},
    Step = {lambda, [x, sum], {op, 'rem',
        {op, '+', {op, '*', {var, x}, {var, k}}, {var, sum}}, {const, 10007}}},
    Main = {bind, k, call(fib, [{const, 17 + N rem 3}]),
        call(fold, [Step, {const, N}, call(range, [{const, 3000 + N rem 100}])])},
    {define, fib, [n], Choose,
        {define, range, [n], Range,
            {define, fold, [f, acc, list], Fold, Main}}}.

call(Name, Args) -> {call, {var, Name}, Args}.

eval({const, Value}, _Env) ->
    Value;
eval({var, Name}, Env) ->
    lookup(Name, Env);
eval({op, Op, Left, Right}, Env) ->
    operate(Op, eval(Left, Env), eval(Right, Env));
eval({branch, Test, Then, Else}, Env) ->
    case eval(Test, Env) of
        true -> eval(Then, Env);
        false -> eval(Else, Env)
    end;
eval({pair, Head, Tail}, Env) ->
    {eval(Head, Env), eval(Tail, Env)};
eval({unpair, Subject, IfEmpty, HeadName, TailName, Body}, Env) ->
    case eval(Subject, Env) of
        nil -> eval(IfEmpty, Env);
        {Head, Tail} -> eval(Body, [{HeadName, Head}, {TailName, Tail} | Env])
    end;
eval({bind, Name, Value, Body}, Env) ->
    eval(Body, [{Name, eval(Value, Env)} | Env]);
eval({define, Name, Params, Code, Body}, Env) ->
    eval(Body, [{Name, {recursive, Name, Params, Code, Env}} | Env]);
eval({lambda, Params, Code}, Env) ->
    {closure, Params, Code, Env};
eval({call, Callee, Args}, Env) ->
    invoke(eval(Callee, Env), [eval(Arg, Env) || Arg <- Args]).

invoke({closure, Params, Code, Env}, Args) ->
    eval(Code, extend(Params, Args, Env));
invoke({recursive, Name, Params, Code, Env} = Self, Args) ->
    eval(Code, extend(Params, Args, [{Name, Self} | Env])).

extend([], [], Env) -> Env;
extend([Name | Names], [Value | Values], Env) -> extend(Names, Values, [{Name, Value} | Env]).

lookup(Name, [{Name, Value} | _]) -> Value;
lookup(Name, [_ | Env]) -> lookup(Name, Env).

operate('+', A, B) -> A + B;
operate('-', A, B) -> A - B;
operate('*', A, B) -> A * B;
operate('rem', A, B) -> A rem B;
operate('<', A, B) -> A < B;
operate('==', A, B) -> A =:= B.
