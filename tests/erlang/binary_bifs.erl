%% The BIFs of `binary`, and those of `erlang` on binaries and iodata.
-module(binary_bifs).
-export([run/0]).

-include("../support/binary_calls.hrl").

run() ->
    [{F, call(M, F, A)} || {M, F, A} <- conversions() ++ parts() ++ checksums() ++ numbers() ++ searches()] ++
        md5_in_steps() ++ compiled_patterns() ++ long_searches().

long() -> list_to_binary([N rem 251 || N <- lists:seq(1, 300)]).

iodata() ->
    [[], <<>>, <<1, 2>>, [<<1>>], [[<<1>>]], [1, [2, [], <<3>> | <<4>>], 5], [1 | long()], lists:seq(0, 255),
        [0 | lists:seq(0, 255)], [unaligned(long()), 1, long(), unaligned(<<"ab">>)],
        lists:foldl(fun(N, Inner) -> [Inner, N] end, [], lists:seq(1, 100)),
        1, a, [256], [-1], [1 | 2], [1.0], <<1:1>>, [<<1:1>>], [<<1:3>>, 255, <<1:5>>], [long(), long(), a]].

conversions() ->
    Bitstrings = [<<>>, <<1>>, <<1:1>>, <<1, 2, 3:7>>, long(), unaligned(long()), a],
    [{erlang, F, [Data]} || F <- [iolist_size, iolist_to_binary, list_to_binary, list_to_bitstring], Data <- iodata()] ++
        [{binary, list_to_bin, [Data]} || Data <- [[1, <<2>>], <<1>>]] ++
        [{erlang, iolist_to_iovec, [Data]} || Data <- [[], <<>>, [<<>>], <<1>>, [1, <<2>> | <<3>>], [a], <<1:1>>, 1]] ++
        [{erlang, F, [B]} || F <- [byte_size, bit_size, binary_to_list, bitstring_to_list], B <- Bitstrings] ++
        [{binary, F, [B]} || F <- [first, last, copy], B <- Bitstrings] ++
        [{binary, copy, [B, N]} || B <- [<<>>, <<"abc">>, <<1:1>>], N <- [0, 1, 21, 22, 100, -1, 1 bsl 62, 1 bsl 64]] ++
        [{binary, F, [List]} || F <- [longest_common_prefix, longest_common_suffix],
            List <- [[], [<<"ab">>], [<<"abcd">>, <<"abd">>, unaligned(<<"abxd">>)], [<<>>, <<1>>], [<<>>, a], [<<1>> | <<1>>]]].

parts() ->
    Positions = [-1, 0, 1, 3, 4, a, 1 bsl 63],
    [{erlang, F, [B, P, N]} || F <- [binary_part, binary_to_list], B <- [<<1, 2, 3>>, <<1, 2:4>>],
        P <- Positions, N <- [-3 | Positions]] ++
        [{M, F, [B, P]} || {M, F} <- [{erlang, split_binary}, {binary, at}], B <- [<<1, 2, 3>>, <<1, 2:4>>], P <- Positions] ++
        [{binary, part, [unaligned(long()), Part]} || Part <- [{10, 100}, {300, -70}, {1}, a]].

checksums() ->
    [{erlang, F, [Data]} || F <- [adler32, crc32, md5], Data <- [lists:duplicate(2000, 7) | iodata()]] ++
        [{erlang, F, [Sum, Data]} || F <- [adler32, crc32], Sum <- [0, 12345678, 1 bsl 32, -1], Data <- [[], "abc"]] ++
        [{erlang, F, [12345678, 87654321, N]} || F <- [adler32_combine, crc32_combine], N <- [0, 5, 16#FFFFFFFF, 1 bsl 32]] ++
        [{erlang, md5_final, [<<1>>]}, {erlang, md5_update, [<<>>, "a"]}].

md5_in_steps() ->
    [erlang:md5_final(lists:foldl(fun(Data, State) -> erlang:md5_update(State, Data) end, erlang:md5_init(), Steps))
     || Steps <- [[], ["a", <<"b">>], [long(), [], lists:seq(1, 20), long()] | [[lists:seq(1, N)] || N <- lists:seq(54, 66)]]].

numbers() ->
    Endings = [[], [big], [little], [middle]],
    [{binary, encode_unsigned, [N | E]} || N <- [0, 255, 256, 1 bsl 60, 1 bsl 64, 1 bsl 600, -1, -1 bsl 64, 1.0], E <- Endings] ++
        [{binary, decode_unsigned, [B | E]} || B <- [<<>>, <<0, 1, 0, 0>>, <<-1:64>>, <<1:80>>, long(), <<1:1>>], E <- Endings].

searches() ->
    Subjects = [<<>>, <<",">>, <<",a,,bc,,">>, unaligned(<<"abcd, abc,ab">>), <<1:1>>],
    Patterns = [<<",">>, <<",,">>, [<<"bc">>], [<<"bcd">>, <<"ab">>, <<"abc">>, <<",">>], <<>>, [], [<<1>>, <<>>], [<<1>> | <<2>>], {bm, a}],
    Scopes = [[], [{scope, {1, 5}}], [{scope, {8, -4}}], [{scope, {0, 0}}], [{scope, {0, 99}}], [global], a],
    Splits = [[trim], [trim_all], [global, trim], [global, trim_all], [global, trim, {scope, {2, 4}}], [other]],
    [{binary, F, [S, P]} || F <- [match, matches, split], S <- Subjects, P <- Patterns] ++
        [{binary, F, [S, P, O]} || F <- [match, matches, split], S <- Subjects, P <- lists:sublist(Patterns, 4), O <- Scopes] ++
        [{binary, split, [S, P, O]} || S <- Subjects, P <- lists:sublist(Patterns, 4), O <- Splits].

compiled_patterns() ->
    Many = [integer_to_binary(N) || N <- lists:seq(5, 40)],
    [begin
        {Tag, Reference} = Compiled = binary:compile_pattern(Pattern),
        {Tag, is_reference(Reference), binary:matches(<<"a1b12 7 405">>, Compiled), binary:split(<<"x12y">>, Compiled)}
     end || Pattern <- [<<"1">>, [<<"12">>], [<<"1">>, <<"12">>], Many]].

long_searches() ->
    Subject = <<(binary:copy(<<"abcabd">>, 200000))/binary, "needle">>,
    [{binary:match(Subject, P), erlang:phash2(binary:matches(Subject, P)), length(binary:split(Subject, P, [global]))}
     || P <- [<<"n">>, <<"needle">>, [<<"need">>, <<"needle">>], [<<"abd">>, <<"ca">>], <<"none">>]].
