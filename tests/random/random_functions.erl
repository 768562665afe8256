%% Functions: a program's entry, the helpers and loops that it calls, and those that programs share.
%%
%% A helper is written when a call to it is made, and kept in the process dictionary.
-module(random_functions).
-export([program/1, shared/1, call/3]).
-import(random_choice, [pick/1, weighted/1, one_in/1, some/2, text/2, commas/1, fresh/1, names/1, since/2]).
-import(random_expressions, [expression/3, leaf/2, guard/1, type/0, favoured_types/0, favours/1, bounded_int/1, loops/1]).
-import(random_control, [body/4]).

-define(THEMES, [int, int, int, float, float, number, bits, bits, list, list, tuple, tagged, map, map, record, function,
                 function, module, effect, exception, exception, message]).

start(Seed, Theme, Helpers) ->
    rand:seed(exsss, Seed),
    [put(Key, Value) || Key := Value <- #{variables => 1, theme => Theme(), helpers_left => Helpers, long => false,
                                          functions => [], exports => [], reusable => []}].

%% The entry is called pSEED, and its helpers pSEED_N.
program(Seed) ->
    Theme = fun() ->
        [Feature || one_in(25), Feature <- [reload, module]] ++ some(3, fun() -> pick(?THEMES ++ since(29, [native])) end)
    end,
    start(Seed, Theme, 4),
    Name = text("p~b", [Seed]),
    put(program, Name),
    put(long, one_in(40)),
    Parameters = [fresh(Type) || Type <- [count, int | parameter_types()], Type =/= native],
    Main = fun(Scope) ->
        {Type, Result} = Variable = fresh(type()),
        Value = case favours(reload) orelse not one_in(8) of
            true -> helper(Type, pick(loop_shapes()), Scope);
            false -> expression(Type, 3, Scope)
        end,
        Last = fun(Inner) -> ["{", names((Inner -- Parameters) ++ [Kept || Kept <- tl(Parameters), one_in(4)]), "}"] end,
        [Result, " = ", Value, ",\n    ", body(pick([0, 1, 2]), 2, [Variable | Scope], Last)]
    end,
    Entry = [head(Name, [], Parameters), body(pick([0, 0, 1]), 2, Parameters, Main), ".\n"],
    #{seed => Seed, source => [Entry | get(functions)], exports => [{Name, length(Parameters)} | get(exports)],
      inputs => random_values:inputs([Type || {Type, _} <- Parameters])}.

%% What each `module' exports. Each version computes something else.
shared(Seed) ->
    start(Seed, fun() -> [int, float] end, 0),
    Version = integer_to_list(rand:uniform(1000)),
    Int = fun(Names) -> random_expressions:pure(int, [{int, Name} || Name <- Names]) end,
    ["id(X) -> X.\n",
     "step(X) ->\n    ", Int(["X"]), " + ", Version, ".\n",
     "late(X) when X =:= 2 -> ", pick(["0.5", "1 bsl 59", "-1 bsl 63"]), ";\nlate(X) ->\n    step(X) band 255.\n",
     "scale(F, X) ->\n    ", random_expressions:pure(float, [{float, "F"}, {int, "X"}]), ".\n",
     "pair(X, Any) ->\n    ", pick(["{step(X), Any}", ["{X, {", Version, ", [literal]}}"], "{X, Any, X}"]), ".\n",
     "closure(Y) ->\n    fun(X) -> ", Int(["X", "Y"]), " end.\n",
     "call(Fun, X) ->\n    Y = Fun(X),\n    step(Y) - ?MODULE:step(X).\n",
     "fold(Fun, [X | Rest]) ->\n    Y = Fun(X),\n    Y + ", pick(["", "?MODULE:"]), "fold(Fun, Rest);\nfold(_, []) -> ", Version, ".\n",
     "fail(Reason) ->\n    ", pick(["throw", "throw", "error"]), "(Reason).\n",
     "spin(0, _, Sum) -> Sum;\n",
     "spin(N, How, Sum) ->\n    ", pick(["", "?MODULE:"]), "spin(N - 1, How, Sum + change(N =:= 3, How, N) + ?MODULE:step(N)).\n",
     "change(false, _, X) -> step(X);\n",
     "change(true, How, X) ->\n    Y = random_support:change(?MODULE, How),\n    Y + step(X) - ?MODULE:step(X).\n"].

%% A call to a new helper, or to an earlier one that does not loop.
call(Type, Depth, Scope) ->
    case {[Helper || {Gives, _, _} = Helper <- get(reusable), Gives =:= Type], get(helpers_left)} of
        {[{_, Name, Types} | _], _} -> [Name, "(", commas([leaf(Wanted, Scope) || Wanted <- Types]), ")"];
        {[], Left} when Left =< 0 -> expression(Type, Depth, Scope);
        {[], _} -> helper(Type, pick([clauses, clauses, several | [pick(loop_shapes()) || loops(Scope) < 2]]), Scope)
    end.

parameter_types() -> [int | favoured_types()] ++ [type() || one_in(2)].

loop_shapes() ->
    [down, down, up, mutual, list, building, nested] ++ [bits || favours(bits), _ <- lists:seq(1, 8)]
    ++ [Shape || favours(list), Shape <- [list, building, building]].

helper(Type, Shape, Scope) ->
    Name = text("~s_~b", [get(program), put(helpers_left, get(helpers_left) - 1)]),
    Many = case one_in(15) of true -> [pick([int, float, type()]) || _ <- lists:seq(1, 7 + rand:uniform(5))]; false -> [] end,
    Parameters = [fresh(Wanted) || Wanted <- [Type | parameter_types()] ++ Many],
    Marks = [Mark || {mark, _} = Mark <- Scope],
    {Leading, Clauses, Around} = shape(Shape, Name, Type, Parameters, Marks, Scope),
    put(functions, [[lists:join(";\n", Clauses), ".\n"] | get(functions)]),
    Arguments = Leading ++ [expression(Wanted, pick([-1, -1, 0, 1]), Scope) || {Wanted, _} <- Parameters],
    Exported = one_in(3),
    put(exports, [{Name, length(Arguments)} || Exported] ++ get(exports)),
    Around([["?MODULE:" || Exported, one_in(2)], Name, "(", commas(Arguments), ")"]).

head(Name, Leading, Parameters) -> head(Name, Leading, Parameters, []).

%% Type tests tell the Erlang compiler enough to use its float and typed instructions.
head(Name, Leading, Parameters, Guards) ->
    Tests = Guards ++ [Test || Parameter <- Parameters, Test <- type_test(Parameter), one_in(3)],
    [Name, "(", commas(Leading ++ [names(Parameters)]), ")", [[" when ", commas(Tests)] || Tests =/= []], " ->\n    "].

type_test({record, Name}) -> [["is_record(", Name, ", r)"]];
type_test({Type, Name}) ->
    Tests = #{int => "integer", float => "float", number => "number", bool => "boolean", bits => "bitstring",
              list => "list", tuple => "tuple", map => "map", function => "function", module => "atom"},
    [["is_", map_get(Type, Tests), "(", Name, ")"] || is_map_key(Type, Tests)].

%% Gives the arguments that come before the parameters, the clauses, and what turns the call into a Type.
shape(clauses, Name, Type, Parameters, Marks, Scope) ->
    Matched = type(),
    Inner = Parameters ++ [{mark, loop}, {mark, loop} | Marks],
    Clause = fun() ->
        {Pattern, Bound} = random_patterns:pattern(Matched, []),
        [head(Name, [Pattern], Parameters, [guard(Bound ++ Inner) || one_in(3)]), expression(Type, 2, Bound ++ Inner)]
    end,
    Clauses = some(2, Clause) ++ [[Name, "(_, ", names(Parameters), ") ->\n    ", expression(Type, 1, Inner)] || not one_in(10)],
    put(reusable, [{Type, Name, [Matched | [Wanted || {Wanted, _} <- Parameters]]} | get(reusable)]),
    {[expression(Matched, 0, Scope)], Clauses, fun(Call) -> Call end};
shape(several, Name, Type, Parameters, Marks, Scope) ->
    Results = [fresh(Type) | some(2, fun() -> fresh(type()) end)],
    {Open, Close} = pick([{"{", "}"}, {"{ok, ", "}"}, {"[", "]"}]),
    Values = commas([expression(Wanted, pick([1, 2]), Parameters ++ Marks) || {Wanted, _} <- Results]),
    Around = fun(Call) -> ["case ", Call, " of ", Open, names(Results), Close, " -> ", expression(Type, 1, Results ++ Scope), " end"] end,
    {[], [[head(Name, [], Parameters), Open, Values, Close]], Around};
shape(Shape, Name, Type, Parameters, Marks, Scope) ->
    Inner = Parameters ++ [{mark, loop} | Marks],
    {Leading, Steps, Last} = iteration(Shape, Scope),
    Again = fun(Callee, Next, Within) ->
        [Callee, "(", commas(Next ++ [carried(Parameter, Parameters, Within) || Parameter <- Parameters]), ")"]
    end,
    Recur = fun(Next) -> fun(Within) -> recursion(Shape, Name, Type, fun(Callee) -> Again(Callee, Next, Within) end, Within) end end,
    Clauses = [[head(Name, Patterns, Parameters, Guards), step(Bound ++ Inner, length(Steps), Recur(Next))]
               || {Patterns, Guards, Bound, Next} <- Steps],
    End = [Name, "(", commas(Last ++ [names(Parameters)]), ") ->\n    "],
    [{_, Result} | Others] = Parameters,
    Keep = ["put(state, {", names([Kept || Kept <- Others, not one_in(4)]), "}), "],
    case Shape of
        building ->
            Built = fresh(list),
            Around = fun(Call) -> ["begin ", element(2, Built), " = ", Call, ", put(built, ", element(2, Built), "), ",
                                   expression(Type, 1, [Built | Scope]), " end"] end,
            {Leading, Clauses ++ [[End, Keep, pick(["[]", "[]", leaf(list, Inner)])]], Around};
        mutual ->
            Other = [fresh(Wanted) || {Wanted, _} <- Parameters],
            Within = [{counter, "N"} | Other] ++ [{mark, loop} | Marks],
            Back = [Name, "(N, ", commas([carried(Parameter, Other, Within) || Parameter <- lists:sublist(Other, 1)] ++ [names(tl(Other))]), ")"],
            put(functions, [[head([Name, "_back"], ["N"], Other), Back, ".\n"] | get(functions)]),
            {Leading, Clauses ++ [[End, Keep, Result]], fun(Call) -> Call end};
        _ -> {Leading, Clauses ++ [[End, Keep, Result]], fun(Call) -> Call end}
    end.

step(Scope, Clauses, Recur) ->
    case favours(reload) of
        true ->
            {_, Name} = Variable = fresh(int),
            [Name, " = ", random_control:reload(int, 1, Scope), ",\n    ", Recur([Variable | Scope])];
        false -> body(case Clauses of 1 -> pick([0, 1, 1, 2]); _ -> pick([0, 1]) end, 2, Scope, Recur)
    end.

%% Gives the first arguments; for each clause that goes on, its patterns, guards, variables and next arguments;
%% and the patterns of the last clause.
iteration(up, Scope) ->
    From = pick(["0", "1", text("(~b)", [random_values:edge() - rand:uniform(4)])]),
    By = pick(["1", "1", "3", "(1 bsl 57)"]),
    {[From, [From, " + ", By, " * ", count(Scope)]], [{["I", "End"], ["I < End"], [{int, "I"}], [["I + ", By], "End"]}], ["_", "_"]};
iteration(list, Scope) ->
    Step = fun(Guards) -> {["[H | T]"], Guards, [{int, "H"}], ["T"]} end,
    List = case lists:keymember(list, 1, Scope) andalso not one_in(4) of
        true -> leaf(list, Scope);
        false -> ["lists:seq(1, ", count(Scope), ")", [[" ++ ", expression(list, 0, Scope)] || one_in(2)]]
    end,
    {[List], [Step([guard([{int, "H"}])]) || one_in(3)] ++ [Step([])], [pick(["[]", "[]", "_"])]};
iteration(bits, Scope) ->
    Step = fun() ->
        {Segments, Bound} = random_patterns:segments([]),
        {[["<<", Segments, ", Rest/", pick(["bits", "bits", "binary"]), ">>"]], [guard(Bound) || one_in(4)],
         Bound ++ [{bits, "Rest"} || one_in(5)], ["Rest"]}
    end,
    {[expression(bits, 0, Scope)], some(2, Step) ++ [{["<<_, Rest/bits>>"], [], [], ["Rest"]} || one_in(3)], [pick(["_", "<<_/bits>>"])]};
iteration(Shape, Scope) when Shape =:= building; Shape =:= nested -> iteration(pick([down, list, list | [bits || favours(bits)]]), Scope);
iteration(_, Scope) -> {[count(Scope)], [{["N"], [pick(["N > 0", "N =/= 0"])], [{counter, "N"}], ["N - 1"]}], ["_"]}.

%% Only the outermost loop is long.
count(Scope) ->
    case {loops(Scope), lists:keyfind(count, 1, Scope)} of
        {0, {count, Name}} -> Name;
        _ -> ["(", leaf(int, Scope), " band 3)"]
    end.

recursion(mutual, Name, _, Again, _) -> Again([Name, "_back"]);
recursion(building, Name, _, Again, Scope) ->
    Element = expression(int, pick([1, 1, 2]), Scope),
    case rand:uniform(6) of
        1 -> ["Tail = ", Again(Name), ",\n    [", Element, " | Tail]"];
        2 -> ["[", Element, ", ", leaf(int, Scope), " |\n    ", Again(Name), "]"];
        3 -> ["if ", guard(Scope), " -> [", Element, " |\n    ", Again(Name), "];\n    true -> ", Again(Name), " end"];
        _ -> ["[", Element, " |\n    ", Again(Name), "]"]
    end;
recursion(nested, Name, Type, Again, Scope) ->
    {_, Result} = Variable = fresh(Type),
    Call = case one_in(4) of
        true -> ["try ", Again(Name), " catch throw:_ -> ", random_values:constant(Type), " end"];
        false -> Again(Name)
    end,
    [Result, " = ", Call, ",\n    ", carried(Variable, [Variable], [Variable | Scope])];
recursion(_, Name, _, Again, _) -> Again(Name).

%% The next value of a loop's parameter. It grows by a bounded amount, and may change its type near the end.
carried({Type, Name} = Parameter, Parameters, Scope) ->
    Changes = Parameter =:= hd(Parameters) orelse rand:uniform(length(Parameters)) =< 2,
    Next = case Changes of
        true -> grown(Parameter, Scope);
        false -> pick([Name, Name | [Other || {Same, Other} <- Parameters, Same =:= Type]])
    end,
    Odd = case lists:member(Type, [function, module]) of true -> 2; false -> 8 end,
    case [Counter || {counter, Counter} <- Scope, Changes, one_in(Odd)] of
        [Counter | _] -> ["case ", Counter, " of ", pick(["2", "7"]), " -> ", random_values:odd_constant(Type), "; _ -> ", Next, " end"];
        [] -> Next
    end.

grown({Type, Name}, Scope) ->
    Int = fun() -> bounded_int(expression(int, pick([0, 1]), Scope)) end,
    Float = fun(Old) -> ["(", Old, pick([" * 0.5 + ", " * 1.0 - ", " / 3 + ", " * -1.0 * "]), expression(float, pick([0, 1]), Scope), ")"] end,
    Sum = fun(Old) -> pick([[Old, pick([" + ", " - ", " bxor "]), Int()], bounded_int(["(", Old, " * 31 + ", expression(int, 1, Scope), ")"]),
                            [Old, pick([" + ", " - "]), magnitude(int)]]) end,
    case {Type, get(long)} of
        {int, _} -> Sum(Name);
        {float, _} -> Float(Name);
        {number, _} -> [Name, pick([" + ", " - "]), pick([Int(), magnitude(number)])];
        {bool, _} -> expression(bool, 1, Scope);
        {list, false} -> ["[", Int(), " | ", Name, "]"];
        {list, true} -> ["[", Int(), " | lists:sublist(", Name, ", 2)]"];
        {bits, false} ->
            Segment = fun(bits) -> random_values:constant(bits); (Other) -> leaf(Other, Scope) end,
            ["<<", Name, pick(["/bits, ", "/bits, ", "/binary, "]), random_expressions:segments(Segment), ">>"];
        {tuple, _} -> pick([["{", Sum(["element(1, ", Name, ")"]), ", ", Int(), "}"], ["setelement(1, ", Name, ", ", Int(), ")"]]);
        {tagged, _} -> ["if ", guard(Scope), " -> {ok, ", Int(), "}; true -> ", Name, " end"];
        {map, _} -> [Name, pick([["#{a := ", Sum(["map_get(a, ", Name, ")"])], ["#{", leaf(int, Scope), " band 63 => ", Int()]]), "}"];
        {record, _} -> [Name, "#r{", pick([["i = ", Sum([Name, "#r.i"])], ["f = ", Float([Name, "#r.f"]), ", i = ", Int()]]), "}"];
        {native, _} -> [Name, "#n{i = ", Sum([Name, "#n.i"]), "}"];
        _ -> Name
    end.

%% The Erlang compiler's range analysis may not end if a loop adds a negative constant.
magnitude(Type) -> ["abs(", random_values:constant(Type), ")"].
