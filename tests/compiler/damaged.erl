%% Damages the code of real modules at random, and prints how many were refused and how many prepared.
%% With every function compiled at once, this shows that whatever loads also compiles.
-module(damaged).
-export([main/1]).

main([Count]) ->
    logger:set_primary_config(level, none),
    rand:seed(exsss, 1),
    Modules = [base64, queue, timer, random, erl_bits, proplists, calendar, gen, orddict],
    Results = [try_one(Module) || Module <- Modules, _ <- lists:seq(1, list_to_integer(Count))],
    {Prepared, Refused} = lists:partition(fun is_reference/1, Results),
    [{error, badfile}] = lists:usort(Refused),
    io:format("~b ~b~n", [length(Refused), length(Prepared)]).

try_one(Module) ->
    {Module, File, _} = code:get_object_code(Module),
    {ok, Module, Chunks} = beam_lib:all_chunks(File),
    Code = lists:foldl(fun damage/2, proplists:get_value("Code", Chunks), lists:seq(1, rand:uniform(3))),
    Needed = [Chunk || {Id, _} = Chunk <- Chunks, not lists:member(Id, ["Code", "Dbgi", "Docs"])],
    {ok, Damaged} = beam_lib:build_module([{"Code", Code} | Needed]),
    garbage_collect(),
    erlang:prepare_loading(Module, Damaged).

%% A change in the top bits of a byte often leaves an operand of the same kind with another value.
damage(_, Code) ->
    At = 19 + rand:uniform(byte_size(Code) - 20),
    <<Before:At/binary, Byte, After/binary>> = Code,
    <<Before/binary, (Byte bxor element(rand:uniform(6), {16, 32, 64, 128, 7, rand:uniform(255)})), After/binary>>.
