%% An operation's name, and a loop that evaluates it a given number of times.
-define(TIMED(Name, Expression),
        {Name, fun Repeat(0, Last) -> Last; Repeat(Left, _) -> Repeat(Left - 1, Expression) end}).
%% Hides a value from the Erlang compiler, which would otherwise fold the operation away.
-define(OPAQUE(Value), bench_operations:identity(Value)).
%% An equal term that shares nothing with the original.
-define(COPY(Value), binary_to_term(term_to_binary(Value))).
