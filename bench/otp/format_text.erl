%% io_lib:format: log lines, padded tables, floats and pretty-printed terms.
-module(format_text).
-export([run/1]).

-define(ENTRIES_PER_SCALE, 1600).

-spec run(pos_integer()) -> term().
run(Scale) ->
    Step = fun(I, Crc) -> erlang:crc32(Crc, entry(erlang:phash2({Scale, I}))) end,
    lists:foldl(Step, 0, lists:seq(1, Scale * ?ENTRIES_PER_SCALE)).

entry(N) ->
    Level = element(1 + N rem 3, {info, warning, error}),
    Clock = [N rem 24, N rem 60, N rem 59],
    Report = [
        {peer, {{10, 0, N rem 256, 1}, N rem 65536}},
        {path, "/orders/" ++ integer_to_list(N)},
        {headers, [{<<"accept">>, <<"text/plain">>}, {<<"length">>, N rem 4096}]},
        {timings, [{step, K, N rem (K * 100)} || K <- lists:seq(1, N rem 8)]}
    ],
    unicode:characters_to_binary([
        io_lib:format("~2..0b:~2..0b:~2..0b [~s] ~ts~n", Clock ++ [Level, <<"größe"/utf8>>]),
        io_lib:format("|~-12s|~10b|~8.16.0B|~10.3f|~e|~n", [Level, N, N, N / 7001, N / 3]),
        io_lib:format("~w took ~w ms~n", [{job, N, [Level]}, N / 1000]),
        io_lib:format("report: ~p~n", [Report])
    ]).
