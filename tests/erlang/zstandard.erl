%% since OTP 28
%% The `zstd` module. Compressed bytes depend on the library's version, so only what they decode to is compared.
-module(zstandard).
-export([run/0]).

run() ->
    Text = iolist_to_binary([integer_to_list(N * N rem 9973) || N <- lists:seq(1, 100_000)]),
    Noise = << <<(erlang:md5(<<N:32>>))/binary>> || N <- lists:seq(1, 20_000) >>,
    [[round_trip(Data, Options) || Data <- [<<"a">>, Text, Noise, [Text, "tail"]],
                                   Options <- [#{}, #{compressionLevel => -5}, #{strategy => lazy, checksumFlag => true}]],
     streams(Noise), dictionaries(binary:part(Text, 0, 4000)), parameters(), headers(), misuse()].

round_trip(Data, Options) ->
    Packed = zstd:compress(Data, Options),
    {iolist_size(Packed) < iolist_size(Data), unpack(Packed, #{}) =:= iolist_to_binary(Data)}.

unpack(Packed, Options) -> iolist_to_binary(zstd:decompress(iolist_to_binary(Packed), Options)).

streams(Data) ->
    Pass = fun(Mode, Input) ->
        {ok, Context} = zstd:context(Mode),
        <<Head:1000/binary, Tail/binary>> = Input,
        {continue, First} = zstd:stream(Context, Head),
        {done, Rest} = zstd:finish(Context, Tail),
        iolist_to_binary([First, Rest])
    end,
    Packed = Pass(compress, Data),
    {ok, #{frameContentSize := Size}} = zstd:get_frame_header(Packed),
    {Size, Pass(decompress, Packed) =:= Data}.

dictionaries(Words) ->
    [{ok, Compress}, {ok, Decompress}] = [zstd:dict(Mode, Words) || Mode <- [compress, decompress]],
    [begin
         Packed = zstd:compress(Words, #{dictionary => Writer}),
         {iolist_size(Packed) < 50, unpack(Packed, #{dictionary => Reader}) =:= Words, zstd:get_dict_id(Writer),
          attempt(fun() -> unpack(Packed, #{}) end)}
     end || Writer <- [Words, Compress], Reader <- [Words, Decompress]].

parameters() ->
    [attempt(fun() ->
         {ok, Context} = zstd:context(Mode),
         {zstd:set_parameter(Context, Key, Value), zstd:get_parameter(Context, Key)}
     end)
     || {Mode, Key, Value} <-
            [{compress, compressionLevel, 7}, {compress, compressionLevel, high}, {compress, strategy, btopt},
             {compress, strategy, 1}, {compress, windowLog, 12}, {compress, windowLog, 99}, {compress, checksumFlag, false},
             {compress, checksumFlag, 1}, {compress, windowLogMax, 20}, {compress, pledgedSrcSize, -1},
             {decompress, windowLogMax, 20}, {decompress, windowLogMax, big}, {decompress, "key", 1}]].

headers() ->
    [attempt(fun() -> zstd:get_frame_header(Frame) end)
     || Frame <- [zstd:compress("abc", #{checksumFlag => true}), <<16#184D2A50:32/little, 0:32>>, <<"not a frame">>, atom]].

misuse() ->
    [{ok, Closed}, {ok, Open}] = [zstd:context(compress) || _ <- [1, 2]],
    ok = zstd:close(Closed),
    {_, Monitor} = spawn_monitor(fun() -> exit(attempt(fun() -> zstd:stream(Open, <<"x">>) end)) end),
    [receive {'DOWN', Monitor, _, _, Reason} -> Reason end
     | [attempt(Action)
        || Action <- [fun() -> zstd:stream(Closed, <<"x">>) end, fun() -> zstd:close(Closed) end,
                      fun() -> zstd:stream(Open, <<1:1>>) end, fun() -> unpack(<<"not a frame">>, #{}) end,
                      fun() -> zstd:set_parameter(Open, pledgedSrcSize, 5), zstd:stream(Open, <<"a">>), zstd:finish(Open, <<"b">>) end,
                      fun() -> unpack(zstd:compress(<<"again">>, Open), #{}) end]]].

attempt(Action) ->
    try Action() catch error:Reason -> {error, Reason} end.
