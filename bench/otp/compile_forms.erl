%% The Erlang compiler: compile:forms on generated modules, which are then loaded and called.
-module(compile_forms).
-export([run/1]).

-define(GROUPS_PER_MODULE, 2).

-spec run(pos_integer()) -> term().
run(Scale) ->
    lists:sum([build_and_call(Scale + I) || I <- lists:seq(1, Scale)]).

build_and_call(Seed) ->
    Name = "generated_" ++ integer_to_list(Seed),
    Ids = [Seed * 100 + I || I <- lists:seq(1, ?GROUPS_PER_MODULE)],
    Calls = lists:join(" + ", [fill("entry@(N)", Id) || Id <- Ids]),
    Header = [
        ["-module(", Name, ")."],
        "-export([main/1]).",
        "-record(item, {id, tags = [], weight = 0}).",
        ["main(N) -> ", Calls, "."]
    ],
    Functions = [fill(Template, Id) || Id <- Ids, Template <- templates()],
    {ok, Module, Beam} = compile:forms([form(Text) || Text <- Header ++ Functions]),
    {module, Module} = code:load_binary(Module, Name, Beam),
    Module:main(Seed).

templates() ->
    [
        "entry@(N) ->
            Items = [#item{id = I, weight = I * @} || I <- lists:seq(1, N), I rem 3 =/= 0],
            Total = lists:foldl(fun(Item, Sum) -> Sum + weigh@(Item) end, 0, Items),
            try decode@(<<Total:32, \"tail\">>, #{count => 0}) of
                #{count := Count} -> Count + Total
            catch
                throw:{short, Size} -> Size
            end.",
        "weigh@(#item{tags = [_ | _] = Tags}) -> length(Tags);
         weigh@(#item{id = Id, weight = W} = Item) when Id rem 2 =:= 0, W > @ ->
            weigh@(Item#item{tags = [even, {weight, W}]});
         weigh@(#item{weight = W}) ->
            case W rem 4 of 0 -> W; 1 -> W + @; _ -> -W end.",
        "decode@(<<0:1, A:7, B:16/little, Rest/binary>>, #{count := N} = State) ->
            decode@(Rest, State#{count := N + A + B, last => @});
         decode@(<<\"il\">>, State) -> State;
         decode@(Other, _) -> throw({short, byte_size(Other)})."
    ].

fill(Template, Id) -> string:replace(Template, "@", integer_to_list(Id), all).

form(Text) ->
    {ok, Tokens, _} = erl_scan:string(lists:flatten(Text)),
    {ok, Form} = erl_parse:parse_form(Tokens),
    Form.
