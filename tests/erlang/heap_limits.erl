%% max_heap_size, and the defaults that new processes start with.
-module(heap_limits).
-export([run/0]).

run() ->
    Quiet = #{size => 100000, error_logger => false},
    [[fate(Work, [{max_heap_size, Quiet}]) || Work <- [fun hoard/0, fun recurse/0, fun churn/0, fun hoard_binaries/0]],
     fate(fun hoard_binaries/0, [{max_heap_size, Quiet#{include_shared_binaries => true}}]),
     fate(fun hoard/0, [{max_heap_size, Quiet#{kill => false}}]),
     fate(fun() -> process_flag(trap_exit, true), process_flag(max_heap_size, Quiet), hoard() end, []),
     with_default(max_heap_size, Quiet, fun() -> [fate(fun hoard/0, Options) || Options <- [[], [{max_heap_size, 0}]]] end),
     [with_default(Flag, Value, fun() -> fate(fun() -> exit(process_info(self(), Flag)) end, []) end)
      || {Flag, Value} <- [{min_heap_size, 1000}, {min_bin_vheap_size, 100000}, {fullsweep_after, 7}]],
     report(), held(), lists:sublist(erlang:system_info(heap_sizes), 30)].

fate(Work, Options) ->
    {_, Monitor} = spawn_opt(Work, [monitor | Options]),
    receive {'DOWN', Monitor, _, _, Reason} -> Reason end.

hoard() -> keep(lists:seq(1, 200000)).

hoard_binaries() -> keep([binary:copy(<<N>>, 100000) || N <- lists:seq(1, 40)]).

keep(Term) ->
    put(kept, Term),
    garbage_collect().

recurse() -> depth(500000).

depth(0) -> 0;
depth(N) -> 1 + depth(N - 1).

churn() -> lists:foreach(fun(_) -> put(kept, lists:seq(1, 1000)) end, lists:seq(1, 300)).

with_default(Flag, Value, Work) ->
    Former = erlang:system_flag(Flag, Value),
    Result = {Former, erlang:system_info(Flag), Work()},
    {Result, erlang:system_flag(Flag, case Former of {_, Size} -> Size; _ -> Former end)}.

report() ->
    Logger = erlang:system_flag(system_logger, self()),
    Reason = fate(fun hoard/0, [{max_heap_size, 1000}]),
    erlang:system_flag(system_logger, Logger),
    receive {log, Level, Format, [_Pid, Limit | Rest], _} -> {Reason, Level, Format, Limit, length(Rest)} end.

held() ->
    fate(fun() ->
             keep(binary:copy(atom_to_binary(node()), 100)),
             [{binary, Binaries}, Level] = process_info(self(), [binary, catchlevel]),
             exit({[{Size, Count} || {_, Size, Count} <- Binaries], Level})
         end, []).
