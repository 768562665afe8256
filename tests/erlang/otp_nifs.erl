%% The native libraries that come with OTP: crypto and asn1.
-module(otp_nifs).
-export([run/0]).

run() ->
    {Key, Nonce, Long} = {<<1:256>>, <<2:96>>, binary:copy(<<"data">>, 20_000)},
    {Sealed, Tag} = crypto:crypto_one_time_aead(aes_256_gcm, Key, Nonce, "secret", "header", true),
    {Public, Private} = crypto:generate_key(eddsa, ed25519, Key),
    Signature = crypto:sign(eddsa, none, "text", [Private, ed25519]),
    Hash = lists:foldl(fun(Part, State) -> crypto:hash_update(State, Part) end, crypto:hash_init(sha256), ["a", Long]),
    Der = asn1rt_nif:encode_ber_tlv({16, [{2, <<0>>}, {4, <<"text">>}]}),
    [crypto:hash(sha512, Long), crypto:hash_final(Hash), crypto:mac(hmac, sha256, Key, [Long, "end"]), Sealed, Tag,
     crypto:crypto_one_time_aead(aes_256_gcm, Key, Nonce, Sealed, "header", Tag, false),
     crypto:pbkdf2_hmac(sha, <<"password">>, <<"salt">>, 10, 20), Signature,
     crypto:verify(eddsa, none, "text", Signature, [Public, ed25519]), byte_size(crypto:strong_rand_bytes(100)),
     try crypto:hash(unknown, "") catch error:{Kind, _, Text} -> {Kind, Text} end,
     [{Kind, lists:sort(Names)} || {Kind, Names} <- crypto:supports()], Der, asn1rt_nif:decode_ber_tlv(Der)].
