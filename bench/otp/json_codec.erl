%% json:encode and json:decode on documents shaped like web API responses.
-module(json_codec).
-export([run/1]).

-define(PASSES_PER_SCALE, 20).

-spec run(pos_integer()) -> term().
run(Scale) ->
    Pages = [page(Scale * 1000 + I) || I <- lists:seq(1, 20)],
    Passes = lists:seq(1, Scale * ?PASSES_PER_SCALE),
    lists:sum([round_trip(Page#{<<"request">> => N}) || N <- Passes, Page <- Pages]).

round_trip(Document) ->
    Text = iolist_to_binary(json:encode(Document)),
    Document = json:decode(Text),
    byte_size(Text).

page(N) ->
    Users = [user(erlang:phash2({N, I})) || I <- lists:seq(1, 5 + N rem 40)],
    #{<<"page">> => N, <<"next">> => null, <<"users">> => Users}.

user(Id) ->
    Digits = integer_to_binary(Id),
    #{
        <<"id">> => Id,
        <<"name">> => <<"Zoë Müller "/utf8, Digits/binary>>,
        <<"active">> => Id rem 3 =:= 0,
        <<"balance">> => Id rem 100_000 / 100,
        <<"bio">> => binary:copy(<<"Says \"hello\" to everyone in the office.\n">>, Id rem 4),
        <<"scores">> => [Id rem K || K <- lists:seq(100, 100 + Id rem 10)],
        <<"address">> => #{<<"street">> => <<Digits/binary, " Long Road">>, <<"floor">> => Id rem 9}
    }.
