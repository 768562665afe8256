%% Bit syntax: builds and parses framed packets with bit fields and varints, and delimited text.
-module(binary_codec).
-export([run/1]).

-define(BATCHES_PER_SCALE, 43).

-spec run(pos_integer()) -> term().
run(Scale) ->
    lists:sum([batch(Scale + I) || I <- lists:seq(1, Scale * ?BATCHES_PER_SCALE)]).

batch(Seed) ->
    Ids = lists:seq(Seed, Seed + 499),
    Stream = lists:foldl(fun(Id, Acc) -> <<Acc/binary, (packet(Id))/binary>> end, <<>>, Ids),
    Text = iolist_to_binary([line(Id) || Id <- Ids]),
    packets(Stream, 0) + fields(Text, 0, 0) + checksum(upcase(Text), 1, 0).

packet(Id) ->
    Payload = <<<<(varint(Id * K * K * K))/binary>> || K <- lists:seq(1, 1 + Id rem 9)>>,
    Size = byte_size(Payload),
    <<1:3, (Id rem 2):1, (Id rem 16):4, Id:32/little, (-Id):24/signed, Size:16, Payload/binary>>.

varint(N) when N < 128 -> <<N>>;
varint(N) -> <<1:1, N:7, (varint(N bsr 7))/binary>>.

packets(<<1:3, Urgent:1, Kind:4, Id:32/little, Delta:24/signed, Rest/binary>>, Sum) ->
    <<Size:16, Payload:Size/binary, More/binary>> = Rest,
    packets(More, Sum + Urgent + Kind + 2 * Id + Delta + varints(Payload, 0, 0));
packets(<<>>, Sum) ->
    Sum.

varints(<<1:1, Bits:7, Rest/binary>>, Shift, Sum) ->
    varints(Rest, Shift + 7, Sum + (Bits bsl Shift));
varints(<<0:1, Bits:7, Rest/binary>>, Shift, Sum) ->
    varints(Rest, 0, Sum + (Bits bsl Shift));
varints(<<>>, _, Sum) ->
    Sum.

line(Id) ->
    Label = <<"\"item, ", (16#3B1 + Id rem 24)/utf8, "\"">>,
    [integer_to_binary(Id), $,, Label, $,, integer_to_binary(Id * 7919), <<"\r\n">>].

fields(<<D, Rest/binary>>, N, Sum) when D >= $0, D =< $9 -> fields(Rest, N * 10 + D - $0, Sum);
fields(<<$,, Rest/binary>>, N, Sum) -> fields(Rest, 0, Sum + N);
fields(<<"\r\n", Rest/binary>>, N, Sum) -> fields(Rest, 0, Sum + N);
fields(<<$", Rest/binary>>, _, Sum) -> quoted(Rest, Sum);
fields(<<>>, _, Sum) -> Sum.

quoted(<<$", Rest/binary>>, Sum) -> fields(Rest, 0, Sum);
quoted(<<Char/utf8, Rest/binary>>, Sum) -> quoted(Rest, Sum + Char).

upcase(Text) -> <<<<(upper(Byte))>> || <<Byte>> <= Text>>.

upper(Byte) when Byte >= $a, Byte =< $z -> Byte - 32;
upper(Byte) -> Byte.

checksum(<<Byte, Rest/binary>>, A, B) -> checksum(Rest, (A + Byte) band 65535, (A + B) band 65535);
checksum(<<>>, A, B) -> B bsl 16 bor A.
