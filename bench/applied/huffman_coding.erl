%% Compresses text with LZW and then a Huffman code, and expands it again.
-module(huffman_coding).
-export([run/1]).

-define(DOCUMENTS_PER_SCALE, 1).
-define(WORDS_PER_DOCUMENT, 5500).
-define(MOST_CODES, 4096).

-spec run(pos_integer()) -> term().
run(Scale) ->
    rand:seed(exsss, Scale),
    Vocabulary = list_to_tuple([word() || _ <- lists:seq(1, 300)]),
    lists:sum([round_trip(document(Vocabulary)) || _ <- lists:seq(1, Scale * ?DOCUMENTS_PER_SCALE)]).

word() -> << <<($a + rand:uniform(rand:uniform(26)) - 1)>> || _ <- lists:seq(0, rand:uniform(7)) >>.

document(Vocabulary) ->
    Pick = fun() -> element(rand:uniform(rand:uniform(tuple_size(Vocabulary))), Vocabulary) end,
    iolist_to_binary(lists:join($\s, [Pick() || _ <- lists:seq(1, ?WORDS_PER_DOCUMENT)])).

round_trip(Text) ->
    Symbols = lzw_encode(Text),
    Tree = tree(Symbols),
    Codes = maps:from_list(codes(Tree, <<>>)),
    Packed = << <<(maps:get(Symbol, Codes))/bitstring>> || Symbol <- Symbols >>,
    Text = lzw_decode(unpack(Packed, Tree, Tree)),
    bit_size(Packed).

lzw_encode(<<First, Rest/binary>>) -> lzw_encode(Rest, First, #{}, 256).

lzw_encode(<<>>, Prefix, _Table, _Free) ->
    [Prefix];
lzw_encode(<<Byte, Rest/binary>>, Prefix, Table, Free) ->
    case Table of
        #{{Prefix, Byte} := Code} -> lzw_encode(Rest, Code, Table, Free);
        _ when Free < ?MOST_CODES -> [Prefix | lzw_encode(Rest, Byte, Table#{{Prefix, Byte} => Free}, Free + 1)];
        _ -> [Prefix | lzw_encode(Rest, Byte, Table, Free)]
    end.

lzw_decode([First | Codes]) ->
    Table = maps:from_list([{Byte, <<Byte>>} || Byte <- lists:seq(0, 255)]),
    lzw_decode(Codes, <<First>>, Table, <<First>>).

lzw_decode([], _Previous, _Table, Text) ->
    Text;
lzw_decode([Code | Codes], Previous, Table, Text) ->
    Entry = case Table of
        #{Code := Known} -> Known;
        _ -> <<Previous/binary, (binary:first(Previous))>>
    end,
    Table1 = case map_size(Table) of
        ?MOST_CODES -> Table;
        Free -> Table#{Free => <<Previous/binary, (binary:first(Entry))>>}
    end,
    lzw_decode(Codes, Entry, Table1, <<Text/binary, Entry/binary>>).

tree(Symbols) ->
    Count = fun(Symbol, Counts) -> maps:update_with(Symbol, fun(N) -> N + 1 end, 1, Counts) end,
    Leaves = [{Weight, {leaf, Symbol}} || Symbol := Weight <- lists:foldl(Count, #{}, Symbols)],
    combine(gb_sets:from_list(Leaves)).

combine(Forest) ->
    {{Weight, Tree}, Others} = gb_sets:take_smallest(Forest),
    case gb_sets:is_empty(Others) of
        true ->
            Tree;
        false ->
            {{OtherWeight, OtherTree}, Rest} = gb_sets:take_smallest(Others),
            combine(gb_sets:add({Weight + OtherWeight, {fork, Tree, OtherTree}}, Rest))
    end.

codes({leaf, Symbol}, Path) -> [{Symbol, Path}];
codes({fork, Left, Right}, Path) -> codes(Left, <<Path/bitstring, 0:1>>) ++ codes(Right, <<Path/bitstring, 1:1>>).

unpack(Bits, {leaf, Symbol}, Root) -> [Symbol | unpack(Bits, Root, Root)];
unpack(<<0:1, Rest/bitstring>>, {fork, Left, _}, Root) -> unpack(Rest, Left, Root);
unpack(<<1:1, Rest/bitstring>>, {fork, _, Right}, Root) -> unpack(Rest, Right, Root);
unpack(<<>>, _, _) -> [].
