-module(tally).
-export([main/1, count/1]).

main(Words) ->
    io:format("~p", [count(Words)]).

count(Items) ->
    Groups = maps:groups_from_list(fun(Item) -> Item end, Items),
    lists:sort([{Item, length(Same)} || Item := Same <- Groups]).
