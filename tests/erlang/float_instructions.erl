%% erlc:
%% erlc: +no_ssa_opt
%% Unboxed floats: on both sides of the immediate range, and more of them than there are registers.
-module(float_instructions).
-export([run/0, id/1]).

-define(TRY(E), (fun() -> try E catch error:Reason -> Reason end end)()).

run() ->
    [{X, [pair(X, Y) || Y <- operands()]} || X <- operands()] ++
        [{X, ?TRY(single(X)), ?TRY(crowded(X, 3))} || X <- operands()] ++
        [series(3000, 1.0e-30, 1.0, []), halvings(1.0e25, 0), guarded(1.0e308, 2.5), guarded(1.0, 2.5)].

id(X) -> X.

operands() ->
    Floats = [0.0, 1.0, 5.0e-324, 1.0e-20, 1.1e-19, 2.0e-19, 3.6e19, 3.7e19, 1.7e308],
    ?MODULE:id([0, 3, 1 bsl 53 + 1, -1 bsl 60, 1 bsl 64, 1 bsl 1024, a | Floats ++ [-F || F <- Floats]]).

pair(X, Y) ->
    {?TRY(X + Y), ?TRY(X - Y), ?TRY(X * Y), ?TRY(X / Y), ?TRY(unboxed(X, Y)), X < Y, X == Y, X =:= Y}.

unboxed(X, Y) when is_float(X) -> -(X * Y) + X / 2 - Y.

single(X) -> {X * 1.0, -(X * 1.0), abs(X), float(X), trunc(X), is_float(X), is_number(X), kind(X)}.

kind(+0.0) -> zero;
kind(-0.0) -> negative_zero;
kind(1.0) -> one;
kind(1.7e308) -> huge;
kind(0) -> integer;
kind(_) -> other.

crowded(X, N) when is_float(X) ->
    A = X / 2, B = A + 1, C = B / 3, D = C - X, E = D / 5, F = E + A, G = F / 7, H = G - B, I = H / N, J = I + C,
    K = J / 11, L = K - D, M = L / 13, O = M + E, P = O / 17, Q = P - F, R = Q / 19, S = R + G, T = S / 23,
    T - (S - (R - (Q - (P - (O - (M - (L - (K - (J - (I - (H - (G - (F - (E - (D - (C - (B - A))))))))))))))))).

%% Boxing allocates, so collections happen while other floats are in registers.
series(0, X, Y, Kept) -> {X, Y, erlang:phash2(Kept)};
series(N, X, Y, Kept) when is_float(X), is_float(Y) ->
    A = X * 1.05, B = Y / 1.05, C = A * B, D = A - B,
    series(N - 1, A, B, [{A, B, C, D} | Kept]).

halvings(X, Count) when X < 1.0e-25 -> {X, Count};
halvings(X, Count) -> halvings(X / 2, Count + 1).

guarded(X, Y) when is_float(X), is_float(Y) ->
    Z = Y * 3,
    try X * Z of
        Product -> {Product, Z}
    catch
        error:badarith -> {overflow, X, Z}
    end.
