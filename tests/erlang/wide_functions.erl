%% erlc:
%% erlc: +no_copt +no_ssa_opt +no_postopt
%% More arguments than registers, frames of over 64 slots, and objects too large to allocate inline.
-module(wide_functions).
-export([run/0, id/1, twelve/12, widest/255]).

-record(state, {count = 0, last, kept = [], a, b, c, d, e, f, g, h, i, j, k}).

%% Each use of a name in a pattern binds it, so these give 15 variables, and then 255.
-define(A, A1, A2, A3, A4, A5, A6, A7, A8, A9, A10, A11, A12, A13, A14, A15).
-define(B, B1, B2, B3, B4, B5, B6, B7, B8, B9, B10, B11, B12, B13, B14, B15).
-define(C, C1, C2, C3, C4, C5, C6, C7, C8, C9, C10, C11, C12, C13, C14, C15).
-define(D, D1, D2, D3, D4, D5, D6, D7, D8, D9, D10, D11, D12, D13, D14, D15).
-define(E, E1, E2, E3, E4, E5, E6, E7, E8, E9, E10, E11, E12, E13, E14, E15).
-define(V75, ?A, ?B, ?C, ?D, ?E).
-define(V255, ?V75, ?V75, ?V75, ?E, ?A).
-define(V1020, ?V255, ?V255, ?V255, ?V255).
-define(TRY(E), (fun() -> try E catch Class:Reason -> {Class, Reason} end end)()).

run() ->
    Values = [[N] || N <- lists:seq(1, 75)],
    arguments(Values) ++ frames(Values) ++ objects(Values) ++ records().

id(X) -> X.

collected(X) -> garbage_collect(), ?MODULE:id(X).

arguments([?V75]) ->
    Twelve = [2 | lists:seq(1, 11)],
    Closure = fun(X, Y) -> collected(X), {Y, ?V75} end,
    Wide = fun(X1, X2, X3, X4, X5, X6, X7, X8, X9, X10) -> {X10, X9, X8, X7, X6, X5, X4, X3, X2, X1, ?A} end,
    {_, Monitor} = spawn_monitor(erlang, apply, [fun() -> exit(apply(?MODULE, widest, [?V255])) end, []]),
    [twelve(9001, A1, A2, A3, A4, A5, A6, A7, A8, A9, A10, A11),
     apply(?MODULE, twelve, ?MODULE:id(Twelve)),
     apply(fun twelve/12, ?MODULE:id(Twelve)),
     widest(?V255),
     ?MODULE:widest(?V255),
     (?MODULE:id(?MODULE)):widest(?V255),
     (?MODULE:id(fun ?MODULE:widest/255))(?V255),
     receive {'DOWN', Monitor, _, _, Result} -> Result end,
     try widest(?V75, ?V75, ?V75, ?A, ?A) catch error:function_clause:Stack -> hd(Stack) end,
     try ?MODULE:absent(?V255) catch error:undef:Missing -> hd(Missing) end,
     (collected(Closure))(1, 2),
     (collected(Wide))(B1, B2, B3, B4, B5, B6, B7, B8, B9, B10),
     apply(collected(Wide), lists:seq(1, 10)),
     ?TRY(apply(?MODULE, widest, lists:seq(1, 2000)))].

%% Rotates its arguments for longer than a time slice.
twelve(0, A, B, C, D, E, F, G, H, I, J, K) -> {A, B, C, D, E, F, G, H, I, J, K};
twelve(N, A, B, C, D, E, F, G, H, I, J, K) when N rem 3 =:= 0 -> ?MODULE:twelve(N - 1, K, J, I, H, G, F, E, D, C, B, A);
twelve(N, A, B, C, D, E, F, G, H, I, J, K) -> twelve(N - 1, B, C, D, E, F, G, H, I, J, K, A).

widest(?V255) -> collected(A1), {?E, ?D, ?C, ?B, ?A}.

frames(Values) ->
    [nested(40, Values), handled(Values, fun() -> collected(ok) end), handled(Values, fun() -> throw(collected(up)) end),
     waiting(Values), joined(Values, true), joined(Values, false)].

nested(0, Values) -> collected(length(Values));
nested(Depth, [?V75]) ->
    Below = nested(Depth - 1, [[N + 1] || [N] <- [?V75]]),
    erlang:phash2({Below, ?V75}).

handled([?V75], Fun) ->
    try Fun() of
        Result -> {Result, ?A, ?C, ?E}
    catch
        Thrown -> {Thrown, ?B, ?D, ?E}
    end.

waiting([?V75]) ->
    erlang:send_after(1, self(), E15),
    receive E15 -> [?V75] end.

joined([?V75], Swap) ->
    {X1, X2, X3, X4, X5, X6, X7, X8, X9, X10, X11, X12, X13, X14, X15} =
        case Swap of true -> collected(Swap), {?A}; false -> {?B} end,
    [X15, X14, X13, X12, X11, X10, X9, X8, X7, X6, X5, X4, X3, X2, X1, ?V75].

objects([?V75] = Values) ->
    Tuple = collected({?V1020}),
    {?V1020} = Tuple,
    [Tuple, collected([?V1020]), updated(Tuple, A1), numbers([N || [N] <- Values])].

updated({?V1020} = Tuple, X) -> collected(setelement(1, setelement(1020, Tuple, {X}), [X])).

numbers([?V75]) -> collected(<<?V1020, 1:1>>).

%% The compiler updates these records in place, and they grow old on the way.
records() ->
    #state{count = Count, last = Last, kept = Kept} = advance(3000, #state{}),
    Shared = ?MODULE:id(#state{a = [1]}),
    [Count, Last, erlang:phash2(Kept), advance(0, #state{}), Shared#state{k = 1, b = 2}, Shared].

advance(0, State) -> State;
advance(N, #state{count = Count, kept = Kept} = State) ->
    N rem 500 =:= 0 andalso garbage_collect(self(), [{type, minor}]),
    advance(N - 1, State#state{count = Count + 1, last = {N}, kept = [integer_to_list(N) | Kept]}).
