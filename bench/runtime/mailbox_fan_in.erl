%% Many-to-one messaging: 64 producers send bursts to one registered collector.
-module(mailbox_fan_in).
-export([run/1]).

-define(BURSTS_PER_SCALE, 13).
-define(BURST, 100).
-define(PRODUCERS, 64).

-spec run(pos_integer()) -> term().
run(Scale) ->
    register(?MODULE, self()),
    Bursts = Scale * ?BURSTS_PER_SCALE,
    [spawn_link(fun() -> produce(Id, Bursts) end) || Id <- lists:seq(1, ?PRODUCERS)],
    Sum = collect(?PRODUCERS, 0),
    unregister(?MODULE),
    Sum.

produce(_Id, 0) ->
    ?MODULE ! finished;
produce(Id, Bursts) ->
    Report = fun(N) -> ?MODULE ! {metric, Id, {latency, N * Bursts}} end,
    lists:foreach(Report, lists:seq(1, ?BURST)),
    ?MODULE ! {sync, self()},
    receive continue -> produce(Id, Bursts - 1) end.

collect(0, Sum) ->
    Sum;
collect(Producers, Sum) ->
    receive
        {metric, Id, {latency, Value}} ->
            collect(Producers, Sum + Id + Value);
        {sync, Producer} ->
            Producer ! continue,
            collect(Producers, Sum);
        finished ->
            collect(Producers - 1, Sum)
    end.
