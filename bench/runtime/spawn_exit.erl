%% Process creation and exit: batches of monitored processes and trees of linked ones.
-module(spawn_exit).
-export([run/1]).

-define(ROUNDS_PER_SCALE, 5).

-spec run(pos_integer()) -> term().
run(Scale) ->
    Seeds = lists:seq(Scale + 1, Scale + Scale * ?ROUNDS_PER_SCALE),
    lists:sum([batch(Seed) + tree(9, Seed) || Seed <- Seeds]).

batch(Seed) ->
    Workers = [spawn_monitor(erlang, exit, [{done, Seed + I}]) || I <- lists:seq(1, 1000)],
    lists:sum([receive {'DOWN', _, process, _, {done, N}} -> N end || _ <- Workers]).

tree(0, N) ->
    N;
tree(Depth, N) ->
    Parent = self(),
    Children = [spawn_link(fun() -> Parent ! {self(), tree(Depth - 1, N + K)} end) || K <- [0, 1]],
    lists:sum([receive {Child, Sum} -> Sum end || Child <- Children]).
