%% erlc:
%% erlc: +no_type_opt
%% Inline arithmetic at the edges of small integers: with variables, constants and known ranges.
-module(integer_instructions).
-export([run/0, id/1]).

-define(TRY(E), try E catch error:Reason -> Reason end).
-define(ALL(A, B), [
    fun(X) -> A + B end, fun(X) -> A - B end, fun(X) -> A * B end, fun(X) -> A div B end, fun(X) -> A rem B end,
    fun(X) -> {A band B, A bor B, A bxor B} end,
    fun(X) -> {min(A, B), max(A, B), A < B, A >= B, A == B, A =:= B} end
]).
-define(WITH(C), {C, ?ALL(X, C) ++ ?ALL(C, X)}).
-define(DIVIDED(E, C), {C, [fun(X) -> Y = E, {Y div C, Y rem C} end]}).
-define(DIVISOR(C), ?DIVIDED(X, C), ?DIVIDED(X band (1 bsl 59 - 1), C), ?DIVIDED(X rem (1 bsl 59), C)).
-define(SHIFT(C), {C, [fun(X) -> {X bsl C, X bsr C, (X band 255) bsl C, (X rem 256) bsl C, (X rem 256) bsr C} end]}).

run() ->
    Tables = constants() ++ divisors() ++ shifts() ++ [{unary, unary()}, {ranges, ranges()}],
    [{Name, [[call(F, X) || X <- operands()] || F <- Funs]} || {Name, Funs} <- Tables] ++ variables() ++ counts().

id(X) -> X.

call(F, X) -> ?TRY(F(X)).

operands() ->
    Edges = [(1 bsl Bits) + Step || Bits <- [31, 59, 60, 63], Step <- [-1, 0, 1]],
    ?MODULE:id([0, 1.5, atom | [Sign * N || N <- [1, 7, 1000 | Edges], Sign <- [1, -1]]]).

variables() ->
    [{Y, [[call(F, X) || X <- operands()] || F <- ?ALL(X, Y) ++ [in_guard(Y)]]} || Y <- operands()].

in_guard(Y) ->
    fun (X) when X div Y > 1 -> quotient;
        (X) when X * Y < X - Y -> product;
        (X) when (X + Y) band 1 =:= 0 -> sum;
        (X) -> {X, Y}
    end.

constants() ->
    [?WITH(1), ?WITH(-1), ?WITH(3), ?WITH(-8), ?WITH(16#0FFFFFFF), ?WITH(16#10000000), ?WITH(16#80000000),
     ?WITH((1 bsl 60 - 1)), ?WITH((-1 bsl 60)), ?WITH((1 bsl 60))].

divisors() ->
    [?DIVISOR(2), ?DIVISOR(7), ?DIVISOR(10), ?DIVISOR(1000), ?DIVISOR(1024), ?DIVISOR(1000000007),
     ?DIVISOR((1 bsl 32)), ?DIVISOR((1 bsl 59)), ?DIVISOR((1 bsl 59 + 1)), ?DIVISOR(-2)].

shifts() ->
    [?SHIFT(0), ?SHIFT(1), ?SHIFT(30), ?SHIFT(31), ?SHIFT(52), ?SHIFT(53), ?SHIFT(60), ?SHIFT(61), ?SHIFT(63),
     ?SHIFT(64), ?SHIFT(-1), ?SHIFT(-64)].

counts() ->
    Shift = fun(N) -> fun(X) -> {X bsl N, X bsr N, (X band 1) bsl (N band 63), (X rem 9) bsr (N band 63)} end end,
    [{N, [call(Shift(N), X) || X <- operands()]} || N <- ?MODULE:id([0, 1, 59, 60, 61, 63, 64, 65, -1, -64, a])].

unary() ->
    [fun(X) -> -X end, fun(X) -> +X end, fun(X) -> abs(X) end, fun(X) -> bnot X end, fun(X) -> X * X end,
     fun(X) -> X + X end, fun(X) when abs(X) > -X -> yes; (_) -> no end].

%% Results that the bounds of their operands put just inside, or just outside, the small integers.
ranges() ->
    [fun(X) -> (X band (1 bsl 59 - 1)) + (1 bsl 59) end,
     fun(X) -> (X band (1 bsl 59 - 1)) + (1 bsl 59 + 1) end,
     fun(X) -> (-1 bsl 59) - (X band (1 bsl 59 - 1)) - 2 end,
     fun(X) -> (X band (1 bsl 30 - 1)) * (X band (1 bsl 30 - 1)) end,
     fun(X) -> (X band (1 bsl 31 - 1)) * (X rem (1 bsl 31)) end,
     fun(X) -> ((X band 255) bor (X band 256)) * (1 bsl 52) end,
     fun(X) -> (X rem 1000) div (X band 7) end,
     fun(X) -> (X rem 1000) rem ((X band 7) + 1) div 2 end,
     fun(X) -> min(X, 5) div 4 + max(X, -5) rem 4 end,
     fun(X) when is_integer(X), X >= 0 -> {X div 8, X rem 8, X bsr 3}; (_) -> other end,
     fun(X) when X >= 0, X < 2000 -> {X + 1, X * 2}; (_) -> other end].
