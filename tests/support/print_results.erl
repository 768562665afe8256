%% Calls Module:run/0 in a fresh process, and writes each of its results as one line of a file.
-module(print_results).
-export([main/1]).

main([Module, File]) ->
    Parent = self(),
    {Pid, Monitor} = spawn_monitor(fun() -> Parent ! {self(), run(list_to_atom(Module))} end),
    receive
        {Pid, {returned, Results}} when is_list(Results) ->
            ok = file:write_file(File, [line(Result) || Result <- Results]),
            halt(0);
        {Pid, Other} ->
            fail(Other);
        {'DOWN', Monitor, process, Pid, Reason} ->
            fail({killed, Reason})
    end.

run(Module) ->
    try
        {returned, Module:run()}
    catch
        Class:Reason:Stack -> {Class, Reason, Stack}
    end.

line(Result) -> unicode:characters_to_binary(io_lib:format("~0tkp~n", [Result])).

fail(Outcome) ->
    io:format(standard_error, "run/0 gave no list: ~tP~n", [Outcome, 60]),
    halt(1).
