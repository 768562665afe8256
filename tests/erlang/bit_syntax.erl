%% Building and matching bitstrings, at many sizes and alignments, and the causes of failure.
-module(bit_syntax).
-export([run/0, id/1]).

run() ->
    integers() ++ fixed_integers() ++ floats() ++ characters() ++ bitstrings() ++ appends() ++ failures().

id(X) -> X.
opaque(X) -> ?MODULE:id(X).

values() ->
    Magnitudes = [1, 16#ABC, 1 bsl 59, 1 bsl 60, 1 bsl 63, 1 bsl 64, 16#0123456789ABCDEF_FEDCBA9876543210_55],
    opaque([0 | Magnitudes] ++ [-M || M <- Magnitudes]).

%% The same bits, starting `Offset` bits into a byte.
shifted(Bits, Offset) ->
    <<_:Offset, Shifted/bitstring>> = opaque(<<-1:Offset, Bits/bitstring>>),
    Shifted.

integers() ->
    Sizes = [0, 1, 3, 7, 8, 9, 12, 16, 24, 31, 32, 33, 56, 57, 59, 60, 61, 63, 64, 65, 72, 127, 128, 129, 600],
    [{Size, Offset, [integer(V, Size, Offset) || V <- values()]} || Size <- opaque(Sizes), Offset <- opaque([0, 3])].

integer(Value, Size, Offset) ->
    Built = opaque(<<-1:Offset, Value:Size, Value:Size/little, 5:3>>),
    <<_:Offset, A:Size, B:Size/little, 5:3>> = Built,
    <<_:Offset, C:Size/signed, D:Size/little-signed, _/bitstring>> = Built,
    {Built, A, B, C, D}.

fixed_integers() ->
    [fixed_integer(V) || V <- values()].

fixed_integer(V) ->
    Built = opaque(<<V:1, V:12/little, V:8, V:16, V:32/little, V:61, V:64, V:3/unit:8, V:70/little, "end">>),
    <<A:1/signed, B:12/little-signed, C, D:16/signed, E:32/little, F:61, G:64/signed, H:24, I:70/little, "end">> = Built,
    {Built, [A, B, C, D, E, F, G, H, I], opaque(<<V:8, V:16/little, V:32, V:64/little, V:16/native>>)}.

floats() ->
    Values = [0.0, -0.0, 1.5, -3.0e-8, 6.0e-8, 65504.0, 65520.0, 1.0e300, 5.0e-324, 7, -(1 bsl 70)],
    [float_segment(V, Size, Offset) || V <- opaque(Values), Size <- opaque([16, 32, 64]), Offset <- opaque([0, 5])] ++
        [read_float(Bits, bit_size(Bits)) || Bits <- opaque([<<>>, <<1>>, <<16#7C00:16>>, <<-1:32>>, <<-1:64>>])].

float_segment(Value, Size, Offset) ->
    Little = shifted(<<Value:Size/float-little>>, Offset),
    {<<0:Offset, Value:Size/float>>, Little, read_float(shifted(<<Value:Size/float>>, Offset), Size),
        [F || <<F:Size/float-little>> <- [Little]]}.

read_float(Bits, Size) ->
    case Bits of
        <<F:Size/float>> -> F;
        _ -> nomatch
    end.

characters() ->
    Codes = opaque([0, 127, 128, 16#7FF, 16#800, 16#D7FF, 16#E000, 16#FFFF, 16#10000, 16#10FFFF]),
    Built = [[<<C/utf8>>, <<C/utf16>>, <<C/utf16-little>>, <<C/utf32>>, <<C/utf32-little>>] || C <- Codes],
    Bad = [<<>>, <<16#80>>, <<16#C0, 16#80>>, <<16#E0, 16#9F, 16#BF>>, <<16#ED, 16#A0, 16#80>>, <<16#E2, 16#82>>,
        <<16#F4, 16#90, 16#80, 16#80>>, <<16#D800:16>>, <<16#DC00:16, 16#D800:16>>, <<16#110000:32>>, <<1:7>>],
    [<<1:1, C/utf8, C/utf16, C/utf32-little>> || C <- Codes] ++
        [{Bits, read_character(Bits), read_character(shifted(Bits, 3))} || Bits <- lists:append(Built) ++ Bad].

read_character(Bits) ->
    [[{C, R} || <<C/utf8, R/bits>> <- [Bits]],
        [{C, R} || <<C/utf16, R/bits>> <- [Bits]],
        [{C, R} || <<C/utf16-little, R/bits>> <- [Bits]],
        [{C, R} || <<C/utf32, R/bits>> <- [Bits]],
        [{C, R} || <<C/utf32-little, R/bits>> <- [Bits]]].

bitstrings() ->
    Source = opaque(<<<<(N * 37)>> || N <- lists:seq(1, 100)>>),
    [cut(shifted(Source, Offset), Size) || Offset <- opaque([0, 1, 7]), Size <- opaque([0, 3, 8, 64, 511, 512, 513, 800])] ++
        [[Rest || <<"a longer literal", 5:3, Rest/bits>> <- [shifted(Bits, Offset)]]
         || Bits <- [<<"a longer literal", 5:3, 1>>, <<"a longer literaL", 5:3>>, <<"a longer">>], Offset <- [0, 2]].

cut(Bits, Size) ->
    <<Front:Size/bitstring, Back/bitstring>> = Bits,
    {<<Back/bitstring, "|", Front/bitstring>>, <<1:1, Bits:Size/bitstring>>, [whole || <<_/binary>> <- [Back]]}.

appends() ->
    Grow = fun(Size) -> lists:foldl(fun(N, Acc) -> <<Acc/bitstring, N:Size>> end, <<>>, lists:seq(1, 300)) end,
    Base = Grow(8),
    First = opaque(<<Base/binary, "first">>),
    Second = opaque(<<Base/binary, "second">>),
    Odd = Grow(3),
    [Base, First, Second, <<Odd/bitstring, 0:9>>, <<Odd/bitstring, -1:9>>, Odd, Grow(13),
        <<<<X:5, Y/utf8>> || <<X:3, Y:13>> <= Base>>].

failures() ->
    [Atom, Odd, Short, Huge, Seven] = opaque([a, <<1:1>>, <<1>>, 1 bsl 70, 7]),
    [failure(F) || F <- [
        fun() -> <<Atom:8>> end,
        fun() -> <<1, Atom:0>> end,
        fun() -> <<Atom:8, 1:Atom>> end,
        fun() -> <<1:(-Seven)>> end,
        fun() -> <<1:(-Huge)>> end,
        fun() -> <<1:Huge>> end,
        fun() -> <<1:(Huge bsr 12)/unit:255>> end,
        fun() -> <<1:(Seven / 2)>> end,
        fun() -> <<Atom/binary>> end,
        fun() -> <<Atom/binary, 1:Atom>> end,
        fun() -> <<Odd/binary, Atom:8>> end,
        fun() -> <<1, Odd/binary>> end,
        fun() -> <<1, Short/binary-unit:16>> end,
        fun() -> <<1, Atom:8, Seven/binary>> end,
        fun() -> <<Short:2/binary>> end,
        fun() -> <<Short:Seven/binary>> end,
        fun() -> <<Atom:Seven/binary>> end,
        fun() -> <<Atom/float>> end,
        fun() -> <<1.0:Seven/float>> end,
        fun() -> <<(Huge bsl 2000)/float>> end,
        fun() -> <<(-Seven)/utf8>> end,
        fun() -> <<(16#D800 + Seven)/utf16>> end,
        fun() -> <<(16#110000 + Seven)/utf32>> end,
        fun() -> <<Atom/utf16, Huge/utf32>> end
    ]] ++ [[X || <<X:Size, _/bits>> <- [Short]] || Size <- [Atom, -1, 9, Huge, 1.0, 8]].

failure(Build) ->
    try Build() catch
        error:Reason:Stack ->
            [{_, _, _, Location} | _] = Stack,
            {Reason, [Cause || {error_info, #{cause := Cause}} <- Location]}
    end.
