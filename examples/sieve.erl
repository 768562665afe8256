%% Finds primes with a chain of processes: purlin escript examples/sieve.erl [Limit]
%%
%% Each process keeps the first number that reaches it, which is a prime,
%% and passes on the numbers that this prime does not divide.
-module(sieve).
-export([main/1]).

-spec main([string()]) -> ok.
main([]) ->
    main(["100"]);
main([Limit]) ->
    Primes = primes(list_to_integer(Limit)),
    io:format("~b processes each found a prime:~n~w~n", [length(Primes), Primes]).

-spec primes(integer()) -> [pos_integer()].
primes(Limit) ->
    First = spawn_link(fun stage/0),
    lists:foreach(fun(N) -> First ! {number, N} end, lists:seq(2, max(Limit, 1))),
    First ! {collect, self(), []},
    receive
        {primes, Primes} -> Primes
    end.

%% The end of the chain, until a number gets this far.
-spec stage() -> term().
stage() ->
    receive
        {number, Prime} -> filter(Prime, spawn_link(fun stage/0));
        {collect, Asker, Primes} -> Asker ! {primes, lists:reverse(Primes)}
    end.

-spec filter(pos_integer(), pid()) -> term().
filter(Prime, Next) ->
    receive
        {number, N} when N rem Prime =:= 0 ->
            filter(Prime, Next);
        {number, N} ->
            Next ! {number, N},
            filter(Prime, Next);
        {collect, Asker, Primes} ->
            Next ! {collect, Asker, [Prime | Primes]}
    end.
