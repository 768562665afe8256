%% Dijkstra's algorithm on a road map, with a pairing heap for the frontier.
-module(shortest_paths).
-export([run/1]).

-define(SIDE, 40).
-define(TRIPS_PER_SCALE, 19).

-spec run(pos_integer()) -> term().
run(Scale) ->
    rand:seed(exsss, Scale),
    Roads = roads(),
    Routes = [route(Roads, junction(), junction()) || _ <- lists:seq(1, Scale * ?TRIPS_PER_SCALE)],
    {lists:sum([Distance || {Distance, _} <- Routes]), erlang:phash2(Routes)}.

junction() -> {rand:uniform(?SIDE), rand:uniform(?SIDE)}.

roads() ->
    maps:from_list([{{X, Y}, roads_from(X, Y)} || X <- lists:seq(1, ?SIDE), Y <- lists:seq(1, ?SIDE)]).

roads_from(X, Y) ->
    Streets = [{{X + DX, Y + DY}, 10 + rand:uniform(40)}
               || {DX, DY} <- [{1, 0}, {-1, 0}, {0, 1}, {0, -1}], on_map(X + DX), on_map(Y + DY)],
    case rand:uniform(50) of
        1 -> [{junction(), 300} | Streets];
        _ -> Streets
    end.

on_map(Coordinate) -> Coordinate >= 1 andalso Coordinate =< ?SIDE.

route(Roads, From, To) ->
    search(insert({0, From}, empty), #{From => {0, start}}, Roads, To).

search(Frontier, Best, Roads, Goal) ->
    {{Distance, Here}, Rest} = take_smallest(Frontier),
    case Best of
        #{Here := {Shorter, _}} when Shorter < Distance ->
            search(Rest, Best, Roads, Goal);
        _ when Here =:= Goal ->
            {Distance, path(Goal, Best, [])};
        _ ->
            Relax = fun({There, Length}, Acc) -> relax(Here, There, Distance + Length, Acc) end,
            {Frontier1, Best1} = lists:foldl(Relax, {Rest, Best}, maps:get(Here, Roads)),
            search(Frontier1, Best1, Roads, Goal)
    end.

relax(Here, There, Distance, {Frontier, Best}) ->
    case maps:find(There, Best) of
        {ok, {Known, _}} when Known =< Distance -> {Frontier, Best};
        _ -> {insert({Distance, There}, Frontier), Best#{There => {Distance, Here}}}
    end.

path(start, _Best, Path) ->
    Path;
path(Here, Best, Path) ->
    {_, Previous} = maps:get(Here, Best),
    path(Previous, Best, [Here | Path]).

insert(Item, Heap) -> meld({heap, Item, []}, Heap).

take_smallest({heap, Item, Children}) -> {Item, meld_pairs(Children)}.

meld(empty, Heap) -> Heap;
meld(Heap, empty) -> Heap;
meld({heap, A, Children}, {heap, B, _} = Other) when A =< B -> {heap, A, [Other | Children]};
meld(Other, {heap, B, Children}) -> {heap, B, [Other | Children]}.

meld_pairs([]) -> empty;
meld_pairs([Heap]) -> Heap;
meld_pairs([A, B | Rest]) -> meld(meld(A, B), meld_pairs(Rest)).
