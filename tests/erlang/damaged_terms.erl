%% binary_to_term on seeded damage and on false sizes.
-module(damaged_terms).
-export([run/0]).

-define(DAMAGES, 1500).

run() ->
    rand:seed(exsss, 7),
    [outcomes(term_to_binary(Term, [deterministic])) || Term <- samples()] ++
        [bounded(Bytes) || Bytes <- false_sizes()].

samples() ->
    Row = fun(N) -> #{1 => N, <<"name">> => <<"row">>, {k} => [N]} end,
    [[Row(N) || N <- lists:seq(1, 20)],
     {1 bsl 40, -(1 bsl 100), 1 bsl 300, 1.5, "text", <<1, 2:3>>, binary:copy(<<1>>, 70), [1 | 2]},
     lists:foldl(fun(N, Inner) -> {[#{N => Inner}]} end, [], lists:seq(1, 40)),
     maps:from_keys(lists:seq(1, 40), [])].

%% How many damaged copies are refused, and a hash of what the others give.
outcomes(Bytes) ->
    All = [attempt(damage(Bytes)) || _ <- lists:seq(1, ?DAMAGES)],
    {length([refused || refused <- All]), erlang:phash2(All)}.

damage(Bytes) ->
    At = rand:uniform(byte_size(Bytes) - 1),
    <<Before:At/binary, Old, After/binary>> = Bytes,
    case rand:uniform(4) of
        1 -> Before;
        2 -> <<Before/binary, After/binary>>;
        3 -> <<Before/binary, (Old + 1), After/binary>>;
        4 -> <<Before/binary, (element(rand:uniform(9), {0, 255, 97, 98, 104, 106, 108, 109, 116})), After/binary>>
    end.

attempt(Bytes) ->
    try binary_to_term(Bytes, [used]) catch error:badarg -> refused end.

%% In the nested ones, each container alone could be true.
false_sizes() ->
    Filler = binary:copy(<<106>>, 50000),
    [<<131, Tag, 16#FFFFFFFF:32, Filler/binary>> || Tag <- [77, 80, 105, 108, 109, 111, 116]] ++
        [<<131, (binary:copy(<<Tag, 25000:32>>, 2000))/binary, Filler/binary>> || Tag <- [105, 108, 116]] ++
        [<<131, (binary:copy(<<104, 1>>, 100000))/binary>>].

bounded(Bytes) ->
    Limit = #{size => 8 * byte_size(Bytes), kill => true, error_logger => false},
    {_, Monitor} = spawn_opt(fun() -> Outcome = attempt(Bytes), garbage_collect(), exit(Outcome) end,
                             [monitor, {max_heap_size, Limit}]),
    receive {'DOWN', Monitor, _, _, Reason} -> Reason end.
