%% The container modules of stdlib: sets, gb_sets, ordsets, dict, queue, array and proplists.
-module(containers).
-export([run/1]).

-define(ROUNDS_PER_SCALE, 5).
-define(LENGTH, 4000).

-spec run(pos_integer()) -> term().
run(Scale) ->
    lists:sum([one_round(Scale + I) || I <- lists:seq(1, Scale * ?ROUNDS_PER_SCALE)]).

one_round(Seed) ->
    Keys = numbers(?LENGTH, Seed),
    {Left, Right} = lists:split(?LENGTH div 2, Keys),
    overlap(sets, sets:new([{version, 2}]), Left, Right)
        + overlap(gb_sets, gb_sets:new(), Left, Right)
        + overlap(ordsets, ordsets:new(), lists:sublist(Left, 300), lists:sublist(Right, 300))
        + histogram(Keys) + sliding_window(Keys) + scatter(Keys) + options(Keys).

numbers(0, _Seed) -> [];
numbers(N, Seed) -> [Seed rem ?LENGTH | numbers(N - 1, Seed * 48271 rem 2147483647)].

overlap(Module, Empty, Left, Right) ->
    [A, B] = [lists:foldl(fun Module:add_element/2, Empty, Keys) || Keys <- [Left, Right]],
    Either = Module:subtract(Module:union(A, B), Module:intersection(A, B)),
    Module:fold(fun erlang:'+'/2, 0, Either).

histogram(Keys) ->
    Counts = lists:foldl(fun(Key, D) -> dict:update_counter(Key, 1, D) end, dict:new(), Keys),
    lists:sum([dict:fetch(Key, Counts) || Key <- Keys]).

sliding_window(Keys) ->
    Slide = fun(Key, {Queue, Sum}) ->
        {{value, Oldest}, Rest} = queue:out(queue:in(Key, Queue)),
        {Rest, Sum + abs(Key - Oldest)}
    end,
    {_, Total} = lists:foldl(Slide, {queue:from_list(lists:seq(1, 64)), 0}, Keys),
    Total.

scatter(Keys) ->
    Bump = fun(Key, Array) -> array:set(Key, array:get(Key, Array) + 1, Array) end,
    Counts = lists:foldl(Bump, array:new({default, 0}), Keys),
    array:foldl(fun(Index, Count, Sum) -> Sum + Index * Count end, 0, Counts).

options(Keys) ->
    Options = [{Key rem 32, Key} || Key <- lists:sublist(Keys, 16)],
    lists:sum([proplists:get_value(Key rem 32, Options, 0) || Key <- Keys]).
