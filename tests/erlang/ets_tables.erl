%% Options, names, access rights, heirs and fixation.
-module(ets_tables).
-export([run/0]).

-define(TRY(Expression), attempt(fun() -> Expression end)).

run() -> [options(), identifiers(), names(), access(), heirs(), gifts(), changes(), fixation(), binaries()].

attempt(Fun) ->
    try Fun() catch error:Reason:Stack ->
        {_, _, _, Location} = hd(Stack),
        {Reason, maps:get(cause, proplists:get_value(error_info, Location, #{}), none)}
    end.

%% Runs Fun in a process that has exited by the time this returns.
elsewhere(Fun) ->
    {_, Monitor} = spawn_monitor(fun() -> exit(attempt(Fun)) end),
    receive {'DOWN', Monitor, _, _, Result} -> Result end.

dead() -> elsewhere(fun erlang:self/0).

options() ->
    Describe = fun(Options) ->
        [Item || {Name, _} = Item <- ets:info(ets:new(t, Options)),
                 not lists:member(Name, [id, memory, owner, write_concurrency, decentralized_counters])]
    end,
    [[?TRY(Describe(Options))
      || Options <- [[], [bag, set], [ordered_set, public, protected, {keypos, 3}], [duplicate_bag, compressed],
                     [{read_concurrency, true}], [private, {read_concurrency, true}], [{heir, none}],
                     [{heir, dead(), data}], [unknown], [{keypos, 0}], [{heir, a, b}],
                     [{write_concurrency, 1}], [{decentralized_counters, 1}], [set | bag], set]],
     [?TRY(ets:new("t", []))]].

identifiers() ->
    T = ets:new(t, []),
    Before = [is_reference(T), ets:info(T, id) =:= T, ets:info(T, owner) =:= self(), lists:member(T, ets:all()),
              ets:insert(binary_to_term(term_to_binary(T)), {self, T}), ets:lookup(T, self) =:= [{self, T}],
              ?TRY(ets:info(T, unknown)), ets:delete(T)],
    Before ++ [lists:member(T, ets:all())]
        ++ [[?TRY(ets:lookup(Id, k)), ?TRY(ets:delete(Id)), ?TRY(ets:info(Id)), ?TRY(ets:info(Id, size))]
            || Id <- [T, no_such_table, 42, make_ref()]].

names() ->
    Name = ets:new(first_name, [named_table]),
    T = ets:whereis(Name),
    Unnamed = ets:new(first_name, []),
    [Name, ets:insert(Name, {k}), ?TRY(ets:new(Name, [named_table])), lists:member(Name, ets:all()),
     ets:rename(Name, second_name), ?TRY(ets:lookup(Name, k)), ets:lookup(second_name, k), ets:info(T, name),
     ets:new(Name, [named_table]), ets:lookup(Name, k), ?TRY(ets:rename(T, Name)), ?TRY(ets:rename(T, 1)),
     ets:rename(T, third_name), ets:rename(Unnamed, Name) =:= Unnamed, ets:whereis(second_name),
     ?TRY(ets:whereis(T)), ets:delete(T), ?TRY(ets:lookup(third_name, k)), ets:delete(Name),
     elsewhere(fun() -> ets:new(Name, [named_table]) end), ets:whereis(Name)].

access() ->
    Uses = [fun(T) -> ets:lookup(T, k) end, fun(T) -> ets:insert(T, {k}) end, fun ets:tab2list/1,
            fun(T) -> ets:info(T, size) end, fun(T) -> ets:safe_fixtable(T, true) end,
            fun(T) -> ets:setopts(T, []) end, fun(T) -> ets:give_away(T, self(), gift) end,
            fun ets:delete_all_objects/1, fun ets:delete/1],
    [[elsewhere(fun() -> Use(T) end) || Use <- Uses] || T <- [ets:new(t, [P]) || P <- [private, protected, public]]].

transfer(T) ->
    receive {'ETS-TRANSFER', T, From, Data} -> {is_pid(From), Data, ets:info(T, owner) =:= self()}
    after 5000 -> no_transfer
    end.

heirs() ->
    Self = self(),
    Unnamed = elsewhere(fun() -> ets:new(t, [private, {heir, Self, {data, "text"}}]) end),
    Named = elsewhere(fun() -> ets:new(inherited, [named_table, {heir, Self, 1}]) end),
    Own = elsewhere(fun() -> ets:new(t, [{heir, self(), 1}]) end),
    Dropped = elsewhere(fun() -> T = ets:new(t, [{heir, Self, 1}]), ets:setopts(T, {heir, none}), T end),
    [transfer(Unnamed), ets:insert(Unnamed, {k}), transfer(Named), ets:delete(Named), ets:info(Own),
     ets:info(Dropped)].

gifts() ->
    Self = self(),
    T = ets:new(t, [private, {heir, Self, returned}]),
    Receiver = spawn(fun() -> Self ! {received, transfer(T)} end),
    [[?TRY(ets:give_away(T, To, gift)) || To <- [Self, dead(), name, Receiver]],
     [receive {received, What} -> What end, transfer(T)]].

changes() ->
    T = ets:new(t, []),
    [{?TRY(ets:setopts(T, Options)), ets:info(T, protection), ets:info(T, heir) =:= self()}
     || Options <- [{protection, public}, [{protection, private}, {heir, self(), x}], {heir, none}, [], public,
                    [{protection, public}, {protection, public}], [{protection, public}, {keypos, 1}],
                    [{heir, none}, {heir, none}], {protection, other}, [{protection, public} | x]]].

fixation() ->
    T = ets:new(t, []),
    Counts = fun() ->
        case {ets:info(T, safe_fixed_monotonic_time), ets:info(T, safe_fixed)} of
            {false, false} -> false;
            {{Time, Fixers}, {{_, _, _}, Fixers}} ->
                {Time =< erlang:monotonic_time(), [{Pid =:= self(), Count} || {Pid, Count} <- Fixers]}
        end
    end,
    [[{ets:safe_fixtable(T, Fix), Counts()} || Fix <- [false, true, true, false, false, false]],
     [elsewhere(fun() -> ets:safe_fixtable(T, true) end), Counts()]].

binaries() ->
    T = ets:new(t, [bag]),
    ets:insert(T, [{k, <<"small">>}, {k, binary:copy(<<1>>, 1000)}, {j, [binary:copy(<<2>>, 300)]}]),
    lists:sort([{Size, Holders > 0} || {_, Size, Holders} <- ets:info(T, binary)]).
