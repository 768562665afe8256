%% The erl_nif interface, through the library in nif_calls.c.
-module(nif_calls).
-export([run/0, load/2, version/0, new_box/0]).
-nifs([version/0, rebuild/1, rebuild_dirty/1, many/12, string/2, format/1, grow/2, queue/1, fail/1, hop/2,
       slices/0, new_box/0, text/1, page_end/1, call_box/2, watch/2, unwatch/1, open_pipe/1, close_pipe/1,
       write_in_thread/1, until_killed/1]).

run() ->
    lists:foreach(fun build/1, [?MODULE, nif_clone]),
    loading() ++ terms() ++ calls() ++ resources() ++ versions().

build(Module) ->
    Source = filename:rootname(proplists:get_value(source, module_info(compile))) ++ ".c",
    Include = filename:join([code:root_dir(), "usr", "include"]),
    Command = "cc -shared -fPIC -DMODULE=~s -I '~ts' -o ~s.so '~ts'",
    "" = os:cmd(io_lib:format(Command, [Module, Include, Module, Source])).

load(Path, Info) -> erlang:load_nif(Path, Info).

%% Each way of calling is used before the library comes, so that it is compiled and linked already.
loading() ->
    Ways = [fun() -> version() end, fun version/0, fun ?MODULE:version/0, fun() -> ?MODULE:version() end],
    Call = fun() -> [attempt(Way) || Way <- Ways] end,
    Before = Call(),
    Refused = [load("./absent", 0), load("./nif_clone", 0), load("./nif_calls", 0), attempt(fun() -> load(name, 0) end)],
    Loaded = [load("./nif_calls", self()), load("./nif_calls", self())],
    [Before | Refused] ++ Loaded ++
        [Call(), lists:sort(module_info(nifs)), lists:member(?MODULE, erlang:system_info(taints))].

terms() ->
    <<_:3, Unaligned:100/binary, _/bits>> = binary:copy(<<"abc">>, 40),
    Terms = [0, -1, 1 bsl 60, -(1 bsl 63), 1 bsl 63, 1 bsl 64, 0.0, 1.5, 1.0e300, a, 'å', '☃', [], [0, 1 | 0], {},
             {0, {0, a}}, erlang:make_tuple(40, {a}),
             <<>>, <<1:3>>, <<"short">>, Unaligned, fun lists:sum/1, self(), make_ref(), #{},
             #{0 => 0, a => [b]}, maps:from_keys(lists:seq(0, 99), 0)],
    Rebuilt = fun({Type, Copy}, Term) -> {Type, Copy =:= Term} end,
    {Chunks, Rest} = queue([<<"abcd">>, <<>>, Unaligned, <<"rest">>]),
    [{Rebuilt(rebuild(Term), Term), Rebuilt(rebuild_dirty(Term), Term)} || Term <- Terms] ++
        [string(Text, Encoding) || Text <- ["", "seven..", "eight...", "åäöåäö", "a☃", [$a | b], a], Encoding <- [1, 2]] ++
        [format(Term) || Term <- [{a, 0}, lists:seq(1, 20)]] ++
        [attempt(fun() -> grow(Data, Size) end) || Data <- [[<<"ab">>, $c], Unaligned, [256]], Size <- [2, 70]] ++
        [{iolist_to_binary(lists:reverse(Chunks)), Rest}].

calls() ->
    Blocked = spawn(fun() -> put(key, value), until_killed([]), never end),
    blocking = event(),
    Info = process_info(Blocked, [current_function, dictionary]),
    Monitor = monitor(process, Blocked),
    exit(Blocked, kill),
    erlang:yield(),
    [slices(), many(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, [10], {11}), hop(6, []), Info,
     receive {'DOWN', Monitor, _, _, Reason} -> Reason end,
     top_of_trace(fun() -> fail({own, 0}) end), top_of_trace(fun() -> fail(nan) end),
     element(1, top_of_trace(fun() -> hop(12, []) end))].

resources() ->
    put(text, text(new_box())),
    garbage_collect(),
    Held = [receive {event, Early} -> Early after 20 -> alive end, binary:copy(erase(text))],
    garbage_collect(),
    Freed = event(),
    Box = new_box(),
    [First, Second] = [spawn(timer, sleep, [infinity]) || _ <- [1, 2]],
    Watching = [watch(Box, First), process_info(First, monitored_by) =:= {monitored_by, [Box]}, unwatch(Box),
                unwatch(Box), watch(Box, Second), exit(First, kill), exit(Second, kill), event(), watch(Box, Second)],
    Selecting = [open_pipe(Box), write_in_thread(Box), event(),
                 receive {select, Box, undefined, Ready} -> Ready end, close_pipe(Box), event()],
    put(box, Box),
    [Held, Freed, Watching, Selecting, call_box(Box, ?MODULE), call_box(Box, other), [Bits || <<Bits:3>> <= page_end(Box)],
     call_box(binary_to_term(term_to_binary(Box)), ?MODULE), attempt(fun() -> text(make_ref()) end)].

%% A copy of this module under another name is upgraded and purged.
versions() ->
    {_, Own, _} = code:get_object_code(?MODULE),
    Clone = binary:replace(Own, atom_to_binary(?MODULE), <<"nif_clone">>),
    Load = fun() -> {module, _} = code:load_binary(nif_clone, "", Clone), nif_clone:load("./nif_clone", self()) end,
    First = [Load(), nif_clone:version()],
    put(old_box, nif_clone:new_box()),
    Second = [Load(), nif_clone:version(), code:purge(nif_clone), event()],
    Purged = [code:delete(nif_clone), code:purge(nif_clone),
              receive {event, Early} -> Early after 20 -> held_by_resource end],
    erase(old_box),
    garbage_collect(),
    [First, Second, Purged, event(), event()].

event() -> receive {event, Event} -> Event after 10_000 -> timeout end.

attempt(Fun) -> try Fun() catch Class:Reason -> {Class, Reason} end.

top_of_trace(Fun) -> try Fun() catch error:Reason:Trace -> {Reason, hd(Trace)} end.

version() -> erlang:nif_error(not_loaded).
rebuild(_) -> erlang:nif_error(not_loaded).
rebuild_dirty(_) -> erlang:nif_error(not_loaded).
many(_, _, _, _, _, _, _, _, _, _, _, _) -> erlang:nif_error(not_loaded).
string(_, _) -> erlang:nif_error(not_loaded).
format(_) -> erlang:nif_error(not_loaded).
grow(_, _) -> erlang:nif_error(not_loaded).
queue(_) -> erlang:nif_error(not_loaded).
fail(_) -> erlang:nif_error(not_loaded).
hop(_, _) -> erlang:nif_error(not_loaded).
slices() -> erlang:nif_error(not_loaded).
new_box() -> erlang:nif_error(not_loaded).
text(_) -> erlang:nif_error(not_loaded).
page_end(_) -> erlang:nif_error(not_loaded).
call_box(_, _) -> erlang:nif_error(not_loaded).
watch(_, _) -> erlang:nif_error(not_loaded).
unwatch(_) -> erlang:nif_error(not_loaded).
open_pipe(_) -> erlang:nif_error(not_loaded).
close_pipe(_) -> erlang:nif_error(not_loaded).
write_in_thread(_) -> erlang:nif_error(not_loaded).
until_killed(_) -> erlang:nif_error(not_loaded).
