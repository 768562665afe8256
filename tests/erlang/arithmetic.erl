%% Operators, rounding and math, on each side of the word sizes where the algorithms change.
-module(arithmetic).
-export([run/0]).

run() ->
    Values = values(),
    Operators = ['+', '-', '*', '/', 'div', 'rem', 'band', 'bor', 'bxor'],
    Counts = [0, 1, 63, 64, 65, 127, 128, 200, -1, -64, -129, 1 bsl 40, -(1 bsl 70), 1.0],
    [{Op, A, erlang:phash2([call(erlang, Op, [A, B]) || B <- Values])} || Op <- Operators, A <- Values] ++
        [{Op, A, erlang:phash2([call(erlang, Op, [A, N]) || N <- Counts])} || Op <- ['bsl', 'bsr'], A <- Values] ++
        [
            {A, [call(erlang, F, [A]) || F <- ['+', '-', 'bnot', abs, float, round, trunc, ceil, floor]]}
         || A <- Values
        ] ++ size_limit() ++ math().

values() ->
    Integers = [(1 bsl Bits) + D || Bits <- [0, 59, 60, 63, 64, 126, 127, 128, 192, 1100], D <- [-1, 0, 1]],
    Floats = [0.0, 0.5, 2.5, 0.49999999999999994, 1.0e-300, 1152921504606846976.0, 1.0e30, 1.7e308],
    [atom, [] | [Sign * N || N <- Integers ++ Floats, Sign <- [1, -1]]].

size_limit() ->
    Top = call(erlang, 'bsl', [1, 65535 * 64 - 1]),
    Results = [call(erlang, Op, [Top, B]) || {Op, B} <- [{'+', 1}, {'+', Top}, {'*', 1}, {'*', 2}, {'bsl', 1}]],
    [is_integer(Result) orelse Result || Result <- Results].

math() ->
    Unary = [sin, cos, tan, asin, acos, atan, sinh, cosh, tanh, asinh, acosh, atanh] ++
        [exp, log, log2, log10, sqrt, erf, erfc, ceil, floor],
    Values = [0, 1, -1, 0.3, -2.5, 1000, 1 bsl 70, 1 bsl 1100, atom],
    [{F, [call(math, F, [X]) || X <- Values]} || F <- Unary] ++
        [{F, X, [call(math, F, [X, Y]) || Y <- Values]} || F <- [atan2, pow, fmod], X <- Values].

call(Module, Function, Arguments) ->
    try apply(Module, Function, Arguments) catch Class:Reason -> {Class, Reason} end.
