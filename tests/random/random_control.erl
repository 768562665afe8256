%% Expressions that branch, bind, call, raise, catch, receive or reload.
-module(random_control).
-export([control/3, body/4, reload/3]).
-import(random_choice, [pick/1, weighted/1, one_in/1, some/2, commas/1, fresh/1, names/1]).
-import(random_expressions, [expression/3, leaf/2, guard/1, type/0, favours/1]).

control(Type, Depth, Scope) ->
    If = fun(Feature, Weight, Otherwise) -> case favours(Feature) of true -> Weight; false -> Otherwise end end,
    Raising = case [Caught || {mark, {catches, Caught}} <- Scope] of [] -> If(exception, 3, 1); _ -> 20 end,
    Make = weighted([{12, fun match/3}, {6, fun branch/3}, {8, fun random_functions:call/3}, {2, fun opaque/3},
                     {Raising, fun raise/3}, {If(exception, 30, 4), fun handle/3}, {If(message, 30, 1), fun message/3},
                     {If(effect, 10, 1), fun effect/3}, {If(reload, 25, 0), fun reload/3}]),
    Make(Type, Depth, Scope).

%% Some statements, and then what Last makes of the scope after them.
body(0, _, Scope, Last) -> Last(Scope);
body(Count, Depth, Scope, Last) ->
    {Statement, Bound} = statement(Depth, Scope),
    [Statement, ",\n    ", body(Count - 1, Depth, Bound ++ Scope, Last)].

statement(Depth, Scope) ->
    Bind = fun(Bound, Deep) -> commas([[Name, " = ", expression(Type, Deep, Scope)] || {Type, Name} <- Bound]) end,
    case rand:uniform(16) of
        1 ->
            Bound = some(3, fun() -> fresh(type()) end),
            {["if ", guard(Scope), " -> ", Bind(Bound, 1), ";\n    true -> ", Bind(Bound, 0), " end"], Bound};
        2 ->
            Type = pick([tuple, record, map, type()]),
            {Pattern, Bound} = random_patterns:likely(Type, Scope),
            {[Pattern, " = ", expression(Type, Depth, Scope)], Bound};
        _ ->
            Bound = [fresh(type())],
            {Bind(Bound, Depth), Bound}
    end.

clauses(Matched, Type, Depth, Scope) ->
    Clause = fun() ->
        {Pattern, Guard, Bound} = random_expressions:clause(Matched, 4, Scope),
        [Pattern, Guard, " -> ", expression(Type, pick([0, Depth]), Bound ++ Scope)]
    end,
    Most = case Matched of int -> 6; _ -> 3 end,
    lists:join(";\n      ", some(Most, Clause) ++ [["_ -> ", leaf(Type, Scope)] || not one_in(12)]).

match(Type, Depth, Scope) ->
    Matched = pick([type(), type(), type(), any]),
    ["case ", expression(Matched, Depth, Scope), " of ", clauses(Matched, Type, Depth, Scope), " end"].

branch(Type, Depth, Scope) ->
    [Then, Else] = [expression(Type, Deep, Scope) || Deep <- [Depth, Depth - 1]],
    case rand:uniform(8) of
        1 ->
            {_, Name} = Variable = fresh(int),
            ["maybe {ok, ", Name, "} ?= ", expression(tagged, Depth, Scope), ", true ?= ", expression(bool, 1, [Variable | Scope]),
             ", ", Then, " else _ -> ", Else, " end"];
        N when N < 4 -> ["case ", expression(bool, Depth, Scope), " of true -> ", Then, "; false -> ", Else, " end"];
        _ -> ["if ", guard(Scope), " -> ", Then, [["; true -> ", Else] || not one_in(12)], " end"]
    end.

%% Hides a value from the Erlang compiler, but not from a compiler that inlines.
opaque(Type, Depth, Scope) ->
    Value = expression(Type, Depth, Scope),
    pick([["?MODULE:id(", Value, ")"], ["?CALLEE:id(", Value, ")"], ["(id(fun() -> ", Value, " end))()"],
          ["element(2, ?CALLEE:id({", leaf(any, Scope), ", ", Value, "}))"], ["hd(id([", Value, "]))"]]).

raise(Type, Depth, Scope) ->
    Thrown = hd([Caught || {mark, {catches, Caught}} <- Scope] ++ [int]),
    Reason = ["{", atom_to_list(Thrown), ", ", expression(Thrown, Depth - 1, Scope), "}"],
    Raise = weighted([{8, ["throw(", Reason, ")"]}, {2, ["error(", Reason, ")"]}, {1, ["exit(", Reason, ")"]},
                      {1, ["error(", Reason, ", [", leaf(any, Scope), "])"]}, {1, ["?CALLEE:fail(", Reason, ")"]}]),
    ["if ", guard(Scope), " ->\n      ", Raise, "; true -> ", expression(Type, Depth, Scope), " end"].

handle(Type, Depth, Scope) ->
    {Thrown, Value} = Variable = fresh(pick([int, type()])),
    [{_, Class}, {_, Reason}, {_, Stack}] = [fresh(reason) || _ <- [class, reason, stack]],
    Guarded = [{mark, {catches, Thrown}} | Scope],
    Body = fun(Of) ->
        case rand:uniform(3) of
            1 -> random_functions:call(Of, Depth, Guarded);
            2 -> raise(Of, Depth, Guarded);
            3 -> expression(Of, Depth + 1, Guarded)
        end
    end,
    Tagged = ["{", atom_to_list(Thrown), ", ", Value, "}"],
    Caught = ["throw:", Tagged, " -> ", expression(Type, Depth - 1, [Variable | Scope])],
    All = [Class, ":", Reason, ":", Stack, " -> "],
    Note = ["random_support:note(", Reason, ", ", Stack, "), ", leaf(Type, Scope)],
    Handlers = pick([Caught, [Caught, "; error:_ -> ", leaf(Type, Scope)], [Caught, "; ", All, Note], [All, Note],
                     ["_:_ -> ", leaf(Type, Scope)], [Caught, "; ", All, "erlang:raise(", Class, ", {again, ", Reason, "}, ", Stack, ")"]]),
    After = [" after ", order(Scope)],
    case rand:uniform(8) of
        1 -> ["try ", Body(Type), After, " end"];
        2 -> Other = type(), ["try ", Body(Other), " of ", clauses(Other, Type, Depth - 1, Scope), "\n      catch ", Handlers, " end"];
        3 ->
            {_, Result} = fresh(Type),
            ["case catch {value, ", Body(Type), "} of {value, ", Result, "} -> ", Result, ";\n      {'EXIT', {", Reason, ", [{_, _, _, _} | _] = ",
             Stack, "}} -> ", Note, "; _ -> ", leaf(Type, Scope), " end"];
        _ -> ["try ", Body(Type), "\n      catch ", Handlers, [After || one_in(6)], " end"]
    end.

%% Leaves a mark that depends on the order of evaluation.
order(Scope) -> ["put(order, erlang:phash2({get(order), ", leaf(any, Scope), "}))"].

effect(Type, Depth, Scope) ->
    Effect = weighted([{12, order(Scope)}, {1, "erlang:yield()"}, {1, "erlang:bump_reductions(1500)"},
                       {2, ["garbage_collect(self(), [{type, ", pick(["minor", "major"]), "}])"]},
                       {2, "random_support:note(here, element(2, process_info(self(), current_stacktrace)))"}]),
    ["begin ", Effect, ", ", expression(Type, Depth, Scope), " end"].

%% Each takes out the message that it sends.
message(Type, Depth, Scope) ->
    {Sent, Name} = Variable = fresh(type()),
    {_, Reference} = fresh(reference),
    {Start, Tag} = pick([{"", ["'", Reference, "'"]}, {[Reference, " = make_ref(), "], Reference}]),
    Taken = ["{", Tag, ", ", Name, "}"],
    Then = expression(Type, Depth, [Variable | Scope]),
    Receive = case rand:uniform(3) of
        1 -> [Taken, " -> ", Then, pick(["", " after 60000 -> error(lost)", " after id(infinity) -> error(lost)"])];
        2 -> [Taken, " when ", guard([Variable | Scope]), " -> ", Then, " after ", pick(["0", "id(0)"]), " -> receive {", Tag, ", _} -> ",
              leaf(Type, Scope), " end"];
        3 ->
            {Pattern, Guard, Bound} = random_expressions:clause(Sent, 3, Scope),
            ["{", Tag, ", ", Pattern, "}", Guard, " -> ", expression(Type, 0, Bound ++ Scope), "; ", Taken, " -> ", Then]
    end,
    ["begin ", Start, "self() ! {", Tag, ", ", expression(Sent, Depth, Scope), "},\n      receive ", Receive, " end end"].

%% Changes the other module, between two calls to it or from inside one.
reload(Type, Depth, Scope) ->
    When = case [Name || {counter, Name} <- Scope] of
        [Counter | _] -> [Counter, pick([" =:= 2", " =:= 7", " rem 16 =:= 6"])];
        [] -> [leaf(int, Scope), " band 3 =:= 1"]
    end,
    How = weighted([{12, "reload"}, {3, "reload_twice"}, {2, "delete"}, {1, "kill"}, {3, "count"}]),
    Change = ["random_support:change(?CALLEE, ", How, ")"],
    Call = fun() -> [pick(["?CALLEE", leaf(module, Scope)]), ":step(", leaf(int, Scope), ")"] end,
    [{_, Before}, {_, During}, {_, After}] = Bound = [fresh(int) || _ <- [before, during, 'after']],
    Middle = pick([["case ", When, " of true -> ", Change, "; false -> 0 end"],
                   ["?CALLEE:change(", When, ", ", How, ", ", leaf(int, Scope), ")"],
                   ["?CALLEE:call(fun(_) when ", When, " -> ", Change, "; (_) -> 0 end, 1)"],
                   ["?CALLEE:fold(fun(2) when ", When, " -> ", Change, "; (_) -> 0 end, [1, 2, 3])"],
                   ["?CALLEE:spin(case ", When, " of true -> ", pick(["5", "40"]), "; false -> 1 end, ", How, ", 0)"]]),
    ["begin ", Before, " = ", Call(), ",\n      ", During, " = ", Middle, ",\n      ", After, " = ", Call(),
     ", put(order, erlang:phash2({get(order), ", names(Bound), "})), ", expression(Type, Depth - 1, Bound ++ Scope), " end"].
