%% The external term format, both ways.
-module(external_operations).
-export([operations/0]).
-include("operation.hrl").

-spec operations() -> [bench_operations:operation()].
operations() ->
    Terms = [{"a small tuple", {reply, 17, <<"ok">>}},
             {"100 maps", [#{id => N, name => <<"name">>, state => active} || N <- lists:seq(1, 100)]},
             {"1,000 integers", lists:seq(1000, 1999)},
             {"100 strings and floats", [{integer_to_list(N * 7919), N / 3} || N <- lists:seq(1, 100)]},
             {"a large map", #{N => {N} || N <- lists:seq(1, 1000)}}],
    lists:append([both_ways(Name, ?OPAQUE(Term), term_to_binary(Term)) || {Name, Term} <- Terms]).

both_ways(Name, Term, Encoded) ->
    [?TIMED("encode " ++ Name, byte_size(term_to_binary(Term))), ?TIMED("decode " ++ Name, binary_to_term(Encoded))].
