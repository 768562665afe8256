%% since OTP 28
%% Priority messages through aliases, links and monitors, and exit signals to aliases.
-module(priority_messages).
-export([run/0]).

run() ->
    [alone(Test) || Test <- [fun aliases/0, fun scanning/0, fun markers/0, fun exits/0, fun links/0,
                             fun monitors/0, fun spawns/0, fun inspected/0, fun errors/0]].

alone(Test) ->
    {Pid, Monitor} = spawn_monitor(fun() -> process_flag(trap_exit, true), exit({done, Test()}) end),
    receive {'DOWN', Monitor, process, Pid, Result} -> Result end.

flush() ->
    receive
        {'EXIT', _, Reason} -> [{exit, Reason} | flush()];
        {'DOWN', _, _, _, Reason} -> [{down, Reason} | flush()];
        Message -> [Message | flush()]
    after 0 -> []
    end.

aliases() ->
    [Fast, Once, Plain] = [alias(Options) || Options <- [[priority], [reply, priority], []]],
    self() ! first,
    [erlang:send(To, Message, Options)
     || {To, Message, Options} <- [{Fast, a, [priority]}, {Fast, b, []}, {Plain, c, [priority]}, {self(), d, [priority]},
                                   {Once, e, [priority]}, {Once, lost, [priority]}, {Fast, f, [priority]}]],
    receive e -> erlang:send(Fast, g, [priority]) end,
    timer:sleep(1),
    unalias(Fast),
    erlang:send(Fast, lost, [priority]),
    {process_info(self(), messages), flush()}.

%% The message arrives in front of where the waiting receive has come to.
scanning() ->
    Alias = alias([priority]),
    [self() ! N || N <- [1, 2, 3]],
    spawn(fun() -> timer:sleep(20), erlang:send(Alias, skipped, [priority]), erlang:send(Alias, {wanted}, [priority]) end),
    receive {wanted} -> flush() after 5000 -> timeout end.

markers() ->
    Alias = alias([priority]),
    self() ! old,
    Reference = make_ref(),
    erlang:send(Alias, {Reference, answer}, [priority]),
    receive {Reference, Answer} -> [Answer | flush()] after 0 -> missed end.

exits() ->
    [Fast, Plain, Ended] = [alias(Options) || Options <- [[priority], [], []]],
    unalias(Ended),
    self() ! first,
    exit(Fast, a),
    exit(Ended, kill),
    [exit(To, Reason, [priority]) || {To, Reason} <- [{Plain, b}, {Fast, c}, {self(), d}]],
    flush().

waiting() -> receive Reason -> exit(Reason) end.

stop(Pid, Reason) ->
    Monitor = monitor(process, Pid),
    Pid ! Reason,
    receive {'DOWN', Monitor, _, _, _} -> timer:sleep(5) end.

links() ->
    self() ! first,
    [A, B, C] = [spawn(fun waiting/0) || _ <- [a, b, c]],
    [link(Pid, [priority]) || Pid <- [A, B, C]],
    link(A),
    unlink(B),
    link(B, []),
    [stop(Pid, Reason) || {Pid, Reason} <- [{A, a}, {B, b}, {C, c}]],
    link(C, [priority]),
    flush().

monitors() ->
    self() ! first,
    Pid = spawn(fun waiting/0),
    monitor(process, Pid, [priority]),
    stop(Pid, a),
    monitor(process, Pid, [priority]),
    receive {'DOWN', _, _, _, never} -> ok after 20 -> flush() end.

spawns() ->
    self() ! first,
    stop(spawn_opt(fun waiting/0, [{link, []}]), a),
    stop(spawn_opt(fun waiting/0, [{link, [priority]}]), b),
    stop(element(1, spawn_opt(fun waiting/0, [{monitor, [priority]}])), c),
    flush().

inspected() ->
    Before = process_info(self(), priority_messages),
    Alias = alias([priority]),
    During = process_info(self(), priority_messages),
    unalias(Alias),
    [Before, During, process_info(self(), priority_messages)].

errors() ->
    [try apply(erlang, Name, Arguments) catch error:Reason -> Reason end
     || {Name, Arguments} <- [{link, [self(), [other]]}, {link, [self(), priority]}, {exit, [self(), a, [other]]},
                              {exit, [name, a, []]}, {spawn_opt, [fun waiting/0, [{link, [other]}]]}]].
