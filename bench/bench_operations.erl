%% Times each operation of one family alone, and prints its nanoseconds and then their geometric mean.
-module(bench_operations).
-export([main/1, identity/1]).
-export_type([operation/0]).

-type operation() :: {string(), fun((non_neg_integer(), term()) -> term())}.

-define(ROUND_NANOS, 2_000_000).
-define(ROUNDS, 9).

-spec main([string()]) -> no_return().
main([Family]) ->
    {Times, Checksums} = lists:unzip([report(Name, Loop) || {Name, Loop} <- (list_to_atom(Family)):operations()]),
    Mean = math:exp(lists:sum([math:log(Nanos) || Nanos <- Times]) / length(Times)),
    io:format("measured ~b ~w~n", [round(1000 * Mean), Checksums]),
    halt().

-spec identity(Term) -> Term.
identity(Term) -> Term.

report(Name, Loop) ->
    Parent = self(),
    {Pid, Monitor} = spawn_monitor(fun() -> Parent ! {measured, measure(Loop, 1)} end),
    normal = receive {'DOWN', Monitor, process, Pid, Reason} -> Reason end,
    {Nanos, _Checksum} = Outcome = receive {measured, Measured} -> Measured end,
    io:format("part ~.2f ~s~n", [Nanos, Name]),
    Outcome.

%% Doubles the count until a round is long enough, and then takes the median round.
measure(Loop, Count) ->
    case min(nanos(Loop, Count), nanos(Loop, Count)) < ?ROUND_NANOS of
        true -> measure(Loop, 2 * Count);
        false ->
            Rounds = lists:sort([nanos(Loop, Count) || _ <- lists:seq(1, ?ROUNDS)]),
            {lists:nth(?ROUNDS div 2 + 1, Rounds) / Count, erlang:phash2(Loop(1, none))}
    end.

nanos(Loop, Count) -> element(1, timer:tc(Loop, [Count, none], nanosecond)).
