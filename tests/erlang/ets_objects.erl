%% Storing, changing and walking objects in all four types of table.
-module(ets_objects).
-export([run/0]).

-define(TYPES, [set, ordered_set, bag, duplicate_bag]).
-define(TRY(Expression), attempt(fun() -> Expression end)).

run() ->
    Tests = [fun basics/1, fun numbers/1, fun errors/1, fun counters/1, fun elements/1, fun walks/1,
             fun fixed_walk/1, fun churn/1, fun shared/1],
    [{Type, Tuning, [Test(ets:new(t, [Type, public | Tuning])) || Test <- Tests]}
     || Type <- ?TYPES, Tuning <- [[], [{write_concurrency, true}], [compressed]]]
        ++ [key_position(Type) || Type <- ?TYPES] ++ [term_order()].

attempt(Fun) ->
    try Fun() catch error:Reason:Stack ->
        {_, _, _, Location} = hd(Stack),
        {Reason, maps:get(cause, proplists:get_value(error_info, Location, #{}), none)}
    end.

contents(T) -> lists:sort(ets:tab2list(T)).

basics(T) ->
    Large = binary:copy(<<"large">>, 100),
    [ets:insert(T, {a, 1}), ets:insert(T, [{a, 2}]), ets:insert(T, {a, 1}), ets:insert(T, []),
     ets:lookup(T, a), ets:lookup_element(T, a, 2), ets:lookup_element(T, z, 2, default),
     ets:insert(T, [{{b, [1]}, Large, #{k => 1 bsl 80}}, {<<"c">>}]),
     ets:lookup(T, {b, [1]}) =:= [{{b, [1]}, Large, #{k => 1 bsl 80}}],
     ets:member(T, <<"c">>), ets:member(T, c), ets:info(T, size),
     ets:insert_new(T, {a, 3}), ets:insert_new(T, [{d, 1}, {a, 3}]), ets:member(T, d),
     ets:insert_new(T, [{d, 1}, {e, 1}]), ets:insert_new(T, []),
     ets:delete_object(T, {a, 7}), ets:delete_object(T, {a, 1}), ets:lookup(T, a),
     ets:take(T, d), ets:take(T, d), ets:delete(T, {b, [1]}), ets:delete(T, missing), contents(T),
     ets:delete_all_objects(T), ets:info(T, size), ets:first(T), ets:last(T)].

numbers(T) ->
    ets:insert(T, {1, integer}),
    ets:insert(T, {1.0, float}),
    ets:insert(T, {{0.0}, zero}),
    [ets:info(T, size) | [ets:lookup(T, Key) || Key <- [1, 1.0, {0}, {-0.0}]]].

errors(T) ->
    ets:insert(T, {a, 1}),
    [[?TRY(ets:insert(T, Bad)) || Bad <- [a, {}, [{b, 1}, c], [{b, 1} | c], [[]]]],
     [?TRY(ets:lookup_element(T, Key, Position)) || Key <- [a, b], Position <- [0, 3, x]],
     [?TRY(ets:lookup_element(T, a, 3, default)), ?TRY(ets:delete_object(T, a)), ?TRY(ets:next(T, 0)),
      ?TRY(ets:slot(T, -1)), ?TRY(ets:slot(T, 1 bsl 40)), ?TRY(ets:safe_fixtable(T, 1)), contents(T)]].

counters(T) ->
    ets:insert(T, {k, 0, 10, text}),
    Operations = [1, {3, -1}, {2, 5, 3, 0}, {3, -20, 0, 7}, [{2, 1}, {2, 1}, {3, 1}], [], 1 bsl 70,
                  [{2, -(1 bsl 70)}, {3, (1 bsl 60) - 1}, {3, 1}], {1, 1}, {5, 1}, {0, 1}, {4, 1}, 1.0,
                  [{2, 1}, {4, 1}], [{2, 1} | x], {2, 1, a, 0}, [1], x],
    [[?TRY(ets:update_counter(T, k, Operation)) || Operation <- Operations],
     [?TRY(ets:update_counter(T, missing, 1))],
     [?TRY(ets:update_counter(T, new, 2, Default)) || Default <- [x, {x}, {x, y}, {x, 1}, {x, 100}]],
     [contents(T)]].

elements(T) ->
    ets:insert(T, {k, a, b}),
    Changes = [{2, x}, {3, {boxed, "text"}}, [{2, 1}, {3, 2}, {2, [3]}], [], {1, x}, {4, x}, [{2, y}, {0, x}], x,
               {2, 3, 4}],
    [[{?TRY(ets:update_element(T, k, Change)), ets:lookup(T, k)} || Change <- Changes],
     [?TRY(ets:update_element(T, missing, {2, x}))],
     [?TRY(ets:update_element(T, new, {2, x}, Default)) || Default <- [x, {x}, {a, b, c}]],
     [contents(T)]].

walk(_, '$end_of_table', _) -> [];
walk(T, {Key, Objects}, Next) -> [Objects | walk(T, ets:Next(T, Key), Next)];
walk(T, Key, Next) -> [Key | walk(T, ets:Next(T, Key), Next)].

slots(T, Slot) ->
    case ets:slot(T, Slot) of
        '$end_of_table' -> [];
        Objects -> Objects ++ slots(T, Slot + 1)
    end.

walks(T) ->
    ets:insert(T, [{N rem 700, N} || N <- lists:seq(1, 1000)]),
    Walks = [slots(T, 0) | [walk(T, ets:First(T), Next)
                            || {First, Next} <- [{first, next}, {last, prev}, {first_lookup, next_lookup},
                                                 {last_lookup, prev_lookup}]]],
    Order = case ets:info(T, type) of ordered_set -> fun(Walk) -> Walk end; _ -> fun lists:sort/1 end,
    [{length(Walk), erlang:phash2(Order(Walk))} || Walk <- Walks].

%% Each key that was there at the start is met once, whatever is deleted or inserted on the way.
fixed_walk(T) ->
    Keys = lists:seq(1, 2000),
    ets:insert(T, [{Key} || Key <- Keys]),
    ets:safe_fixtable(T, true),
    Met = destroy(T, ets:first(T)),
    ets:safe_fixtable(T, false),
    {lists:sort(Met) =:= Keys, ets:info(T, size)}.

destroy(_, '$end_of_table') -> [];
destroy(T, Key) when is_tuple(Key) -> destroy(T, ets:next(T, Key));
destroy(T, Key) ->
    ets:delete(T, Key),
    ets:insert(T, [{{Key, N}} || N <- [1, 2, 3]]),
    [Key | destroy(T, ets:next(T, Key))].

churn(T) ->
    Empty = ets:info(T, memory),
    Step = fun(N, Seed) ->
        Key = {some_long_shared_key_prefix, Seed rem 3000},
        case Seed rem 7 of
            0 -> ets:delete(T, Key);
            1 -> ets:delete_object(T, {Key, N rem 3});
            _ -> ets:insert(T, {Key, N rem 3})
        end,
        Seed * 48271 rem 2147483647
    end,
    lists:foldl(Step, 1, lists:seq(1, 20000)),
    Size = ets:info(T, size),
    {Size, erlang:phash2(contents(T)), ets:info(T, memory) > Empty + 6 * Size}.

shared(T) ->
    Work = fun(Id) ->
        [begin ets:insert(T, {{Id, N}, N}), N rem 2 =:= 0 andalso ets:delete(T, {Id, N - 1}) end
         || N <- lists:seq(1, 3000)]
    end,
    Monitors = [spawn_monitor(fun() -> Work(Id) end) || Id <- [1, 2, 3, 4]],
    [[receive {'DOWN', Monitor, _, _, Reason} -> Reason end || {_, Monitor} <- Monitors],
     [ets:info(T, size), erlang:phash2(contents(T))]].

key_position(Type) ->
    T = ets:new(t, [Type, {keypos, 2}]),
    [ets:insert(T, [{a, k, 1}, {b, k, 2}]), ?TRY(ets:insert(T, {a})), ets:lookup(T, k), ets:first(T),
     ?TRY(ets:update_counter(T, k, 1)), ?TRY(ets:update_counter(T, n, 1, {x, y, 0})), contents(T)].

term_order() ->
    Keys = [-(1 bsl 70), -1.0e19, -(1 bsl 63), -257, -256, -1, -0.5, 0, 0.25, 0.5, 255, 256, 1 bsl 63, 1.0e30,
            '', a, 'a\0', ab, {}, {2}, {a}, {1, 1}, {1, a}, #{}, #{a => 1}, [], [1 | 2], [1], [1, 2], "ab",
            <<>>, <<0:1>>, <<0>>, <<0, 0>>, <<1:1>>, <<128>>, <<0:200, 1>>, <<0:200, 2>>],
    T = ets:new(t, [ordered_set]),
    ets:insert(T, [{Key} || Key <- lists:reverse(Keys)]),
    {ets:tab2list(T), [{ets:prev(T, Key), ets:next(T, Key)} || Key <- [0.3, 1, aa, {b}, <<0, 1>>, -1.0e99]]}.
