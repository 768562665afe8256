%% What depends on the release. Where a function is absent, both systems raise `undef'.
-module(release_bifs).
-export([run/0]).

run() ->
    Calls = [{erlang, system_info, [Item]} || Item <- [otp_release, version, compat_rel]] ++
        [{erlang, is_integer, Arguments} || Arguments <- [[1, 1, 2], [3, 1, 2], [a, 1, 2], [1, 1, 2.0], [1 bsl 70, 0, 1 bsl 71]]] ++
        [{persistent_term, put_new, [?MODULE, Value]} || Value <- [{1}, {1}, {2}]] ++
        [{erlang, is_record, [{}]}, {erlang, is_record, [{a}, a, b]}, {erlang, process_info, [self(), priority_messages]},
         {erlang, exit, [make_ref(), reason]}, {erlang, send, [self(), message, [priority]]},
         {erlang, is_builtin, [erlang, link, 2]}, {erlang, function_exported, [records, get, 2]},
         {erlang, link, [self(), []]}, {erlang, system_monitor, []}, {erl_debugger, supported, []},
         {erl_debugger, whereis, []}, {code, get_debug_info, [lists]}, {os, set_signal, [sigwinch, default]},
         {erts_debug, unaligned_bitstring, [<<1, 2:3>>, 3]}, {ets, test_ms, [{1}, [{'_', [], [{is_integer, 1, 1, 2}]}]]},
         {erlang, binary_to_term, [<<131, 67, 0:32, 0, 119, 1, $m, 119, 1, $n>>]}],
    [outcome(fun() -> apply(M, F, A) end) || {M, F, A} <- Calls] ++
        [outcome(Test) || Test <- [fun iterated/0, fun hibernated/0, fun long_atom/0, fun debug_lines/0,
                                   fun silent_heir/0, fun keepalive/0, fun batches/0]].

outcome(Fun) ->
    try Fun() catch Class:Reason -> {Class, Reason} end.

iterated() ->
    Iterator = erlang:processes_iterator(),
    Pids = [spawn_link(fun() -> receive stop -> ok end end) || _ <- lists:seq(1, 5000)],
    Found = all(erlang:processes_next(Iterator)),
    [Pid ! stop || Pid <- Pids],
    {Pids -- Found, length(Found) - length(lists:usort(Found))}.

all(none) -> [];
all({Pid, Iterator}) -> [Pid | all(erlang:processes_next(Iterator))].

hibernated() ->
    Parent = self(),
    Pid = spawn_link(fun() -> Kept = lists:seq(1, 3), Parent ! {self(), outcome(fun() -> {erlang:hibernate()} end), Kept} end),
    timer:sleep(50),
    Where = process_info(Pid, current_function),
    Pid ! wake,
    receive {Pid, Result, Kept} -> {Where, Result, Kept} end.

loaded(Expression, Options) ->
    Forms = [{attribute, 1, module, made}, {attribute, 1, export, [{f, 0}]},
             {function, 2, f, 0, [{clause, 2, [], [], [Expression]}]}],
    {ok, Module, Binary} = compile:forms(Forms, Options),
    code:purge(Module),
    {module, Module} = code:load_binary(Module, "", Binary),
    Module.

long_atom() ->
    Module = loaded({atom, 3, list_to_atom(lists:duplicate(255, 16#1F600))}, []),
    {Module:f(), Module:module_info(md5)}.

debug_lines() ->
    Module = loaded({call, 7, {atom, 7, error}, [{atom, 7, here}]}, [beam_debug_info]),
    try Module:f() catch error:here:Stack -> {hd(Stack), Module:module_info(md5)} end.

silent_heir() ->
    Heir = self(),
    {_, Monitor} = spawn_monitor(fun() -> exit(outcome(fun() -> ets:new(left, [named_table, {heir, Heir}]) end)) end),
    receive {'DOWN', Monitor, _, _, Made} -> ok end,
    {Made, ets:info(left, owner) =:= Heir, receive {'ETS-TRANSFER', _, _, _} -> told after 0 -> silent end}.

keepalive() ->
    {ok, Socket} = gen_tcp:listen(0, [{ip, loopback}]),
    Options = [{keepcnt, 3}, {keepidle, 40}, {keepintvl, 5}, {user_timeout, 600}],
    {inet:setopts(Socket, Options), inet:getopts(Socket, [Name || {Name, _} <- Options])}.

batches() ->
    {ok, Socket} = socket:open(inet, dgram, udp),
    ok = socket:bind(Socket, #{family => inet, addr => loopback}),
    {ok, Address} = socket:sockname(Socket),
    Sent = socket:sendmmsg(Socket, [#{addr => Address, iov => [<<N>>]} || N <- [1, 2, 3]], [], 1000),
    {ok, Messages} = socket:recvmmsg(Socket, 2, 0, 0, [], 1000),
    {Sent, [Parts || #{iov := Parts} <- Messages], socket:getopt_native(Socket, {socket, type}, integer)}.
