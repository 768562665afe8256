%% Integers of one word and a bit, of a few words and of many.
-module(bignum_operations).
-export([operations/0]).
-include("operation.hrl").

-spec operations() -> [bench_operations:operation()].
operations() ->
    lists:append([sized(Bits, number(Bits, 3), number(Bits, 5)) || Bits <- [64, 256, 4096]]).

number(Bits, Seed) -> (1 bsl Bits) div Seed * 2 + 12345.

sized(Bits, A, B) ->
    Size = " of " ++ integer_to_list(Bits) ++ " bits",
    [Product, Text, Mask] = ?OPAQUE([A * B + 17, integer_to_binary(A), 1 bsl (Bits - 1) - 1]),
    [?TIMED("add" ++ Size, A + B),
     ?TIMED("multiply" ++ Size, A * B),
     ?TIMED("multiply by a small" ++ Size, A * 1000003),
     ?TIMED("remainder" ++ Size, Product rem B),
     ?TIMED("divide by a small" ++ Size, A div 1000003),
     ?TIMED("shift, xor and mask" ++ Size, (A bxor (A bsl 13)) band Mask),
     ?TIMED("to text" ++ Size, integer_to_binary(A)),
     ?TIMED("from text" ++ Size, binary_to_integer(Text))].
