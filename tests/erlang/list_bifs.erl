%% The BIFs on lists and tuples.
-module(list_bifs).
-export([run/0]).

run() -> [searches(), joins(), subtractions(), tuples()].

searches() ->
    Lists = [[], [1, 1.0, a, {1}], [a | b], [{}, x, {1.0, a}, {1, b}, {a, {1}} | improper], no_list],
    [[call(lists, member, [Key, List]) || Key <- [a, 1, 1.0, {1}, {1.0}], List <- Lists],
     [call(lists, Function, [Key, Position, List])
      || Function <- [keyfind, keymember, keysearch], Key <- [a, 1, {1.0}],
         Position <- [0, 1, 2, 1 bsl 64, x], List <- Lists]].

joins() ->
    Terms = [[], [1], [1, 2, 3], [1 | 2], atom],
    [[call(Function, [Term]) || Function <- [hd, tl, length, list_to_tuple], Term <- Terms],
     [call(Function, [A, B]) || Function <- ['++', append, '--', subtract], A <- Terms, B <- Terms],
     [call(lists, reverse, [A, B]) || A <- Terms, B <- Terms]].

subtractions() ->
    Cycle = fun(Length, Period) -> [{N rem Period} || N <- lists:seq(1, Length)] end,
    [call('--', [[1, 1.0, 0.0, -0.0, 1], [1.0, 1, -0.0]]),
     [call('--', [Cycle(Left, 7), Cycle(Right, 5)]) || Left <- [3, 16, 17, 60], Right <- [3, 16, 17, 60]],
     call('--', [lists:seq(1, 50000), lists:seq(50000, 3, -1)])].

tuples() ->
    Tuples = [{}, {a}, {a, b, c}, [a]],
    Positions = [-1, 0, 1, 3, 4, 5, 1 bsl 64, 1.0],
    [[call(Function, [Term]) || Function <- [size, tuple_size, tuple_to_list], Term <- [<<1:17>> | Tuples]],
     [call(Function, [At, Tuple]) || Function <- [element, delete_element], At <- Positions, Tuple <- Tuples],
     [call(Function, [At, Tuple, x]) || Function <- [setelement, insert_element], At <- Positions, Tuple <- Tuples],
     [call(append_element, [Tuple, x]) || Tuple <- Tuples],
     [call(make_tuple, [Size, x]) || Size <- [1 bsl 24 | Positions]],
     [call(make_tuple, [Size, x, Settings])
      || Size <- [0, 2], Settings <- [[], [{1, a}, {1, b}], [{0, a}], [{3, a}], [a], [{1, a} | b]]]].

call(Function, Arguments) -> call(erlang, Function, Arguments).

call(Module, Function, Arguments) ->
    try apply(Module, Function, Arguments) catch Class:Reason -> {Class, Reason} end.
