%% Drives a second node, which `main/1` starts with the given `erl` command. Each check crashes if it fails.
-module(two_nodes).
-export([main/1, echo/0]).

main([Erl | Arguments]) ->
    {ok, _} = net_kernel:start('first@127.0.0.1', #{}),
    {ok, Peer, Node} = peer:start(#{name => second, host => "127.0.0.1", longnames => true, exec => {Erl, Arguments},
                                    connection => standard_io, args => ["-pa", filename:absname(".")]}),
    Checks = [fun pending/1, fun terms/1, fun crowd/1, fun identifiers/1, fun links/1, fun monitors/1, fun aliases/1,
              fun priority/1, fun spawning/1, fun tokens/1, fun names/1, fun text/1, fun back_pressure/1,
              fun large_reason/1, fun loss/1, fun bad_input/1, fun renaming/1],
    [isolated(Check, Node) || Check <- Checks],
    peer:stop(Peer),
    io:put_chars("finished\n"),
    halt().

isolated(Check, Node) ->
    {_, Monitor} = spawn_monitor(fun() -> process_flag(trap_exit, true), Check(Node), nothing() end),
    receive {'DOWN', Monitor, _, _, Reason} -> {Check, normal} = {Check, Reason} end.

next() -> receive Message -> Message after 30000 -> error(no_message) end.
nothing() -> receive Message -> error({unexpected, Message}) after 0 -> ok end.

echo() ->
    receive
        {exit, Reason} -> exit(Reason);
        {From, Message} -> From ! Message, echo()
    end.

start(Node) -> spawn(Node, ?MODULE, echo, []).
through(Echo, Message) -> Echo ! {self(), Message}, next().

%% Text that is written to a device on the other node is encoded once.
text(Node) ->
    {ok, Device} = spawn_file(Node),
    ok = io:put_chars(Device, [16#3B1]),
    ok = file:close(Device),
    {ok, <<16#3B1/utf8>>} = file:read_file("text").

spawn_file(Node) ->
    {Self, Path} = {self(), filename:absname("text")},
    spawn(Node, fun() -> monitor(process, Self), Self ! file:open(Path, [write, {encoding, utf8}]), next() end),
    next().

%% Signals that are sent before there is a connection wait for it, in order.
pending(Node) ->
    [] = nodes(),
    noconnect = erlang:send({nobody, Node}, lost, [noconnect]),
    Monitor = monitor(process, {nobody, Node}),
    Request = spawn_request(Node, erlang, node, [], []),
    {'DOWN', Monitor, process, {nobody, Node}, noproc} = next(),
    {spawn_reply, Request, ok, _} = next(),
    [{Node, #{node_type := visible}}] = nodes(connected, #{node_type => true}),
    Absent = monitor(process, {nobody, 'absent@127.0.0.1'}),
    {'DOWN', Absent, process, _, noconnection} = next().

terms(Node) ->
    Echo = start(Node),
    Atoms = [list_to_atom("atom" ++ integer_to_list(N)) || N <- lists:seq(1, 3000)],
    Long = list_to_atom(lists:duplicate(255, 16#1F600)),
    Large = [binary:copy(<<N>>, 100000) || N <- lists:seq(1, 30)],
    [Term = through(Echo, Term)
     || Term <- Atoms ++ [Atoms, {Long, short}, Large, lists:seq(1, 100000), #{1.5 => <<1:3>>}, 1 bsl 900, fun echo/0]],
    Counter = atomics:new(1, []),
    ok = atomics:add(through(Echo, Counter), 1, 1),
    1 = atomics:get(Counter, 1).

%% Bulk messages take turns, while their atoms push each other out of the cache. Each sender's keep their order.
crowd(Node) ->
    Bulk = binary:copy(<<7>>, 1200000),
    Sender = fun(Id) ->
        Echo = start(Node),
        Atoms = fun(N) -> [list_to_atom("atom" ++ integer_to_list(Id * 400 + N * 50 + K)) || K <- lists:seq(1, 300)] end,
        Messages = [{Atoms(N), [Bulk || N rem 3 =:= 0], N} || N <- lists:seq(1, 7)],
        [Echo ! {self(), Message} || Message <- Messages],
        true = Messages =:= [next() || _ <- Messages]
    end,
    Senders = [spawn_link(fun() -> Sender(Id) end) || Id <- lists:seq(1, 6)],
    [{'EXIT', _, normal} = next() || _ <- Senders].

identifiers(Node) ->
    Make = fun() -> [self(), make_ref(), alias(), make_ref(), hd(erlang:ports())] end,
    [Pid, Reference | _] = Theirs = erpc:call(Node, Make),
    All = Make() ++ Theirs,
    Describe = fun() -> {lists:sort(All), [{node(Each), erlang:phash2(Each)} || Each <- All]} end,
    Expected = Describe(),
    Expected = erpc:call(Node, Describe),
    Pid = list_to_pid(pid_to_list(Pid)),
    Reference = list_to_ref(ref_to_list(Reference)).

links(Node) ->
    Echo = start(Node),
    link(Echo),
    {links, [Echo]} = process_info(self(), links),
    [begin unlink(Echo), link(Echo) end || _ <- lists:seq(1, 100)],
    Reason = binary:copy(<<1>>, 200000),
    Echo ! {exit, Reason},
    {'EXIT', Echo, Reason} = next(),
    link(Echo),
    {'EXIT', Echo, noproc} = next(),
    Unlinked = spawn_link(Node, ?MODULE, echo, []),
    unlink(Unlinked),
    Monitor = monitor(process, Unlinked),
    exit(Unlinked, kill),
    {'DOWN', Monitor, process, Unlinked, killed} = next().

monitors(Node) ->
    Echo = start(Node),
    true = erpc:call(Node, erlang, register, [echo, Echo]),
    [Named, Dropped] = [monitor(process, {echo, Node}, [{tag, gone}]), monitor(process, Echo)],
    true = demonitor(Dropped, [info]),
    hello = through({echo, Node}, hello),
    Self = self(),
    {monitored_by, [Self]} = erpc:call(Node, erlang, process_info, [Echo, monitored_by]),
    Echo ! {exit, done},
    {gone, Named, process, {echo, Node}, done} = next().

%% Its signals share one encoding.
large_reason(Node) ->
    {Echo, Reason} = {start(Node), {too_long, lists:duplicate(40000, {word, self()})}},
    Monitors = [monitor(process, Echo) || _ <- lists:seq(1, 5)],
    link(Echo),
    Echo ! {exit, Reason},
    Expected = lists:sort([{'EXIT', Echo, Reason} | [{'DOWN', Monitor, process, Echo, Reason} || Monitor <- Monitors]]),
    Expected = lists:sort([next() || _ <- Expected]).

aliases(Node) ->
    Echo = start(Node),
    Alias = monitor(process, Echo, [{alias, reply_demonitor}]),
    [Echo ! {Alias, Message} || Message <- [first, second]],
    first = next(),
    third = through(Echo, third),
    {monitored_by, []} = erpc:call(Node, erlang, process_info, [Echo, monitored_by]).

priority(Node) ->
    [begin priority_signals(Node), early_priority(Node) end || erlang:function_exported(erlang, link, 2),
                                                               erpc:call(Node, erlang, function_exported, [erlang, link, 2])].

%% A priority message that starts a connection keeps its priority.
early_priority(Node) ->
    Self = self(),
    Receiver = spawn(Node, fun() ->
        Self ! apply(erlang, alias, [[priority]]),
        receive go -> Self ! [next(), next()] end
    end),
    Alias = next(),
    true = disconnect_node(Node),
    Receiver ! ordinary,
    erlang:send(Alias, urgent, [priority]),
    Receiver ! go,
    [urgent, ordinary] = next().

priority_signals(Node) ->
    Alias = apply(erlang, alias, [[priority]]),
    self() ! ordinary,
    erpc:call(Node, erlang, send, [Alias, urgent, [priority]]),
    erpc:call(Node, erlang, exit, [Alias, stop, [priority]]),
    Echo = start(Node),
    apply(erlang, link, [Echo, [priority]]),
    Echo ! {exit, linked},
    {_, Monitor} = apply(erlang, spawn_opt, [Node, timer, sleep, [100], [{monitor, [priority]}]]),
    Last = monitor(process, spawn(Node, timer, sleep, [200])),
    receive {'DOWN', Last, _, _, _} -> ok end,
    [urgent, {'EXIT', _, stop}, {'EXIT', Echo, linked}, {'DOWN', Monitor, _, _, normal}, ordinary] =
        [next() || _ <- lists:seq(1, 5)].

spawning(Node) ->
    {Self, Leader} = {self(), group_leader()},
    [{parent, Self}, {group_leader, Leader}] = erpc:call(Node, fun() -> process_info(self(), [parent, group_leader]) end),
    Request = spawn_request(Node, erlang, exit, [bye], [monitor, {reply_tag, started}]),
    {started, Request, ok, Child} = next(),
    {'DOWN', Request, process, Child, bye} = next(),
    Refused = spawn_request(Node, erlang, node, [], [nonsense]),
    {spawn_reply, Refused, error, badopt} = next(),
    Orphan = fun() -> process_flag(trap_exit, true), Self ! next() end,
    Abandoned = spawn_request(Node, Orphan, [link]),
    case spawn_request_abandon(Abandoned) of
        true -> {'EXIT', Self, abandoned} = next();
        false -> {spawn_reply, Abandoned, ok, _} = next()
    end.

tokens(Node) ->
    Echo = start(Node),
    seq_trace:set_token(label, {any, term}),
    hello = through(Echo, hello),
    {_, {any, term}, 2, Echo, 1} = seq_trace:set_token([]).

names(Node) ->
    ok = global:sync(),
    Echo = start(Node),
    yes = erpc:call(Node, global, register_name, [shared, Echo]),
    Echo = global:whereis_name(shared).

%% A sender waits while the other node reads nothing, and loses no message.
back_pressure(Node) ->
    {Self, Chunk} = {self(), binary:copy(<<0>>, 1 bsl 20)},
    Counter = spawn(Node, fun() -> Self ! [element(1, next()) || _ <- lists:seq(1, 64)] end),
    OsPid = erpc:call(Node, os, getpid, []),
    os:cmd("kill -STOP " ++ OsPid),
    Sender = spawn(fun() -> [Counter ! {N, Chunk} || N <- lists:seq(1, 64)] end),
    try
        until(fun() -> process_info(Sender, status) == {status, suspended} andalso
                       erlang:send({nobody, Node}, more, [nosuspend]) == nosuspend end, 1000)
    after
        os:cmd("kill -CONT " ++ OsPid)
    end,
    true = next() == lists:seq(1, 64).

until(Condition, Tries) when Tries > 0 ->
    Condition() orelse begin timer:sleep(10), until(Condition, Tries - 1) end.

loss(Node) ->
    {Echo, Monitor} = spawn_opt(Node, ?MODULE, echo, [], [link, monitor]),
    monitor_node(Node, true),
    ok = net_kernel:monitor_nodes(true, [nodedown_reason]),
    true = disconnect_node(Node),
    Expected = [{nodedown, Node}, {'EXIT', Echo, noconnection}, {'DOWN', Monitor, process, Echo, noconnection}],
    [] = Expected -- [next() || _ <- Expected],
    {nodedown, Node, [{nodedown_reason, disconnect}]} = next(),
    pong = net_adm:ping(Node),
    {nodeup, Node, []} = next().

%% Each frame goes straight to the socket, unless TLS is in between. The other node drops the connection, and takes a new one.
bad_input(Node) ->
    Plain = fun(Term) -> <<131, Body/binary>> = term_to_binary(Term), <<131, 68, 0, Body/binary>> end,
    Frames = [<<1, 2, 3>>, <<131, 68, 1, 7, 255, 82, 0>>, <<131, 68, 0, 104, 3>>, Plain({99}), Plain({1, self(), 2})],
    [begin
         until(fun() -> net_adm:ping(Node) == pong end, 100),
         monitor_node(Node, true),
         ok = gen_tcp:send(controller(Node), Frame),
         {nodedown, Node} = next()
     end || is_port(controller(Node)), Frame <- Frames],
    until(fun() -> net_adm:ping(Node) == pong end, 100).

controller(Node) -> proplists:get_value(Node, erlang:system_info(dist_ctrl)).

renaming(_) ->
    {Name, Old} = {node(), term_to_binary(self())},
    ok = net_kernel:stop(),
    until(fun() -> node() == nonode@nohost end, 100),
    [] = nodes(),
    until(fun() -> element(1, net_kernel:start(Name, #{})) == ok end, 100),
    Former = binary_to_term(Old),
    {Name, false, false} = {node(Former), Former == self(), is_process_alive(Former)}.
