%% Conversions to and from text.
-module(text_operations).
-export([operations/0]).
-include("operation.hrl").

-spec operations() -> [bench_operations:operation()].
operations() ->
    [Integer, Digits, Float, Decimal, Atom, Name] = ?OPAQUE([1234567, <<"1234567">>, 3.14159, <<"3.14159">>,
                                                             content_type, <<"content_type">>]),
    Characters = binary_to_list(Name),
    [?TIMED("integer_to_binary", integer_to_binary(Integer)),
     ?TIMED("integer_to_list", integer_to_list(Integer)),
     ?TIMED("binary_to_integer", binary_to_integer(Digits)),
     ?TIMED("float_to_binary", float_to_binary(Float, [short])),
     ?TIMED("float_to_list with decimals", float_to_list(Float, [{decimals, 2}])),
     ?TIMED("binary_to_float", binary_to_float(Decimal)),
     ?TIMED("atom_to_binary", atom_to_binary(Atom)),
     ?TIMED("atom_to_list", atom_to_list(Atom)),
     ?TIMED("binary_to_existing_atom", binary_to_existing_atom(Name)),
     ?TIMED("list_to_atom", list_to_atom(Characters)),
     ?TIMED("trunc and round", trunc(Float) + round(Float)),
     ?TIMED("math:sqrt", math:sqrt(Float))].
