%% Processes call a module, hold its literals and pass on its funs while it is replaced and purged.
-module(code_races).
-export([run/0]).

-define(VERSIONS, 150).

run() ->
    Files = {version(1), version(2)},
    {module, _} = code:load_binary(raced, "", element(1, Files)),
    Table = ets:new(shared, [public]),
    Keepers = [spawn_monitor(fun() -> keep(Table) end) || _ <- lists:seq(1, 4)],
    Replace = fun(N) ->
        N rem 3 =:= 0 andalso code:soft_purge(raced) orelse code:purge(raced),
        {module, _} = code:load_binary(raced, "", element(1 + N rem 2, Files)),
        persistent_term:put(?MODULE, {N, lists:seq(1, 20)})
    end,
    lists:foreach(Replace, lists:seq(1, ?VERSIONS)),
    [begin Pid ! stop, receive {'DOWN', Monitor, _, _, Reason} -> Reason end end || {Pid, Monitor} <- Keepers].

version(N) ->
    Source = ["-module(raced).", "literal() -> {~b, \"text\", <<1:800>>}.", "closure(X) -> fun() -> {X, count(50)} end.",
              "count(0) -> literal(); count(N) -> erlang:yield(), {V, T, B} = count(N - 1), {V, T, B}."],
    Text = fun(Line) -> lists:flatten(string:replace(Line, "~b", integer_to_list(N))) end,
    Forms = [element(2, erl_parse:parse_form(element(2, erl_scan:string(Text(Line))))) || Line <- Source],
    {ok, raced, File} = compile:forms(Forms, [export_all, no_copt, no_ssa_opt, no_postopt]),
    File.

%% A purge may kill a worker or spoil its fun, but whatever it gets must be whole.
keep(Table) ->
    Keeper = self(),
    {_, Monitor} = spawn_monitor(fun() -> exit({done, work(Table, Keeper)}) end),
    receive
        {'DOWN', Monitor, _, _, {done, Literals}} -> lists:foreach(fun check/1, Literals);
        {'DOWN', Monitor, _, _, Reason} -> killed = Reason
    end,
    check_sent(),
    receive stop -> exit(checked) after 0 -> keep(Table) end.

work(Table, Keeper) ->
    Literal = raced:literal(),
    {_, Numbers} = persistent_term:get(?MODULE, {0, lists:seq(1, 20)}),
    Keeper ! {literal, Literal},
    Funs = [Fun || {_, Fun} <- ets:lookup(Table, key)],
    ets:insert(Table, {key, raced:closure(Literal)}),
    Called = [try tuple_to_list(Fun()) catch error:{badfun, _} -> [] end || Fun <- Funs],
    210 = lists:sum(Numbers),
    [Literal | lists:append(Called)].

check({Version, Text, Bits}) -> {true, "text", <<1:800>>} = {Version =:= 1 orelse Version =:= 2, Text, Bits}.

check_sent() -> receive {literal, Literal} -> check(Literal), check_sent() after 0 -> ok end.
