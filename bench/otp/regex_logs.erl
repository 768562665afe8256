%% The re module on access logs: captures, global matches, replace and split.
-module(regex_logs).
-export([run/1]).

-define(PASSES_PER_SCALE, 18).

-spec run(pos_integer()) -> term().
run(Scale) ->
    Lines = [line(erlang:phash2({Scale, I})) || I <- lists:seq(1, 200)],
    lists:sum([pass(Scale + I, Lines) || I <- lists:seq(1, Scale * ?PASSES_PER_SCALE)]).

line(N) ->
    Method = element(1 + N rem 3, {"GET", "POST", "DELETE"}),
    iolist_to_binary(io_lib:format(
        "10.~b.~b.7 - user~b@mail.example \"~s /shop/items/~b?page=~b HTTP/1.1\" ~b ~b",
        [N rem 256, N rem 199, N rem 1000, Method, N, N rem 9, 200 + N rem 4 * 100, N rem 9000]
    )).

pass(N, Lines) ->
    {ok, Entry} = re:compile(~S'^(\d+(?:\.\d+){3}) - \S+ "([A-Z]+) ([^ ?]+)\S* .*" (\d+)'),
    {ok, Mail} = re:compile("[a-z0-9._]+@[a-z]+\\.[a-z]{2,}", [caseless]),
    {ok, Number} = re:compile(["\\b", integer_to_list(1 + N rem 9), "\\d+"]),
    lists:sum([fields(L, Entry) + redact(L, Mail) + count(L, Number) + segments(L) || L <- Lines]).

fields(Line, Entry) ->
    {match, [_, _, Path, Status]} = re:run(Line, Entry, [{capture, all_but_first, binary}]),
    byte_size(Path) + binary_to_integer(Status).

redact(Line, Mail) -> iolist_size(re:replace(Line, Mail, "<hidden>", [global])).

count(Line, Number) ->
    case re:run(Line, Number, [global]) of
        {match, Matches} -> length(Matches);
        nomatch -> 0
    end.

%% The pattern is compiled on every call, as it often is in applications.
segments(Line) -> length(re:split(Line, "[/?]")).
