%% Division of a few words by a few words, with the digits that make an estimate of the quotient go wrong.
-module(long_division).
-export([run/0]).

run() ->
    Digits = [0, 1, 1 bsl 63 - 1, 1 bsl 63, 1 bsl 64 - 1],
    Numbers = [A bsl 192 + (B bsl 128) + (C bsl 64) + D || A <- Digits, B <- Digits, C <- Digits, D <- [0, 1 bsl 64 - 1]],
    Divisors = [N bsr Shift || N <- Numbers, Shift <- [0, 64], N bsr Shift > 0],
    [erlang:phash2([{X div Y, -X rem Y} || N <- Numbers, X <- [N, N * (Y - 1) + N, N bsl 900 - 1, N bsl 1000]])
     || Y <- Divisors].
