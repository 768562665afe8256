%% Parses regular expressions, turns them into closures that backtrack, and searches log lines.
-module(regex_engine).
-export([run/1]).

-define(LINES_PER_SCALE, 1000).
-define(PATTERNS, ["[a-z]+@[a-z]+\\.(com|org)", "[0-9]+\\.[0-9]+\\.[0-9]+\\.[0-9]+", "(GET|POST) /[a-z/]*cart",
                   "took [0-9][0-9][0-9]+ ?ms", "(error|warning).*time(d )?out"]).

-spec run(pos_integer()) -> term().
run(Scale) ->
    rand:seed(exsss, Scale),
    Matchers = [compile(parse(Pattern)) || Pattern <- ?PATTERNS],
    Found = [[search(Matcher, Line) || Matcher <- Matchers]
             || _ <- lists:seq(1, Scale * ?LINES_PER_SCALE), Line <- [line()]],
    {length([Text || Row <- Found, {match, Text} <- Row]), erlang:phash2(Found)}.

line() ->
    lists:concat([pick(["info", "warning", "error"]), " from 10.0.", rand:uniform(255), ".", rand:uniform(255), " ",
                  pick(["GET", "POST", "PUT"]), pick([" /shop/cart", " /shop/items/list", " /account"]), " for ",
                  pick(["ada@example.org", "grace@example.net", "anonymous"]), " took ", rand:uniform(300), " ms",
                  pick(["", ", cached", ", upstream timed out"])]).

pick(Choices) -> lists:nth(rand:uniform(length(Choices)), Choices).

parse(Pattern) ->
    {Tree, []} = alternatives(Pattern),
    Tree.

alternatives(Text) ->
    case sequence(Text, []) of
        {Left, [$| | Rest]} ->
            {Right, Rest1} = alternatives(Rest),
            {{either, Left, Right}, Rest1};
        Parsed ->
            Parsed
    end.

sequence([C | _] = Text, Items) when C =:= $|; C =:= $) -> {{sequence, lists:reverse(Items)}, Text};
sequence([], Items) -> {{sequence, lists:reverse(Items)}, []};
sequence([$* | Rest], [Item | Items]) -> sequence(Rest, [{many, Item} | Items]);
sequence([$+ | Rest], [Item | Items]) -> sequence(Rest, [{many, Item}, Item | Items]);
sequence([$? | Rest], [Item | Items]) -> sequence(Rest, [{either, Item, {sequence, []}} | Items]);
sequence([$. | Rest], Items) -> sequence(Rest, [any | Items]);
sequence([$\\, C | Rest], Items) -> sequence(Rest, [{char, C} | Items]);
sequence([$( | Rest], Items) ->
    {Group, [$) | Rest1]} = alternatives(Rest),
    sequence(Rest1, [Group | Items]);
sequence([$[ | Rest], Items) ->
    {Ranges, Rest1} = ranges(Rest, []),
    sequence(Rest1, [{class, Ranges} | Items]);
sequence([C | Rest], Items) -> sequence(Rest, [{char, C} | Items]).

ranges([$] | Rest], Ranges) -> {Ranges, Rest};
ranges([Low, $-, High | Rest], Ranges) -> ranges(Rest, [{Low, High} | Ranges]);
ranges([C | Rest], Ranges) -> ranges(Rest, [{C, C} | Ranges]).

%% A matcher takes the text and what to do with the remainder.
compile({char, Wanted}) ->
    one(fun(C) -> C =:= Wanted end);
compile(any) ->
    one(fun(C) -> C =/= $\n end);
compile({class, Ranges}) ->
    one(fun(C) -> lists:any(fun({Low, High}) -> C >= Low andalso C =< High end, Ranges) end);
compile({sequence, []}) ->
    fun(Text, Next) -> Next(Text) end;
compile({sequence, [Item | Items]}) ->
    {First, Others} = {compile(Item), compile({sequence, Items})},
    fun(Text, Next) -> First(Text, fun(Rest) -> Others(Rest, Next) end) end;
compile({either, Left, Right}) ->
    {First, Second} = {compile(Left), compile(Right)},
    fun(Text, Next) ->
        case First(Text, Next) of
            nomatch -> Second(Text, Next);
            Match -> Match
        end
    end;
compile({many, Item}) ->
    Once = compile(Item),
    fun Many(Text, Next) ->
        case Once(Text, fun(Rest) -> Many(Rest, Next) end) of
            nomatch -> Next(Text);
            Match -> Match
        end
    end.

one(Accepts) ->
    fun([C | Rest], Next) ->
           case Accepts(C) of
               true -> Next(Rest);
               false -> nomatch
           end;
       ([], _Next) ->
           nomatch
    end.

search(_Matcher, []) ->
    nomatch;
search(Matcher, Text) ->
    case Matcher(Text, fun(Rest) -> {rest, Rest} end) of
        {rest, Rest} -> {match, lists:sublist(Text, length(Text) - length(Rest))};
        nomatch -> search(Matcher, tl(Text))
    end.
