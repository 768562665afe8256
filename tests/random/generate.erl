%% Writes random differential tests: escript generate.erl FOLDER FIRST_SEED COUNT
%%
%% Expressions are made for a type, so that most succeed, and now and then for the wrong one.
%% A scope is a list of {Type, VariableName}.
-module(generate).
-export([main/1]).

-define(TYPES, [int, int, int, int, float, float, bool, bits, list, tuple, map, record]).
-define(OPTIONS, ["", "", "", " +inline", " +no_type_opt", " +no_ssa_opt", " +no_copt +no_postopt", " +no_bsm_opt"]).
-define(FUNCTIONS, 12).

main([Folder, First, Count]) ->
    Seeds = lists:seq(list_to_integer(First), list_to_integer(First) + list_to_integer(Count) - 1),
    [ok = file:write_file(filename:join(Folder, text("random_~b.erl", [Seed])), module(Seed)) || Seed <- Seeds].

text(Format, Arguments) -> lists:flatten(io_lib:format(Format, Arguments)).
pick(List) -> lists:nth(rand:uniform(length(List)), List).
one_of(Makers) -> (pick(Makers))().
one_in(N) -> rand:uniform(N) =:= 1.
some(Most, Make) -> [Make() || _ <- lists:seq(1, rand:uniform(Most))].
commas(Items) -> lists:join(", ", Items).
names(Scope) -> commas([Name || {_, Name} <- Scope]).
fresh(Type) -> {Type, text("V~b", [put(variables, get(variables) + 1)])}.

module(Seed) ->
    rand:seed(exsss, Seed),
    put(variables, 0),
    put(helpers, []),
    Helpers = [function(text("helper~b", [N]), 1) || N <- lists:seq(1, 3)],
    put(helpers, [Signature || {Signature, _} <- Helpers]),
    All = Helpers ++ [function(text("f~b", [N]), 3) || N <- lists:seq(1, ?FUNCTIONS)],
    Exports = [text(", ~s/~b", [Name, length(Types)]) || {{Name, Types}, _} <- All, one_in(2)],
    Calls = [["attempt(fun() -> ", Name, "(", commas([argument(Type) || Type <- Types]), ") end)"]
             || {{Name, Types}, _} <- All, _ <- lists:seq(1, 4)],
    ["%% erlc:", pick(?OPTIONS), text("\n-module(random_~b).\n", [Seed]), "-export([run/0, id/1", Exports, "]).\n",
     "-record(r, {i = 0, f = 0.0, l = [], any}).\n\n",
     "run() ->\n    [", lists:join(",\n     ", Calls), "].\n\n",
     "attempt(Fun) -> try Fun() catch Class:Reason -> {Class, Reason} end.\n\nid(X) -> X.\n\n",
     [Text || {_, Text} <- All]].

argument(count) -> text("~b", [rand:uniform(6)]);
argument(Type) -> pick([constant(Type), ["?MODULE:id(", constant(Type), ")"]]).

%%% Functions

function(Name, Depth) ->
    Scope = some(pick([3, 8, 16]), fun() -> fresh(pick(?TYPES)) end),
    Types = [Type || {Type, _} <- Scope],
    Guard = commas(["true" | [type_test(Variable) || Variable <- Scope, one_in(2)]]),
    Clause = fun(First, Body) -> [Name, "(", First, names(Scope), ") when ", Guard, " ->\n    ", Body] end,
    Result = fun(Inner) -> ["{", names([Variable || Variable <- Inner, not one_in(3)]), "}"] end,
    Again = fun(First, Inner) -> [Name, "(", First, ", ", commas([bounded(Type, Inner) || Type <- Types]), ")"] end,
    Body = fun(Most, Inner, Last) -> body(rand:uniform(Most), Depth, Inner, Last) end,
    {Leading, Clauses} = one_of([
        fun() -> {[], [Clause("", Body(8 * Depth, Scope, Result))]} end,
        fun() ->
            Recur = fun(Inner) -> pick([Again("N - 1", Inner), ["[", Again("N - 1", Inner), " | ", Result(Inner), "]"]]) end,
            {[count], [Clause("0, ", Result(Scope)), Clause("N, ", Body(3 * Depth, Scope, Recur))]}
        end,
        fun() ->
            Step = fun() ->
                {Segments, Bound} = segment_patterns([]),
                Recur = fun(Inner) -> Again("Rest", Inner) end,
                Clause(["<<", Segments, ", _:1, Rest/bits>>, "], body(1, 1, Bound ++ Scope, Recur))
            end,
            {[bits], some(4, Step) ++ [Clause("Rest, ", Result([{bits, "Rest"} | Scope]))]}
        end
    ]),
    {{Name, Leading ++ Types}, [lists:join(";\n", Clauses), ".\n\n"]}.

%% An argument that does not grow fast as a loop goes round.
bounded(record, Scope) -> ["(", leaf(record, Scope), ")#r{i = ", leaf(int, Scope), ", l = [", leaf(int, Scope), "]}"];
bounded(int, Scope) -> pick([leaf(int, Scope), ["(", expression(int, 1, Scope), " rem (1 bsl 62))"]]);
bounded(Type, Scope) when Type =:= float; Type =:= bool -> leaf(Type, Scope);
bounded(Type, Scope) -> leaf(Type, lists:nthtail(length(Scope) div 2, Scope)).

type_test({record, Name}) -> ["is_record(", Name, ", r)"];
type_test({Type, Name}) ->
    Tests = #{int => "integer", float => "float", bool => "boolean", bits => "bitstring"},
    ["is_", maps:get(Type, Tests, atom_to_list(Type)), "(", Name, ")"].

body(0, _, Scope, Last) -> Last(Scope);
body(Count, Depth, Scope, Last) ->
    {Statement, Bound} = statement(Depth, Scope),
    [Statement, ",\n    ", body(Count - 1, Depth, Bound ++ Scope, Last)].

statement(Depth, Scope) ->
    Bind = fun(Bound) -> commas([[Name, " = ", careful(Type, Depth, Scope)] || {Type, Name} <- Bound]) end,
    case one_in(8) of
        true ->
            Bound = some(5, fun() -> fresh(pick(?TYPES)) end),
            {["if ", guard(Scope), " -> ", Bind(Bound), "; true -> ", Bind(Bound), " end"], Bound};
        false ->
            Bound = [fresh(pick(?TYPES))],
            {Bind(Bound), Bound}
    end.

%% Deep expressions often fail, which would leave the rest of the function untested.
careful(Type, Depth, Scope) ->
    case one_in(2) of
        true -> expression(Type, 1, Scope);
        false -> ["try ", expression(Type, Depth, Scope), " catch _:_ -> ", leaf(Type, Scope), " end"]
    end.

%%% Expressions

constant(int) ->
    Edge = (1 bsl pick([7, 8, 16, 28, 31, 32, 56, 59, 60, 63, 64])) + pick([-1, 0, 1]),
    text("(~b)", [pick([1, 1, -1]) * pick([rand:uniform(4) - 1, rand:uniform(10), rand:uniform(1000), Edge])]);
constant(float) -> text("(~w)", [pick([rand:normal(), rand:normal() * 100, 2.0, -1.0e-25, 3.0e19, 1.0e30])]);
constant(bool) -> pick(["true", "false"]);
constant(bits) ->
    Bytes = [pick([0, 1, 97, 255, rand:uniform(255)]) || _ <- lists:seq(1, pick([0, 1, 3, 9, 20, 70]))],
    text("~w", [<<(list_to_binary(Bytes))/binary, 5:(pick([0, 0, 0, 3]))>>]);
constant(list) -> pick(["[]", ["[", commas(some(5, fun() -> constant(int) end)), "]"]]);
constant(tuple) -> ["{", constant(int), ", ", constant(pick(?TYPES)), "}"];
constant(map) ->
    Pairs = [text("~b => x", [N]) || N <- lists:seq(1, pick([0, 0, 2, 31]))],
    ["#{", commas([["a => ", constant(int)], [key(), " => 1"] | Pairs]), "}"];
constant(record) -> ["#r{i = ", constant(int), "}"].

key() -> pick(["b", "c", "1", "2", "1.0", "{k}", "<<\"k\">>", "[]", "18446744073709551616"]).

leaf(Wanted, Scope) ->
    case [Name || {Type, Name} <- Scope, Type =:= Wanted] of
        [_ | _] = Names -> pick([constant(Wanted) | [pick(Names) || _ <- lists:seq(1, 5)]]);
        [] -> constant(Wanted)
    end.

expression(Type, Depth, Scope) ->
    case rand:uniform(200) of
        1 -> ["?MODULE:id(", leaf(pick(?TYPES), Scope), ")"];
        N when Depth =< 0; N < 20 -> leaf(Type, Scope);
        N when N < 70 -> ["(", control(Type, Depth - 1, Scope), ")"];
        _ -> ["(", fill(pick(forms(Type)), fun(Inner) -> expression(Inner, Depth - 1, Scope) end), ")"]
    end.

%% In a form, an atom stands for an expression of that type and a tuple for one of its elements.
fill(Form, Make) ->
    Part = fun(any) -> Make(pick(?TYPES));
              (key) -> pick([key(), key(), ["(", Make(int), ")"]]);
              (segments) -> commas(some(4, fun() -> fill(pick(segments()), fun(Type) -> ["(", Make(Type), ")"] end) end));
              (Type) when is_atom(Type) -> Make(Type);
              (Choices) when is_tuple(Choices) -> pick(tuple_to_list(Choices));
              (Text) -> Text
           end,
    lists:map(Part, Form).

forms(int) ->
    [[int, " rem 1000003 * ", int], ["element(1, ", tuple, ")"], ["(", record, ")#r.i"], ["map_get(a, ", map, ")"],
     ["erlang:phash2(", any, ")"], ["lists:sum(", list, ")"], ["trunc(", float, ")"],
     [int, {" div ", " rem "}, "(", int, " bor 1)"], [int, {" bsl ", " bsr "}, "(", int, " rem 70)"] | guard_forms(int)];
forms(float) ->
    [[float, {" + ", " - ", " * ", " / "}, float], [float, {" + ", " * "}, float, {" - ", " * "}, float],
     [float, {" + ", " * "}, int], [int, " / 3"], ["-", float], ["math:sin(", float, ")"], ["(", record, ")#r.f"]];
forms(bool) -> [["lists:member(", int, ", ", list, ")"] | guard_forms(bool)];
forms(bits) -> [["<<", segments, ">>"], ["<<(", bits, ")/bits, ", segments, ">>"], ["<< <<X:12>> || X <- ", list, ">>"]];
forms(list) ->
    [["[", int, ", ", int, " | ", list, "]"], [list, " ++ ", list], ["lists:reverse(", list, ")"], ["(", record, ")#r.l"],
     ["[X || <<X:", {"3", "8", "16/little", "64/signed"}, ">> <= ", bits, "]"]];
forms(tuple) ->
    [["{", int, ", ", any, "}"], ["{", int, ", ", any, ", ", any, "}"], ["setelement(2, ", tuple, ", ", any, ")"]];
forms(map) ->
    [["#{a => ", int, ", ", key, " => ", any, "}"], ["(", map, ")#{a := ", int, "}"], ["(", map, ")#{", key, " => ", any, "}"],
     ["(", map, ")#{", key, " => ", any, ", a => ", int, "}"], ["maps:remove(", key, ", ", map, ")"]];
forms(record) ->
    [["#r{i = ", int, ", any = ", any, "}"], ["(", record, ")#r{f = ", float, "}"],
     ["(", record, ")#r{l = ", list, ", i = ", int, "}"]].

guard_forms(int) ->
    [[int, {" + ", " - "}, int], [int, {" + ", " - "}, int], [int, {" band ", " bor ", " bxor "}, int],
     [int, " band ", {"7", "255", "16#FFFFFFFF", "16#7FFFFFFFFFFFFFF"}], [{"-", "bnot ", "abs"}, "(", int, ")"],
     [int, {" div ", " rem ", " * "}, {"2", "3", "10", "256", "-7", "4294967297"}], [{"min(", "max("}, int, ", ", int, ")"],
     [int, {" bsl ", " bsr "}, {"1", "4", "31", "59"}], ["length(", list, ")"], [{"bit_size(", "byte_size("}, bits, ")"],
     ["tuple_size(", tuple, ")"], ["map_size(", map, ")"]];
guard_forms(bool) ->
    Order = {" < ", " >= ", " =< ", " == ", " /= ", " =:= ", " =/= "},
    [[int, Order, int], [int, Order, int], [any, Order, any], [float, Order, int], ["not ", bool],
     [bool, {" andalso ", " orelse ", " and ", " or ", " xor "}, bool], ["is_map_key(", key, ", ", map, ")"],
     [{"is_integer(", "is_number(", "is_binary(", "is_list(", "is_tuple(", "is_atom("}, any, ")"]].

segments() ->
    [[int], [int, ":", {"1", "4", "7", "16", "24", "32", "56", "61", "64", "72"}, {"", "", "/little"}],
     [int, ":(", int, " band 63)", {"", "/little"}], [float, {"/float", "/float-little"}], [bits, "/bits"],
     ["(", int, " band 16#7FFF)", {"/utf8", "/utf16", "/utf32-little"}], [{"\"a\"", "\"long enough\""}]].

guard(Scope) -> lists:join("; ", some(2, fun() -> guard_expression(bool, 2, Scope) end)).

guard_expression(Type, Depth, Scope) when Depth > 0, Type =:= int orelse Type =:= bool ->
    ["(", fill(pick(guard_forms(Type)), fun(Inner) -> guard_expression(Inner, Depth - 1, Scope) end), ")"];
guard_expression(Type, _, Scope) -> leaf(Type, Scope).

control(Type, Depth, Scope) ->
    In = fun(Bound) -> expression(Type, Depth, Bound ++ Scope) end,
    Of = fun(Other) -> expression(Other, Depth, Scope) end,
    Clauses = fun(Matched) ->
        Clause = fun() ->
            {Pattern, Bound} = pattern(Matched, Scope),
            [Pattern, [[" when ", guard(Bound ++ Scope)] || one_in(3)], " -> ", In(Bound), "; "]
        end,
        [some(pick([2, 2, 8]), Clause), "_ -> ", In([])]
    end,
    {Other, Name} = Variable = fresh(pick(?TYPES)),
    {_, Tag} = fresh(reference),
    Raise = fun() -> ["case ", Of(bool), " of true -> ", pick(["throw", "exit"]), "(", Of(Other), "); _ -> ", In([]), " end"] end,
    one_of([
        fun() -> ["case ", Of(Other), " of ", Clauses(Other), " end"] end,
        fun() -> ["case ", Of(bits), " of ", Clauses(bits), " end"] end,
        fun() -> ["if ", guard(Scope), " -> ", In([]), "; true -> ", In([]), " end"] end,
        fun() -> ["try ", Raise(), " catch throw:", Name, " -> ", In([Variable]), "; exit:_ -> ", In([]), " end"] end,
        fun() -> ["try ", Of(Other), " of ", Clauses(Other), " after put(last, ", Of(int), ") end"] end,
        fun() -> ["case catch ", Of(Other), " of {'EXIT', _} -> ", In([]), "; ", Name, " -> ", In([Variable]), " end"] end,
        fun() -> ["(?MODULE:id(fun(", Name, ") -> ", In([Variable]), " end))(", Of(Other), ")"] end,
        fun() -> ["lists:foldl(fun(", Name, ", _) -> ", In([{int, Name}]), " end, ", In([]), ", ", Of(list), ")"] end,
        fun() -> [pick(["?MODULE:id(", "id(", "(?MODULE:id(?MODULE)):id("]), In([]), ")"] end,
        fun() -> ["begin garbage_collect(self(), [{type, ", pick(["minor", "major"]), "}]), ", In([]), " end"] end,
        fun() ->
            ["begin ", Tag, " = make_ref(), self() ! {", Tag, ", ", Of(Other), "}, receive {", Tag, ", ", Name, "} when ",
             guard([Variable | Scope]), " -> ", In([Variable]), " after 0 -> ", In([]), " end end"]
        end
        | [fun() ->
               Arguments = [case T of count -> argument(T); _ -> leaf(T, Scope) end || T <- Types],
               ["begin ", Name, " = erlang:phash2(", Helper, "(", commas(Arguments), ")), ", In([{int, Name}]), " end"]
           end || {Helper, Types} <- lists:sublist(get(helpers), rand:uniform(3), 1)]
    ]).

%%% Patterns, each with the variables that it binds

pattern(Type, Scope) ->
    {_, Int} = Integer = fresh(int),
    {_, List} = Tail = fresh(list),
    case Type of
        int -> pick([{text("~b", [rand:uniform(12) - 3]), []}, {constant(int), []}, {leaf(int, Scope), []}]);
        bits -> {Segments, Bound} = segment_patterns(Scope), {["<<", Segments, pick(["", ", _/bits", ", _/bits", ", _/binary"]), ">>"], Bound};
        list -> pick([{"[]", []}, {["[", Int, "]"], [Integer]}, {["[_, ", Int, " | ", List, "]"], [Integer, Tail]}]);
        tuple -> {["{", Int, pick([", _", ", _, _", ", true", ", {_, _}"]), "}"], [Integer]};
        map -> {["#{a := ", Int, ", ", key(), " := _}"], [Integer]};
        record -> {["#r{i = ", Int, ", l = ", List, "}"], [Integer, Tail]};
        _ -> {constant(Type), []}
    end.

segment_patterns(Scope) ->
    {Texts, Bound} = lists:unzip(some(3, fun() -> segment_pattern(Scope) end)),
    {commas(Texts), lists:append(Bound)}.

segment_pattern(Scope) ->
    Size = pick(["1", "3", "8", "8", "8", "13", "16", "32", "56", "57", "64", "80", ["(", leaf(int, Scope), " band 31)"]]),
    Named = fun(Type, Rest) -> {_, Name} = Variable = fresh(Type), {[Name, Rest], [Variable]} end,
    one_of([
        fun() -> Named(int, [":", Size, pick(["", "/signed", "/little", "/little-signed"])]) end,
        fun() -> Named(int, [":", Size]) end,
        fun() -> Named(int, pick(["/utf8", "/utf16"])) end,
        fun() -> Named(float, pick(["/float", ":32/float-little", ":16/float"])) end,
        fun() -> Named(bits, [":", Size, "/bits"]) end,
        fun() -> {["_:", Size], []} end,
        fun() -> {pick(["0", "1", "97", "255", "0:1", "1:1", "0:4", "\"aa\"", "0:40"]), []} end
    ]).
