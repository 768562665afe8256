%% erlc:
%% erlc: +no_copt +no_ssa_opt +no_postopt
%% erlc: +no_line_info
%% The class, reason and whole stack trace of each way to fail.
-module(stack_traces).
-export([run/0, id/1, clause/2]).

-record(point, {x, y}).

%% The expression in a body and in tail position, where `A` is an atom, `N` is 1 and `M` is a map.
-define(FAILS(E), {?IN_BODY(E), trace(fun(A, N, M) -> _ = {A, N, M}, E end)}).
-define(IN_BODY(E), {??E, trace(fun(A, N, M) -> {E, A, N, M} end)}).

run() -> instructions() ++ operators() ++ segments() ++ calls() ++ raising() ++ bifs() ++ depths().

id(X) -> X.

trace(Fun) ->
    try Fun(?MODULE:id(a), ?MODULE:id(1), ?MODULE:id(#{})) of
        Result -> {returned, Result}
    catch
        Class:Reason:Stack -> {Class, Reason, own_part(Stack)}
    end.

own_part(Stack) -> lists:takewhile(fun(Entry) -> element(2, Entry) =/= trace end, once(Stack)).

%% Stock OTP shows twice a function that calls a bad fun.
once([{_, _, 3, _} = Entry, Entry | Rest]) -> [Entry | Rest];
once(Stack) -> Stack.

clause(1, <<1, Rest/binary>>) -> clause(2, Rest).

instructions() ->
    [?FAILS({_} = A), ?FAILS(case A of b -> c end), ?FAILS(if A =:= b -> c end), ?FAILS(try A of b -> c after ok end),
     ?FAILS(A#point.x), ?FAILS(A#point{x = N}), ?FAILS(A#{k => N}), ?FAILS(M#{k := N}), ?FAILS(M#{A := N, k := N}),
     ?FAILS(M#{j => 1, k := N}), ?FAILS(clause(N, <<N, 2>>)), ?FAILS(?MODULE:clause(A, M)), ?FAILS([X || X <- A]),
     ?FAILS([N || A]), ?FAILS(<<<<X>> || <<X>> <= A>>), ?FAILS(#{K => V || K := V <- A}), ?FAILS(A andalso N),
     ?FAILS(receive after A -> ok end), ?FAILS(receive never -> ok after -N -> ok end), ?FAILS(A ! N), ?FAILS(N ! A),
     ?FAILS(maybe b ?= A else c -> d end)].

operators() ->
    [?FAILS(A + N), ?FAILS(A + 1), ?FAILS(N - A), ?FAILS(A - 1), ?FAILS(A * 2), ?FAILS(2 * A), ?FAILS(A * N + N),
     ?FAILS(N / (N - 1)), ?FAILS(A / 2), ?FAILS(N div (N - 1)), ?FAILS(A rem 2), ?FAILS({A div N, A rem N}),
     ?FAILS(A band 1), ?FAILS(A bor N), ?FAILS(A bxor N), ?FAILS(A bsl 1), ?FAILS(N bsr A), ?FAILS(N bsl (N bsl 40)),
     ?FAILS(bnot A), ?FAILS(-A), ?FAILS(not A), ?FAILS(A and true), ?FAILS(true or A), ?FAILS(A xor A),
     ?FAILS(float(N) * 1.0e308 * 10), ?FAILS(A ++ [N]), ?FAILS([N] -- A)].

segments() ->
    [?FAILS(<<A>>), ?FAILS(<<N, A:16/little>>), ?FAILS(<<N:A>>), ?FAILS(<<N:(-N)>>), ?FAILS(<<A/binary, N>>),
     ?FAILS(<<N, (<<N:N>>)/binary>>), ?FAILS(<<(<<N>>):(N + 1)/binary>>), ?FAILS(<<A/float>>), ?FAILS(<<N:N/float>>),
     ?FAILS(<<(-N)/utf8>>), ?FAILS(<<"text", A/utf16>>), ?FAILS(<<A/utf32>>), ?FAILS(<<0:(N bsl 64)>>)].

calls() ->
    [?FAILS(A(N)), ?FAILS((?MODULE:id(fun lists:sum/1))(N, A)), ?FAILS(A:f(N)), ?FAILS(?MODULE:A(N)), ?FAILS(N:f(A)),
     ?FAILS(A:N()), ?FAILS(lists:absent(N)), ?FAILS((fun A:f/1)(N)), ?FAILS(fun N:f/1), ?IN_BODY(apply(A, ?MODULE:id([N]))),
     ?IN_BODY(apply(fun ?MODULE:id/1, A)), ?IN_BODY(apply(lists, sum, A)), ?IN_BODY(apply(N, sum, ?MODULE:id([]))),
     ?IN_BODY(apply(lists, sum, [N | A])), ?FAILS(apply(erlang, hd, ?MODULE:id([A]))), ?FAILS((?MODULE:id(erlang)):abs(A)),
     ?FAILS((?MODULE:id(fun erlang:'+'/2))(A, N)), ?FAILS(lists:map(fun(b) -> c end, [A])),
     ?IN_BODY(apply(erlang, apply, ?MODULE:id([erlang, error, [A]]))), ?IN_BODY(erlang:hibernate(A, A, A))].

raising() ->
    Info = [{error_info, #{cause => here}}],
    [?FAILS(error(A)), ?FAILS(exit(A)), ?FAILS(throw(A)), ?FAILS(error(A, [N, M])), ?FAILS(error(A, none)),
     ?FAILS(error(A, N)), ?FAILS(error(A, [N], Info)), ?FAILS(error(A, none, Info)), ?FAILS(error(A, [N], M)),
     ?FAILS(erlang:nif_error(A)), ?FAILS(erlang:nif_error(A, [N])),
     ?FAILS(erlang:raise(exit, A, [{m, f, N}, {m, f, [A], [{line, 3}]}])),
     ?FAILS(erlang:raise(A, A, [])), ?FAILS(erlang:raise(error, A, [N])), ?FAILS(erlang:raise(throw, A, [])),
     ?FAILS(try hd(A) after ?MODULE:id(N) end), ?FAILS(try hd(A) catch throw:_ -> N end),
     ?FAILS(try hd(A) catch _:R:S -> erlang:raise(exit, {R}, S) end),
     ?FAILS(try hd(A) catch _:R:S -> erlang:raise(A, R, S) end),
     ?FAILS(try hd(A) catch C:R:S -> erlang:raise(C, R, tl(S)) end),
     ?FAILS(own_part(element(2, element(2, catch hd(A))))),
     ?FAILS(own_part(element(2, process_info(self(), current_stacktrace))))].

bifs() ->
    [?FAILS(hd(A)), ?FAILS(tl(A)), ?FAILS(element(N, A)), ?FAILS(element(2, {A})), ?FAILS(element(A, {1})),
     ?FAILS(length([N | A])), ?FAILS(size(A)), ?FAILS(tuple_size(A)), ?FAILS(map_size(A)), ?FAILS(bit_size(A)),
     ?FAILS(byte_size(A)), ?FAILS(abs(A)), ?FAILS(float(A)), ?FAILS(trunc(A)), ?FAILS(node(A)), ?FAILS(map_get(A, M)),
     ?FAILS(map_get(k, A)), ?FAILS(is_map_key(k, A)), ?FAILS(maps:get(A, M)), ?FAILS(maps:get(k, A)),
     ?FAILS(maps:put(k, N, A)), ?FAILS(is_function(A, A)), ?FAILS(binary_part(A, N, N)), ?FAILS(setelement(N, A, N)),
     ?FAILS(atom_to_list(N)), ?FAILS(list_to_integer([N])), ?FAILS(binary_to_atom(A)), ?FAILS(lists:reverse(A, [])),
     ?FAILS(lists:keyfind(A, N, A)), ?FAILS(math:sqrt(-N)), ?FAILS(binary:at(<<>>, N)), ?FAILS(ets:lookup(A, N)),
     ?FAILS(persistent_term:get(A)), ?FAILS(register(N, A)), ?FAILS(spawn(A, A, A)), ?FAILS(link(A)),
     ?FAILS(process_flag(A, N)), ?FAILS(iolist_to_binary(A)), ?FAILS(binary_to_term(<<N>>)), ?FAILS(exit(A, N))].

depths() ->
    Deep = fun(Depth) ->
        Usual = erlang:system_flag(backtrace_depth, Depth),
        Traces = [?FAILS(ping(40, A)), ?FAILS(recurse(40, A)), ?FAILS(error(A, [N])), ?FAILS(A:f())],
        erlang:system_flag(backtrace_depth, Usual),
        Traces
    end,
    lists:flatmap(Deep, [0, 1, 2, 8, 30]).

ping(0, A) -> hd(A);
ping(N, A) -> [pong(N - 1, A)].

pong(N, A) -> {ping(N, A)}.

recurse(0, A) -> A + 1;
recurse(N, A) -> [recurse(N - 1, A)].
