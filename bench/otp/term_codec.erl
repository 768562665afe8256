%% term_to_binary and binary_to_term round trips of small messages and larger nested terms.
-module(term_codec).
-export([run/1]).

-define(PASSES_PER_SCALE, 59).

-spec run(pos_integer()) -> term().
run(Scale) ->
    Messages = [message(erlang:phash2({Scale, I})) || I <- lists:seq(1, 100)],
    Terms = [{snapshot, maps:from_list(lists:enumerate(Messages))} | Messages],
    Passes = lists:seq(1, Scale * ?PASSES_PER_SCALE),
    lists:sum([round_trip({N, Term}) || N <- Passes, Term <- Terms]).

round_trip(Term) ->
    Encoded = term_to_binary(Term),
    Term = binary_to_term(Encoded),
    byte_size(Encoded).

message(N) ->
    {event, N, #{
        kind => element(1 + N rem 3, {created, updated, deleted}),
        owner => <<"user-", (integer_to_binary(N))/binary>>,
        title => "entry " ++ integer_to_list(N),
        clock => [{replica, K, N rem (K * 1000)} || K <- lists:seq(1, 1 + N rem 6)],
        score => N / 17,
        digest => N * N * N,
        blob => binary:copy(<<N:32>>, N rem 50)
    }}.
