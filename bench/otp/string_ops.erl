%% The string and unicode modules on mixed-script text, as binaries and as lists.
-module(string_ops).
-export([run/1]).

-define(LINES_PER_SCALE, 300).

-spec run(pos_integer()) -> term().
run(Scale) ->
    Step = fun(I, Crc) -> erlang:crc32(Crc, process(line({Scale, I}))) end,
    lists:foldl(Step, 0, lists:seq(1, Scale * ?LINES_PER_SCALE)).

line(Seed) ->
    Words = {"the", "Quick", "request", "SERVER", "timeout,", "value", "of", "connection",
        "Straße", "café", "ÅNGSTRÖM", "привет", "κόσμος", "日本語", "and", "42"},
    Pick = fun(I) -> element(1 + erlang:phash2({Seed, I}, tuple_size(Words)), Words) end,
    unicode:characters_to_binary(["  ", lists:join(" ", lists:map(Pick, lists:seq(1, 14))), "\n"]).

process(Line) ->
    Text = string:trim(Line),
    Chars = unicode:characters_to_list(Text),
    Words = string:lexemes(Text, " ,"),
    Decomposed = unicode:characters_to_nfd_binary(Text),
    Text = unicode:characters_to_nfc_binary(Decomposed),
    true = string:equal(Chars, string:lowercase(Text), true),
    unicode:characters_to_binary([
        string:uppercase(Chars),
        [string:pad(string:titlecase(Word), 12) || Word <- Words],
        string:replace(Text, "request", "reply", all),
        string:slice(Decomposed, 10, 30),
        string:reverse(Chars),
        lists:last(string:split(Text, " ", trailing)),
        integer_to_list(string:length(Text))
    ], unicode, utf16).
