%% Prints the BEAM instructions that no module of the batches has: erl -run random_instructions main FOLDER BATCH...
-module(random_instructions).
-export([main/1]).

%% No compiler since OTP 27 emits these.
-define(OBSOLETE, "allocate_zero allocate_heap_zero init m_plus m_minus m_times m_div int_div int_rem int_band int_bor int_bxor
    int_bsl int_bsr int_bnot is_constant put_string put_tuple put make_fun bs_start_match bs_get_integer bs_get_float
    bs_get_binary bs_skip_bits bs_test_tail bs_save bs_restore bs_init bs_final bs_put_integer bs_put_binary bs_put_float
    bs_put_string bs_need_buf fclearerror fcheckerror make_fun2 bs_init2 bs_bits_to_bytes bs_add bs_start_match2 bs_save2
    bs_restore2 bs_final2 bs_bits_to_bytes2 put_literal bs_context_to_binary bs_append bs_private_append bs_init_bits
    bs_utf8_size bs_put_utf8 bs_utf16_size bs_put_utf16 bs_put_utf32 recv_mark recv_set").

main([Folder | Batches]) ->
    Files = [filename:join([Folder, Batch, File]) || Batch <- Batches, File <- filelib:wildcard("**/*.beam", filename:join(Folder, Batch))],
    Seen = lists:foldl(fun(File, Names) -> maps:merge(Names, instructions(File)) end, #{int_code_end => []}, Files),
    Obsolete = [list_to_atom(Name) || Name <- string:lexemes(?OBSOLETE, " \n")],
    Current = opcodes(1) -- Obsolete,
    Missing = Current -- maps:keys(Seen),
    io:format("The programs have ~b of the ~b current instructions. Missing: ~w~n", [length(Current -- Missing), length(Current), Missing]),
    halt(0).

opcodes(Number) ->
    try beam_opcodes:opname(Number) of
        {Name, _} -> [Name | opcodes(Number + 1)]
    catch
        error:badarg -> []
    end.

instructions(File) ->
    {beam_file, _, _, _, _, Functions} = beam_disasm:file(File),
    #{opcode(Instruction) => [] || {function, _, _, _, Code} <- Functions, Instruction <- Code}.

%% The disassembler gives some families of instructions one name.
opcode({bif, Name, _, _, _}) when Name =:= raise; Name =:= fadd; Name =:= fsub; Name =:= fmul; Name =:= fdiv; Name =:= fnegate -> Name;
opcode({test, is_record, _, _}) -> is_any_native_record;
opcode({test, is_record, _, _, _, _}) -> is_native_record;
opcode({bif, _, _, Arguments, _}) -> list_to_atom("bif" ++ integer_to_list(length(Arguments)));
opcode({gc_bif, _, _, _, Arguments, _}) -> list_to_atom("gc_bif" ++ integer_to_list(length(Arguments)));
opcode(Instruction) when element(1, Instruction) =:= test; element(1, Instruction) =:= arithfbif -> element(2, Instruction);
opcode(Instruction) when is_tuple(Instruction) -> element(1, Instruction);
opcode(Name) -> Name.
