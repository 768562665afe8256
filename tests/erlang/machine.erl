%% The clock's mode and the description of the processors.
-module(machine).
-export([run/0]).

run() ->
    [erlang:system_info(Item) || Item <- [time_warp_mode, time_offset, tolerant_timeofday, cpu_topology, update_cpu_info]]
    ++ [erlang:system_flag(time_offset, finalize)] ++ topologies().

topologies() ->
    Cores = [{core, {logical, 1}}, {core, [{thread, {logical, 0}}, {thread, {logical, 2}}]}],
    Twins = [{core, {logical, 0}}, {core, {logical, 0}}],
    [define(Topology) || Topology <- [[{processor, Cores}], [{processor, Twins}], undefined]].

define(Topology) ->
    try erlang:system_flag(internal_cpu_topology, records(Topology)) of
        _ -> erlang:system_info({cpu_topology, defined})
    catch error:badarg -> badarg
    end.

records(undefined) -> undefined;
records([{processor, Cores}]) ->
    [{cpu, -1, 0, -1, Core, Thread, Logical}
     || {Core, {core, Threads}} <- lists:enumerate(0, Cores), {Thread, Logical} <- threads(Threads)].

threads({logical, Logical}) -> [{0, Logical}];
threads(Threads) -> lists:enumerate(0, [Logical || {thread, {logical, Logical}} <- Threads]).
