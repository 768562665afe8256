%% Prepares each module of the OTP install for loading, and prints how many functions they have.
-module(whole_install).
-export([main/1]).

main([]) ->
    Files = filelib:wildcard(filename:join(code:lib_dir(), "*/ebin/*.beam")),
    io:format("~b~n", [lists:sum(lists:map(fun prepare/1, Files))]).

prepare(Path) ->
    {ok, File} = file:read_file(Path),
    {ok, {Module, [{"Code", <<_:16/binary, Functions:32, _/binary>>}]}} = beam_lib:chunks(File, ["Code"]),
    is_reference(erlang:prepare_loading(Module, File)) orelse error({refused, Path}),
    garbage_collect(),
    Functions.
