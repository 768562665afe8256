%% Writes and compiles batches of random programs: erl -run generate main FOLDER BATCH_SIZE BATCH...
%%
%% Batch N holds the seeds from N * BATCH_SIZE on. FOLDER/N gets their module `random_N', their `inputs',
%% and in `1' and `2' the two versions of `callee_N', which they call and reload.
-module(generate).
-export([main/1]).
-import(random_choice, [weighted/1, text/2, commas/1, since/2]).

-define(SHARED, "id/1, step/1, late/1, scale/2, pair/2, closure/1, call/2, fold/2, fail/1, change/3, spin/3").
-define(RECORD, "-record(r, {i = 0, f = 0.0, l = [], any}).\n").
%% Collecting takes much of the compiler's time on a small heap.
-define(HEAP_WORDS, 1_000_000).
%% Many times what the compiler needs, unless its type analysis never ends.
-define(REDUCTIONS_PER_BYTE, 2000).

main([Folder, Size | Batches]) ->
    [batch(filename:join(Folder, N), list_to_integer(N), list_to_integer(Size)) || N <- Batches],
    halt(0).

batch(Folder, Batch, Size) ->
    [Module, Callee] = [list_to_atom(text("~s_~b", [Name, Batch])) || Name <- [random, callee]],
    put(module, Module),
    put(callee, Callee),
    [ok = callee(filename:join(Folder, integer_to_list(Version)), Callee, {Batch, Version, 0}) || Version <- [1, 2]],
    Programs = [random_functions:program(Seed) || Seed <- lists:seq(Batch * Size, (Batch + 1) * Size - 1)],
    Shared = random_functions:shared({Batch, 0, 0}),
    Options = options(),
    Compile = fun(Some) -> compile(Folder, Module, Options, source(Module, Callee, Shared, Some)) end,
    Kept = case Compile(Programs) of
        ok -> Programs;
        compiler_fault ->
            Sound = sound(Compile, Programs),
            ok = Compile(Sound),
            Sound
    end,
    Inputs = [{Seed, Arguments} || #{seed := Seed, inputs := Arguments} <- Kept],
    ok = file:write_file(filename:join(Folder, "inputs"), term_to_binary(Inputs, [{compressed, 1}])).

%% Leaves out the programs on which the compiler fails, from a list that has some.
sound(_, [_]) -> [];
sound(Compile, Programs) ->
    Halves = tuple_to_list(lists:split(length(Programs) div 2, Programs)),
    lists:append([case Compile(Half) of ok -> Half; compiler_fault -> sound(Compile, Half) end || Half <- Halves]).

callee(Folder, Module, Seed) ->
    Functions = random_functions:shared(Seed),
    Extra = weighted([{10, ""}, {1, "-on_load(loaded/0).\nloaded() -> ok.\n"}, {1, "-nifs([id/1]).\n"}]),
    compile(Folder, Module, options(), [text("-module(~s).\n", [Module]), "-export([", ?SHARED, "]).\n", ?RECORD, Extra, Functions]).

source(Module, Callee, Shared, Programs) ->
    [text("-module(~s).\n-define(CALLEE, ~s).\n", [Module, Callee]), "-export([", ?SHARED, "]).\n",
     [["-export([", commas([text("~s/~b", [Name, Arity]) || {Name, Arity} <- Exports]), "]).\n"] || #{exports := Exports} <- Programs],
     ?RECORD, since(29, ["-export_record([n]).\n-record #n{i = 0, f = 0.5}.\n"]), "\n", Shared,
     [[text("\n%% seed ~b\n", [Seed]), Source] || #{seed := Seed, source := Source} <- Programs]].

options() ->
    weighted([{10, []}, {1, [inline]}, {2, [no_type_opt]}, {3, [no_ssa_opt]}, {1, [no_copt]}, {1, [no_copt, no_postopt]},
              {2, [no_copt, no_ssa_opt, no_bool_opt, no_share_opt, no_recv_opt, no_bsm_opt, no_throw_opt]},
              {1, [no_module_opt]}, {1, [no_bsm_opt, no_stack_trimming]}, {1, [no_ssa_opt_bs_ensure, no_ssa_opt_float]},
              {1, [line_coverage]}] ++ since(28, [{1, [beam_debug_info]}])).

%% The Erlang compiler has faults of its own. A program that it rejects as bad source is the generator's.
compile(Folder, Module, Options, Source) ->
    File = filename:join(Folder, atom_to_list(Module) ++ ".erl"),
    ok = filelib:ensure_dir(File),
    ok = file:write_file(File, [text("%% erlc: ~w\n", [Options]), Source]),
    All = [{outdir, Folder}, return_errors, no_spawn_compiler_process, deterministic | Options],
    Compiler = spawn_opt(fun() -> exit(compile:file(File, All)) end, [monitor, {min_heap_size, ?HEAP_WORDS}]),
    case outcome(Compiler, iolist_size(Source) * ?REDUCTIONS_PER_BYTE + 10_000_000) of
        {ok, Module} -> ok;
        killed -> compiler_fault;
        {error, Errors, _} ->
            case [Error || {_, Found} <- Errors, {_, Pass, _} = Error <- Found, lists:member(Pass, [epp, erl_parse, erl_lint])] of
                [] -> compiler_fault;
                Bad -> error({File, Bad})
            end
    end.

outcome({Pid, Monitor} = Compiler, MostReductions) ->
    receive
        {'DOWN', Monitor, _, _, Outcome} -> Outcome
    after 50 ->
        [exit(Pid, kill) || {reductions, Used} <- [process_info(Pid, reductions)], Used > MostReductions],
        outcome(Compiler, MostReductions)
    end.
