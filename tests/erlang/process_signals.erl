%% Spawning, links, monitors, aliases, exit signals and registered names.
-module(process_signals).
-export([run/0]).

run() ->
    Cases = [fun sends/0, fun links/0, fun exits/0, fun exit_to_self/0, fun chain/0, fun monitors/0,
             fun many_monitors/0, fun aliases/0, fun names/0, fun spawns/0, fun requests/0, fun busy_victim/0,
             fun suspension/0, fun leaders/0, fun remote/0, fun integers/0],
    [isolated(Case) || Case <- Cases].

isolated(Case) ->
    {_, Monitor} = spawn_monitor(fun() -> exit({result, Case()}) end),
    receive {'DOWN', Monitor, _, _, Result} -> mask(Result) end.

mask(Term) when is_pid(Term) -> pid;
mask(Term) when is_reference(Term) -> ref;
mask([Head | Tail]) -> [mask(Head) | mask(Tail)];
mask(Term) when is_tuple(Term) -> list_to_tuple(mask(tuple_to_list(Term)));
mask(Term) -> Term.

attempt(Fun) ->
    try Fun()
    catch Class:Reason:Stack ->
        [{_, _, _, Info} | _] = Stack,
        {Class, Reason, maps:get(cause, proplists:get_value(error_info, Info, #{}), none)}
    end.

-define(TRY(Call), attempt(fun() -> Call end)).

id(Term) -> erlang:apply(erlang, hd, [[Term]]).
next() -> receive Message -> Message after 5000 -> timeout end.
flush() -> receive Message -> [Message | flush()] after 20 -> [] end.
waiter() -> spawn(fun wait/0).
wait() -> receive {exit, Reason} -> exit(Reason) end.

dead() ->
    {Pid, Monitor} = spawn_monitor(fun() -> ok end),
    receive {'DOWN', Monitor, _, _, _} -> Pid end.

sends() ->
    Self = self(),
    [spawn(fun() -> [Self ! {Id, N} || N <- lists:seq(1, 2000)] end) || Id <- [a, b, c]],
    Received = [next() || _ <- lists:seq(1, 6000)],
    [[[N || {From, N} <- Received, From =:= Id] =:= lists:seq(1, 2000) || Id <- [a, b, c]],
     dead() ! lost, {nobody, node()} ! lost, ?TRY(nobody ! lost), ?TRY(id(1) ! lost), ?TRY(id({1, 2}) ! lost),
     erlang:send(Self, kept, [nosuspend, noconnect]), ?TRY(erlang:send(Self, lost, id([bad]))), flush()].

links() ->
    Untrapped = ?TRY(link(dead())),
    process_flag(trap_exit, true),
    [Linked, Unlinked] = [waiter(), waiter()],
    [link(Pid) || Pid <- [Linked, Linked, Unlinked, self()]],
    unlink(Unlinked),
    monitor(process, Linked),
    Links = process_info(self(), links) =:= {links, [Linked]},
    [Pid ! {exit, kill} || Pid <- [Unlinked, Linked]],
    [Untrapped, Links, next(), next(), link(dead()), next(), unlink(dead()), ?TRY(link(id(a))), flush()].

exits() ->
    [exit_outcome(Trap, Reason) || Trap <- [false, true], Reason <- [normal, kill, {other, "text"}]].

exit_outcome(Trap, Reason) ->
    Self = self(),
    {Pid, _} = spawn_monitor(fun() -> process_flag(trap_exit, Trap), Self ! ready, exit({got, next()}) end),
    ready = next(),
    exit(Pid, Reason),
    Pid ! survived,
    next().

exit_to_self() ->
    [isolated(fun() -> process_flag(trap_exit, Trap), erlang:Send(self(), Reason), flush() end)
     || Send <- [exit, exit_signal], Trap <- [false, true], Reason <- [normal, kill, other]].

chain() ->
    Self = self(),
    Grow = fun Grow(0) -> Self ! self(), wait();
               Grow(N) -> spawn_link(fun() -> Grow(N - 1) end), wait()
           end,
    spawn_monitor(fun() -> Grow(20000) end),
    exit(next(), {far, away}),
    next().

monitors() ->
    Pid = waiter(),
    register(process_signals_watched, Pid),
    Dropped = monitor(process, Pid),
    monitor(process, process_signals_watched, [{tag, {my, tag}}]),
    Info = [demonitor(Dropped, [info]), demonitor(Dropped, [info]), process_info(self(), monitors)],
    Pid ! {exit, done},
    Down = next(),
    Flushed = monitor(process, spawn(fun() -> ok end)),
    timer:sleep(50),
    Offset = monitor(time_offset, clock_service),
    [Info, Down, demonitor(Flushed, [flush, info]), demonitor(Offset, [info]),
     demonitor(monitor(process, self()), [info]),
     [begin monitor(Kind, Item), next() end || {Kind, Item} <- [{process, Pid}, {process, nobody}, {port, init}]],
     ?TRY(monitor(id(bad), Pid)), ?TRY(monitor(port, Pid)), ?TRY(monitor(process, Pid, id([bad]))),
     ?TRY(demonitor(id(a))), ?TRY(demonitor(Offset, id([bad]))), flush()].

many_monitors() ->
    Pid = waiter(),
    {Dropped, Kept} = lists:split(990, [monitor(process, Pid) || _ <- lists:seq(1, 1000)]),
    [demonitor(Monitor) || Monitor <- Dropped],
    {monitored_by, Watchers} = process_info(Pid, monitored_by),
    exit(Pid, stop),
    [length(Watchers), lists:sort([element(2, next()) || _ <- Kept]) =:= lists:sort(Kept), flush()].

aliases() ->
    Pid = waiter(),
    Use = fun(Alias) ->
        Alias ! 1, Alias ! 2,
        Before = flush(),
        Monitored = demonitor(Alias, [info]),
        Alias ! 3,
        After = flush(),
        Active = unalias(Alias),
        Alias ! 4,
        {Before, Monitored, After, Active, flush()}
    end,
    Monitors = [monitor(process, Pid, [{alias, Mode}]) || Mode <- [explicit_unalias, demonitor, reply_demonitor]],
    Used = [Use(Alias) || Alias <- [alias(), alias([reply]), make_ref() | Monitors]],
    Last = monitor(process, Pid, [{alias, demonitor}]),
    Pid ! {exit, done},
    Down = next(),
    Last ! late,
    [Used, element(2, Down) =:= Last, flush(), ?TRY(alias(id([bad]))), ?TRY(unalias(id(a)))].

names() ->
    [First, Second] = [waiter(), waiter()],
    Name = process_signals_name,
    Errors = [register(Name, First), ?TRY(register(Name, Second)), ?TRY(register(other, First)),
              ?TRY(register(other, dead())), ?TRY(register(undefined, Second)), ?TRY(unregister(other))],
    Found = [whereis(Name) =:= First, lists:member(Name, registered())],
    exit(First, kill),
    [Errors, Found, is_process_alive(First), whereis(Name), register(Name, Second), unregister(Name),
     whereis(Name), exit(Second, kill), is_process_alive(Second)].

spawns() ->
    process_flag(trap_exit, true),
    Report = fun() -> exit(process_info(self(), [priority, min_heap_size, fullsweep_after, message_queue_data])) end,
    Options = [{priority, high}, {min_heap_size, 1000}, {fullsweep_after, 3}, {message_queue_data, off_heap}],
    [spawn_opt(Report, [link, {monitor, [{tag, gone}]} | Options]), next(), next(),
     [?TRY(spawn_opt(erlang, self, [], Bad)) || Bad <- [bad, [bad], [{priority, bad}], [{max_heap_size, 10}]]],
     ?TRY(spawn(erlang, self, id([a | b]))), ?TRY(spawn(id(1), self, []))].

requests() ->
    [begin Request = spawn_request(erlang, self, [], Options), {flush(), spawn_request_abandon(Request)} end
     || Options <- [[], [monitor], [{reply, error_only}], [bad, {reply_tag, tag}], [bad, {reply, success_only}]]].

%% Nothing that the victim sends may come after its 'DOWN'.
busy_victim() ->
    Self = self(),
    Kill = fun() ->
        {Pid, Monitor} = spawn_monitor(fun Flood() -> Self ! {flood, self()}, Flood() end),
        receive {flood, Pid} -> exit(Pid, kill) end,
        Skip = fun Skip() -> case next() of {'DOWN', Monitor, _, _, Why} -> Why; {flood, Pid} -> Skip() end end,
        Skip()
    end,
    [lists:usort([Kill() || _ <- lists:seq(1, 50)]), flush()].

suspension() ->
    Self = self(),
    Pid = spawn(fun Echo() -> receive Message -> Self ! Message, Echo() end end),
    Twice = [erlang:suspend_process(Pid), erlang:suspend_process(Pid, [unless_suspending]),
             erlang:suspend_process(Pid, [{asynchronous, tag}]), next()],
    Pid ! hello,
    While = [process_info(Pid, [status, messages]), process_info(Self, suspending), erlang:resume_process(Pid), flush()],
    Resumed = [erlang:resume_process(Pid), next(), ?TRY(erlang:resume_process(Pid))],
    isolated(fun() -> erlang:suspend_process(Pid), Pid ! again end),
    Released = next(),
    erlang:suspend_process(Pid),
    monitor(process, Pid),
    exit(Pid, stop),
    [Twice, While, Resumed, Released, next(), ?TRY(erlang:suspend_process(Pid)), ?TRY(erlang:suspend_process(Self))].

leaders() ->
    Leader = waiter(),
    [group_leader(Leader, self()), isolated(fun() -> group_leader() =:= Leader end),
     ?TRY(group_leader(Leader, dead())), ?TRY(group_leader(id(a), self())), exit(Leader, kill)].

remote() ->
    Pid = binary_to_term(<<131, 88, 119, 3, "a@b", 1:32, 0:32, 1:32>>),
    process_flag(trap_exit, true),
    [node(), node(Pid), node(self()), nodes(), nodes(this), nodes(this, #{node_type => true}), is_alive(),
     Pid ! lost, erlang:send(Pid, lost, [noconnect]), link(Pid), next(), monitor(process, Pid), next(),
     spawn_request(a@b, erlang, self, [], []), next(), ?TRY(is_process_alive(Pid)), ?TRY(monitor_node(a@b, true)),
     ?TRY(monitor(process, {name, a@b})), [net_kernel:monitor_nodes(Flag) || Flag <- [true, true, false]],
     ?TRY(halt(id(-1))), ?TRY(halt(0, id([bad])))].

integers() ->
    Rising = [erlang:unique_integer([monotonic, positive]) || _ <- lists:seq(1, 100)],
    Any = [erlang:unique_integer() || _ <- lists:seq(1, 100)],
    [lists:usort(Rising) =:= Rising, hd(Rising) > 0, length(lists:usort(Any)), ?TRY(erlang:unique_integer(id([bad])))].
