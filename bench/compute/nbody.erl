%% Floats held in records and tuples: a gravitational simulation of a small cluster.
-module(nbody).
-export([run/1]).

-define(STEPS_PER_SCALE, 3700).
-define(DT, 0.001).
-define(SOFTENING, 0.05).

-record(body, {position, velocity, mass}).

-spec run(pos_integer()) -> term().
run(Scale) ->
    Bodies = simulate(Scale * ?STEPS_PER_SCALE, [body(I, Scale) || I <- lists:seq(1, 8)]),
    round(1.0e6 * lists:sum([M * dot(V, V) / 2 || #body{velocity = V, mass = M} <- Bodies])).

body(I, Seed) ->
    Random = fun(Axis) -> erlang:phash2({Seed, I, Axis}, 2001) / 1000 - 1 end,
    #body{
        position = {Random(1), Random(2), Random(3)},
        velocity = {Random(4), Random(5), Random(6)},
        mass = 2 + Random(7)
    }.

simulate(0, Bodies) -> Bodies;
simulate(N, Bodies) -> simulate(N - 1, [advance(Body, Bodies) || Body <- Bodies]).

advance(#body{position = Position, velocity = Velocity} = Body, Bodies) ->
    Faster = add_scaled(Velocity, pull(Position, Bodies, {0.0, 0.0, 0.0}), ?DT),
    Body#body{position = add_scaled(Position, Faster, ?DT), velocity = Faster}.

pull(_Position, [], Sum) ->
    Sum;
pull(Position, [#body{position = Other, mass = Mass} | Bodies], Sum) ->
    Offset = subtract(Other, Position),
    Square = dot(Offset, Offset) + ?SOFTENING,
    pull(Position, Bodies, add_scaled(Sum, Offset, Mass / (Square * math:sqrt(Square)))).

subtract({A, B, C}, {X, Y, Z}) -> {A - X, B - Y, C - Z}.

add_scaled({A, B, C}, {X, Y, Z}, K) -> {A + K * X, B + K * Y, C + K * Z}.

dot({A, B, C}, {X, Y, Z}) -> A * X + B * Y + C * Z.
