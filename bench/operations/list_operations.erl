%% The BIFs for lists and tuples.
-module(list_operations).
-export([operations/0]).
-include("operation.hrl").

-spec operations() -> [bench_operations:operation()].
operations() ->
    Integers = lists:seq(1, 100),
    Options = [{list_to_atom([$k, Letter]), Letter} || Letter <- lists:seq($a, $t)],
    Named = [{atom_to_binary(Key), Value} || {Key, Value} <- Options],
    Tuple = list_to_tuple(lists:seq(1, 10)),
    [Short, Index] = ?OPAQUE([[a, b, c], 7]),
    [?TIMED("length of 3", length(Short)),
     ?TIMED("length of 100", length(Integers)),
     ?TIMED("reverse 3", lists:reverse(Short)),
     ?TIMED("reverse 100", lists:reverse(Integers)),
     ?TIMED("append 3", Short ++ Short),
     ?TIMED("append 100", Integers ++ Short),
     ?TIMED("subtract 100", Integers -- Integers),
     ?TIMED("member of 3", lists:member(c, Short)),
     ?TIMED("member of 100", lists:member(100, Integers)),
     ?TIMED("keyfind an atom", lists:keyfind(kp, 1, Options)),
     ?TIMED("keyfind a binary", lists:keyfind(<<"kp">>, 1, Named)),
     ?TIMED("setelement", setelement(Index, Tuple, Short)),
     ?TIMED("tuple_to_list", tuple_to_list(Tuple)),
     ?TIMED("list_to_tuple", list_to_tuple(Short)),
     ?TIMED("make_tuple", erlang:make_tuple(Index, none))].
