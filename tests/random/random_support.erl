%% What generated programs call: to record a stack trace, and to reload or trace the module that they share.
-module(random_support).
-export([note/2, frames/2, change/2, install/2, restore/1]).

-define(MOST_NOTES, 8).
-define(MOST_FRAMES, 10).
-define(MOST_CHANGES, 4).

%% Keeps the first notes of a call, and its last.
note(Reason, Stack) ->
    Earlier = case get(notes) of
        [_ | Older] when length(Older) >= ?MOST_NOTES -> Older;
        Notes -> Notes
    end,
    put(notes, [{Reason, frames(Reason, Stack)} | Earlier]).

%% The frames of generated code, and of the functions of `lists' that are written in Erlang.
%% Stock OTP repeats the top frame when it cannot call a fun.
frames({again, Reason}, Stack) -> frames(Reason, Stack);
frames({Failure, _} = Reason, [Top, Top | Stack]) when Failure =:= badfun; Failure =:= badarity -> frames(Reason, [Top | Stack]);
frames(_, Stack) ->
    Modules = ets:lookup_element(?MODULE, modules, 2),
    Frames = [{Module, Function, Arity, proplists:get_value(line, Location)}
              || {Module, Function, Arity, Location} <- Stack,
                 lists:member(Module, Modules) orelse Module =:= lists andalso lists:keymember(line, 1, Location)],
    {'$frames', lists:sublist(Frames, ?MOST_FRAMES)}.

%% Returns a number that says what happened. Loading is slow, so each call of a program makes only a few changes.
change(Module, How) ->
    case get(changes) < ?MOST_CHANGES andalso ets:member(?MODULE, {Module, 1}) of
        true ->
            put(changes, get(changes) + 1),
            ets:insert(?MODULE, {changed, true}),
            changed(Module, How);
        false -> 0
    end.

changed(Module, reload) -> if_purged(Module, fun() -> load(Module, 3 - ets:lookup_element(?MODULE, version, 2)) end);
changed(Module, reload_twice) -> changed(Module, reload) * 10 + changed(Module, reload);
changed(Module, delete) -> if_purged(Module, fun() -> code:delete(Module), 3 end);
changed(Module, count) -> erlang:trace_pattern({Module, step, 1}, true, [call_count]);
changed(Module, kill) -> Version = changed(Module, reload), code:purge(Module), Version.

%% The purge fails while this process is inside the old code, inlined or not.
if_purged(Module, Then) ->
    case code:soft_purge(Module) of
        true -> Then();
        false -> 4
    end.

load(Module, Version) ->
    {module, Module} = code:load_binary(Module, "", ets:lookup_element(?MODULE, {Module, Version}, 2)),
    ets:insert(?MODULE, {version, Version}),
    Version.

%% Loads the modules of a batch, and returns their names.
install(Folder, Batch) ->
    [Module, Callee] = Modules = [list_to_atom(Name ++ integer_to_list(Batch)) || Name <- ["random_", "callee_"]],
    Read = fun(Path, Name) -> {ok, Code} = file:read_file(filename:join([Folder | Path] ++ [atom_to_list(Name) ++ ".beam"])), Code end,
    ets:whereis(?MODULE) =:= undefined andalso ets:new(?MODULE, [named_table, public]),
    ets:delete_all_objects(?MODULE),
    ets:insert(?MODULE, [{modules, Modules} | [{{Callee, Version}, Read([integer_to_list(Version)], Callee)} || Version <- [1, 2]]]),
    {module, Module} = code:load_binary(Module, "", Read([], Module)),
    load(Callee, 1),
    {Module, Callee}.

%% Undoes the changes of a program. Returns how many calls were counted, if it made any change.
restore(Module) ->
    case ets:take(?MODULE, changed) of
        [] -> [];
        [_] ->
            Counted = erlang:trace_info({Module, step, 1}, call_count),
            code:purge(Module),
            load(Module, 1),
            code:purge(Module),
            [Counted]
    end.
