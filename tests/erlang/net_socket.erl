%% The socket and net modules, on loopback and Unix sockets.
-module(net_socket).
-export([run/0]).

run() ->
    [stream(), selecting(), turns(), datagrams(), unreachable(), descriptors(),
     options(), service_types(), source_filters(), ownership(), refusals(), interfaces(), names()].

service_types() ->
    {Socket, _} = bound(dgram),
    Values = [0, 6, lowdelay, le, default, #{precedence => 0, tos => 5}, #{tos => mincost}],
    Set = [{socket:setopt(Socket, {ip, tos}, Value), socket:getopt(Socket, {ip, tos})} || Value <- Values],
    {Set, watches_owner(Socket, 1000), socket:close(Socket)}.

watches_owner({'$socket', Reference} = Socket, Tries) ->
    {monitored_by, Watchers} = process_info(self(), monitored_by),
    lists:member(Reference, Watchers) orelse Tries > 0 andalso receive after 1 -> watches_owner(Socket, Tries - 1) end.

%% The socket has joined no group, so a filter that is well formed gets as far as the OS.
source_filters() ->
    {Socket, _} = bound(dgram),
    Filter = #{multiaddr => {239, 0, 0, 1}, interface => {127, 0, 0, 1}, mode => include, slist => [{127, 0, 0, 1}]},
    Results = [socket:setopt(Socket, {ip, msfilter}, Value) || Value <- [Filter, null, Filter#{mode := 1}]],
    {Results, socket:is_supported(options, {ipv6, hopopts}), socket:close(Socket)}.

bound(Type) ->
    {ok, Socket} = socket:open(inet, Type),
    ok = socket:bind(Socket, loopback),
    {ok, Address} = socket:sockname(Socket),
    {Socket, Address}.

pair() ->
    {Listener, Address} = bound(stream),
    ok = socket:listen(Listener),
    {ok, Client} = socket:open(inet, stream, tcp),
    ok = socket:connect(Client, Address),
    {ok, Server} = socket:accept(Listener),
    ok = socket:close(Listener),
    {Client, Server}.

notice(Socket) ->
    receive
        {'$socket', Socket, select, _} -> select;
        {'$socket', Socket, abort, {_, Reason}} -> {abort, Reason}
    after 5000 -> none
    end.

stream() ->
    {A, B} = pair(),
    Many = [<<N:16>> || N <- lists:seq(1, 3000)],
    [socket:send(A, ["ab", <<"c">>]), socket:recv(B, 1, [peek]), socket:recv(B, 3), socket:recv(B, 0, 0),
     socket:sendv(A, Many), socket:recv(B, 6000) =:= {ok, iolist_to_binary(Many)},
     socket:sendmsg(A, #{iov => [<<"d">>, <<"e">>]}), socket:recv(B, 5, 10),
     socket:peername(A) =:= socket:sockname(B), socket:shutdown(A, write), socket:recv(B, 5), socket:recv(B),
     sorted(maps:with([domain, type, protocol, ctype, num_readers], socket:info(B))),
     socket:close(A), socket:close(A), socket:send(A, "x")].

selecting() ->
    {A, B} = pair(),
    {select, First} = socket:recv(B, 0, nowait),
    Cancelled = socket:cancel(B, First),
    {error, {invalid, First}} = socket:cancel(B, First),
    {select, _} = socket:recv(B, 0, nowait),
    ok = socket:send(A, "x"),
    Ready = [notice(B), socket:recv(B, 0, nowait)],
    {select, _} = socket:recv(B, 0, nowait),
    [Cancelled, Ready, socket:close(B), notice(B)].

%% Large messages of several senders do not mix, even if a reader that had the turn is killed.
turns() ->
    {A, B} = pair(),
    Parent = self(),
    Reader = spawn(fun() -> Parent ! socket:recv(B, 0, nowait), timer:sleep(infinity) end),
    receive {select, _} -> ok end,
    {select, _} = socket:recv(B, 0, nowait),
    exit(Reader, kill),
    Size = 6000000,
    [spawn_link(fun() -> ok = socket:send(A, binary:copy(<<N>>, Size)) end) || N <- [1, 2, 3]],
    select = notice(B),
    lists:sort([begin
                    {ok, <<N, _/binary>> = Data} = socket:recv(B, Size),
                    {N, Data =:= binary:copy(<<N>>, Size)}
                end || _ <- [1, 2, 3]]).

datagrams() ->
    {{A, From}, {B, To}} = {bound(dgram), bound(dgram)},
    [ok = socket:setopt(B, {ip, Option}, true) || Option <- [recvtos, recvttl, pktinfo]],
    ok = socket:sendto(A, "one", To),
    Control = [#{level => ip, type => tos, value => lowdelay}, #{level => ip, type => ttl, value => 7}],
    ok = socket:sendmsg(A, #{addr => To, iov => [<<"two">>], ctrl => Control}),
    {ok, {From, One}} = socket:recvfrom(B),
    {ok, #{addr := From, iov := Two, flags := Flags, ctrl := Items}} = socket:recvmsg(B, 2, 0, [], 5000),
    [One, Two, Flags, [{Level, Type, sorted(Value)} || #{level := Level, type := Type, value := Value} <- Items]].

unreachable() ->
    {{Socket, _}, {Closed, Address}} = {bound(dgram), bound(dgram)},
    ok = socket:close(Closed),
    ok = socket:setopt(Socket, {ip, recverr}, true),
    ok = socket:sendto(Socket, "x", Address),
    {ok, #{ctrl := [#{type := recverr} = Item]}} = socket:recvmsg(Socket, [errqueue], 5000),
    %% Some builds of BEAM 28 do not decode the error.
    erlang:system_info(otp_release) =:= "28" orelse sorted(maps:get(value, Item)).

descriptors() ->
    Address = #{family => local, path => iolist_to_binary([0, "net_socket", os:getpid()])},
    {ok, Local} = socket:open(local, dgram),
    ok = socket:bind(Local, Address),
    {A, B} = pair(),
    {ok, Number} = socket:getopt(A, {otp, fd}),
    Rights = #{level => socket, type => rights, data => <<Number:32/native>>},
    ok = socket:sendmsg(Local, #{addr => Address, iov => [<<0>>], ctrl => [Rights]}),
    {ok, #{ctrl := [#{type := rights, data := <<Passed:32/native>>}]}} = socket:recvmsg(Local),
    {ok, Copy} = socket:open(Passed),
    [socket:send(Copy, "x"), socket:recv(B), socket:sockname(Local) =:= {ok, Address}].

options() ->
    {Socket, _} = pair(),
    Values = [{{socket, keepalive}, true}, {{socket, linger}, #{onoff => true, linger => 2}},
              {{socket, linger}, abort}, {{socket, priority}, 2}, {{ip, tos}, throughput},
              {{ip, mtu_discover}, dont}, {{tcp, nodelay}, true}, {{tcp, keepidle}, 30},
              {{tcp, nodelay}, 3}, {{tcp, absent}, 3}, {{otp, rcvbuf}, {2, 100}}, {{otp, meta}, [a]}],
    [[{socket:setopt(Socket, Option, Value), sorted(socket:getopt(Socket, Option))} || {Option, Value} <- Values],
     [socket:getopt(Socket, {socket, Name}) || Name <- [domain, type, protocol, acceptconn]],
     socket:setopt_native(Socket, {tcp, 1}, false),
     [socket:getopt_native(Socket, {tcp, 1}, Shape) || Shape <- [boolean, integer, 4]]].

ownership() ->
    {A, B} = pair(),
    Heir = spawn(fun() -> receive stop -> ok end end),
    Monitor = socket:monitor(A),
    Listed = lists:member(A, socket:which_sockets()),
    Changes = [socket:setopt(A, {otp, controlling_process}, Heir) || _ <- [1, 2]],
    Heir ! stop,
    [Listed, Changes, receive {'DOWN', Monitor, socket, A, Reason} -> Reason end, socket:recv(B)].

refusals() ->
    {Closed, Address} = bound(stream),
    {ok, Socket} = socket:open(inet, stream),
    [socket:bind(Socket, Address), socket:connect(Socket, Address), socket:peername(Closed),
     socket:accept(Closed), socket:open(inet, absent), socket:open(absent, stream)].

interfaces() ->
    {Socket, _} = bound(dgram),
    {ok, Index} = net:if_name2index("lo"),
    {ok, All} = net:getifaddrs(all),
    [[sorted(socket:ioctl(Socket, Request, "lo"))
      || Request <- [gifindex, gifflags, gifaddr, gifmtu, gifhwaddr, gifmap]],
     socket:ioctl(Socket, gifname, Index), socket:ioctl(Socket, nread), socket:ioctl(Socket, gifmtu, "absent"),
     net:if_index2name(Index), net:if_name2index("absent"), [sorted(Entry) || #{name := "lo"} = Entry <- All]].

names() ->
    Address = #{family => inet, addr => {127, 0, 0, 1}, port => 22},
    [net:gethostname(), sorted(net:getaddrinfo("127.0.0.1", "80")), net:getaddrinfo("127.0.0.1", "absent"),
     sorted(net:getnameinfo(Address, [numerichost, numericserv])), net:getservbyname("ssh"),
     net:getservbyport(22, tcp)].

sorted(#{dscp := _, tos := #{tos := Service}}) -> Service;
%% BEAM 29.0 leaves part of a hardware address unset.
sorted(#{family := loopback, addr := <<Address:6/binary, _/binary>>}) -> {loopback, Address};
sorted(Map) when is_map(Map) -> sorted(lists:sort(maps:to_list(Map)));
sorted(List) when is_list(List) -> [sorted(Element) || Element <- List];
sorted({Tag, Value}) -> {Tag, sorted(Value)};
sorted(Other) -> Other.
