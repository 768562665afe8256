%% Float arithmetic in a tight loop: renders the Mandelbrot set as rows of grey pixels.
-module(mandelbrot).
-export([run/1]).

-define(ROWS_PER_SCALE, 39).
-define(WIDTH, 600).
-define(MAX_ITERATIONS, 255).

-spec run(pos_integer()) -> term().
run(Scale) ->
    Height = Scale * ?ROWS_PER_SCALE,
    erlang:crc32([row(2.4 * Y / Height - 1.2) || Y <- lists:seq(1, Height)]).

row(Ci) ->
    <<<<(escape(0.0, 0.0, 3.0 * X / ?WIDTH - 2.2, Ci, 0))>> || X <- lists:seq(1, ?WIDTH)>>.

escape(_, _, _, _, ?MAX_ITERATIONS) ->
    ?MAX_ITERATIONS;
escape(Zr, Zi, Cr, Ci, N) when is_float(Zr), is_float(Zi), is_float(Cr), is_float(Ci) ->
    Zr2 = Zr * Zr,
    Zi2 = Zi * Zi,
    case Zr2 + Zi2 > 4.0 of
        true -> N;
        false -> escape(Zr2 - Zi2 + Cr, 2.0 * Zr * Zi + Ci, Cr, Ci, N + 1)
    end.
