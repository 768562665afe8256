%% crypto works after it has been purged and loaded again, as it is by init:restart/0.
-module(crypto_reload).
-export([run/0]).

run() ->
    [begin
         Size = byte_size(crypto:strong_rand_bytes(8)),
         {Size, code:delete(crypto), code:purge(crypto)}
     end
     || _ <- lists:seq(1, 3)].
