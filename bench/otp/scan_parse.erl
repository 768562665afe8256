%% erl_scan and erl_parse on generated Erlang source text.
-module(scan_parse).
-export([run/1]).

-define(PASSES_PER_SCALE, 4).

-spec run(pos_integer()) -> term().
run(Scale) ->
    Sources = [lists:flatten(function({Scale, I})) || I <- lists:seq(1, 100)],
    Lines = lists:seq(1, Scale * ?PASSES_PER_SCALE),
    lists:sum([parse(Source, Line) || Line <- Lines, Source <- Sources]).

parse(Source, Line) ->
    {ok, Tokens, {EndLine, _}} = erl_scan:string(Source, {Line, 1}),
    {ok, {function, _, handle, 2, [{clause, _, _, _, Body}]}} = erl_parse:parse_form(Tokens),
    length(Tokens) + EndLine + lists:sum([tuple_size(Expr) || Expr <- Body]).

function(Seed) ->
    Body = lists:join(",\n    ", [expr(3, {Seed, I}) || I <- lists:seq(1, 4)]),
    ["%% Handles one request.\nhandle(Request, State) when is_map(State) ->\n    ", Body, ".\n"].

expr(0, Seed) ->
    Leaves = {"Request", "State", "undefined", "'EXIT'", "\"text\\n\"", "3.25e2", "16#FF", "$a"},
    element(1 + erlang:phash2(Seed, tuple_size(Leaves)), Leaves);
expr(Depth, Seed) ->
    [A, B] = [expr(Depth - 1, erlang:phash2({Seed, Side})) || Side <- [left, right]],
    case erlang:phash2(Seed, 8) of
        0 -> ["(", A, " + ", B, " * ", integer_to_list(erlang:phash2(Seed)), ")"];
        1 -> ["{reply, ", A, ", ", B, "}"];
        2 -> ["[", A, " || Item <- ", B, ", Item =/= skip]"];
        3 -> ["case ", A, " of\n        {ok, Value} -> Value;\n        _ -> ", B, "\n    end"];
        4 -> ["lists:keyfind(", A, ", 1, ", B, ")"];
        5 -> ["#{key => ", A, ", <<\"name\">> => ", B, "}"];
        6 -> ["fun(#state{id = Id}) -> [Id, ", A, " | ", B, "] end"];
        7 -> ["<<(", A, "):16/little, (", B, ")/binary>>"]
    end.
