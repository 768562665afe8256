%% Hashes of terms and checksums of bytes.
-module(hash_operations).
-export([operations/0]).
-include("operation.hrl").

-spec operations() -> [bench_operations:operation()].
operations() ->
    [Atom, Integer, Tuple, Short, String] = ?OPAQUE([some_atom, 123456, {user, 17, <<"ada">>}, <<"session-1234">>,
                                                     "the quick brown fox jumps"]),
    Long = binary:copy(<<"0123456789">>, 400),
    Rows = [{N, #{name => <<"n">>, tags => [a, b]}} || N <- lists:seq(1, 50)],
    [?TIMED("phash2 of an atom", erlang:phash2(Atom)),
     ?TIMED("phash2 of an integer", erlang:phash2(Integer, 64)),
     ?TIMED("phash2 of a tuple", erlang:phash2(Tuple, 1024)),
     ?TIMED("phash2 of a short binary", erlang:phash2(Short)),
     ?TIMED("phash2 of a string", erlang:phash2(String)),
     ?TIMED("phash2 of 4 kB", erlang:phash2(Long)),
     ?TIMED("phash2 of 50 rows", erlang:phash2(Rows)),
     ?TIMED("crc32 of a short binary", erlang:crc32(Short)),
     ?TIMED("crc32 of 4 kB", erlang:crc32(Long)),
     ?TIMED("adler32 of 4 kB", erlang:adler32(Long)),
     ?TIMED("md5 of a short binary", erlang:md5(Short)),
     ?TIMED("md5 of 4 kB", erlang:md5(Long))].
