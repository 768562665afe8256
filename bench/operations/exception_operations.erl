%% Raising and catching, near and far.
-module(exception_operations).
-export([operations/0]).
-include("operation.hrl").

%% These calls are meant to fail.
-dialyzer({nowarn_function, [operations/0, guarded/2]}).

-spec operations() -> [bench_operations:operation()].
operations() ->
    [Value, Zero, Text] = ?OPAQUE([value, 0, <<"x">>]),
    [?TIMED("try with no exception", try ?OPAQUE(Value) catch _ -> thrown end),
     ?TIMED("throw in the same function", try throw(Value) catch Thrown -> Thrown end),
     ?TIMED("throw from 3 calls down", try down(3, throw, Value) catch Thrown -> Thrown end),
     ?TIMED("throw from 50 calls down", try down(50, throw, Value) catch Thrown -> Thrown end),
     ?TIMED("exit through an after", try guarded(exit, Value) catch exit:Reason -> Reason end),
     ?TIMED("error with its stack trace", try down(3, error, Value) catch error:_:Trace -> element(2, hd(Trace)) end),
     ?TIMED("badmatch", try down(3, badmatch, Value) catch error:{badmatch, Found} -> Found end),
     ?TIMED("badarith", try 1 div Zero catch error:badarith -> infinity end),
     ?TIMED("badarg from a BIF", try binary_to_integer(Text) catch error:badarg -> none end),
     ?TIMED("function_clause", try down(0, other, Value) catch error:function_clause -> none end)].

guarded(Class, Value) -> try down(3, Class, Value) after ?OPAQUE(Value) end.

down(Depth, Class, Value) when Depth > 0 -> [down(Depth - 1, Class, Value)];
down(0, throw, Value) -> throw(Value);
down(0, exit, Value) -> exit(Value);
down(0, error, Value) -> error(Value);
down(0, badmatch, Value) -> {ok, _} = Value.
