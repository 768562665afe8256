%% Backtracking search: N queens on lists and the knight's tour on a tuple board.
-module(backtracking).
-export([run/1]).

-define(ROUNDS_PER_SCALE, 15).
-define(SIDE, 5).

-spec run(pos_integer()) -> term().
run(Scale) ->
    lists:sum([one_round(Scale + I) || I <- lists:seq(1, Scale * ?ROUNDS_PER_SCALE)]).

one_round(N) ->
    First = 1 + N rem 10,
    Board = erlang:make_tuple(?SIDE * ?SIDE, free),
    queens(lists:seq(1, 10) -- [First], [First]) + paths(N rem ?SIDE, N rem 3, 9, Board).

queens([], _Placed) ->
    1;
queens(Free, Placed) ->
    lists:sum([queens(Free -- [Q], [Q | Placed]) || Q <- Free, safe(Q, 1, Placed)]).

safe(_, _, []) -> true;
safe(Q, Distance, [P | _]) when abs(Q - P) =:= Distance -> false;
safe(Q, Distance, [_ | Placed]) -> safe(Q, Distance + 1, Placed).

%% Counts the knight's paths of the given length that visit no square twice.
paths(X, Y, _Length, _Board) when X < 0; Y < 0; X >= ?SIDE; Y >= ?SIDE ->
    0;
paths(X, Y, Length, Board) ->
    Square = Y * ?SIDE + X + 1,
    case element(Square, Board) of
        visited ->
            0;
        free when Length =:= 0 ->
            1;
        free ->
            Marked = setelement(Square, Board, visited),
            Jump = fun({Dx, Dy}, Sum) -> Sum + paths(X + Dx, Y + Dy, Length - 1, Marked) end,
            lists:foldl(Jump, 0, jumps())
    end.

jumps() -> [{1, 2}, {2, 1}, {2, -1}, {1, -2}, {-1, -2}, {-2, -1}, {-2, 1}, {-1, 2}].
