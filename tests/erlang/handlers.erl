%% erlc:
%% erlc: +no_copt +no_ssa_opt +no_postopt
%% Nested try, catch and after, and exceptions and collections on deep stacks.
-module(handlers).
-export([run/0, id/1]).

run() ->
    Ways = [return, throw, exit, error, raise, bif, operator, match],
    [{A, B, [logged(fun() -> nested(A, B, C) end) || C <- Ways]} || A <- Ways, B <- Ways] ++
        [{Way, directly(Way), caught(Way), retried(Way, 5000, 0)} || Way <- Ways] ++ deep() ++ uncaught().

id(X) -> X.

act(return, X) -> X;
act(throw, X) -> throw(X);
act(exit, X) -> exit(X);
act(error, X) -> error(X);
act(raise, X) -> erlang:raise(throw, {raised, X}, []);
act(bif, X) -> atom_to_list([X]);
act(operator, X) -> ?MODULE:id([X]) + 1;
act(match, X) -> {} = ?MODULE:id(X).

log(Event) -> put(log, [Event | get(log)]).

logged(Fun) ->
    put(log, []),
    Outcome = try Fun() catch Class:Reason -> {Class, Reason} end,
    {Outcome, erase(log)}.

nested(A, B, C) ->
    Before = ?MODULE:id([A, B]),
    try
        try act(A, body) of
            Value -> act(B, {success, Value, Before})
        catch
            throw:Thrown -> act(B, {handler, Thrown});
            error:badarg -> log(Before), act(B, badarg)
        after
            log(inner), act(C, cleanup)
        end
    catch
        exit:Reason -> {outer, Reason, Before}
    after
        log(outer)
    end.

%% Nothing comes between the call that raises and its handler.
directly(Class) ->
    {try erlang:raise(Class, reason, []) catch Class:Reason -> Reason end,
     catch erlang:raise(Class, reason, []),
     catch catch throw(Class)}.

caught(Way) ->
    Kept = ?MODULE:id({Way}),
    case catch [catch throw(Kept), act(Way, value)] of
        {'EXIT', {Reason, [_ | _]}} -> {Reason, Kept};
        Other -> {Other, Kept}
    end.

retried(_, 0, Failures) -> Failures;
retried(Way, N, Failures) ->
    try act(Way, N) of
        _ -> retried(Way, N - 1, Failures)
    catch
        _:_ -> retried(Way, N - 1, Failures + 1)
    end.

%% The depths lie on both sides of the frames where collections leave barriers.
deep() ->
    [{Depth, Every, erlang:phash2(catch descend(Depth, Every))} || Depth <- [15, 16, 17, 64, 65, 300], Every <- [7, 100]] ++
        [erlang:phash2(sawtooth(6, 70)), sleeper(600)].

collect(N) when N rem 5 =:= 0 -> garbage_collect();
collect(_) -> garbage_collect(self(), [{type, minor}]).

%% Throws from the bottom, and again a few frames above each handler.
descend(0, _) -> collect(1), throw([]);
descend(N, Every) when N rem Every =:= 0 ->
    Own = integer_to_list(N),
    try descend(N - 1, Every) catch Thrown -> collect(N), [Own, climb(20) | Thrown] end;
descend(N, Every) ->
    Own = {N, [N]},
    Below = descend(N - 1, Every),
    collect(N),
    if N rem Every =:= 3 -> throw([Own | Below]); true -> [Own | Below] end.

climb(0) -> collect(1), [];
climb(N) -> Own = [N], Above = climb(N - 1), [Own | Above].

%% Returns past some barriers, and then goes deeper again.
sawtooth(0, _) -> [];
sawtooth(Teeth, 0) -> [climb(40), sawtooth(Teeth - 1, 70)];
sawtooth(Teeth, N) ->
    Below = sawtooth(Teeth, N - 1),
    Own = {Teeth, N},
    [N rem 30 =:= 0 andalso climb(N), Own | Below].

%% A stack shrinks when its process waits.
sleeper(Depth) ->
    First = climb(Depth),
    receive after 1 -> ok end,
    First =:= climb(Depth).

uncaught() ->
    logger:set_primary_config(level, none),
    Reason = fun(Way) ->
        {_, Monitor} = spawn_monitor(fun() -> {act(Way, value)} end),
        receive {'DOWN', Monitor, _, _, Why} -> Why end
    end,
    [Reason(Way) || Way <- [return, throw, exit, error, raise, bif, operator, match]].
