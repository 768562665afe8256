%% xmerl: exporting, DOM parsing, XPath and SAX parsing of generated catalogues.
-module(xml_documents).
-export([run/1]).

-define(DOCUMENTS_PER_SCALE, 12).

-spec run(pos_integer()) -> term().
run(Scale) ->
    lists:sum([process(Scale + I) || I <- lists:seq(1, Scale * ?DOCUMENTS_PER_SCALE)]).

process(Seed) ->
    Products = [product(erlang:phash2({Seed, I})) || I <- lists:seq(1, 50)],
    Text = lists:flatten(xmerl:export_simple([{catalogue, [], Products}], xmerl_xml)),
    {Document, []} = xmerl_scan:string(Text),
    Names = xmerl_xpath:string("/catalogue/product[@stock > 50]/name/text()", Document),
    Options = [{event_fun, fun count/3}, {event_state, 0}],
    {ok, Count, _} = xmerl_sax_parser:stream(list_to_binary(Text), Options),
    length(Text) + length(Names) + Count.

product(Id) ->
    Digits = integer_to_list(Id),
    {product, [{id, Digits}, {stock, integer_to_list(Id rem 100)}], [
        {name, ["Widget " ++ Digits]},
        {summary, ["Nuts & bolts for shelves < 2 m wide, sold in boxes of " ++ Digits]},
        {tags, [{tag, [{rank, integer_to_list(K)}], ["metal"]} || K <- lists:seq(1, Id rem 5)]}
    ]}.

count({startElement, _, _, _, Attributes}, _Location, Sum) -> Sum + 1 + length(Attributes);
count({characters, Text}, _Location, Sum) -> Sum + length(Text);
count(_Event, _Location, Sum) -> Sum.
