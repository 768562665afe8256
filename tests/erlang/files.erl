%% Raw files, directories, links and file names.
-module(files).
-export([run/0]).
-include_lib("kernel/include/file.hrl").

run() ->
    {ok, Home} = file:get_cwd(),
    Dir = filename:join(os:getenv("TMPDIR", "/tmp"), "purlin-files-" ++ os:getpid()),
    ok = file:make_dir(Dir),
    ok = file:set_cwd(Dir),
    try
        [modes(), positions(), closed(), large(), directories(), links(), info(), names(), owner_exit()]
    after
        ok = file:set_cwd(Home),
        ok = file:del_dir_r(Dir)
    end.

with(Name, Modes, Fun) ->
    case file:open(Name, [raw, binary | Modes]) of
        {ok, File} -> {Fun(File), file:close(File)};
        Error -> Error
    end.

modes() ->
    ok = file:write_file("modes", "old"),
    Write = fun(File) -> file:write(File, [<<"a">>, "b", [<<>>, <<1:1, "c", 0:7>>]]) end,
    [{with("modes", Modes, Write), file:read_file("modes")}
     || Modes <- [[read], [write], [append], [exclusive], [read, write], [read, append], [write, sync], []]] ++
        [with(".", [read], Write), with(".", [write], Write), with(".", [read, directory], fun file:sync/1),
         with("modes", [read, directory], Write), with("modes/x", [write], Write),
         with("modes", [write], fun(File) -> file:read(File, 1) end),
         with("/dev/full", [write], Write), file:read_file("."), file:read_file("/dev/null")].

positions() ->
    ok = file:write_file("data", <<3:32, 8:32, "one\r\ntwo\nthree">>),
    with("data", [read, write], fun(F) ->
        [file:ipread_s32bu_p32bu(F, 0, 10), file:ipread_s32bu_p32bu(F, 0, 2), file:ipread_s32bu_p32bu(F, 20, 9),
         file:position(F, 8), file:read_line(F), file:read(F, 2), file:read(F, 0), file:read(F, 100),
         file:read(F, 1), file:position(F, -1), file:position(F, {cur, -100}), file:position(F, {eof, -2}),
         file:position(F, nowhere), file:pread(F, 8, 3), file:pread(F, 100, 1), file:pread(F, -1, 1),
         file:pread(F, [{8, 1}, {100, 1}]), file:pread(F, 0, 1 bsl 70), file:pread(F, 0, 1 bsl 60),
         file:pwrite(F, 24, "far"), file:pwrite(F, -1, "x"), file:pread(F, 19, 10), file:position(F, 9),
         file:truncate(F), file:allocate(F, 0, 12), file:position(F, eof), file:datasync(F),
         file:advise(F, 0, 0, random), file:advise(F, 0, 0, bad), file:advise(F, -1, 0, normal)]
    end).

closed() ->
    {ok, F} = file:open("data", [raw]),
    [file:close(F), file:close(F), file:read(F, 1), file:write(F, "x"), file:position(F, 0), file:read_file_info(F)].

large() ->
    Parts = [<<N:8000>> || N <- lists:seq(1, 3000)],
    [file:write_file("large", Parts, [raw]), file:read_file("large") =:= {ok, iolist_to_binary(Parts)},
     file:read_file("/proc/sys/kernel/ostype")].

directories() ->
    [file:make_dir("d"), file:make_dir("d"), file:make_dir("no/d"), file:write_file("d/f", ""),
     file:make_dir("e"), file:list_dir("d"), file:list_dir("e"), file:list_dir("d/f"), file:list_dir("no"),
     file:del_dir("d"), file:del_dir("d/f"), file:del_dir("."), file:delete("d"), file:rename("e", "d"),
     file:rename("d/f", "e"), file:rename("no", "e"), file:rename("d/f", "e/g"), file:del_dir("d"),
     file:set_cwd("no"), file:get_cwd("c:"), file:altname("e")].

links() ->
    Type = fun({ok, Info}) -> {Info#file_info.type, Info#file_info.links}; (Error) -> Error end,
    [file:make_symlink("data", "soft"), file:make_symlink("data", "soft"), file:make_link("data", "hard"),
     file:make_symlink("loop", "loop"), file:read_link("soft"), file:read_link("hard"), file:read_file("loop"),
     [{Type(file:read_file_info(Name)), Type(file:read_link_info(Name))} || Name <- ["soft", "loop", "/dev/null"]]].

info() ->
    ok = file:write_file("info", "12345"),
    ok = file:write_file_info("info", #file_info{mode = 8#1640, atime = 86400, mtime = -5}, [{time, posix}]),
    Fixed = fun({ok, #file_info{size = S, access = A, atime = At, mtime = Mt, mode = M}}) -> {S, A, At, Mt, M} end,
    [Fixed(file:read_file_info("info", [{time, posix}])),
     with("info", [read], fun(F) -> Fixed(file:read_file_info(F, [{time, universal}])) end),
     file:change_mode("no", 0), file:change_time("info", {{2001, 2, 30}, {0, 0, 0}})].

names() ->
    [attempt(fun() -> prim_file:internal_name2native(Name) end)
     || Name <- ["", "a", ["a", [[], "b"], $c], <<"a", 255>>, a, [a], [0], <<0>>, <<1:1>>, [$a | $b], [16#D800], [-1]]] ++
        [prim_file:internal_native2name(<<"abc">>), prim_file:is_translatable(<<"abc">>),
         prim_file:internal_normalize_utf8(<<"a", 16#308/utf8>>), file:read_file(""), file:read_file([0]),
         file:read_file(lists:duplicate(300, $a))].

owner_exit() ->
    Self = self(),
    Owner = spawn(fun() ->
        {ok, File} = prim_file:open("data", [read]),
        Self ! {file, File, prim_file:get_handle(File)},
        receive stop -> ok end
    end),
    receive {file, File, <<Number:32/native>>} -> ok end,
    IsOpen = fun() -> element(1, file:read_link("/proc/self/fd/" ++ integer_to_list(Number))) end,
    Before = IsOpen(),
    exit(Owner, kill),
    [Before, becomes(error, IsOpen, 500), attempt(fun() -> file:read(File, 1) end)].

becomes(Wanted, Fun, Tries) ->
    Fun() =:= Wanted orelse Tries > 0 andalso ok =:= timer:sleep(10) andalso becomes(Wanted, Fun, Tries - 1).

attempt(Fun) ->
    try Fun() catch Class:Reason -> {Class, Reason} end.
