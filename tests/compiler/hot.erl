%% The optimised IR of these functions, after two calls of each, is kept as a snapshot.
-module(hot).
-export([run/0, through_fun/2, list/1, floats/3, pair/1, shape/1, thrown/1]).

%% Calls from here would be inlined too, if it were called again.
run() ->
    [hot:through_fun(2, [1, 2]), hot:through_fun(2, [1, 2]), hot:through_fun(2, [1, 2]), hot:list([1, 2, 3, 4]),
     hot:floats(4, 0.5, 1.5), hot:pair(7), hot:pair(7), hot:pair(7), hot:shape(#{a => 1, b => 2}),
     hot:shape(#{a => 1, b => 2}), hot:shape(#{a => 1, b => 2}), hot:thrown(1), hot:thrown(1), hot:thrown(1)].

through_fun(Factor, List) -> fold(fun(X, Sum) -> Sum + Factor * X end, 0, List).

fold(Fun, Sum, [X | Rest]) -> fold(Fun, Fun(X, Sum), Rest);
fold(_, Sum, []) -> Sum.

list([X | Rest]) -> [{X} | list(Rest)];
list([]) -> [].

floats(0, X, _) -> X;
floats(N, X, Y) -> floats(N - 1, X * Y + X, Y).

pair(X) -> {Quotient, Rest} = split(X), Quotient + Rest.

split(X) -> {X div 4, X rem 4}.

shape(#{a := A} = Map) -> Map#{b := A}.

thrown(X) -> try toss(X) catch throw:Value -> Value end.

toss(X) -> throw(X).
