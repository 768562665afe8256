%% Replacing, deleting and purging modules, on_load functions, and damaged files.
-module(code_loading).
-export([run/0, log/2]).

-define(TRY(E), (fun() -> try E catch error:{Tag, _} -> Tag; error:Reason -> Reason end end)()).

run() ->
    logger:remove_handler(default),
    [First, Second] = [subject(Version) || Version <- [1, 2]],
    [upgrade(First, Second), purges(First, Second), old_funs(First, Second), literals(First, Second),
     deletion(First), atomic(First, Second), on_load(First), damage(First)].

compiled(Source) ->
    Form = fun(Text) ->
        {ok, Tokens, _} = erl_scan:string(Text),
        {ok, Parsed} = erl_parse:parse_form(Tokens),
        Parsed
    end,
    {ok, _, File} = compile:forms(lists:map(Form, Source), [export_all, no_copt, no_ssa_opt, no_postopt]),
    File.

subject(Version) ->
    N = integer_to_list(Version),
    compiled(["-module(subject).", "version() -> " ++ N ++ ".", "only" ++ N ++ "() -> here.",
              "literal() -> {\"text\", <<" ++ N ++ ":800>>}.", "closure(X) -> fun() -> {X, version()} end.",
              "loop() -> receive {From, local} -> From ! version(), loop(); upgrade -> subject:loop() end."]).

load(File) -> code:load_binary(subject, "subject.beam", File).

fresh(File) ->
    code:purge(subject),
    code:delete(subject),
    code:purge(subject),
    {module, subject} = load(File).

ask(Pid) -> Pid ! {self(), local}, receive Version when is_integer(Version) -> Version end.

upgrade(First, Second) ->
    fresh(First),
    {Pid, External} = {spawn(subject, loop, []), fun subject:version/0},
    Before = [ask(Pid), External(), subject:only1(), ?TRY(subject:only2())],
    load(Second),
    During = [ask(Pid), External(), ?TRY(subject:only1()), subject:only2(), check_process_code(Pid, subject)],
    Pid ! upgrade,
    After = [ask(Pid), check_process_code(Pid, subject), code:soft_purge(subject), check_old_code(subject)],
    exit(Pid, kill),
    {Before, During, After}.

purges(First, Second) ->
    fresh(First),
    {Pid, Monitor} = spawn_monitor(subject, loop, []),
    ask(Pid),
    load(Second),
    [code:soft_purge(subject), ask(Pid), erlang:load_module(subject, First), code:purge(subject),
     receive {'DOWN', Monitor, _, _, Reason} -> Reason end, code:purge(subject), subject:version()].

old_funs(First, Second) ->
    fresh(First),
    [Called, Uncalled] = [subject:closure(X) || X <- [a, b]],
    Encoded = term_to_binary(Uncalled),
    Current = Called(),
    load(Second),
    Old = [Called(), (binary_to_term(Encoded))(), (subject:closure(c))(), Called =:= subject:closure(a)],
    [Current, Old, code:soft_purge(subject), ?TRY(Called()), ?TRY(Uncalled()), ?TRY((binary_to_term(Encoded))())].

literals(First, Second) ->
    fresh(First),
    Literal = subject:literal(),
    [begin fresh(Second), timer:sleep(2), subject:literal() end || _ <- lists:seq(1, 5)],
    Literal.

deletion(File) ->
    fresh(File),
    [subject:version(), code:delete(subject), module_loaded(subject), erlang:function_exported(subject, version, 0),
     ?TRY(subject:version()), check_old_code(subject), load(File), subject:version()].

atomic(First, Second) ->
    fresh(First),
    Other = {other, "other.beam", compiled(["-module(other).", "f() -> subject:version()."])},
    [code:atomic_load([Other, {subject, "subject.beam", <<"junk">>}]), module_loaded(other),
     code:atomic_load([Other, {subject, "subject.beam", Second}]), other:f()].

on_load(First) ->
    fresh(First),
    File = compiled(["-module(subject).", "-on_load(init/0).", "version() -> 3.",
                     "init() -> (persistent_term:get(on_load))(fun version/0)."]),
    Load = fun(Init) ->
        persistent_term:put(on_load, Init),
        code:purge(subject),
        {load(File), subject:version()}
    end,
    [Load(fun(_) -> refused end), Load(fun(_) -> exit(failed) end), Load(fun(Own) -> 3 = Own(), 1 = subject:version(), ok end),
     Load(fun(_) -> refused end), Load(fun(_) -> ok end)].

log(Event, #{config := Pid}) -> Pid ! {logged, unicode:characters_to_binary(logger_formatter:format(Event, #{}))}.

damage(File) ->
    fresh(File),
    logger:add_handler(?MODULE, ?MODULE, #{config => self()}),
    {ok, _, Chunks} = beam_lib:all_chunks(File),
    Changed = fun(Name, Change) ->
        {ok, Built} = beam_lib:build_module([{Id, if Id =:= Name -> Change(Data); true -> Data end} || {Id, Data} <- Chunks]),
        Built
    end,
    Half = fun(Data) -> binary:part(Data, 0, byte_size(Data) div 2) end,
    Damaged = [<<>>, <<"FOR1", 4:32, "BEAM">>, Half(File), compiled(["-module(misnamed)."]) |
               [Changed(Name, Half) || Name <- ["AtU8", "Code", "ImpT", "ExpT", "FunT", "LitT"]]],
    Refused = fun(Bad) ->
        Result = erlang:load_module(subject, Bad),
        {Result, receive {logged, _} -> logged after 5000 -> silent end, subject:version()}
    end,
    timer:sleep(10),
    flush(),
    lists:map(Refused, Damaged).

flush() -> receive {logged, _} -> flush() after 0 -> ok end.
