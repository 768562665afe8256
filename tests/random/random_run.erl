%% Runs compiled programs: erl -run random_run main FOLDER OUTPUT FIRST_SEED LAST_SEED BATCH...
%%
%% For each seed in the range, it writes the seed and a space to OUTPUT, runs the
%% program, and ends the line with its results. So an unfinished line names the program that stopped the node.
-module(random_run).
-export([main/1, inputs/1, results/2]).

main([Folder, Output, First, Last | Batches]) ->
    {ok, File} = file:open(Output, [append, raw]),
    Seeds = {list_to_integer(First), list_to_integer(Last)},
    [batch(File, filename:join(Folder, Batch), list_to_integer(Batch), Seeds) || Batch <- Batches],
    halt(0).

batch(File, Folder, Batch, {First, Last}) ->
    {Module, Callee} = random_support:install(Folder, Batch),
    Run = fun(Seed, Inputs) ->
        ok = file:write(File, [integer_to_list(Seed), " "]),
        Entry = list_to_atom([$p | integer_to_list(Seed)]),
        Results = results(fun(Arguments) -> apply(Module, Entry, Arguments) end, Inputs),
        Counted = random_support:restore(Callee),
        ok = file:write(File, [base64:encode(term_to_binary(Results ++ Counted)), "\n"])
    end,
    [Run(Seed, Inputs) || {Seed, Inputs} <- inputs(Folder), Seed >= First, Seed =< Last].

inputs(Folder) ->
    {ok, Bytes} = file:read_file(filename:join(Folder, "inputs")),
    binary_to_term(Bytes).

%% One result for each input, unless a purge kills the process first.
results(Call, Inputs) ->
    %% Frames that only one system has must not push out those that are compared.
    erlang:system_flag(backtrace_depth, 32),
    Parent = self(),
    {Pid, Monitor} = spawn_monitor(fun() ->
        self() ! unrelated,
        [Parent ! {self(), portable(result(Call, Arguments))} || Arguments <- Inputs]
    end),
    collect(Pid, Monitor).

collect(Pid, Monitor) ->
    receive
        {Pid, Result} -> [Result | collect(Pid, Monitor)];
        {'DOWN', Monitor, _, _, normal} -> [];
        {'DOWN', Monitor, _, _, Reason} -> [{died, portable(Reason)}]
    end.

result(Call, Arguments) ->
    erase(),
    [put(Key, Value) || {Key, Value} <- [{order, 0}, {last, 0}, {changes, 0}, {notes, []}]],
    Outcome = try {returned, Call(Arguments)} catch Class:Reason:Stack -> {Class, Reason, random_support:frames(Reason, Stack)} end,
    {Outcome, [{Key, Value} || Key <- [order, last, state, built, notes], Value <- [get(Key)], Value =/= undefined, Value =/= 0, Value =/= []]}.

%% The same term on every system.
portable([Head | Tail]) -> [portable(Head) | portable(Tail)];
portable(Tuple) when is_tuple(Tuple) -> list_to_tuple(portable(tuple_to_list(Tuple)));
portable(Map) when is_map(Map) -> {'$map', portable(maps:to_list(maps:iterator(Map, ordered)))};
portable(Fun) when is_function(Fun) -> {'$fun', element(2, erlang:fun_info(Fun, module)), element(2, erlang:fun_info(Fun, arity))};
portable(Other) when is_reference(Other); is_pid(Other) -> '$identity';
portable(Other) when is_number(Other); is_atom(Other); is_bitstring(Other); Other =:= [] -> Other;
portable(Native) ->
    {'$record', records:get_name(Native), [{Field, portable(records:get(Field, Native))} || Field <- records:get_field_names(Native)]}.
