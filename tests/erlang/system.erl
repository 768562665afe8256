%% What a node tells of itself, and its flags.
-module(system).
-export([run/0]).

run() ->
    [fixed(), counts(), flags(), memory(), statistics(), untraced()].

fixed() ->
    [attempt(fun() -> erlang:system_info(Item) end)
     || Item <- [otp_release, version, machine, emu_flavor, wordsize, {wordsize, external}, os_type, os_version, endian,
                 smp_support, threads, schedulers, schedulers_online, process_limit, atom_limit, creation,
                 time_correction, debug_compiled, multi_scheduling, sequential_tracer,
                 fullsweep_after, min_heap_size, garbage_collection, nothing, {a, b}, "version"]] ++
        [io:printable_range(), error_logger:warning_map(), net_kernel:dflag_unicode_io(self()),
         lists:prefix("Erlang/OTP 27 [erts-", erlang:system_info(system_version))].

counts() ->
    Grows = fun(Item, Action) -> Before = erlang:system_info(Item), Action(), erlang:system_info(Item) - Before end,
    [Grows(ets_count, fun() -> ets:new(table, []) end),
     Grows(atom_count, fun() -> list_to_atom("system_" ++ os:getpid()) end),
     erlang:system_info(port_count) =:= length(erlang:ports()), erlang:system_info(process_count) > 20,
     lists:member(erlang:system_info(scheduler_id), lists:seq(1, erlang:system_info(schedulers)))].

flags() ->
    Swap = fun(Flag, Value) -> attempt(fun() -> erlang:system_flag(Flag, erlang:system_flag(Flag, Value)) end) end,
    [Swap(Flag, Value)
     || {Flag, Value} <- [{backtrace_depth, 20}, {backtrace_depth, 1000}, {backtrace_depth, -1}, {backtrace_depth, a},
                          {trace_control_word, 5}, {outstanding_system_requests_limit, 9}, {schedulers_online, 0},
                          {outstanding_system_requests_limit, 0}, {system_logger, 1}, {nothing, 1}]].

memory() ->
    All = erlang:memory(),
    Of = fun(Kind) -> proplists:get_value(Kind, All) end,
    Before = erlang:memory(binary),
    Large = binary:copy(<<0>>, 50000000),
    [[Kind || {Kind, _} <- All], Of(total) =:= Of(processes) + Of(system),
     Of(system) >= Of(atom) + Of(binary) + Of(code) + Of(ets), erlang:memory(binary) - Before > 40000000,
     binary:last(Large), [Kind || {Kind, _} <- erlang:memory([ets, atom])] |
     [attempt(fun() -> erlang:memory(Bad) end) || Bad <- [nothing, [nothing], 1, []]]].

statistics() ->
    Shape = fun Shape(Tuple) when is_tuple(Tuple) -> [Shape(Part) || Part <- tuple_to_list(Tuple)];
                Shape(List) when is_list(List) -> length(List);
                Shape(Count) when is_integer(Count) -> Count >= 0;
                Shape(Other) -> Other
            end,
    [attempt(fun() -> Shape(statistics(Item)) end)
     || Item <- [context_switches, exact_reductions, garbage_collection, io, reductions, run_queue, run_queue_lengths,
                 run_queue_lengths_all, runtime, scheduler_wall_time, total_run_queue_lengths, wall_clock, nothing]].

untraced() ->
    Delivered = erlang:trace_delivered(all),
    [receive {trace_delivered, all, Delivered} -> ok end, erlang:trace_info(self(), flags),
     erlang:trace_info({lists, map, 2}, traced), attempt(fun() -> erlang:trace_info(self(), traced) end),
     seq_trace:get_token(label), seq_trace:get_token(send), seq_trace:set_token([]), erlang:system_monitor(),
     erlang:system_profile(), erlang:dt_get_tag(), erlang:dt_spread_tag(true)].

attempt(Fun) ->
    try Fun() catch Class:Reason -> {Class, Reason} end.
