%% The operations that give each type. In a form:
%%
%%   a string             is itself
%%   a type               is an expression of that type
%%   a tuple of strings   is one of them
%%   `x' and `y'          are new integer variables
%%   {each, Vars, Type}   is an expression that sees those variables, and is evaluated many times
%%   {carried, Vars}      is the same for an integer that is fed back, and so must not grow
%%   `key', `segments'    are a map key and the segments of a binary
-module(random_forms).
-export([plain/1, guard/1, looping/1, segments/0]).
-import(random_choice, [since/2]).

-define(ORDER, {" < ", " > ", " >= ", " =< ", " == ", " /= ", " =:= ", " =/= "}).
-define(MASK, {"1", "7", "255", "16#FFFFFFFF", "16#3FFFFFFFFFFFFFF", "16#7FFFFFFFFFFFFFF", "16#FFFFFFFFFFFFFFF",
               "16#FFFFFFFFFFFFFFFF", "-8"}).
-define(DIVISOR, {"1", "-1", "2", "3", "8", "10", "256", "-7", "-16", "1000003", "4294967297", "(1 bsl 59)", "(-1 bsl 59)",
                  "(1 bsl 62)"}).
-define(SHIFT, {"0", "1", "3", "4", "27", "31", "32", "51", "58", "59", "60", "61", "63", "64", "65", "-2"}).

%% Each form comes under the type that it exercises, so that a program can favour a few types.
plain(int) ->
    [{int, [int, {" div ", " rem "}, int]}, {int, [int, {" div ", " rem "}, "(", int, " bor 1)"]},
     {int, [int, {" bsl ", " bsr "}, "(", int, {" rem 70)", " band 63)", " band 7)"}]},
     {int, ["erlang:phash2(", any, ")"]}, {int, ["binary_to_integer(integer_to_binary(", int, "))"]},
     {list, ["lists:sum(", list, ")"]}, {list, ["hd(", list, " ++ [", int, "])"]},
     {tuple, ["element(", int, " band 1 + 1, {", int, ", ", int, "})"]},
     {tuple, ["element(", int, " band 3, {7, -1, 1 bsl 59})"]},
     {map, ["maps:get(", key, ", ", map, ", ", int, ")"]}, {map, ["maps:get(", {"a", "a", "b"}, ", ", map, ")"]},
     {bits, ["binary:", {"first", "last", "decode_unsigned"}, "(<<", int, ", ", int, ":16>>)"]},
     {function, ["(", function, ")(", int, ")"]}, {function, ["(", function, ")(", int, ")"]},
     {function, ["apply(", function, ", [", int, "])"]}, {function, ["(", function, ")((", function, ")(", int, "))"]},
     {module, ["?CALLEE:", {"step", "late"}, "(", int, ")"]}, {module, ["(", module, "):step(", int, ")"]},
     {module, ["apply(", module, ", step, ", {"", "?MODULE:id"}, "([", int, "]))"]},
     {module, ["(", module, "):(id(step))(", int, ")"]}, {module, ["?CALLEE:call(", function, ", ", int, ")"]},
     {effect, ["put(order, (get(order) * 31 + ", int, ") band 16#FFFFFF)"]}, {effect, ["get(order)"]},
     {effect, ["put(last, ", int, " rem (1 bsl 61))"]}, {effect, ["get(last)"]},
     {native, ["(", native, ")#", {"n", "_"}, ".i"]}
     | guard(int)];
plain(float) ->
    [{float, [float, {" + ", " * "}, float, {" - ", " * ", " / "}, float]}, {float, [int, " / ", {"3", "-1", "0.5"}]},
     {float, ["math:sqrt(abs(", float, "))"]}, {float, ["math:", {"sin", "floor", "ceil", "sqrt"}, "(", number, ")"]},
     {record, ["(", record, ")#r.f"]}, {module, ["(", module, "):scale(", float, ", ", int, ")"]},
     {native, ["(", native, ")#n.f"]}
     | guard(float)];
plain(bool) ->
    [{list, ["lists:member(", number, ", ", list, ")"]}, {function, ["is_function(", function, {"", ", 1", ", 2"}, ")"]},
     {function, ["is_function(", function, ", ", int, " band 3)"]}, {native, ["is_record(id(", native, ")", {"", ", n"}, ")"]}]
    ++ since(29, [{int, ["is_integer(", number, ", 0, id(abs(", int, ")))"]}]) ++ guard(bool);
plain(atom) -> [{atom, ["element(", int, " band 3 + 1, {a, b, ok, error})"]}, {atom, [bool]}];
plain(bits) ->
    [{bits, ["<<", segments, ">>"]}, {bits, ["<<(", bits, ")/", {"bits", "bits", "binary"}, ", ", segments, ">>"]},
     {bits, ["<<", segments, ">>"]}, {bits, ["list_to_bitstring([", bits, ", ", int, " band 255])"]} | guard(bits)];
plain(list) ->
    [{list, [list, {" ++ ", " ++ ", " -- "}, list]}, {list, ["lists:", {"reverse", "sort"}, "(", list, ")"]},
     {list, ["tl([", int, " | ", list, "])"]}, {list, ["lists:seq(1, ", int, " band 7)"]},
     {record, ["(", record, ")#r.l"]}, {tuple, ["tuple_to_list({", int, ", ", int, "})"]} | guard(list)];
plain(tuple) ->
    %% The Erlang compiler may update a tuple in place even to hold itself, so these insert no tuple.
    [{tuple, ["setelement(2, ", tuple, ", ", list, ")"]}, {tuple, ["setelement(", int, " band 1 + 1, ", tuple, ", ", int, ")"]},
     {tuple, ["setelement(1, setelement(2, ", tuple, ", ", number, "), ", int, ")"]},
     {list, ["list_to_tuple([", int, ", 0 | ", list, "])"]}, {module, ["(", module, "):pair(", int, ", ", any, ")"]}
     | guard(tuple)];
plain(tagged) ->
    [{tagged, ["{ok, ", int, "}"]}, {tagged, ["{error, ", atom, "}"]}, {tagged, ["{pair, ", int, ", ", float, "}"]},
     {map, ["maps:find(", key, ", ", map, ")"]}];
plain(map) ->
    [{map, ["#{a => ", int, ", b => ", int, ", c => ", int, "}"]}, {map, ["(", map, ")#{", key, " => ", int, ", a := ", int, "}"]},
     {map, ["(", map, ")#{", key, {" => ", " => ", " := "}, int, "}"]}, {map, ["(", map, ")#{b => ", int, ", d => ", int, "}"]},
     {map, ["maps:remove(", key, ", ", map, ")"]}, {map, ["maps:put(", key, ", ", int, ", ", map, ")"]},
     {map, ["maps:merge(", map, ", ", map, ")"]}, {map, ["maps:update_with(a, ", function, ", ", map, ")"]},
     {map, ["maps:merge(maps:from_keys(lists:seq(1, ", {"29", "31", "32"}, "), 0), ", map, ")"]} | guard(map)];
plain(record) ->
    [{record, ["#r{i = ", int, ", any = ", any, "}"]}, {record, ["(", record, ")#r{f = ", float, "}"]},
     {record, ["(", record, ")#r{i = ", int, "}"]}, {record, ["(", record, ")#r{l = ", list, ", i = ", int, "}"]}];
plain(native) ->
    [{native, ["#n{i = ", int, ", f = ", float, "}"]}, {native, ["(", native, ")#", {"n", "_"}, "{i = ", int, "}"]}];
plain(function) ->
    [{function, ["fun(", x, ") -> ", {each, [x], int}, " end"]}, {function, ["fun(", x, ") -> ", {each, [x], int}, " end"]},
     {function, ["fun(", x, ") when ", x, " > 2 -> ", {each, [x], int}, "; (", x, ") when is_integer(", x, ") -> 0 end"]},
     {module, ["(", module, "):closure(", int, ")"]}, {module, ["erlang:make_fun(", module, ", step, 1)"]}];
plain(module) -> [{module, ["element(", int, " band 1 + 1, {?CALLEE, ?MODULE})"]}];
plain(number) -> guard(number).

%% The forms that a guard may hold.
guard(int) ->
    [{int, [int, {" + ", " - "}, int]}, {int, [int, {" + ", " - "}, int]}, {int, [int, {" + 1", " - 1"}]},
     {int, [int, " * ", int]}, {int, [int, {" band ", " bor ", " bxor "}, int]}, {int, [int, " band ", ?MASK]},
     {int, ["(", int, " band ", ?MASK, ")", {" + ", " - ", " * ", " bxor ", " bor "}, "(", int, {" band ", " rem "}, ?MASK, ")"]},
     {int, [{"-", "-", "+", "bnot ", "abs"}, "(", int, ")"]}, {int, [int, {" div ", " rem ", " * "}, ?DIVISOR]},
     {int, [{"min(", "max("}, int, ", ", int, ")"]}, {int, [int, {" bsl ", " bsr "}, ?SHIFT]},
     {float, [{"trunc(", "round(", "floor(", "ceil("}, number, ")"]}, {list, ["length(", list, ")"]},
     {bits, [{"bit_size(", "byte_size("}, bits, ")"]}, {tuple, [{"tuple_size(", "size("}, tuple, ")"]},
     {tuple, ["element(1, ", tuple, ")"]}, {record, ["(", record, ")#r.i"]}, {map, ["map_size(", map, ")"]},
     {map, ["map_get(a, ", map, ")"]}];
guard(float) ->
    [{float, [float, {" + ", " - ", " * ", " / "}, float]}, {float, [float, {" + ", " - ", " * "}, float]},
     {float, [float, {" + ", " - ", " * ", " / "}, number]}, {float, [int, {" + ", " * ", " - "}, float]},
     {float, [{"-", "-", "abs"}, "(", float, ")"]}, {float, ["float(", number, ")"]},
     {float, [{"min(", "max("}, float, ", ", float, ")"]}];
guard(number) ->
    [{number, [number, {" + ", " - ", " * "}, number]}, {number, [{"-", "abs"}, "(", number, ")"]},
     {number, [{"min(", "max("}, number, ", ", number, ")"]}, {int, [int]}, {float, [float]}];
guard(bool) ->
    Tests = {"is_integer(", "is_number(", "is_float(", "is_binary(", "is_bitstring(", "is_list(", "is_tuple(", "is_atom(",
             "is_map(", "is_boolean(", "is_function(", "is_pid(", "is_port(", "is_reference("},
    [{int, [int, ?ORDER, int]}, {int, [int, ?ORDER, int]}, {int, [int, " band 1 =:= 0"]}, {int, [any, ?ORDER, any]},
     {int, [bool, {" andalso ", " orelse ", " and ", " or ", " xor "}, bool]}, {bool, ["not ", bool]}, {int, [Tests, any, ")"]},
     {float, [float, ?ORDER, number]}, {map, ["is_map_key(", key, ", ", map, ")"]},
     {record, ["is_record(", any, ", r)"]}, {effect, [{"is_pid(self())", "node() =:= node(self())"}]},
     {list, [list, {" =:= []", " =/= []"}]}, {tuple, ["{", number, ", ", any, "}", ?ORDER, "{", number, ", ", any, "}"]}]
    ++ [{Type, [Type, ?ORDER, Type]} || Type <- [float, number, atom, bits, list, tuple, tagged, map, record]]
    ++ since(29, [{int, ["is_integer(", number, ", ", {"0", "-5", "(-1 bsl 59)"}, ", ", {"9", "255", "(1 bsl 60)"}, ")"]}]);
guard(bits) -> [{bits, ["binary_part(<<", int, ":32>>, ", int, " band 3, 1)"]}, {bits, ["<<", int, ":", {"8", "5", "64"}, ">>"]}];
guard(list) -> [{list, ["[", int, " | ", list, "]"]}, {list, ["[", int, ", ", int, "]"]}];
guard(tuple) -> [{tuple, ["{", int, ", ", any, "}"]}, {tuple, ["{", int, ", ", any, ", ", any, "}"]}];
guard(map) -> [{map, ["#{a => ", int, ", ", key, " => ", int, "}"]}, {map, ["(", map, ")#{a := ", int, "}"]}];
guard(_) -> [].

%% The forms that loop. Those over maps give the same result in any order.
looping(int) ->
    [{list, ["lists:", {"foldl", "foldl", "foldr"}, "(fun(", x, ", ", y, ") -> ", {carried, [x, y]}, " end, ", int, ", ", list, ")"]},
     {function, ["lists:foldl(fun(", x, ", ", y, ") -> ", {carried, [x, y]}, " end, 0, ", list, ")"]},
     {function, ["(fun Loop(0, ", y, ") -> ", y, "; Loop(", x, ", ", y, ") -> Loop(", x, " - 1, ", {carried, [x, y]}, ") end)(",
                 int, " band 7, ", int, ")"]},
     {module, ["?CALLEE:fold(", function, ", ", list, ")"]},
     {map, ["maps:fold(fun(_, ", x, ", ", y, ") when is_integer(", x, ") -> ", x, " + ", y, "; (_, _, ", y, ") -> ", y, " end, 0, ", map, ")"]}];
looping(float) ->
    [{float, ["lists:foldl(fun(", x, ", ", y, ") -> ", y, " * 0.5 + ", {each, [x], float}, " end, ", float, ", ", list, ")"]}];
looping(bool) -> [{list, ["lists:", {"any", "all"}, "(fun(", x, ") -> ", {each, [x], bool}, " end, ", list, ")"]}];
looping(list) ->
    [{list, ["[", {each, [x], int}, " || ", x, " <- ", list, "]"]},
     {list, ["[", {each, [x], int}, " || ", x, " <- ", list, ", ", {each, [x], bool}, "]"]},
     {list, ["[", {each, [x, y], int}, " || ", x, " <- ", list, ", ", y, " <- [1, ", x, "]]"]},
     {function, ["lists:map(", function, ", ", list, ")"]},
     {list, ["lists:map(fun(", x, ") -> ", {each, [x], int}, " end, ", list, ")"]},
     {list, ["lists:filter(fun(", x, ") -> ", {each, [x], bool}, " end, ", list, ")"]},
     {tagged, ["[", x, " || {ok, ", x, "} <- [", tagged, ", ", tagged, "]]"]},
     {bits, ["[", {each, [x], int}, " || <<", x, {":5", "", ":16/little", ":61", ":64/signed", "/utf8"}, ">> <= ", bits, "]"]}]
    ++ since(28, [{list, ["[", {each, [x, y], int}, " || ", x, " <- [1, 2] && ", y, " <:- [", int, ", ", int, {"]]", "]]", "]]", "]]", ", 3]]"}]}]);
looping(bits) ->
    [{bits, ["<< <<(", {each, [x], int}, ")", {"", ":12", ":32/little"}, ">> || ", x, " <- ", list, ">>"]},
     {bits, ["<< <<(", {each, [x], int}, ")", {"", ":3", ":16"}, ">> || <<", x, {"", ":7", "/utf8"}, ">> <= ", bits, ">>"]}];
looping(map) ->
    [{map, ["(#{", x, " => ", {each, [x], int}, " || ", x, " <- ", list, "})#{a => 1}"]},
     {map, ["#{", y, " => ", x, {" + 1", " bsl 30"}, " || ", y, " := ", x, " <- ", map, ", is_integer(", x, ")}"]}];
looping(tuple) ->
    [{tuple, ["lists:foldl(fun(", x, ", {", y, ", _}) -> {", {carried, [x, y]}, ", ", y, "} end, {0, 0}, ", list, ")"]}];
looping(_) -> [].

segments() ->
    [[int], [int], [int, ":", {"1", "4", "7", "16", "24", "32", "56", "59", "60", "61", "64", "72"}, {"", "", "/little"}],
     [int, ":", {"16", "32", "64"}, {"", "/little", "/native"}], [int, ":(", int, " band ", {"63", "7"}, ")", {"", "/little", "/unit:3"}],
     [number, {"/float", "/float-little", ":32/float", ":16/float"}], [float, ":(16 bsl (", int, " band 1))/float"],
     [bits, {"/bits", "/bits", "/binary", ":1/binary", ":3/bits"}],
     ["(", int, " band ", {"127", "16#7FFF", "16#FFFFF"}, ")", {"/utf8", "/utf8", "/utf16", "/utf16-little", "/utf32", "/utf32-little"}],
     [{"\"a\"", "\"long enough\"", "0:3"}]].
