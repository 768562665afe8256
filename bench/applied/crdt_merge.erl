%% Replicas of a shopping list gossip and converge: an add-wins set, a counter and vector clocks.
-module(crdt_merge).
-export([run/1]).

-define(REPLICAS, [amsterdam, boston, chennai, dublin, edmonton]).
-define(ITEMS, 120).
-define(STEPS_PER_SCALE, 3200).

-record(replica, {name, clock = #{}, items = #{}, added = #{}, removed = #{}}).

-spec run(pos_integer()) -> term().
run(Scale) ->
    rand:seed(exsss, Scale),
    Start = maps:from_list([{Name, #replica{name = Name}} || Name <- ?REPLICAS]),
    Replicas = lists:foldl(fun(_, Acc) -> step(Acc) end, Start, lists:seq(1, Scale * ?STEPS_PER_SCALE)),
    All = maps:values(Replicas),
    [Value] = lists:usort([value(lists:foldl(fun(Other, Own) -> merge(Own, Other) end, Replica, All)) || Replica <- All]),
    erlang:phash2(Value).

step(Replicas) ->
    Item = <<"item-", (integer_to_binary(rand:uniform(?ITEMS)))/binary>>,
    Change = case rand:uniform(10) of
        N when N =< 4 -> fun(Replica) -> add(Item, Replica) end;
        N when N =< 6 -> fun(Replica) -> remove(Item, Replica) end;
        _ -> fun(Replica) -> merge(Replica, maps:get(any_replica(), Replicas)) end
    end,
    maps:update_with(any_replica(), Change, Replicas).

any_replica() -> lists:nth(rand:uniform(length(?REPLICAS)), ?REPLICAS).

add(Item, #replica{name = Name, clock = Clock, items = Items, added = Added} = Replica) ->
    Clock1 = increment(Name, Clock),
    Dot = {Name, maps:get(Name, Clock1)},
    Replica#replica{clock = Clock1, items = Items#{Item => [Dot]}, added = increment(Name, Added)}.

remove(Item, #replica{name = Name, items = Items, removed = Removed} = Replica) ->
    case maps:take(Item, Items) of
        {_Dots, Rest} -> Replica#replica{items = Rest, removed = increment(Name, Removed)};
        error -> Replica
    end.

increment(Name, Counts) -> maps:update_with(Name, fun(N) -> N + 1 end, 1, Counts).

merge(Own, Other) ->
    Own#replica{clock = highest(Own#replica.clock, Other#replica.clock),
                items = merge_items(Own, Other),
                added = highest(Own#replica.added, Other#replica.added),
                removed = highest(Own#replica.removed, Other#replica.removed)}.

highest(A, B) -> maps:merge_with(fun(_, X, Y) -> max(X, Y) end, A, B).

%% A dot survives if both sides have it, or if the side that lacks it has never seen it.
merge_items(#replica{items = Ours, clock = OurClock}, #replica{items = Theirs, clock = TheirClock}) ->
    Surviving = fun(Item, _) ->
        {A, B} = {maps:get(Item, Ours, []), maps:get(Item, Theirs, [])},
        case ordsets:union([ordsets:intersection(A, B), unseen(A, TheirClock), unseen(B, OurClock)]) of
            [] -> false;
            Dots -> {true, Dots}
        end
    end,
    maps:filtermap(Surviving, maps:merge(Ours, Theirs)).

unseen(Dots, Clock) -> [Dot || {Name, Time} = Dot <- Dots, Time > maps:get(Name, Clock, 0)].

value(#replica{items = Items, added = Added, removed = Removed}) ->
    {lists:sort(maps:keys(Items)), lists:sum(maps:values(Added)) - lists:sum(maps:values(Removed))}.
