%% Writes sales as CSV with quoted fields, parses them back, and totals them by region and month.
-module(csv_report).
-export([run/1]).

-define(FILES_PER_SCALE, 3).
-define(ROWS, 1150).
-define(HEADER, [<<"id">>, <<"date">>, <<"region">>, <<"product">>, <<"quantity">>, <<"price">>, <<"note">>]).

-spec run(pos_integer()) -> term().
run(Scale) ->
    rand:seed(exsss, Scale),
    erlang:crc32([report(write([?HEADER | [row(Id) || Id <- lists:seq(1, ?ROWS)]]))
                  || _ <- lists:seq(1, Scale * ?FILES_PER_SCALE)]).

row(Id) ->
    [integer_to_binary(Id),
     iolist_to_binary(["2024-", two_digits(rand:uniform(12)), "-", two_digits(rand:uniform(28))]),
     pick([<<"North">>, <<"South">>, <<"East">>, <<"West">>, <<"Île-de-France"/utf8>>]),
     pick([<<"Bolt, zinc">>, <<"12\" pipe">>, <<"Washer">>, <<"Hinge">>]),
     integer_to_binary(rand:uniform(50)),
     iolist_to_binary([integer_to_binary(rand:uniform(200)), ".", two_digits(rand:uniform(99))]),
     pick([<<>>, <<"Leave at the gate">>, <<"Ring twice,\nthen wait">>])].

two_digits(N) when N < 10 -> [$0, $0 + N];
two_digits(N) -> integer_to_list(N).

pick(Choices) -> lists:nth(rand:uniform(length(Choices)), Choices).

write(Rows) -> iolist_to_binary([[lists:join($,, [quote(Field) || Field <- Row]), "\r\n"] || Row <- Rows]).

quote(Field) ->
    case needs_quotes(Field) of
        true -> [$", binary:replace(Field, <<"\"">>, <<"\"\"">>, [global]), $"];
        false -> Field
    end.

needs_quotes(<<C, _/binary>>) when C =:= $,; C =:= $"; C =:= $\n; C =:= $\r -> true;
needs_quotes(<<_, Rest/binary>>) -> needs_quotes(Rest);
needs_quotes(<<>>) -> false.

parse(Text) -> field(Text, [], []).

field(<<>>, [], Rows) -> lists:reverse(Rows);
field(<<$", Rest/binary>>, Row, Rows) -> quoted(Rest, <<>>, Row, Rows);
field(Text, Row, Rows) -> plain(Text, <<>>, Row, Rows).

plain(<<$,, Rest/binary>>, Field, Row, Rows) -> field(Rest, [Field | Row], Rows);
plain(<<"\r\n", Rest/binary>>, Field, Row, Rows) -> field(Rest, [], [lists:reverse([Field | Row]) | Rows]);
plain(<<C, Rest/binary>>, Field, Row, Rows) -> plain(Rest, <<Field/binary, C>>, Row, Rows).

quoted(<<$", $", Rest/binary>>, Field, Row, Rows) -> quoted(Rest, <<Field/binary, $">>, Row, Rows);
quoted(<<$", Rest/binary>>, Field, Row, Rows) -> plain(Rest, Field, Row, Rows);
quoted(<<C, Rest/binary>>, Field, Row, Rows) -> quoted(Rest, <<Field/binary, C>>, Row, Rows).

report(Text) ->
    [Header | Rows] = parse(Text),
    Sales = [sale(maps:from_list(lists:zip(Header, Row))) || Row <- Rows],
    Groups = maps:groups_from_list(fun(#{region := Region, month := Month}) -> {Region, Month} end, Sales),
    write([summary(Key, Group) || {Key, Group} <- lists:sort(maps:to_list(Groups))]).

sale(#{<<"date">> := <<_:4/binary, "-", Month:2/binary, _/binary>>, <<"region">> := Region, <<"product">> := Product,
       <<"quantity">> := Quantity, <<"price">> := Price}) ->
    #{region => Region, month => binary_to_integer(Month), product => Product,
      amount => binary_to_integer(Quantity) * binary_to_float(Price)}.

summary({Region, Month}, Sales) ->
    {_, Best} = lists:max([{Amount, Product} || #{amount := Amount, product := Product} <- Sales]),
    Total = lists:sum([Amount || #{amount := Amount} <- Sales]),
    [Region, integer_to_binary(Month), Best, float_to_binary(Total, [{decimals, 2}])].
