%% Building, appending to and matching binaries.
-module(binary_operations).
-export([operations/0]).
-include("operation.hrl").

-spec operations() -> [bench_operations:operation()].
operations() ->
    Text = binary:copy(<<"The quick brown fox, and the dog. ">>, 30),
    Unicode = binary:copy(<<"Größe и размер 大小 "/utf8>>, 30),
    Words = binary:split(Text, <<" ">>, [global]),
    Bytes = binary_to_list(Text),
    Frames = << <<(byte_size(Word)):16, Word/binary>> || Word <- Words >>,
    [Short, Number, Float] = ?OPAQUE([<<"hello">>, 70000, 1.25]),
    Header = ?OPAQUE(<<4:4, 5:4, 0, 1500:16, 77:16, 2:3, 0:13, 64, 6, 0:16, 1:32, 2:32, "payload">>),
    [?TIMED("build three integers", <<1, Number:16, Number:32>>),
     ?TIMED("build a frame", <<1, Number:16, (byte_size(Short)):32, Short/binary, 206>>),
     ?TIMED("build with 64 bits and a float", <<Number:64, Float/float, Number:32/little>>),
     ?TIMED("join short binaries", <<"<", Short/binary, ": ", Short/binary, ">">>),
     ?TIMED("prefix 1 kB", <<Number:32, Text/binary>>),
     ?TIMED("append 1,000 bytes", append_bytes(Bytes, <<>>)),
     ?TIMED("append 200 words", append_words(Words, <<>>)),
     ?TIMED("append 1,000 characters", append_characters(Bytes, <<>>)),
     ?TIMED("append twice to nothing", append_words([Short, Short], <<>>)),
     ?TIMED("map 1,000 bytes", << <<(Byte bxor 32)>> || <<Byte>> <= Text >>),
     ?TIMED("scan 1,000 bytes", count_spaces(Text, 0)),
     ?TIMED("scan UTF-8", sum_characters(Unicode, 0)),
     ?TIMED("match a header", header(Header)),
     ?TIMED("match 200 frames", frames(Frames)),
     ?TIMED("match a prefix", case Text of <<"The quick ", Rest/binary>> -> Rest end),
     ?TIMED("match 64 bits and a float", case Text of <<_, A:64, B/float, _/binary>> -> {A, B} end),
     ?TIMED("binary_part", binary_part(Text, 10, 5)),
     ?TIMED("binary:split", binary:split(Text, <<",">>)),
     ?TIMED("binary:split into 200", binary:split(Text, <<" ">>, [global])),
     ?TIMED("binary:match", binary:match(Text, <<"dog">>)),
     ?TIMED("iolist_to_binary of 3", iolist_to_binary([Short, $:, Short])),
     ?TIMED("iolist_to_binary of 200", iolist_to_binary(Words)),
     ?TIMED("iolist_size of 200", iolist_size(Words)),
     ?TIMED("list_to_binary of 1,000", list_to_binary(Bytes)),
     ?TIMED("binary_to_list of 1,000", binary_to_list(Text)),
     ?TIMED("characters_to_list", unicode:characters_to_list(Unicode)),
     ?TIMED("characters_to_binary", unicode:characters_to_binary(Bytes))].

append_bytes([], Built) -> Built;
append_bytes([Byte | Rest], Built) -> append_bytes(Rest, <<Built/binary, Byte>>).

append_words([], Built) -> Built;
append_words([Word | Rest], Built) -> append_words(Rest, <<Built/binary, Word/binary, ",">>).

append_characters([], Built) -> Built;
append_characters([Character | Rest], Built) -> append_characters(Rest, <<Built/binary, Character/utf8>>).

count_spaces(<<" ", Rest/binary>>, Count) -> count_spaces(Rest, Count + 1);
count_spaces(<<_, Rest/binary>>, Count) -> count_spaces(Rest, Count);
count_spaces(<<>>, Count) -> Count.

sum_characters(<<Character/utf8, Rest/binary>>, Sum) -> sum_characters(Rest, Sum + Character);
sum_characters(<<>>, Sum) -> Sum.

header(<<4:4, Words:4, _, Length:16, Id:16, Flags:3, _:13, Ttl, Protocol, _:16, From:32, To:32, Body/binary>>) ->
    {Words, Length, Id, Flags, Ttl, Protocol, From, To, Body}.

frames(<<Size:16, Frame:Size/binary, Rest/binary>>) -> [Frame | frames(Rest)];
frames(<<>>) -> [].
