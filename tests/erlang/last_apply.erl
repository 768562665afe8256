%% A function is in the stack trace when its last call is an apply that raises.
-module(last_apply).
-export([run/0, id/1, loop/1]).

run() ->
    Calls = [{error, [a]}, {error, [a, [b]]}, {exit, [a]}, {throw, [a]}, {apply, [erlang, error, [a]]}, {abs, [-1]}],
    [top(fun() -> by_list(?MODULE:id(erlang), Function, Arguments) end) || {Function, Arguments} <- Calls]
    ++ [top(fun() -> by_name(?MODULE:id(erlang), Function) end) || Function <- [error, exit, throw, is_atom]]
    ++ [top(fun() -> by_fun(Fun, ?MODULE:id([a, b])) end) || Fun <- [none, fun ?MODULE:id/1]]
    ++ [loop(100000)].

id(Term) -> Term.

by_list(Module, Function, Arguments) -> apply(Module, Function, Arguments).

by_fun(Fun, Arguments) -> apply(Fun, Arguments).

by_name(Module, Function) -> Module:Function(a).

loop(0) -> element(2, process_info(self(), stack_size)) < 1000;
loop(N) -> apply(?MODULE:id(erlang), ?MODULE:id(apply), ?MODULE:id([?MODULE, loop, [N - 1]])).

top(Fun) ->
    try Fun() catch Class:Reason:Stack -> {Class, Reason, hd(Stack)} end.
