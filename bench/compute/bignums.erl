%% Big integers: digits of pi, factorials, modular powers and 64-bit hash arithmetic.
-module(bignums).
-export([run/1]).

-define(ROUNDS_PER_SCALE, 9).
-define(MASK64, 16#FFFFFFFFFFFFFFFF).

-spec run(pos_integer()) -> term().
run(Scale) ->
    erlang:phash2([one_round(Scale + I) || I <- lists:seq(1, Scale * ?ROUNDS_PER_SCALE)]).

one_round(N) ->
    Unit = 1 bsl (6000 + N rem 500),
    Pi = 4 * (4 * arccot(5, Unit) - arccot(239, Unit)),
    Factorial = product(1, 1500 + N rem 100),
    Modulus = (1 bsl 521) - 1,
    Digits = integer_to_binary(Factorial div Pi),
    Power = power(Pi rem Modulus, Modulus - N, Modulus),
    (binary_to_integer(Digits) + Power + hash(5000, N)) rem 1_000_000_007.

%% Fixed-point arccot by its alternating series, as used in Machin's formula.
arccot(X, Unit) -> series(Unit div X, X * X, 1, 0).

series(0, _Square, _K, Sum) -> Sum;
series(Term, Square, K, Sum) -> series(-Term div Square, Square, K + 2, Sum + Term div K).

product(N, N) ->
    N;
product(Low, High) ->
    Middle = (Low + High) div 2,
    product(Low, Middle) * product(Middle + 1, High).

power(_Base, 0, _Modulus) ->
    1;
power(Base, Exponent, Modulus) ->
    Half = power(Base * Base rem Modulus, Exponent bsr 1, Modulus),
    case Exponent band 1 of
        0 -> Half;
        1 -> Half * Base rem Modulus
    end.

hash(0, State) -> State;
hash(N, State) -> hash(N - 1, (State bxor (State bsr 29) bxor N) * 16#100000001B3 band ?MASK64).
