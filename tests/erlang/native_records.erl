%% since OTP 29
%% Native records: instructions, the BIFs of `records', order, hashing and the external format.
-module(native_records).
-export([run/0, id/1]).
-export_record([point]).
-record #point{z = 1, a, tags = [x, {1 bsl 80}]}.
-record #secret{a = 1, b = 2.5}.
-record #empty{}.

run() ->
    Foreign = [make(other, point, [{a, 7}], Exported) || Exported <- [true, false]],
    Own = [#point{a = id(2)}, #secret{b = id(b)}, #empty{}, make(?MODULE, point, [{z, 0}], true)],
    Terms = id(Own ++ Foreign ++ [make(other, secret, [{a, 3}], true), {point, 1}, #{a => 1}, 5]),
    lists:append([[matched(T), guarded(T), tests(T) | accesses(T)] || T <- Terms]) ++
        created() ++ bifs() ++ ordered() ++ encoded() ++ elsewhere() ++ [collected(), wide(), shown()].

id(Term) -> Term.

make(Module, Name, Fields, Exported) -> records:create(Module, Name, Fields, #{is_exported => Exported}).

outcome(Fun) ->
    try Fun() catch Class:Reason:Stack -> {Class, Reason, element(1, hd(Stack))} end.

matched(#point{z = Z, a = A}) -> {own, Z, A};
matched(#other:point{a = A}) -> {other, A};
matched(#_{a = A}) -> {any, A};
matched(#other:point{}) -> hidden;
matched(#empty{}) -> empty;
matched(_) -> none.

guarded(R) when R#point.a > 1 -> own;
guarded(R) when R#other:point.a > 1 -> other;
guarded(R) when R#_.a > 0 -> any;
guarded(R) when is_record(R) -> record;
guarded(_) -> none.

tests(R) ->
    [is_record(R), is_record(R, point), is_record(R, other, point), is_record(R, id(point)),
     is_record(R, id(other), id(point)), is_tuple(R), is_map(R), is_reference(R), is_function(R)].

accesses(R) ->
    [outcome(Fun) || Fun <- [fun() -> R#point.a end, fun() -> R#secret.a end, fun() -> R#other:point.a end,
                             fun() -> R#_.a end, fun() -> R#_.b end, fun() -> R#point{a = 8, z = 9} end,
                             fun() -> R#other:point{a = 8} end, fun() -> R#other:point{b = 8} end,
                             fun() -> R#_{a = 8} end]].

created() ->
    [outcome(Fun) || Fun <- [fun() -> #native_records:point{a = id(1)} end,
                             fun() -> #native_records:secret{} end,
                             fun() -> #absent_module:point{} end]].

bifs() ->
    P = id(#point{a = 2}),
    On = #{is_exported => true},
    Calls = [{get, [a, P]}, {get, [b, P]}, {get, [a, {}]}, {get_module, [P]}, {get_module, [1]}, {get_name, [P]},
             {get_field_names, [P]}, {get_field_names, [1]}, {is_exported, [P]}, {is_exported, [1]},
             {get_definition, [?MODULE, point]}, {get_definition, [?MODULE, secret]}, {get_definition, [a, b]},
             {update, [P, ?MODULE, point, #{a => 3}]}, {update, [P, any, '_', #{z => 3}]},
             {update, [P, ?MODULE, point, #{b => 3}]}, {update, [P, m, point, #{}]},
             {update, [P, ?MODULE, point, []]}, {update, [1, m, n, #{}]},
             {create, [1, n, [], On]}, {create, [m, n, [{1, 2}], On]}, {create, [m, n, [a], On]},
             {create, [m, n, [{a, 1}, {a, 2}], On]}, {create, [m, n, [], #{}]}, {create, [m, n, [], []]}],
    [outcome(fun() -> apply(records, Name, Arguments) end) || {Name, Arguments} <- Calls].

ordered() ->
    Fields = [[], [{z, 1}], [{z, 0}], [{y, 2}], [{a, 1}, {b, 1}], [{b, 1}, {a, 0}], [{a, 1}, {c, 0}]],
    Terms = [{}, #{}, erlang:make_tuple(200, 0)] ++
        [make(M, N, F, E) || M <- [b, a], N <- [a, b], F <- Fields, E <- [true, false]],
    Table = ets:new(sorted, [ordered_set]),
    ets:insert(Table, [{Term} || Term <- Terms]),
    Map = maps:from_keys(Terms, found),
    [One, Float] = [make(m, n, [{a, Value}], true) || Value <- [1, 1.0]],
    [lists:sort(Terms), ets:tab2list(Table), [maps:get(copy(Term), Map) || Term <- Terms],
     {One == Float, One =:= Float, make(?MODULE, secret, [{a, 1}, {b, 2.5}], false) =:= id(#secret{})},
     [erlang:phash2(R) || R <- [id(#empty{}), One, {Float}]]].

copy(Term) -> binary_to_term(term_to_binary(Term)).

encoded() ->
    Nested = id(#point{a = [#secret{}, #empty{}]}),
    <<Front:12/binary, _/binary>> = Bytes = term_to_binary(Nested),
    [Bytes, copy(Nested), erlang:external_size(Nested) >= byte_size(Bytes)] ++
        [outcome(fun() -> binary_to_term(Bad) end)
         || Bad <- [Front, <<131, 67, 0:32, 2, 119, 1, $m, 119, 1, $n>>, <<131, 67, -1:32, 0, 119, 1, $m, 119, 1, $n>>]].

%% Making another module's record follows its upgrades. BEAM 29.0 does not load the module first.
elsewhere() ->
    ok = file:write_file("shapes.beam", shapes("r = 1")),
    true = code:add_patha("."),
    Kept = id([1, 2]),
    First = try #shapes:circle{} catch error:{badrecord, _} -> code:ensure_loaded(shapes), #shapes:circle{} end,
    {module, shapes} = code:load_binary(shapes, "", shapes("r = {2}, colour = red")),
    Second = #shapes:circle{},
    code:purge(shapes),
    {module, shapes} = code:load_binary(shapes, "", shapes("r")),
    Failures = [outcome(Fun) || Fun <- [fun() -> #shapes:circle{} end, fun() -> #shapes:circle{side = 1} end,
                                        fun() -> #shapes:square{} end]],
    [Kept, First, Second, First#shapes:circle.r, shapes:module_info(md5) | Failures].

shapes(Fields) -> compiled(["-module(shapes).", "-export_record([circle]).", "-record #circle{" ++ Fields ++ "}."]).

compiled(Lines) ->
    Forms = [element(2, erl_parse:parse_form(element(2, erl_scan:string(Line)))) || Line <- Lines],
    {ok, _, Binary} = compile:forms(Forms),
    Binary.

collected() ->
    Chain = lists:foldl(fun(N, R) -> R#point{z = N, a = R#point.tags, tags = [N]} end, #point{a = 0}, lists:seq(1, 500)),
    erlang:garbage_collect(),
    self() ! Chain,
    receive Copy -> Copy end.

%% More fields than fit in one inline allocation.
wide() ->
    Fields = fun(Value) -> lists:flatten(lists:join(",", [[$f | integer_to_list(N)] ++ "=" ++ Value || N <- lists:seq(1, 520)])) end,
    Code = compiled(["-module(wide).", "-export([make/1]).", "-record #wide{" ++ Fields("0") ++ "}.",
                     "make(X) -> #wide{f519 = X}."]),
    {module, Module} = code:load_binary(wide, "", Code),
    Record = Module:make(a),
    [records:get(Field, Record) || Field <- [f1, f519, f520]].

shown() -> lists:flatten(erts_internal:term_to_string(id([#empty{}, make('A', b, [{c, "d"}], true)]))).
