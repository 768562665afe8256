%% Values of each of the generator's types: as inputs, and as constants in the source.
%%
%% A `list' holds integers. A `tuple' starts with an integer. A `map' has the key `a', and integers as values.
%% A `function' takes and returns an integer. A `module' exports the functions of random_functions:shared/1.
%% A `count' bounds a loop, so it alone is never given a value of the wrong type.
-module(random_values).
-export([inputs/1, constant/1, odd_constant/1, key/0, edge/0, data_type/0]).
-import(random_choice, [pick/1, weighted/1, one_in/1, some/2, text/2]).

%% The types that every system orders and hashes alike.
data_type() -> pick([int, int, int, float, bool, atom, bits, list, tuple, tagged, map, record]).

%% Argument lists. The first are tame, so that an optimiser's guesses from them are wrong for the later ones.
inputs(Types) ->
    Long = case get(long) of true -> 2500; false -> pick([12, 40, 40, 150]) end,
    Arguments = fun(Count, Make) -> [case Type of count -> Count; _ -> Make(Type) end || Type <- Types] end,
    Tame = fun(Type) -> value(Type, tame) end,
    Wild = fun(Type) -> value(Type, wild) end,
    Odd = fun(Type) -> case one_in(length(Types)) of true -> odd(Type); false -> Tame(Type) end end,
    [Arguments(Count, Make)
     || {Count, Make} <- [{3, Tame}, {1, Tame}, {5, Tame}, {4, Tame}, {Long, Tame}, {0, Wild}, {4, Wild}, {9, Wild},
                          {2, Wild}, {3, Odd}, {12, Odd}, {5, Tame}]].

%% No BIF that can fail is used as a fun, because stock OTP may then report the line after the call.
constant(function) ->
    pick(["fun erlang:phash2/1", "fun ?CALLEE:step/1", "fun step/1", "fun(X) -> X + 1 end", "fun(X) -> X bsl 58 end"]);
constant(module) -> pick(["?CALLEE", "?CALLEE", "?MODULE"]);
constant(native) -> ["(?MODULE:id(#n{i = ", constant(int), "}))"];
constant(Type) -> source(value(Type, short)).

odd_constant(function) -> pick([constant(function), constant(function), "fun erlang:max/2", "none"]);
odd_constant(module) -> pick(["?MODULE", "?CALLEE", "?MODULE", "lists", "1"]);
odd_constant(Type) when Type =:= int; Type =:= float; Type =:= number ->
    pick([source(edge()), source(edge()), constant(float), constant(data_type())]);
odd_constant(_) -> constant(data_type()).

source(Value) when is_number(Value); is_map(Value); is_tuple(Value) -> text("(~kw)", [Value]);
source(Value) -> text("~kw", [Value]).

key() -> text("~w", [key_value()]).

key_value() -> pick([b, b, c, d, 1, 2, 33, 1.0, {k}, <<"k">>, [], "k", 1 bsl 59, 1 bsl 64]).

edge() ->
    Bits = pick([7, 8, 16, 27, 29, 30, 31, 32, 53, 58, 59, 59, 59, 60, 60, 61, 62, 63, 63, 64]),
    pick([1, -1]) * (1 bsl Bits) + pick([-2, -1, -1, 0, 0, 1]).

%% Nearly of the type, or of another.
odd(int) -> pick([value(float, tame), value(float, wild), 1 bsl 70, value(data_type(), tame)]);
odd(float) -> pick([value(int, tame), edge(), 1 bsl 1030, value(data_type(), tame)]);
odd(list) -> value(list, tame) ++ pick([[odd(int)], [odd(int), 1], improper]);
odd(map) -> pick([#{}, #{b => 1}, (value(map, tame))#{a := odd(int)}, []]);
odd(record) -> pick([{r, 1, 2}, {q, 1, 2.0, [], x}, {r, odd(int), odd(float), [], x}]);
odd(function) -> pick([fun erlang:max/2, fun erlang:is_integer/1, fun lists:sum/1, none]);
odd(module) -> pick([lists, {get(callee)}, get(module)]);
odd(_) -> value(data_type(), wild).

%% The manner is `tame', `wild', or `short' for source text.
value(int, tame) -> rand:uniform(pick([4, 12, 100, 1000]));
value(int, _) -> weighted([{3, rand:uniform(5) - 3}, {3, rand:uniform(12)}, {2, rand:uniform(2000) - 1000}, {5, edge()}]);
value(float, tame) -> (rand:uniform(2000) - 500) / pick([8, 10, 1000]);
value(float, Manner) ->
    Extreme = pick([1.0e308, -1.7976931348623157e308, 5.0e-324, 1.0e-200, 1.0e155, 65520.0, 3.5e38]),
    weighted([{5, value(float, tame)}, {1, 0.0}, {1, -0.0}, {3, float(value(int, Manner))}, {1, Extreme}]);
value(number, tame) -> value(int, tame);
value(number, Manner) -> value(pick([int, float]), Manner);
value(bool, _) -> one_in(2);
value(atom, _) -> pick([a, b, ok, error, undefined, true, r]);
value(any, Manner) -> value(data_type(), Manner);
value(bits, Manner) ->
    Byte = fun() -> pick([0, 1, $a, $a, rand:uniform(127), rand:uniform(255), 255]) end,
    Character = fun() -> pick([$a, $a, 16#7F, 16#E9, 16#7FF, 16#20AC, 16#FFFF, 16#1F600, 16#10FFFF]) end,
    Size = case Manner of short -> pick([1, 4]); _ -> pick([3, 12, 24, 90]) end,
    Bytes = case one_in(4) of
        true -> unicode:characters_to_binary(some(1 + Size div 3, Character), unicode, pick([utf8, utf8, utf16, utf32]));
        false -> list_to_binary(tl(some(Size + 1, Byte)))
    end,
    <<Bytes/binary, 5:(case Manner of tame -> 0; _ -> pick([0, 0, 0, 3, 7]) end)>>;
value(list, short) -> tl(some(4, fun() -> value(int, short) end));
value(list, tame) -> some(pick([4, 8, 25]), fun() -> value(int, tame) end);
value(list, wild) -> pick([[], value(list, tame)]) ++ value(list, short);
value(tuple, Manner) ->
    list_to_tuple([value(int, Manner) | some(pick([1, 1, 3]), fun() -> value(pick([int, float, atom, list]), Manner) end)]);
value(tagged, tame) -> {ok, value(int, tame)};
value(tagged, Manner) ->
    pick([{ok, value(int, Manner)}, {error, value(atom, Manner)}, none, {pair, value(int, Manner), value(float, Manner)}]);
value(map, Manner) ->
    Keys = case Manner of
        tame -> [b, c];
        short -> tl(some(2, fun key_value/0));
        wild -> some(4, fun key_value/0) ++ lists:seq(1, pick([0, 0, 29, 30, 31, 40]))
    end,
    maps:from_list([{Key, value(int, Manner)} || Key <- [a | Keys]]);
value(record, Manner) -> {r, value(int, Manner), value(float, Manner), value(list, Manner), value(atom, Manner)};
value(function, tame) -> erlang:make_fun(get(callee), step, 1);
value(function, _) ->
    pick([fun erlang:phash2/1, erlang:make_fun(get(callee), late, 1), erlang:make_fun(value(module, wild), step, 1)]);
value(module, tame) -> get(callee);
value(module, _) -> get(pick([callee, module])).
