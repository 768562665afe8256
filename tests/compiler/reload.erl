%% Loads, runs and purges 10,000 versions of a module, and fails unless memory stays flat.
-module(reload).
-export([main/1]).

-define(MARK, 16#5A5A5A).
-define(RELOADS, 10000).

main([]) ->
    File = subject(),
    reload(File, 1, 1000),
    {Counted, Resident} = memory(),
    reload(File, 1001, ?RELOADS),
    {CountedAfter, ResidentAfter} = memory(),
    %% A version takes over 20 KB, of which only the record of its lambda stays.
    Growth = {(CountedAfter - Counted) div ?RELOADS, (ResidentAfter - Resident) div ?RELOADS},
    case Growth of
        {Bytes, Pages} when Bytes < 200, Pages < 2000 -> io:format("flat~n");
        _ -> error({bytes_for_each_reload, Growth})
    end.

subject() ->
    Source = ["-module(subject).", "-export([run/1]).",
              io_lib:format("run(X) -> {~b, lists:map(fun(Y) -> #{key => <<X, Y>>} end, [X]), ~w}.", [?MARK, lists:seq(1, 1500)])],
    Forms = [element(2, erl_parse:parse_form(element(2, erl_scan:string(lists:flatten(Text))))) || Text <- Source],
    {ok, subject, File} = compile:forms(Forms),
    File.

reload(File, First, Count) ->
    Load = fun(N) ->
        Version = 16#100000 + N,
        {module, subject} = code:load_binary(subject, "", binary:replace(File, <<?MARK:24>>, <<Version:24>>)),
        {Version, [_], [1 | _]} = subject:run(1),
        code:purge(subject)
    end,
    lists:foreach(Load, lists:seq(First, First + Count - 1)).

%% Literals are freed in the background, so this waits for the total to stop falling.
memory() -> memory(infinity).

memory(Before) ->
    timer:sleep(100),
    lists:foreach(fun garbage_collect/1, processes()),
    case erlang:memory(total) of
        Now when Now < Before -> memory(Now);
        Now ->
            {ok, Statm} = file:read_file("/proc/self/statm"),
            [_, Pages | _] = string:lexemes(Statm, " "),
            {Now, binary_to_integer(Pages) * 4096}
    end.
