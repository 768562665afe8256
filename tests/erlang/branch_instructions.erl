%% erlc:
%% erlc: +no_copt +no_ssa_opt +no_postopt
%% Type tests, guard BIFs and each form of switch, on every kind of term.
-module(branch_instructions).
-export([run/0, id/1]).

-record(point, {x, y}).

%% Whether the expression holds in a guard, and what it gives in a body.
-define(BOTH(E), {if E -> yes; true -> no end, try E catch error:_ -> failed end}).

run() ->
    Terms = terms(),
    [{types(X), parts(X), dense(X), strided(X), sparse(X), named(X), mixed(X), shape(X)} || X <- Terms] ++
        [[relations(X, Y) || Y <- Terms] || X <- Terms] ++
        [[{dense(N), strided(N), sparse(N)} || N <- lists:seq(-20, 70)]].

id(X) -> X.

terms() ->
    Remote = fun(Tag, Bits) -> binary_to_term(<<131, Tag, 119, 3, "a@b", 1:Bits>>) end,
    ?MODULE:id([
        0, 2, -3, 1 bsl 60 - 1, -1 bsl 60, 1 bsl 60, -1 bsl 70, 2.0, 1.0e100, true, false, c, 'Ω', [], [1], "ab",
        {}, {1}, {true, false}, #point{}, {other, 1, 2}, erlang:make_tuple(300, 0), #{}, #{c => 1, 2 => true},
        maps:from_keys(lists:seq(1, 40), true), <<>>, <<1:3>>, <<"ab">>, <<0:800>>, fun ?MODULE:id/1, make_ref(),
        self(), Remote(88, 96), open_port({spawn, "cat"}, [])
    ]).

types(X) ->
    [?BOTH(is_atom(X)), ?BOTH(is_binary(X)), ?BOTH(is_bitstring(X)), ?BOTH(is_boolean(X)), ?BOTH(is_float(X)),
     ?BOTH(is_function(X)), ?BOTH(is_function(X, 1)), ?BOTH(is_function(X, 2)), ?BOTH(is_integer(X)),
     ?BOTH(is_list(X)), ?BOTH(is_map(X)), ?BOTH(is_number(X)), ?BOTH(is_pid(X)), ?BOTH(is_port(X)),
     ?BOTH(is_reference(X)), ?BOTH(is_tuple(X)), ?BOTH(is_record(X, point))].

parts(X) ->
    [?BOTH(hd(X) =:= 1), ?BOTH(tl(X) =:= []), ?BOTH(length(X) > 1), ?BOTH(size(X) > 1), ?BOTH(tuple_size(X) > 2),
     ?BOTH(map_size(X) > 2), ?BOTH(bit_size(X) > 3), ?BOTH(byte_size(X) =:= 1), ?BOTH(element(1, X)),
     ?BOTH(element(300, X) =:= 0), ?BOTH(map_get(2, X)), ?BOTH(is_map_key(c, X)), ?BOTH(not X),
     ?BOTH(X#point.x =:= undefined), ?BOTH(binary_part(X, 1, 1) =:= <<"b">>), ?BOTH(round(X) =:= 2),
     ?BOTH(node(X) =:= node()), ?BOTH(<<X:8>> =:= <<2>>), ?BOTH(X#{c := 2} =/= X), ?BOTH(X#{d => 2} =/= X)].

relations(X, Y) ->
    [?BOTH(X == Y), ?BOTH(X =/= Y), ?BOTH(X and Y), ?BOTH(X or Y), ?BOTH(X xor Y), ?BOTH(X andalso Y =:= true),
     ?BOTH(element(X, Y) =:= false), ?BOTH(map_get(X, Y) =:= true), ?BOTH(is_map_key(X, Y)),
     ?BOTH(is_function(X, Y)), is_pid(X) orelse ?BOTH(X < Y)].

dense(X) ->
    case X of -3 -> a; -2 -> b; -1 -> c; 0 -> d; 2 -> e; 3 -> a; 4 -> f; 9 -> g; _ -> none end.

strided(X) ->
    case X of -16 -> a; 0 -> b; 16 -> c; 32 -> d; 48 -> e; 64 -> f; _ -> none end.

sparse(X) ->
    case X of
        -1 bsl 60 -> a; -1 bsl 40 -> b; -7 -> c; 2 -> d; 60 -> e; 61 -> f; 62 -> g; 63 -> h; 64 -> i; 66 -> j;
        1 bsl 31 -> k; 1 bsl 60 - 1 -> l; _ -> none
    end.

named(X) ->
    case X of a -> 1; b -> 2; c -> 3; d -> 4; e -> 5; f -> 6; true -> 7; false -> 8; 'Ω' -> 9; _ -> 0 end.

mixed(X) ->
    case X of
        0 -> a; 1 bsl 60 -> b; -1 bsl 70 -> c; 1 bsl 60 - 1 -> d; 2.0 -> e; 1.0e100 -> f; [] -> g; "ab" -> h;
        <<"ab">> -> i; {1} -> j; _ -> none
    end.

shape(X) ->
    case X of
        {} -> 0; {_} -> 1; {_, _} -> 2; #point{} -> point; {_, _, _} -> 3; {_, _, _, _} -> 4;
        {_, _, _, _, _} -> 5; {_, _, _, _, _, _} -> 6; _ -> none
    end.
