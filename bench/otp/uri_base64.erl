%% uri_string and base64: composing, parsing and normalising URLs that carry encoded tokens.
-module(uri_base64).
-export([run/1]).

-define(REQUESTS_PER_SCALE, 400).

-spec run(pos_integer()) -> term().
run(Scale) ->
    Step = fun(I, Crc) -> erlang:crc32(Crc, request(erlang:phash2({Scale, I}))) end,
    lists:foldl(Step, 0, lists:seq(1, Scale * ?REQUESTS_PER_SCALE)).

request(N) ->
    Id = integer_to_binary(N),
    Body = binary:copy(<<N:32, Id/binary>>, 50 + N rem 200),
    Encoded = base64:encode(Body),
    Body = base64:decode(Encoded),
    Token = base64:encode(binary:part(Body, 0, 32), #{mode => urlsafe, padding => false}),
    Params = [{<<"q">>, <<"crème brûlée & tea"/utf8>>}, {<<"id">>, Id}, {<<"token">>, Token}],
    Url = uri_string:recompose(#{
        scheme => <<"https">>,
        host => <<"Shop.Example">>,
        port => 443 + N rem 2,
        path => <<"/v1/./users/", Id/binary, "/../saved items">>,
        query => uri_string:compose_query(Params)
    }),
    #{query := Query} = uri_string:parse(Url),
    Params = uri_string:dissect_query(Query),
    [Encoded, uri_string:normalize(Url), uri_string:resolve(<<"../cart?page=2">>, Url)].
