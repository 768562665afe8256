%% Expressions are made for a type, so that most succeed, and now and then for the wrong one.
%%
%% A scope is a list of {Type, Name}. It also holds marks, which pass into the functions that are called:
%% {mark, loop} for each enclosing loop, and {mark, {catches, Type}} for each enclosing handler.
-module(random_expressions).
-export([expression/3, pure/2, leaf/2, guard/1, bounded_int/1, type/0, favoured_types/0, favours/1, loops/1, segments/1, clause/3]).
-import(random_choice, [pick/1, weighted/1, one_in/1, some/2, commas/1, fresh/1]).
-import(random_values, [constant/1, data_type/0]).

%% A type, mostly one of those that this program favours.
type() ->
    case favoured_types() of
        [_ | _] = Types -> weighted([{6, pick(Types)}, {2, int}, {1, data_type()}]);
        [] -> pick([int, data_type()])
    end.

favoured_types() -> lists:usort(get(theme)) -- [effect, exception, message, reload].

favours(Feature) -> lists:member(Feature, get(theme)).

loops(Scope) -> length([loop || {mark, loop} <- Scope]).

%% Mostly a variable, and mostly a recent one.
leaf(any, Scope) ->
    Types = [Type || {Type, _} <- Scope, not lists:member(Type, [mark, function, module, native, reason, count, counter])],
    case pick([data_type() | Types]) of
        any -> variable([any], int, Scope);
        Type -> leaf(Type, Scope)
    end;
leaf(number, Scope) -> variable([number, int, float], number, Scope);
leaf(int, Scope) -> variable([int, counter], int, Scope);
leaf(Type, Scope) -> variable([Type], Type, Scope).

variable(Types, Otherwise, Scope) ->
    Names = [Name || {Type, Name} <- Scope, lists:member(Type, Types)],
    case Names =:= [] orelse one_in(10) of
        true -> constant(Otherwise);
        false -> lists:nth(min(rand:uniform(length(Names)), rand:uniform(length(Names))), Names)
    end.

expression(any, Depth, Scope) when Depth > 0 -> expression(data_type(), Depth - 1, Scope);
expression(Type, Depth, Scope) ->
    case rand:uniform(300) of
        1 -> ["(id(", random_values:odd_constant(Type), "))"];
        N when Depth =< 0; N < 20 -> leaf_or_form(Type, Depth, Scope);
        N when N < 110, Depth > 1; N < 45 -> enclosed(random_control:control(Type, Depth - 1, Scope));
        _ -> form(Type, Depth, Scope)
    end.

%% A constant would let the Erlang compiler fold the operation away.
leaf_or_form(Type, Depth, Scope) ->
    case Depth < -1 orelse lists:member(Type, [any, number, atom]) orelse lists:keymember(Type, 1, Scope) of
        true -> leaf(Type, Scope);
        false -> form(Type, min(Depth, 0), Scope)
    end.

form(Type, Depth, Scope) ->
    Looping = [Form || Depth > 0, loops(Scope) < 2, Form <- random_forms:looping(Type)],
    Make = fun(Inner, Bound) -> expression(Inner, Depth - 1, Bound ++ Scope) end,
    enclosed(fill(favoured(Looping ++ random_forms:plain(Type), Scope), Make, Scope)).

favoured(Forms, Scope) ->
    Weight = fun(Topic) ->
        case {favours(Topic), Topic} of
            {true, _} -> 30;
            {false, native} -> 0;
            {false, int} -> 8;
            {false, _} -> case lists:keymember(Topic, 1, Scope) of true -> 8; false -> 1 end
        end
    end,
    weighted([{Weight(Topic), Form} || {Topic, Form} <- Forms]).

%% Line breaks give the operations lines of their own in stack traces.
enclosed(Text) -> [pick(["", "\n      "]), "(", Text, ")"].

fill(Form, Make, Scope) ->
    Own = #{Letter => fresh(int) || Letter <- [x, y], lists:member(Letter, Form)},
    Seeing = fun(Letters) -> [map_get(Letter, Own) || Letter <- Letters] ++ [{mark, loop}] end,
    Part = fun(Letter) when is_map_key(Letter, Own) -> element(2, map_get(Letter, Own));
              (key) -> pick([random_values:key(), random_values:key(), leaf(pick([int, atom]), Scope)]);
              (segments) -> segments(fun(Type) -> Make(Type, []) end);
              (Type) when is_atom(Type) -> Make(Type, []);
              ({each, Letters, Type}) -> Make(Type, Seeing(Letters));
              ({carried, Letters}) -> bounded_int(Make(int, Seeing(Letters)));
              (Choices) when is_tuple(Choices) -> pick(tuple_to_list(Choices));
              (Text) -> Text
           end,
    lists:map(Part, Form).

segments(Make) ->
    commas(some(3, fun() -> fill(pick(random_forms:segments()), fun(Type, _) -> ["(", Make(Type), ")"] end, []) end)).

bounded_int(Text) ->
    Bound = pick([" rem 1000003", " band 16#FFFF", " band 16#FFFFFFFF", " rem (1 bsl 59)", " band (1 bsl 60 - 1)",
                  " rem (1 bsl 62)", " band (1 bsl 64 - 1)"]),
    ["(", Text, Bound, ")"].

guard(Scope) ->
    Test = fun() -> guard_expression(bool, pick([1, 1, 1, 2]), Scope) end,
    (weighted([{6, Test}, {1, fun() -> [Test(), pick([", ", "; "]), Test()] end},
               {2, fun() -> range(Scope) end}, {1, fun() -> late(Scope) end}]))().

%% An expression that calls nothing.
pure(Type, Scope) -> guard_expression(Type, 2, Scope).

guard_expression(Type, Depth, Scope) ->
    case [Form || Depth > 0, Form <- random_forms:guard(Type)] of
        [] -> leaf(Type, Scope);
        Forms -> ["(", fill(favoured(Forms, Scope), fun(Inner, _) -> guard_expression(Inner, Depth - 1, Scope) end, Scope), ")"]
    end.

range(Scope) ->
    Int = leaf(int, Scope),
    [["is_integer(" ++ [Int, "), "] || not one_in(3)], Int, pick([" >= 0", " > 0", [" > ", constant(int)]]), ", ",
     Int, pick([" < ", " =< "]), integer_to_list(abs(random_values:edge()))].

%% True near the end of a loop.
late(Scope) -> [variable([counter], int, Scope), " =:= ", integer_to_list(rand:uniform(3))].

%% The pattern and guard of a clause, and what it binds.
clause(Type, GuardOneIn, Scope) ->
    {Pattern, Bound} = random_patterns:pattern(Type, Scope),
    {Pattern, [[" when ", guard(Bound ++ Scope)] || one_in(GuardOneIn)], Bound}.
