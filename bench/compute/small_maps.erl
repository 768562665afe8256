%% Small atom-keyed maps used like Elixir structs, passed along a dynamically dispatched pipeline.
-module(small_maps).
-export([run/1]).
-export([authenticate/2, price/2, discount/2, respond/2]).

-define(REQUESTS_PER_SCALE, 61_000).

-spec run(pos_integer()) -> term().
run(Scale) ->
    Steps = [
        {?MODULE, authenticate, #{banned => Scale rem 17}},
        {?MODULE, price, #{}},
        {?MODULE, discount, #{percent => 5 + Scale rem 10}},
        {?MODULE, respond, #{}}
    ],
    serve(Scale * ?REQUESTS_PER_SCALE, Steps, 0).

serve(0, _Steps, Sum) ->
    Sum;
serve(N, Steps, Sum) ->
    #{status := Status, assigns := Assigns} = lists:foldl(fun step/2, request(N), Steps),
    serve(N - 1, Steps, Sum + Status + map_size(Assigns) + maps:get(total, Assigns, 0)).

step(_, #{halted := true} = Request) -> Request;
step({Module, Function, Options}, Request) -> Module:Function(Request, Options).

request(N) ->
    #{
        '__struct__' => request,
        id => N,
        method => post,
        path => [<<"orders">>, N],
        status => 0,
        halted => false,
        assigns => #{},
        params => #{<<"user">> => N rem 101, <<"coupon">> => N rem 4 =:= 0},
        items => [item(N + I) || I <- lists:seq(0, N rem 5)]
    }.

item(N) when N rem 3 =:= 0 -> #{'__struct__' => book, price => N rem 40, pages => N rem 500};
item(N) when N rem 3 =:= 1 -> #{'__struct__' => fruit, per_kilo => N rem 9, grams => N rem 2000};
item(N) -> #{'__struct__' => ticket, price => N rem 90, seats => 1 + N rem 4, fee => 2}.

-spec authenticate(map(), term()) -> map().
authenticate(#{params := #{<<"user">> := Id}} = Request, #{banned := Id}) ->
    Request#{halted := true, status := 403};
authenticate(#{params := #{<<"user">> := Id}} = Request, _) ->
    assign(Request, user, maps:merge(#{role => guest, credit => 0}, #{id => Id, credit => Id})).

-spec price(map(), term()) -> map().
price(#{'__struct__' := request, items := Items} = Request, _) ->
    assign(Request, total, lists:sum([cost(Item) || Item <- Items])).

-spec discount(map(), term()) -> map().
discount(#{params := #{<<"coupon">> := true}, assigns := Assigns} = Request, #{percent := Off}) ->
    Reduce = fun(Total) -> Total * (100 - Off) div 100 end,
    Request#{assigns := maps:update_with(total, Reduce, Assigns)};
discount(Request, _) ->
    Request.

-spec respond(map(), term()) -> map().
respond(#{assigns := #{user := User, total := Total} = Assigns} = Request, _) ->
    case User of
        #{credit := Credit} when Credit >= Total ->
            assign(Request#{status := 200}, user, User#{credit := Credit - Total});
        #{} ->
            Request#{status := 402, assigns := maps:remove(user, Assigns)}
    end.

assign(#{assigns := Assigns} = Request, Key, Value) ->
    Request#{assigns := Assigns#{Key => Value}}.

cost(#{'__struct__' := book, price := Price, pages := Pages}) -> Price + Pages div 100;
cost(#{'__struct__' := fruit, per_kilo := Rate, grams := Grams}) -> Rate * Grams div 1000;
cost(#{'__struct__' := ticket, price := Price, seats := Seats, fee := Fee}) -> Price * Seats + Fee.
