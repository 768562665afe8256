%% Which scheduler runs a process, and when.
-module(scheduling).
-export([run/0]).

run() ->
    Tests = [fun blocks/0, fun block_ends_with_blocker/0, fun binding/0, fun no_inversion/0,
             fun large_results_cost/0],
    [erts_internal:system_check(schedulers) | [isolated(Test) || Test <- Tests]].

isolated(Test) ->
    {_, Monitor} = spawn_monitor(fun() -> exit(Test()) end),
    receive {'DOWN', Monitor, _, _, Result} -> Result end.

blocks() ->
    [{erlang:system_flag(multi_scheduling, Request), erlang:system_info(multi_scheduling_blockers) =:= [self()],
      erlang:system_info(schedulers_online)}
     || Request <- [block_normal, block, block, unblock, unblock, unblock_normal]].

block_ends_with_blocker() ->
    Inside = isolated(fun() -> erlang:system_flag(multi_scheduling, block) end),
    timer:sleep(20),
    {Inside, erlang:system_info(multi_scheduling)}.

binding() ->
    [begin
         Former = process_flag(scheduler, Id),
         timer:sleep(1),
         {Former, erlang:system_info(scheduler_id)}
     end
     || Id <- lists:seq(1, erlang:system_info(schedulers_online))].

%% A starved process still does what a more urgent one asks of it.
no_inversion() ->
    process_flag(priority, max),
    Busy = [spawn_opt(fun spin/0, [link, {priority, high}, {scheduler, Id}])
            || Id <- lists:seq(1, erlang:system_info(schedulers_online))],
    timer:sleep(5),
    Starved = spawn_opt(fun spin/0, [link, {priority, low}]),
    {length(Busy), garbage_collect(Starved), process_info(Starved, [message_queue_len, priority])}.

spin() -> spin().

%% A loop of cheap calls with large results must not keep its scheduler.
large_results_cost() ->
    [persistent_term:put({?MODULE, N}, 1) || N <- lists:seq(1, 10000)],
    {reductions, Before} = process_info(self(), reductions),
    Firsts = [is_tuple(hd(persistent_term:get())) || _ <- lists:seq(1, 10)],
    {reductions, After} = process_info(self(), reductions),
    {Firsts, After - Before > 4000}.
