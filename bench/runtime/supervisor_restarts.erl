%% Supervision: children exit and are restarted under the one_for_one and one_for_all strategies.
-module(supervisor_restarts).
-behaviour(supervisor).
-export([run/1]).
-export([init/1, start_child/2, child/3]).

-define(ROUNDS_PER_SCALE, 30).
-define(FAILURES, 40).
-define(CHILDREN, 4).

-spec run(pos_integer()) -> term().
run(Scale) ->
    #{level := Level} = logger:get_primary_config(),
    ok = logger:set_primary_config(level, none),
    Counts = [?FAILURES - (Scale + I) rem 8 || I <- lists:seq(1, Scale * ?ROUNDS_PER_SCALE)],
    Result = lists:sum([exercise(one_for_one, N) + exercise(one_for_all, N div 2) || N <- Counts]),
    ok = logger:set_primary_config(level, Level),
    Result.

exercise(Strategy, Failures) ->
    {ok, Supervisor} = supervisor:start_link(?MODULE, {Strategy, self()}),
    Restarts = fail(Failures, Strategy, await(ids(), #{}), 0),
    {active, Active} = lists:keyfind(active, 1, supervisor:count_children(Supervisor)),
    ok = gen_server:stop(Supervisor),
    Restarts + Active.

fail(0, _Strategy, _Children, Restarts) ->
    Restarts;
fail(N, Strategy, Children, Restarts) ->
    Id = 1 + N rem ?CHILDREN,
    map_get(Id, Children) ! {fail, N},
    Affected =
        case Strategy of
            one_for_one -> [Id];
            one_for_all -> ids()
        end,
    fail(N - 1, Strategy, await(Affected, Children), Restarts + lists:sum(Affected)).

await(Ids, Children) ->
    lists:foldl(fun(Id, Acc) -> receive {up, Id, Pid} -> Acc#{Id => Pid} end end, Children, Ids).

ids() -> lists:seq(1, ?CHILDREN).

-spec init({supervisor:strategy(), pid()}) -> {ok, {supervisor:sup_flags(), [supervisor:child_spec()]}}.
init({Strategy, Owner}) ->
    Flags = #{strategy => Strategy, intensity => ?FAILURES, period => 3600},
    {ok, {Flags, [#{id => Id, start => {?MODULE, start_child, [Id, Owner]}} || Id <- ids()]}}.

-spec start_child(term(), pid()) -> {ok, pid()}.
start_child(Id, Owner) -> proc_lib:start_link(?MODULE, child, [self(), Id, Owner]).

-spec child(pid(), term(), pid()) -> no_return().
child(Parent, Id, Owner) ->
    proc_lib:init_ack(Parent, {ok, self()}),
    Owner ! {up, Id, self()},
    receive {fail, N} -> exit({shutdown, N}) end.
