-module(ram_files).
-export([run/0]).

run() ->
    [session(Modes) || Modes <- [[read], [write], [read, write], [read, write, binary]]].

session(Modes) ->
    {ok, File} = file:open(["hello", <<" world">>], [ram | Modes]),
    Steps = [
        {read, [5]}, {read, [0]}, {write, ["!"]}, {pread, [6, 100]}, {pread, [100, 1]}, {pread, [-1, 1]},
        {pwrite, [14, <<"far">>]}, {pwrite, [-1, "x"]}, {position, [cur]}, {position, [{eof, -4}]},
        {read, [10]}, {read, [1]}, {position, [{bof, -1}]}, {position, [3]}, {truncate, []},
        {position, [{eof, 2}]}, {write, ["z"]}, {pread, [[{0, 2}, {9, 2}]]}, {sync, []}, {datasync, []},
        {advise, [0, 1, random]}, {allocate, [0, 1]}, {read, [1 bsl 31]}
    ],
    Results = [apply(file, Name, [File | Arguments]) || {Name, Arguments} <- Steps],
    Contents = {ram_file:get_file(File), ram_file:get_size(File)},
    {Results, Contents, file:close(File), file:read(File, 1)}.
