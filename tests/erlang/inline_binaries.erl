%% Building and slicing on both sides of each limit of the inline paths, from every kind of bitstring.
-module(inline_binaries).
-export([run/0, id/1]).

id(Term) -> Term.

t(Fun) -> try Fun() catch Class:Reason -> {Class, Reason} end.

bytes(Size) -> list_to_binary([N rem 251 || N <- lists:seq(1, Size)]).

%% The same bytes on the heap or in a buffer, as a slice of either, unaligned, and with room to append.
forms(Size) ->
    Bytes = bytes(Size),
    <<_, Short:Size/binary>> = ?MODULE:id(<<0, Bytes/binary>>),
    <<_:100/binary, Sliced:Size/binary, _/binary>> = ?MODULE:id(<<0:800, Bytes/binary, 1, 2>>),
    <<_:3, Unaligned:Size/binary, _:5>> = ?MODULE:id(<<5:3, Bytes/binary, 0:5>>),
    [Bytes, Short, Sliced, Unaligned, lists:foldl(fun(B, Built) -> <<Built/binary, B>> end, <<>>, binary_to_list(Bytes))].

sizes() -> [0, 1, 7, 8, 9, 55, 56, 57, 63, 64, 65, 255, 256, 257, 600].

run() ->
    Bases = [Form || Size <- sizes(), Form <- forms(Size)] ++ [<<1:1>>, atom, 1 bsl 70],
    [[erlang:phash2([joins(A, B) || B <- Bases]) || A <- Bases],
     [erlang:phash2([numbers(Base, Number) || Number <- numbers()]) || Base <- Bases],
     [fixed(Number) || Number <- numbers()],
     [erlang:phash2([slices(Base, Size) || Size <- [-1, 1 bsl 58, 1 bsl 70, a, 1.0 | sizes()]]) || Base <- Bases],
     [words(<<N:64>>) || N <- [0, 1, 1 bsl 60 - 1, 1 bsl 60, 1 bsl 63, -1]],
     [words(Form) || Form <- forms(7) ++ forms(8) ++ forms(9)],
     characters(<<"aé€😀"/utf8, 255>>), survivors(), forks()].

numbers() -> [0, 127, 128, 255, -1, 16#7FF, 16#800, 16#D7FF, 16#D800, 16#FFFF, 16#10FFFF, 16#110000,
              1 bsl 60 - 1, -1 bsl 60, 1 bsl 64, 1.5, -0.0, 1.0e300, atom].

joins(A, B) ->
    [t(fun() -> <<A/binary, B/binary>> end), t(fun() -> <<A/bits, ": ", B/bits, "\r\n">> end),
     t(fun() -> <<1:32, A/binary, 2:16/little, B/binary>> end), t(fun() -> <<A/binary, A/binary, 0>> end),
     A =:= B, A < B, is_map_key(A, #{B => []})].

numbers(Base, N) ->
    [t(fun() -> <<Base/binary, N>> end), t(fun() -> <<Base/binary, N/utf8>> end),
     t(fun() -> <<Base/binary, N:64, N:4, N:12, N/float-little>> end), t(fun() -> <<N/utf8, Base/binary, N/utf8>> end)].

fixed(N) ->
    [t(fun() -> <<N:64, N:64/little, N:24/little, N:1, N:7, N:56>> end), t(fun() -> <<N/float, "some constant text">> end),
     t(fun() -> <<N:60, N:12>> end), t(fun() -> <<N:16/little>> end), t(fun() -> <<N/utf8>> end),
     t(fun() -> <<N:64, N:64, N:64, N:64, N:64, N:64, N:64, N:56, N>> end)].

slices(Base, Size) ->
    [case Base of <<A:Size/binary, Rest/bits>> -> {A, Rest, <<A/binary, "!">>}; _ -> none end,
     case Base of <<_:Size/bits, B:2/binary, _/bits>> -> B; _ -> none end].

words(Bits) ->
    [case Bits of <<N:64, Rest/bits>> -> {N, Rest}; _ -> none end, case Bits of <<S:64/signed, _/bits>> -> S; _ -> none end].

characters(<<C/utf8, Rest/binary>>) -> [C | characters(Rest)];
characters(Rest) -> Rest.

%% A short slice does not keep a long binary alive once it has been collected.
survivors() ->
    Parent = self(),
    spawn(fun() ->
        Short = [binary_part(bytes(1000), At, 64) || At <- [0, 1, 936]],
        garbage_collect(),
        {binary, Held} = process_info(self(), binary),
        Parent ! {survivors, Short, Held}
    end),
    receive {survivors, _, _} = Survivors -> Survivors end.

%% Two appends to one base, and one that fails half way, leave each other alone.
forks() ->
    Base = lists:last(forms(100)),
    Failed = t(fun() -> <<Base/binary, "spoilt", (?MODULE:id(atom))/binary>> end),
    First = <<Base/binary, "first">>,
    [Failed, <<Base/binary, "second">>, First, Base].
