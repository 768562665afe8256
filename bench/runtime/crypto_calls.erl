%% Short calls of OTP's crypto NIFs, so that the cost is that of the call and of the erl_nif functions.
-module(crypto_calls).
-export([run/1]).

-define(ROUNDS_PER_SCALE, 40000).

-spec run(pos_integer()) -> term().
run(Scale) ->
    Stream = crypto:crypto_init(aes_128_ctr, <<Scale:128>>, <<0:128>>, true),
    erlang:phash2(rounds(Scale * ?ROUNDS_PER_SCALE, Stream, <<Scale:128>>, 0)).

rounds(0, _, Block, Equal) ->
    {Block, Equal};
rounds(N, Stream, Block, Equal) ->
    Next = crypto:exor(crypto:crypto_update(Stream, Block), <<N:128>>),
    case crypto:hash_equals(Block, Next) of
        true -> rounds(N - 1, Stream, Next, Equal + 1);
        false -> rounds(N - 1, Stream, Next, Equal)
    end.
