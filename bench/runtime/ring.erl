%% Scheduling and message passing: several tokens circle a ring of a thousand processes.
-module(ring).
-export([run/1]).

-define(HOPS_PER_SCALE, 27_000).
-define(PROCESSES, 1000).
-define(TOKENS, 8).

-spec run(pos_integer()) -> term().
run(Scale) ->
    Owner = self(),
    Ring = [spawn_link(fun() -> join(Id, Owner) end) || Id <- lists:seq(1, ?PROCESSES)],
    [Pid ! {next, Next} || {Pid, Next} <- lists:zip(Ring, tl(Ring) ++ [hd(Ring)])],
    Starts = [lists:nth(K * ?PROCESSES div ?TOKENS, Ring) || K <- lists:seq(1, ?TOKENS)],
    [Pid ! {token, Scale * ?HOPS_PER_SCALE, Scale} || Pid <- Starts],
    Sum = lists:sum([receive {done, Value} -> Value end || _ <- Starts]),
    [Pid ! stop || Pid <- Ring],
    Sum.

join(Id, Owner) ->
    receive {next, Next} -> relay(Id, Next, Owner) end.

relay(Id, Next, Owner) ->
    receive
        {token, 0, Value} ->
            Owner ! {done, Value},
            relay(Id, Next, Owner);
        {token, Hops, Value} ->
            Next ! {token, Hops - 1, (Value * 3 + Id) band 16#FFFFFF},
            relay(Id, Next, Owner);
        stop ->
            ok
    end.
