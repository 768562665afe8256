%% Renders spheres over a chequered floor, with shadows, highlights and reflections.
-module(ray_tracer).
-export([run/1]).

-define(WIDTH, 110).
-define(HEIGHT, 80).
-define(BOUNCES, 3).
-define(EPSILON, 1.0e-6).

-record(vec, {x, y, z}).
-record(ray, {origin, direction}).
-record(sphere, {centre, radius, colour, shine}).
-record(floor, {height}).
-record(light, {position, colour}).

-spec run(pos_integer()) -> term().
run(Scale) ->
    erlang:crc32([render(scene(Frame)) || Frame <- lists:seq(1, Scale)]).

scene(Frame) ->
    Spheres = [#sphere{centre = vec(N * 1.3 - 3.9, ((N + Frame) rem 4) * 0.4, 6.0 + N rem 3), radius = 0.5 + N / 20,
                       colour = vec(N / 5, 0.4, 1 - N / 6), shine = N / 10}
               || N <- lists:seq(1, 5)],
    #{objects => [#floor{height = -1.0} | Spheres],
      lights => [#light{position = vec(-4.0, 6.0, 1.0), colour = vec(0.7, 0.7, 0.6)},
                 #light{position = vec(5.0, 4.0, 3.0), colour = vec(0.3, 0.3, 0.5)}]}.

render(Scene) ->
    << <<(pixel(X, Y, Scene))/binary>> || Y <- lists:seq(1, ?HEIGHT), X <- lists:seq(1, ?WIDTH) >>.

pixel(X, Y, Scene) ->
    Direction = normalise(vec((X - ?WIDTH / 2) / ?HEIGHT, (?HEIGHT / 2 - Y) / ?HEIGHT, 1.0)),
    #vec{x = R, y = G, z = B} = trace(#ray{origin = vec(0.0, 0.5, 0.0), direction = Direction}, Scene, ?BOUNCES),
    <<(channel(R)), (channel(G)), (channel(B))>>.

channel(Value) -> min(255, round(Value * 255)).

trace(_Ray, _Scene, 0) ->
    vec(0.0, 0.0, 0.0);
trace(#ray{origin = Origin, direction = Direction} = Ray, #{objects := Objects, lights := Lights} = Scene, Bounces) ->
    case nearest(Ray, Objects) of
        none ->
            vec(0.1, 0.2, 0.4);
        {Distance, Object} ->
            Point = add(Origin, scale(Direction, Distance)),
            Normal = normal(Object, Point),
            Mirrored = subtract(Direction, scale(Normal, 2 * dot(Direction, Normal))),
            {Colour, Shine} = surface(Object, Point),
            Light = lists:foldl(fun(Lamp, Sum) -> add(Sum, lighting(Lamp, Point, Normal, Mirrored, Objects)) end,
                                vec(0.1, 0.1, 0.1), Lights),
            Reflection = trace(#ray{origin = Point, direction = Mirrored}, Scene, Bounces - 1),
            add(multiply(Colour, Light), scale(Reflection, Shine))
    end.

lighting(#light{position = Position, colour = Colour}, Point, Normal, Mirrored, Objects) ->
    Towards = normalise(subtract(Position, Point)),
    case nearest(#ray{origin = Point, direction = Towards}, Objects) of
        none -> scale(Colour, max(0.0, dot(Normal, Towards)) + math:pow(max(0.0, dot(Mirrored, Towards)), 20));
        _Shadow -> vec(0.0, 0.0, 0.0)
    end.

nearest(Ray, Objects) ->
    case [{Distance, Object} || Object <- Objects, {hit, Distance} <- [intersect(Ray, Object)], Distance > ?EPSILON] of
        [] -> none;
        Hits -> lists:min(Hits)
    end.

intersect(#ray{origin = Origin, direction = Direction}, #sphere{centre = Centre, radius = Radius}) ->
    Offset = subtract(Centre, Origin),
    Along = dot(Offset, Direction),
    case Radius * Radius - dot(Offset, Offset) + Along * Along of
        Square when Square < 0 -> miss;
        Square -> {hit, Along - math:sqrt(Square)}
    end;
intersect(#ray{origin = #vec{y = Y}, direction = #vec{y = Slope}}, #floor{height = Height}) when Slope < -?EPSILON ->
    {hit, (Height - Y) / Slope};
intersect(_Ray, #floor{}) ->
    miss.

normal(#sphere{centre = Centre}, Point) -> normalise(subtract(Point, Centre));
normal(#floor{}, _Point) -> vec(0.0, 1.0, 0.0).

surface(#sphere{colour = Colour, shine = Shine}, _Point) -> {Colour, Shine};
surface(#floor{}, #vec{x = X, z = Z}) when (floor(X) + floor(Z)) rem 2 =:= 0 -> {vec(0.9, 0.9, 0.9), 0.1};
surface(#floor{}, _Point) -> {vec(0.1, 0.1, 0.1), 0.4}.

vec(X, Y, Z) -> #vec{x = X, y = Y, z = Z}.
add(A, B) -> vec(A#vec.x + B#vec.x, A#vec.y + B#vec.y, A#vec.z + B#vec.z).
subtract(A, B) -> vec(A#vec.x - B#vec.x, A#vec.y - B#vec.y, A#vec.z - B#vec.z).
multiply(A, B) -> vec(A#vec.x * B#vec.x, A#vec.y * B#vec.y, A#vec.z * B#vec.z).
scale(#vec{x = X, y = Y, z = Z}, Factor) -> vec(X * Factor, Y * Factor, Z * Factor).
dot(A, B) -> A#vec.x * B#vec.x + A#vec.y * B#vec.y + A#vec.z * B#vec.z.
normalise(Vector) -> scale(Vector, 1 / math:sqrt(dot(Vector, Vector))).
