%% Terms of awkward shapes come through messages, collections, tables and hashing unchanged.
-module(term_copies).
-export([run/0]).

run() ->
    [copies(Term) || Term <- shapes(id(1500))] ++ [compressed(Type) || Type <- [set, ordered_set, bag]] ++ [overwrites(), gathered(), queue_lengths()].

id(Term) -> Term.

shapes(Size) ->
    Numbers = lists:seq(1, Size),
    Long = binary:copy(<<"long">>, 30),
    [lists:foldl(fun(N, Inner) -> {Inner, [N], binary:part(Long, 1, N rem 100)} end, {}, Numbers),
     lists:foldl(fun(N, Inner) -> [Inner, {N}] end, [], Numbers),
     lists:foldl(fun(N, Inner) -> #{inner => Inner, {N} => -N} end, #{}, Numbers),
     list_to_tuple([{N, 1 bsl (N rem 200), N * 1.0e100} || N <- Numbers]),
     maps:from_list([{{key, N}, integer_to_binary(N)} || N <- Numbers])].

copies(Term) ->
    Hash = erlang:phash2(Term),
    self() ! Term,
    Received = receive Message -> Message end,
    garbage_collect(),
    Table = ets:new(t, []),
    ets:insert(Table, [{{a, 1}, Term}, {b, Term, [other]}]),
    {Hash, [erlang:phash2(Copy) || Copy <- [Term, Received | [ets:lookup_element(Table, Key, 2) || Key <- [{a, 1}, b]]]]}.

%% Each value takes the place of each other, whether or not it fits there.
overwrites() ->
    Long = binary:copy(<<"0123456789">>, 10),
    Values = [a, 1, <<>>, <<"abc">>, <<"defgh">>, <<1:3>>, <<"123456789">>, binary:part(Long, 3, 5), Long, binary:copy(<<1>>, 100),
              1 bsl 70, 1 bsl 71, -1 bsl 70, 1.0e100, 2.0e100, {}, {1, 2}, {a, b}, {a, [b]}, {1, 2, 3}, [1], #{a => 1}],
    Table = ets:new(t, []),
    [begin
         ets:insert(Table, {key, Old, Old}),
         Before = ets:lookup(Table, key),
         ets:update_element(Table, key, {2, New}),
         {Before, ets:lookup(Table, key)}
     end || Old <- Values, New <- Values].

compressed(Type) ->
    [Table, Plain] = [ets:new(t, [Type, {keypos, 2} | Options]) || Options <- [[compressed], []]],
    Values = [[{N, -N, N / 3, 1 bsl (N rem 70), <<N:N>>, fun id/1, #{a => []}} || N <- lists:seq(1, Size)] || Size <- [0, 1, 2, 300]],
    Objects = [{0, {key, N}, Value} || {N, Value} <- lists:enumerate([[binary:copy(<<1>>, 99) | lists:seq(1, 50)] | Values])],
    [ets:insert(T, Objects) || T <- [Table, Table, Plain]],
    Hash = fun(Term) -> erlang:phash2(lists:sort(Term)) end,
    [ets:info(Table, memory) < ets:info(Plain, memory), Hash(ets:tab2list(Table)), erlang:phash2(ets:lookup_element(Table, {key, 5}, 3)),
     lists:sort(ets:select(Table, [{{'_', '$1', '$2'}, [], [{{'$1', {length, '$2'}}}]}])),
     Type =/= bag andalso [ets:update_counter(Table, {key, 5}, {1, 7}), ets:update_element(Table, {key, 4}, {3, lists:seq(1, 99)}),
                           ets:select_replace(Table, [{{0, '$1', '$2'}, [], [{{1, '$1', '$2'}}]}])],
     Hash(ets:tab2list(Table)), ets:delete_object(Table, hd(ets:lookup(Table, {key, 5}))), Hash(ets:take(Table, {key, 4})), ets:info(Table, size)].

gathered() ->
    Pieces = [[N rem 128, binary:copy(<<(N rem 100)>>, N rem 19)] || N <- lists:seq(1, id(9000))],
    Deep = lists:foldl(fun(Piece, Inner) -> [Inner | Piece] end, [], lists:sublist(Pieces, 300)),
    [[erlang:md5(Bytes) || Bytes <- [iolist_to_binary(Data), erlang:iolist_to_iovec(Data), unicode:characters_to_binary(Data)]]
     || Data <- [Pieces, Deep, [Deep, binary:copy(<<"x">>, 300), Deep]]].

%% Of a process that sleeps in a receive with clauses, and of one that never looks at its messages.
queue_lengths() ->
    [begin
         Pid = spawn(Wait),
         Lengths = [queue_length_after(Count, Pid) || Count <- [0, 3, 1000]],
         exit(Pid, kill),
         Lengths ++ [process_info(Pid, message_queue_len)]
     end || Wait <- [fun() -> receive never -> ok end end, fun() -> receive first -> timer:sleep(infinity) end end]].

queue_length_after(Count, Pid) ->
    [Pid ! Message || Count > 0, Message <- [first | lists:seq(1, Count)]],
    await_sleep(Pid),
    process_info(Pid, message_queue_len).

await_sleep(Pid) ->
    process_info(Pid, status) =:= {status, waiting} orelse begin timer:sleep(1), await_sleep(Pid) end.
