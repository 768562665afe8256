%% erlang:decode_packet/3 for every packet type.
-module(packets).
-export([run/0]).

-include("../support/binary_calls.hrl").

run() ->
    [call(erlang, decode_packet, Arguments) || Arguments <- framed() ++ lines() ++ http() ++ bad_arguments()].

framed() ->
    Packets = [{raw, <<"ab">>}, {0, <<>>}, {1, <<2, "abc">>}, {1, <<0>>}, {2, <<2:16, "abc">>}, {4, <<2:32, "abc">>},
        {4, <<-1:32>>}, {4, <<16#7FFFFFFB:32>>}, {sunrm, <<1:1, 2:31, "abc">>},
        {asn1, <<2, 2, "abc">>}, {asn1, <<31, 129, 1, 130, 2:16, "abc">>}, {asn1, <<2, 128, "a">>}, {asn1, <<2, 133, 1:40, 0>>},
        {cdr, <<"GIOP", 1, 0, 0, 0, 2:32, "abc">>}, {cdr, <<"GIOP", 1, 0, 1, 0, 2:32/little, "abc">>}, {cdr, <<0:96>>},
        {fcgi, <<1, 1, 1:16, 2:16, 1, 0, "abcd">>}, {fcgi, <<2, 0:56>>},
        {tpkt, <<3, 0, 6:16, "abc">>}, {tpkt, <<3, 0, 2:16>>}, {tpkt, <<2, 0, 4:16>>},
        {ssl_tls, <<23, 3, 3, 2:16, "abc">>}, {ssl_tls, <<1:1, 5:15, 1, 3, 1, "abc">>}, {ssl_tls, <<1:1, 1:15, 1, 3, 1>>}],
    [[Type, Data, Options] || {Type, Whole} <- Packets, Data <- prefixes(Whole), Options <- [[], [{packet_size, 1}]]].

prefixes(Binary) -> [binary_part(Binary, 0, Size) || Size <- lists:seq(0, byte_size(Binary))].

lines() ->
    [[line, Data, [{packet_size, Size}, {line_length, Length} | More]]
     || Data <- prefixes(<<"ab;c\nde">>), Size <- [0, 3, 5], Length <- [0, 2, 4, 5], More <- [[], [{line_delimiter, $;}]]].

http() ->
    Uris = ["*", "/", "/a?b", "x", "xy", "http://h", "HTTP://h:80/p", "https://h:/", "https://h:8x/", "http://[::1]:81/a",
        "http://[::1]/", "http://[::1]x:1/", "http://", "mailto:a@b", "http:/x"],
    Lines = [["GET ", Uri, " HTTP/1.1\r\n"] || Uri <- Uris] ++
        ["PATCH  /\tHTTP/10.20 more\nrest", "GET /\r\n", "GET\r\n", "GET \r\n", " / HTTP/1.1\r\n", "GET / HTTP/1\r\n", "G(T / HTTP/1.1\n",
            "HTTP/1.1 200 All OK\r\n", "HTTP/1.0 404\r\n", "HTTP/1.0 \r\n", "HTTP/1.0 20x\r\n", "HTTP/1.\r\n", "HTTP/1.1\n",
            "\r\n", "\n", "\r\n rest", "\n rest", "GET / HTTP/1.1", "",
            "host: a\r\n\r\n", "CONTENT-length:1\nx", "x-my--name: \t v \r\nx", "Proxy-Connection: a\r\n b\r\n\tc\r\nx", "A: b\r\n",
            ": v\r\nx", "A b: c\r\nx", "A\r\nx", "A:\r\nx", [lists:duplicate(50, $x), ":1\r\nx"], [lists:duplicate(51, $x), ":1\r\nx"]],
    [[Type, list_to_binary(Line), Options]
     || Line <- Lines, {Type, Options} <- [{http, []}, {http_bin, []}, {httph, []}, {httph_bin, []},
            {http_bin, [{packet_size, 14}]}, {httph_bin, [{line_length, 9}]}]].

bad_arguments() ->
    [[3, <<>>, []], [other, a, a], [raw, a, []], [raw, <<1:1>>, []], [raw, <<>>, a], [raw, <<>>, [a]],
        [raw, <<>>, [{packet_size, -1}]], [raw, <<>>, [{packet_size, 1 bsl 32}]], [raw, <<>>, [{packet_size, 1} | a]],
        [raw, <<>>, [{line_delimiter, $;}]], [line, <<>>, [{line_delimiter, 256}]], [1, unaligned(<<2, "abc">>), []]].
