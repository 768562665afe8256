%% since OTP 28
%% How `re' behaves in the releases that have PCRE2.
-module(pcre2_patterns).
-export([run/0]).

run() ->
    {ok, Compiled} = re:compile("(?<n>å)+", [unicode]),
    {ok, Exported} = re:compile("(?<n>å)+", [unicode, caseless, export]),
    [re:run([$a, 0], "a$", [{newline, nul}]), is_reference(element(5, Compiled)), element(1, Exported), tuple_size(Exported)] ++
        [outcome(run, ["Åå", Pattern, Options])
         || Pattern <- [Compiled, Exported, re:import(Exported)],
            Options <- [[], [{newline, cr}], [{newline, lf}], [bsr_anycrlf], [bsr_unicode], [export], [global]]] ++
        [outcome(import, [Compiled]), outcome(inspect, [Compiled, namelist])] ++
        [message(re:compile(Source)) || Source <- ["(a", "*a", "\\y", "[\\w-a]", "a)", [0, $(], "(?<a>x)(?<a>y)"]] ++
        [re:run(Subject, Source, Options)
         || {Subject, Source} <- [{[229], "\\w"}, {[229], [197]}, {[0, 1], [0, 1]}, {"aaa", "a{,2}"}, {"aab", "|a"},
                                  {"ab ab", "\\b|a*"}, {"xab", "(?=ab)|\\Kb"}, {"xxab", "(?=a)"}, {"ab", "$"}, {"", ""}],
            Options <- [[caseless], [global]]].

message({error, {Text, _Offset}}) -> Text.

outcome(Function, Arguments) ->
    try apply(re, Function, Arguments) catch error:Reason -> Reason end.
