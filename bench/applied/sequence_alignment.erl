%% Dynamic programming: aligns DNA sequences with a table in an array, and checks each score by rows of lists.
-module(sequence_alignment).
-export([run/1]).

-define(PAIRS_PER_SCALE, 7).
-define(LENGTH, 120).
-define(GAP, -2).

-spec run(pos_integer()) -> term().
run(Scale) ->
    rand:seed(exsss, Scale),
    erlang:phash2([compare(sequence()) || _ <- lists:seq(1, Scale * ?PAIRS_PER_SCALE)]).

sequence() -> [base() || _ <- lists:seq(1, ?LENGTH)].

base() -> lists:nth(rand:uniform(4), "ACGT").

mutate(Sequence) ->
    Change = fun(Base) ->
        case rand:uniform(20) of
            1 -> [];
            2 -> [Base, base()];
            3 -> [base()];
            _ -> [Base]
        end
    end,
    lists:flatmap(Change, Sequence).

compare(Original) ->
    Mutant = mutate(Original),
    {Score, Alignment} = align(list_to_tuple(Original), list_to_tuple(Mutant)),
    Score = best_score(Original, Mutant),
    {Score, Alignment}.

similarity(Same, Same) -> 2;
similarity(_, _) -> -1.

align(A, B) ->
    Cells = [{I, J} || I <- lists:seq(0, tuple_size(A)), J <- lists:seq(0, tuple_size(B))],
    Fill = fun({I, J}, Table) -> array:set(index(I, J, B), cell(I, J, A, B, Table), Table) end,
    Table = lists:foldl(Fill, array:new(length(Cells)), Cells),
    {score(tuple_size(A), tuple_size(B), B, Table), trace_back(tuple_size(A), tuple_size(B), A, B, Table, [])}.

index(I, J, B) -> I * (tuple_size(B) + 1) + J.

score(I, J, B, Table) -> element(1, array:get(index(I, J, B), Table)).

cell(0, J, _A, _B, _Table) ->
    {J * ?GAP, insert};
cell(I, 0, _A, _B, _Table) ->
    {I * ?GAP, delete};
cell(I, J, A, B, Table) ->
    lists:max([{score(I - 1, J - 1, B, Table) + similarity(element(I, A), element(J, B)), match},
               {score(I - 1, J, B, Table) + ?GAP, delete},
               {score(I, J - 1, B, Table) + ?GAP, insert}]).

trace_back(0, 0, _A, _B, _Table, Columns) ->
    Columns;
trace_back(I, J, A, B, Table, Columns) ->
    case array:get(index(I, J, B), Table) of
        {_, match} -> trace_back(I - 1, J - 1, A, B, Table, [{element(I, A), element(J, B)} | Columns]);
        {_, delete} -> trace_back(I - 1, J, A, B, Table, [{element(I, A), $-} | Columns]);
        {_, insert} -> trace_back(I, J - 1, A, B, Table, [{$-, element(J, B)} | Columns])
    end.

best_score(A, B) ->
    Top = [J * ?GAP || J <- lists:seq(0, length(B))],
    Next = fun(Base, [Corner | _] = Above) -> row(Base, B, Above, Corner + ?GAP) end,
    lists:last(lists:foldl(Next, Top, A)).

row(_Base, [], _Above, Left) ->
    [Left];
row(Base, [Other | Others], [Diagonal, Up | Above], Left) ->
    [Left | row(Base, Others, [Up | Above], max(Diagonal + similarity(Base, Other), max(Up, Left) + ?GAP))].
