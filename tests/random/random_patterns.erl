%% Patterns. Each comes with the variables that it binds, and may use those of the scope.
-module(random_patterns).
-export([pattern/2, likely/2, segments/1]).
-import(random_choice, [pick/1, one_of/1, some/2, commas/1, fresh/1]).
-import(random_values, [constant/1, key/0]).

pattern(any, Scope) -> pattern(random_values:data_type(), Scope);
pattern(number, Scope) -> pattern(pick([int, float]), Scope);
pattern(bits, Scope) ->
    {Segments, Bound} = segments(Scope),
    {Tail, Rest} = fill(pick([[], [", _/bits"], [", _/binary"], [", ", bits, "/bits"], [", ", bits, "/binary"]])),
    {["<<", Segments, Tail, ">>"], Rest ++ Bound};
pattern(Type, Scope) -> fill(pick(forms(Type, known_int(Scope)))).

%% Mostly a pattern that values of the type match.
likely(Type, Scope) ->
    case lists:member(Type, [tuple, record, map, tagged, native]) of
        true -> fill(hd(forms(Type, known_int(Scope))));
        false -> pick([pattern(Type, Scope), fill([Type]), fill([Type])])
    end.

%% A type stands for a new variable.
fill(Form) ->
    Part = fun(Type, Bound) when is_atom(Type) -> {_, Name} = Variable = fresh(Type), {Name, [Variable | Bound]};
              (Text, Bound) -> {Text, Bound}
           end,
    lists:mapfoldl(Part, [], Form).

known_int(Scope) -> pick([integer_to_list(rand:uniform(9)) | [Name || {int, Name} <- Scope]]).

forms(int, Known) -> [[integer_to_list(rand:uniform(8) - 2)], [integer_to_list(rand:uniform(4))], [constant(int)], [Known]];
forms(list, Known) ->
    [["[]"], ["[", int, "]"], ["[", int, " | ", list, "]"], ["[_, ", int, " | ", list, "]"], ["[", int, " | _]"],
     ["[_ | ", list, "]"], ["[", Known, " | _]"]];
forms(tuple, Known) ->
    [["{", int, ", ", any, "}"], ["{", int, ", _, ", any, "}"], ["{", int, ", _, _, _}"], ["{", Known, ", ", any, "}"],
     ["{_, {", int, ", _}}"]];
forms(tagged, _) -> [["{ok, ", int, "}"], ["{ok, ", int, "}"], ["{error, ", atom, "}"], ["none"], ["{pair, ", int, ", ", float, "}"]];
forms(map, Known) ->
    [["#{a := ", int, "}"], ["#{a := ", int, ", ", key(), " := ", int, "}"], ["#{", key(), " := _}"], ["#{", Known, " := ", int, "}"],
     ["#{a := ", int, ", b := ", int, ", c := ", int, "}"], ["#{a := ", Known, "}"]];
forms(record, Known) -> [["#r{i = ", int, ", l = ", list, "}"], ["#r{f = ", float, ", any = ", any, "}"], ["#r{i = ", Known, "}"]];
forms(native, _) -> [["#n{i = ", int, ", f = ", float, "}"], ["#_{i = ", int, "}"], ["#?MODULE:n{i = ", int, "}"], ["#n{i = 1}"]];
forms(Type, _) when Type =:= function; Type =:= module -> [[Type]];
forms(Type, _) -> [[constant(Type)]].

%% The first segments of a binary.
segments(Scope) ->
    {Texts, Bound} = lists:unzip(some(3, fun() -> segment(Scope) end)),
    {commas(Texts), lists:append(Bound)}.

segment(Scope) ->
    Size = pick(["1", "3", "8", "8", "8", "13", "16", "32", "56", "59", "60", "61", "64", "80", ["(", known_int(Scope), " band 31)"],
                 known_int(Scope)]),
    one_of([
        fun() -> fill([int]) end,
        fun() -> fill([int, ":", Size, pick(["", "", "/signed", "/little", "/little-signed"])]) end,
        fun() -> fill([int, ":", Size]) end,
        fun() -> fill([pick([int, int, "_"]), pick(["/utf8", "/utf8", "/utf16", "/utf16-little", "/utf32"])]) end,
        fun() -> fill([pick([float, float, "_"]), pick(["/float", ":32/float-little", ":16/float"])]) end,
        fun() -> fill([bits, pick([[":", Size, "/bits"], ":2/binary"])]) end,
        fun() -> fill(["_:", Size]) end,
        fun() -> fill([pick(["0", "1", "97", "255", "0:1", "1:1", "0:4", "\"aa\"", "0:40", "\"aaaaaaaaa\""])]) end,
        fun() ->
            {_, Length} = Variable = fresh(int),
            {Text, Bound} = fill([Length, ":3, " | pick([[bits, ":", Length, "/binary"], [int, ":", Length]])]),
            {Text, [Variable | Bound]}
        end
    ]).
