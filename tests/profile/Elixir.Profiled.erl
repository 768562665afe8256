%% Programs for `purlin profile`. Each part runs until the node has used enough CPU time to be sampled.
-module('Elixir.Profiled').
-export([parts/0, first_node/0, second_node/0, forever/0]).

parts() ->
    Long = lists:seq(1, 200_000),
    Bytes = binary:copy(<<"x">>, 100_000),
    work(fun() -> ?MODULE:module_info(module) =:= 'a;b <c> & "é"'(100_000) end),
    work(fun() -> length([spin(100) || _ <- Long]) end),
    work(fun() -> {erlang:md5(Bytes)} end),
    work(fun() -> {zlib:compress(Bytes)} end),
    work(fun() -> {erlang:garbage_collect(), Long} end),
    halt(3).

first_node() ->
    work(fun() -> {spin(100_000)} end),
    io:put_chars(os:cmd("erl -noshell -s Elixir.Profiled second_node")),
    halt().

second_node() ->
    work(fun() -> {spin(100_000)} end),
    io:put_chars("second"),
    halt().

forever() ->
    work(fun() -> {spin(100_000)} end),
    io:put_chars(["ready ", io:get_line("")]),
    timer:sleep(infinity).

work(Fun) ->
    {Start, _} = statistics(runtime),
    {until(Start + 150, Fun)}.

until(End, Fun) ->
    Result = Fun(),
    case statistics(runtime) of
        {Now, _} when Now < End -> until(End, Fun);
        _ -> Result
    end.

spin(0) -> get(result);
spin(N) -> spin(N - 1).

'a;b <c> & "é"'(0) -> get(result);
'a;b <c> & "é"'(N) -> 'a;b <c> & "é"'(N - 1).
