%% erlc:
%% erlc: +no_recv_opt +no_ssa_opt
%% What a process keeps across collections: its mailbox and markers, dictionary, and persistent terms.
-module(process_state).
-export([run/0, wake/2]).

run() -> markers() ++ timeouts() ++ hibernation() ++ dictionary() ++ persistent().

flush() -> receive Message -> [Message | flush()] after 0 -> [] end.

markers() ->
    [self() ! {old, N} || N <- lists:seq(1, 3)],
    [one_marker(), crossed_markers(), many_markers(20), abandoned_marker(), flush()].

one_marker() ->
    Ref = make_ref(),
    self() ! between,
    self() ! {Ref, reply},
    garbage_collect(),
    receive {Ref, Reply} -> Reply end.

crossed_markers() ->
    First = make_ref(),
    self() ! {First, 1},
    Second = make_ref(),
    self() ! {Second, 2},
    self() ! {First, 3},
    [receive {Second, A} -> A end, receive {First, B} -> B end, receive {old, C} -> C end, receive {First, D} -> D end].

many_markers(0) -> [];
many_markers(N) ->
    Ref = make_ref(),
    self() ! {Ref, N},
    Inner = many_markers(N - 1),
    receive {Ref, Reply} -> [Reply | Inner] end.

abandoned_marker() ->
    Ref = make_ref(),
    Outcome = try receive {Ref, _} -> wrong after get(no_timeout) -> wrong end catch error:Reason -> Reason end,
    {Outcome, receive {Ref, _} -> wrong after 1 -> timeout end, receive {old, N} -> N end}.

timeouts() ->
    Wait = fun(Timeout, Wanted) ->
        [erlang:send_after(Delay, self(), {tick, Delay}) || Delay <- [1, 2, 3]],
        Result = receive {tick, Wanted} -> Wanted after Timeout + 0 -> {timeout, Timeout} end,
        {Result, [receive {tick, Delay} -> Delay end || Delay <- [1, 2, 3] -- [Wanted]]}
    end,
    [Wait(0, none), Wait(5, none), Wait(60000, 3), Wait(16#FFFFFFFF, 2)].

hibernation() ->
    Parent = self(),
    {Pid, Monitor} = spawn_monitor(fun() ->
        put(kept, lists:seq(1, 5)),
        catch erlang:hibernate(?MODULE, wake, [Parent, {state, <<0:800>>, [1.0e100]}]),
        exit(stack_survived)
    end),
    await(fun() -> process_info(Pid, current_function) =:= {current_function, {erlang, hibernate, 3}} end),
    Asleep = process_info(Pid, [status, dictionary]),
    garbage_collect(Pid),
    [Pid ! Message || Message <- [first, second, stop]],
    [Asleep, receive {'DOWN', Monitor, _, _, Reason} -> Reason end, flush()].

wake(Parent, State) ->
    receive
        stop -> exit({State, get(kept)});
        Message -> Parent ! Message, erlang:hibernate(?MODULE, wake, [Parent, {Message, State}])
    end.

await(Condition) -> Condition() orelse receive after 1 -> await(Condition) end.

%% Random changes, on both sides of the size at which the dictionary gets an index.
dictionary() ->
    Step = fun(N, Seen) ->
        Key = element(1 + N rem 3, {N * N rem 7, {N rem 11}, float(N rem 5)}),
        N rem 17 =:= 0 andalso garbage_collect(self(), [{type, minor}]),
        Former = case erlang:phash2(N, 4) of 0 -> erase(Key); 1 -> put(Key, N); 2 -> put(Key, [N]); 3 -> get(Key) end,
        erlang:phash2({Seen, Former})
    end,
    Digests = [lists:foldl(Step, 0, lists:seq(1, Count)) || Count <- [10, 600]],
    [put(Key, same) || Key <- [a, b]],
    [Digests, lists:sort(get_keys(same)), length(get_keys()), lists:sort([term_to_binary(E) || E <- erase()]), get()].

%% An erased term must be copied to each place that still holds a part of it.
persistent() ->
    Parent = self(),
    Holder = fun(Hold) ->
        spawn_link(fun() ->
            {_, Part} = persistent_term:get(?MODULE),
            Parent ! {self(), Hold(Part, fun() -> Parent ! {self(), ready}, receive go -> ok end end)}
        end)
    end,
    persistent_term:put(?MODULE, {whole, [<<7:800>>, 1 bsl 100, #{key => "text"}, <<1, 2, 3>>]}),
    Holders = [Holder(Hold) || Hold <- holds()],
    [receive {Pid, ready} -> ok end || Pid <- Holders],
    Erased = persistent_term:erase(?MODULE),
    [begin persistent_term:put(other, lists:seq(N, N + 50)), timer:sleep(2) end || N <- lists:seq(1, 10)],
    [Erased, persistent_term:get(?MODULE, gone) | [begin Pid ! go, receive {Pid, Held} -> Held end end || Pid <- Holders]].

holds() ->
    [fun(Part, Pause) -> Pause(), Part end,
     fun(Part, Pause) -> Old = {Part}, garbage_collect(), Pause(), Old end,
     fun(Part, Pause) -> put(part, Part), Pause(), get(part) end,
     fun(Part, Pause) -> self() ! {part, Part}, Pause(), receive {part, Sent} -> Sent end end,
     fun(Part, Pause) -> erlang:send_after(30, self(), {part, Part}), Pause(), receive {part, Sent} -> Sent end end,
     fun(Part, Pause) -> Table = ets:new(t, []), ets:insert(Table, {k, Part}), Pause(), ets:lookup(Table, k) end,
     fun([Long, _, _, Short], Pause) -> <<_, A, B/binary>> = Long, <<C, D/binary>> = Short, Pause(), {A, B, C, D} end,
     fun(Part, Pause) -> beneath(40, Part, Pause) end].

beneath(0, _, Pause) -> garbage_collect(self(), [{type, minor}]), Pause();
beneath(N, Part, Pause) -> erlang:phash2({beneath(N - 1, Part, Pause), Part}).
