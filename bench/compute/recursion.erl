%% Function calls: tree, nested, mutual and tail recursion on small integers.
-module(recursion).
-export([run/1]).

-define(ROUNDS_PER_SCALE, 36).

-spec run(pos_integer()) -> term().
run(Scale) ->
    lists:sum([one_round(Scale + I) || I <- lists:seq(1, Scale * ?ROUNDS_PER_SCALE)]).

one_round(N) ->
    fib(22 + N rem 3) + tak(18 + N rem 2, 12, 6) + ackermann(2, 150 + N rem 50)
        + even(100_000 + N rem 1000) + lists:sum([collatz(K, 0) || K <- lists:seq(N, N + 300)]).

fib(0) -> 0;
fib(1) -> 1;
fib(N) -> fib(N - 1) + fib(N - 2).

tak(X, Y, Z) when Y < X -> tak(tak(X - 1, Y, Z), tak(Y - 1, Z, X), tak(Z - 1, X, Y));
tak(_, _, Z) -> Z.

ackermann(0, N) -> N + 1;
ackermann(M, 0) -> ackermann(M - 1, 1);
ackermann(M, N) -> ackermann(M - 1, ackermann(M, N - 1)).

even(0) -> 1;
even(N) -> odd(N - 1).

odd(0) -> 0;
odd(N) -> even(N - 1).

collatz(1, Steps) -> Steps;
collatz(N, Steps) when N rem 2 =:= 0 -> collatz(N div 2, Steps + 1);
collatz(N, Steps) -> collatz(3 * N + 1, Steps + 1).
