%% Exceptions: throw, error, exit and failing BIFs, with stack traces, re-raising and after.
-module(exceptions).
-export([run/1]).

-define(ATTEMPTS_PER_SCALE, 170_000).

-spec run(pos_integer()) -> term().
run(Scale) ->
    put(cleanups, 0),
    Sum = attempts(Scale * ?ATTEMPTS_PER_SCALE, Scale, 0),
    {Sum, erase(cleanups)}.

attempts(0, _Seed, Sum) -> Sum;
attempts(N, Seed, Sum) -> attempts(N - 1, Seed * 48271 rem 2147483647, Sum + attempt(Seed)).

attempt(Seed) ->
    try with_cleanup(fun() -> descend(Seed rem 12, Seed bsr 4) end) of
        Value -> Value
    catch
        throw:{found, Value} -> Value;
        exit:{shutdown, Code} -> Code;
        error:{invalid, #{field := Field}}:Stack -> Field + top_arity(Stack);
        error:{badmatch, _} -> 3;
        error:{badkey, _} -> 4;
        error:badarith -> 5;
        error:badarg -> 6
    end.

with_cleanup(Fun) ->
    try
        Fun()
    catch
        exit:Code:Stack -> erlang:raise(exit, {shutdown, Code}, Stack)
    after
        put(cleanups, get(cleanups) + 1)
    end.

descend(0, N) -> operation(N rem 10, N rem 7);
descend(Depth, N) -> 1 + descend(Depth - 1, N).

operation(0, N) -> throw({found, N});
operation(1, N) -> exit(N);
operation(2, N) -> error({invalid, #{field => N}});
operation(3, N) -> {ok, Value} = validate(N), Value;
operation(4, N) -> map_get(N, #{0 => 10, 1 => 20});
operation(5, N) -> 100 div (N rem 2);
operation(6, N) -> binary_to_integer(<<"1", ($6 + N)>>);
operation(_, N) -> N.

validate(N) when N < 3 -> {ok, N};
validate(N) -> {error, N}.

top_arity([{?MODULE, operation, Arity, _} | _]) -> Arity.
