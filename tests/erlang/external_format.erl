%% term_to_binary and binary_to_term.
-module(external_format).
-export([run/0]).

run() ->
    Options = [[], [{minor_version, 0}], [{minor_version, 1}], [compressed], [{compressed, 1}]],
    [erlang:md5(term_to_binary(Term, [deterministic | O])) || Term <- portable(), O <- Options] ++
        [round_trips(Term, O) || Term <- portable() ++ own(), O <- Options] ++
        [round_trips({a, binary:copy(<<1>>, Size), b}, O) || Size <- [65, 5000, 8192, 300_000], O <- Options] ++
        %% BEAM can abort on a fun with this option.
        [round_trips(Term, [local]) || Term <- portable() ++ own(), not is_function(Term)] ++
        [attempt(fun() -> term_to_binary(a, O) end) || O <- bad_options()] ++
        [attempt(fun() -> binary_to_term(<<131, Body/binary>>, [used]) end) || Body <- bodies()] ++
        [cause(O) || O <- [[other], [safe | used]]] ++
        [attempt(fun() -> binary_to_term(<<131, 119, 14, "never seen yet">>, [safe]) end), resource()] ++
        [length(term_to_iovec([binary:copy(<<1>>, 65), a, binary:copy(<<2>>, 9000)])), trailing_zeros()].

%% Another node's references are equal, also as keys, if they differ only by the zeros that end them.
trailing_zeros() ->
    Make = fun(Words) ->
        binary_to_term(<<131, 90, (length(Words)):16, 119, 3, "a@b", 5:32, <<<<Word:32>> || Word <- Words>>/binary>>)
    end,
    [Short | _] = All = [Make(Words) || Words <- [[7], [7, 0], [7, 0, 0], [7, 0, 1]]],
    [{Each =:= Short, Each > Short, byte_size(term_to_binary(Each))} || Each <- All].

portable() ->
    [0, 255, 256, -1, 1 bsl 31, -(1 bsl 31), 1 bsl 60, -(1 bsl 2039), 1 bsl 2040, -0.0, 1.0e300] ++
        ['', '\x{E5}', list_to_atom(lists:duplicate(255, 955)), [], "text", [1 | 2], [1, 256], <<>>, <<5:3>>] ++
        [lists:duplicate(N, 7) || N <- [14, 15, 65535, 65536]] ++
        [erlang:make_tuple(N, []) || N <- [0, 255, 256]] ++
        [#{}, #{b => 1, a => 2, 1.0 => 3, 2 => 4, {k} => [v]}, maps:from_keys(lists:seq(1, 100), {})] ++
        [[maps:from_keys([1, <<"key">> | Rest], Rest) || _ <- lists:seq(1, 20), Rest <- [[2], [<<"keys">>], [{}]]]] ++
        [{binary:copy(<<Size>>, Size), Size} || Size <- [16, 17, 64]] ++
        [fun lists:sort/1, lists:foldl(fun(N, Inner) -> {[Inner], N} end, [], lists:seq(1, 100_000))].

own() ->
    Self = self(),
    [Self, make_ref(), alias(), list_to_port("#Port<0.7>"), fun() -> Self end, holding(binary:copy(<<1>>, 9000))].

holding(Term) -> fun() -> Term end.

round_trips(Term, Options) ->
    Binary = term_to_binary(Term, Options),
    binary_to_term(<<Binary/binary, "rest">>, [used]) =:= {Term, byte_size(Binary)} andalso
        binary_to_term(iolist_to_binary(term_to_iovec(Term, Options))) =:= Term andalso
        erlang:external_size(Term, Options) >= byte_size(Binary).

bad_options() ->
    [[other], [{compressed, 10}], [{minor_version, 3}], [local, deterministic], [compressed | tail]].

bodies() ->
    [
        <<>>, <<0>>, <<115, 1, 229>>, <<119, 1, 229>>, <<108, 0:32, 97, 1>>, <<108, -1:32, 106>>,
        <<105, 1:32, 106>>, <<110, 3, 1, 5, 0, 0>>, <<110, 0, 1>>, <<70, 16#7FF:12, 0:52>>,
        <<77, 1:32, 8, 255>>, <<77, 1:32, 9, 255>>, <<77, 1:32, 3, 255>>, <<116, 2:32, 106, 106, 106, 106>>,
        <<80, 1:32, (zlib:compress(<<106>>))/binary, 0>>, <<80, 2:32, (zlib:compress(<<106>>))/binary>>,
        <<121, 0:32, 106>>, <<103, 115, 1, $n, 1:32, 2:32, 4>>
    ].

cause(Options) ->
    try binary_to_term(<<131, 106>>, Options) catch
        error:badarg:Stack ->
            [{_, _, _, Info} | _] = Stack,
            maps:get(cause, proplists:get_value(error_info, Info))
    end.

resource() ->
    Counter = atomics:new(1, []),
    atomics:add(binary_to_term(term_to_binary(Counter)), 1, 5),
    atomics:get(Counter, 1).

attempt(Fun) ->
    try Fun() catch Class:Reason -> {Class, Reason} end.
