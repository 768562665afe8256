%% Files in the working directory: whole-file, buffered line, positioned and io-server access.
-module(file_io).
-export([run/1]).

-define(ROUNDS_PER_SCALE, 3).

-spec run(pos_integer()) -> term().
run(Scale) ->
    Dir = "file_io_" ++ os:getpid(),
    ok = file:make_dir(Dir),
    try
        lists:sum([one_round(Dir, Scale + I) || I <- lists:seq(1, Scale * ?ROUNDS_PER_SCALE)])
    after
        file:del_dir_r(Dir)
    end.

one_round(Dir, Seed) ->
    Log = filename:join(Dir, "log"),
    Lines = [[integer_to_binary(Seed * N), <<" bytes were sent\n">>] || N <- lists:seq(1, 2000)],
    Write = fun(File) -> lists:foreach(fun(Line) -> ok = file:write(File, Line) end, Lines) end,
    with_file(Log, [write, raw, delayed_write], Write),
    Sums = [
        with_file(Log, [read, raw, read_ahead], fun(File) -> read_lines(File, 0) end),
        with_file(Log, [read, read_ahead], fun(File) -> read_lines(File, 0) end),
        with_file(Log, [read, write, raw], fun(File) -> shuffle(File, Seed) end)
        | [small_file(filename:join(Dir, integer_to_list(N)), Seed + N) || N <- lists:seq(1, 10)]
    ],
    ok = file:delete(Log),
    lists:sum(Sums).

with_file(Path, Modes, Fun) ->
    {ok, File} = file:open(Path, [binary | Modes]),
    Result = Fun(File),
    ok = file:close(File),
    Result.

read_lines(File, Crc) ->
    case file:read_line(File) of
        {ok, Line} -> read_lines(File, erlang:crc32(Crc, Line));
        eof -> Crc
    end.

shuffle(File, Seed) ->
    Move = fun(N, Crc) ->
        {ok, Block} = file:pread(File, Seed * N rem 30_000, 256),
        ok = file:pwrite(File, N * 256, Block),
        erlang:crc32(Crc, Block)
    end,
    lists:foldl(Move, 0, lists:seq(1, 100)).

small_file(Path, N) ->
    Content = binary:copy(<<N:32>>, 1000 + N rem 1000),
    ok = file:write_file(Path, Content),
    {ok, Content} = file:read_file(Path),
    Size = filelib:file_size(Path),
    ok = file:delete(Path),
    Size.
