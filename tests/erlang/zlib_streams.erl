%% Compression through `zlib`, and the states of its streams.
-module(zlib_streams).
-export([run/0]).

-include("../support/binary_calls.hrl").

run() ->
    whole() ++ damaged() ++ [dictionary(), parameters(), in_chunks(), ownership()] ++ surplus() ++ misuse().

text(Lines) -> iolist_to_binary([[integer_to_list(N * N), " line\n"] || N <- lists:seq(1, Lines)]).

whole() ->
    [begin
        Packed = zlib:Pack(Data),
        {Pack, byte_size(Packed), erlang:md5(Packed), zlib:Unpack(Packed) =:= iolist_to_binary(Data)}
     end || {Pack, Unpack} <- [{compress, uncompress}, {zip, unzip}, {gzip, gunzip}],
        Data <- [<<>>, "abc", text(20000), [text(100), $a, unaligned(text(100))], binary:copy(<<0>>, 16384)]].

damaged() ->
    Packed = zlib:compress(text(100)),
    [call(zlib, uncompress, [Data]) || Data <- [<<"not compressed">>, binary_part(Packed, 0, 50), a]] ++
        [call(zlib, gunzip, [Packed]), call(zlib, compress, [[a]])].

%% Applies each step to one new stream.
steps(Steps) ->
    Stream = zlib:open(),
    [call(zlib, Function, [Stream | Arguments]) || {Function, Arguments} <- Steps].

dictionary() ->
    [ok, Adler, Packed, ok] = steps([{deflateInit, []}, {deflateSetDictionary, ["hello"]}, {deflate, ["hello hello", finish]}, {deflateEnd, []}]),
    {Adler, Packed, steps([{deflateInit, [default, deflated, -15, 8, default]}, {deflateSetDictionary, ["hello"]}]),
        steps([{inflateInit, []}, {inflate, [Packed]}, {inflateSetDictionary, ["wrong"]}, {inflateSetDictionary, ["hello"]},
            {inflate, [[]]}, {inflateGetDictionary, []}, {inflateEnd, []}])}.

parameters() ->
    steps([{deflateInit, [best_speed]}, {deflate, [text(5)]}, {deflateParams, [best_compression, filtered]},
        {deflate, [text(5), sync]}, {deflate, ["a", full]}, {deflate, [[], finish]}, {deflateReset, []},
        {deflate, ["b", finish]}, {deflateEnd, []}]).

in_chunks() ->
    Stream = zlib:open(),
    ok = zlib:inflateInit(Stream),
    chunk_sizes(Stream, zlib:safeInflate(Stream, zlib:compress(binary:copy(<<"ab">>, 30000)))).

chunk_sizes(Stream, {continue, Chunk}) -> [iolist_size(Chunk) | chunk_sizes(Stream, zlib:safeInflate(Stream, []))];
chunk_sizes(_, {finished, Chunk}) -> [iolist_size(Chunk)].

ownership() ->
    Stream = zlib:open(),
    Other = spawn(fun() -> ok end),
    {zlib:set_controlling_process(Stream, Other), call(zlib, deflateInit, [Stream]), call(zlib, close, [make_ref()])}.

surplus() ->
    Two = [zlib:compress("one"), zlib:compress("two")],
    [steps([{inflateInit, [15, Choice]}, {inflate, [Two]}, {inflateEnd, []}]) || Choice <- [cut, reset, error]].

misuse() ->
    [steps(Steps) || Steps <- [
        [{deflate, ["a"]}, {inflateEnd, []}, {deflateInit, []}, {deflateInit, []}, {inflate, ["a"]}, {inflateReset, []}],
        [{deflateInit, []}, {deflate, ["a"]}, {deflateEnd, []}, {inflateInit, []}, {inflateEnd, []}],
        [{deflateInit, [default, deflated, 47, 8, default]}, {close, []}, {close, []}, {deflateInit, []}]
    ]].
