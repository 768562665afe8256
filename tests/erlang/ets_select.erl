%% Searching tables with patterns and match specifications.
-module(ets_select).
-export([run/0]).

-define(TRY(Expression), attempt(fun() -> Expression end)).
-define(ALL, [{'_', [], ['$_']}]).

run() ->
    Tests = [fun searches/1, fun chunks/1, fun repair/1, fun deletes/1, fun replaces/1, fun errors/1, fun large/1],
    [{Type, [Test(table([Type | Tuning])) || Test <- Tests]}
     || Type <- [set, ordered_set, bag, duplicate_bag], Tuning <- [[], [public, {write_concurrency, true}]]].

attempt(Fun) ->
    try Fun() catch error:Reason:Stack ->
        {_, _, _, Location} = hd(Stack),
        {Reason, maps:get(cause, proplists:get_value(error_info, Location, #{}), none)}
    end.

table(Options) ->
    T = ets:new(t, Options),
    [ets:insert(T, {{Group, N rem 4}, N}) || Group <- [a, a_name_longer_than_the_others, b], N <- lists:seq(1, 9)],
    ets:insert(T, [{1, one}, {2.0, two}, {'_', under}, {#{k => 1, j => 2}, map}, {[x, y], list}, {short}]),
    T.

%% Only an ordered table has an order.
order(T, Results) ->
    case ets:info(T, type) of
        ordered_set -> Results;
        _ -> lists:sort(Results)
    end.

specs() ->
    Keys = [{a, 1}, {a, '_'}, {'_', 2}, {a_name_longer_than_the_others, '$1'}, {c, '_'}, 1, 1.0, 2, '$1',
            #{k => 1}, [x | '_'], missing],
    [[], ?ALL, [{{}, [], [x]}], [{atom, [], [x]}], [{{'$1'}, [], ['$1']}],
     [{{{'$1', '$2'}, '$2'}, [{'>', '$2', 1}], [{{'$2', '$1'}}]}],
     [{{{b, 1}, '$1'}, [], ['$1']}, {{{a, 2}, '_'}, [], [second]}, {{{b, 1}, '_'}, [], [third]}],
     [{{{b, '_'}, '$1'}, [{'<', '$1', 8}], ['$1']}, {{1, '$1'}, [], ['$$']}]]
        ++ [[{{Key, '_'}, [], ['$_']}] || Key <- Keys].

%% Map keys print in an order that depends on the node.
digest(Results) -> {length(Results), erlang:phash2(Results)}.

searches(T) ->
    [[{digest(order(T, ets:select(T, Spec))), digest(order(T, ets:select_reverse(T, Spec))),
       ets:select_count(T, [{Head, Guards, [true]} || {Head, Guards, _} <- Spec])}
      || Spec <- specs()],
     [order(T, ets:match(T, {{'$7', 0}, '$2'})), ets:match_object(T, {{a, 1}, '_'}),
      ets:select_count(T, ?ALL)]].

drain('$end_of_table', _) -> [];
drain({Results, Continuation}, Function) -> Results ++ drain(ets:Function(Continuation), Function).

chunks(T) ->
    [[digest(order(T, drain(ets:Function(T, Spec, Limit), Function)))
      || Function <- [select, select_reverse], Spec <- specs(), Limit <- [1, 2, 100]],
     [order(T, drain(ets:Function(T, {{a, '$1'}, '_'}, 2), Function)) || Function <- [match, match_object]],
     [length(element(1, ets:select(T, ?ALL, 5))), element(2, ets:select(T, [{{1, '_'}, [], [x]}], 1))]].

repair(T) ->
    {First, Continuation} = ets:select(T, ?ALL, 3),
    Lost = list_to_tuple([case ets:is_compiled_ms(Part) of true -> make_ref(); false -> Part end
                          || Part <- tuple_to_list(Continuation)]),
    {?TRY(ets:select(Lost)), digest(order(T, drain({First, ets:repair_continuation(Lost, ?ALL)}, select)))}.

deletes(T) ->
    [ets:select_delete(T, [{{{a, '_'}, '$1'}, [{'>', '$1', 4}], [true]}]), ets:select_delete(T, ?ALL),
     ets:select_delete(T, [{{{b, 1}, '$1'}, [], [{'==', '$1', 5}]}]), ets:match_delete(T, {1, '_'}),
     ets:lookup(T, {b, 1}), digest(order(T, ets:tab2list(T))), ets:select_delete(T, [{'_', [], [true]}])].

replaces(T) ->
    [[?TRY(ets:select_replace(T, [Clause]))
      || Clause <- [{{{a, '$1'}, '$2'}, [], [{{{{a, '$1'}}, {'*', '$2', 10}, extra}}]},
                    {{1, one}, [], [{const, {1, changed}}]}, {'_', [], ['$_']},
                    {{'_', two}, [], [{{{element, 1, '$_'}, [second]}}]},
                    {{'$1', '$2'}, [], [{{'$2', '$1'}}]}, {{'_', '_'}, [], [{{'_', 1}}]}, {{1, '_'}, [], [x]},
                    {{'$1', '_'}, [], [{const, {'$1', 1}}]}, {{1, '_'}, [], [{{1.0, 1}}]}]],
     [digest(order(T, ets:tab2list(T)))]].

errors(T) ->
    {_, Continuation} = ets:select(T, ?ALL, 1),
    [[?TRY(ets:select(T, Spec)) || Spec <- [x, [x], [{'_', [], []}], [{'_', [], ['$1']}], [{'_', [{f}], [x]}]]],
     [?TRY(ets:select(T, ?ALL, Limit)) || Limit <- [0, -1, x]],
     [?TRY(ets:select(Bad)) || Bad <- [x, {}, {T}, {x}, '$end_of_table']],
     [?TRY(ets:match(T, {#{'$1' => 1}})), ets:delete(T), ?TRY(ets:select(Continuation))]].

large(T) ->
    ets:delete_all_objects(T),
    ets:insert(T, [{N, N rem 10} || N <- lists:seq(1, 30000)]),
    [digest(order(T, ets:select(T, [{{'$1', 3}, [], ['$1']}]))), digest(order(T, drain(ets:select(T, ?ALL, 777), select))),
     ets:select_delete(T, [{{'_', '$1'}, [{'<', '$1', 7}], [true]}]), ets:foldl(fun({N, _}, Sum) -> Sum + N end, 0, T)].
