%% Converting character data, and what is left over when that fails.
-module(unicode_bifs).
-export([run/0]).

-include("../support/binary_calls.hrl").

run() ->
    [{Data, Encoding, call(unicode, characters_to_binary, [Data, Encoding]), call(unicode, characters_to_list, [Data, Encoding])}
     || Data <- sound() ++ split() ++ bad(), Encoding <- [unicode, latin1]] ++
        [call(unicode, F, [<<0, $a, 0>>, Encoding])
         || F <- [characters_to_binary, characters_to_list], Encoding <- [utf8, utf16, {utf32, little}, other]] ++
        [call(unicode, bin_is_7bit, [Data]) || Data <- [<<>>, <<128>>, <<1:1>>, "a"]].

sound() ->
    [[], <<>>, "abc", <<"abc">>, [<<"é"/utf8>>], [233, 16#20AC, 16#1F600], [$a, [[], <<"€"/utf8>> | <<"b">>], [[$c]]],
        unaligned(<<"åäö"/utf8>>), lists:seq(100, 250), binary:copy(<<"é€"/utf8>>, 60)].

split() ->
    [[<<16#F0>>, <<>>, [<<16#9F>>], <<16#98, 16#80, $a>>], [<<$a, 16#E2, 16#82>> | <<16#AC>>], [<<16#E2>>, <<16#82>>],
        [<<16#E2>>, $a, $b], [<<16#E2>>, <<"ab">>, $c], [[<<16#E2>>, <<"a">>], <<"b">>], [<<16#E2>>, <<"a">>], [<<16#C3>>, 1 bsl 70]].

bad() ->
    Binaries = [<<$a, Bad/binary>> || Bad <- [<<16#80>>, <<16#FF, $b>>, <<16#C0>>, <<16#C0, 16#80>>, <<16#C3>>, <<16#E2, $b>>,
        <<16#E0, 16#80>>, <<16#ED, 16#A0, 16#80>>, <<16#F0, 16#9F, $b>>, <<16#F4, 16#90, 16#80, 16#80>>, <<16#F8>>]],
    Binaries ++ [[B] || B <- Binaries] ++ [[$x, [[B, $y]], $z] || B <- Binaries] ++ [[[$x | B], $z] || B <- Binaries] ++
        [[$a, 16#D800, $b], [[$a, [16#110000], $b], $c], [-1], [$a, 1 bsl 70, a], [16#D800, a], [<<255>>, 1.0],
            a, 1, [a], [$a | $b], [<<1:1>>], <<1:1>>, [[$a | b]], {}].
