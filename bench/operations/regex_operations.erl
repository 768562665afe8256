%% Regular expressions, compiled beforehand and not.
-module(regex_operations).
-export([operations/0]).
-include("operation.hrl").

-spec operations() -> [bench_operations:operation()].
operations() ->
    Line = ?OPAQUE(<<"10.1.2.3 - ada [04/Jan/2027:10:00:00] \"GET /a/b?c=1 HTTP/1.1\" 200 5120">>),
    Page = binary:copy(<<Line/binary, "\n">>, 50),
    [Word, Fields, Digits, Letters] =
        [element(2, re:compile(Pattern, Options))
         || {Pattern, Options} <- [{"HTTP", []}, {"^(\\S+) \\S+ (\\w+) \\[([^]]+)\\] \"(\\w+) (\\S+)", []},
                                   {"\\d+", []}, {"^[\\w\\s\\p{P}=]+$", [unicode, ucp]}]],
    [?TIMED("find a word", re:run(Line, Word, [{capture, none}])),
     ?TIMED("capture five fields", re:run(Line, Fields, [{capture, all_but_first, binary}])),
     ?TIMED("Unicode classes", re:run(Line, Letters)),
     ?TIMED("all matches in 4 kB", re:run(Page, Digits, [global])),
     ?TIMED("replace all", re:replace(Line, Digits, "N", [global, {return, binary}])),
     ?TIMED("split", re:split(Line, Digits)),
     ?TIMED("a pattern that is not compiled", re:run(Line, "(GET|POST) (\\S+)"))].
