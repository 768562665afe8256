-module(store).
-export([main/1]).

main([Number]) ->
    Round = list_to_integer(Number),
    Earlier = lists:append([objects(R) || R <- lists:seq(1, Round - 1)]),
    New = objects(Round),
    %% A table that was closed is not rebuilt, so both nodes must hash its keys alike.
    ok = dets:close(table(closed, [{repair, false}], Earlier, New)),
    ok = dets:sync(table(left_open, [{type, bag}], Earlier, New)),
    ok = disk_log:close(log(wrapping, [{type, wrap}, {size, {20_000, 1000}}], Earlier, New)),
    Log = log(growing, [], Earlier, New),
    ok = disk_log:sync(Log),
    dump(Earlier, New),
    io:put_chars("synced\n"),
    scribble(Log).

objects(Round) ->
    [{{Round, N, Key}, binary:copy(<<N>>, N)}
     || N <- lists:seq(1, 40),
        Key <- [N bsl 70, -N, N / 3, 'åtom', '☃', "text", <<N:13>>, <<N:800>>, [N | tail], fun lists:map/2,
                #{a => N, <<"b">> => []}, maps:from_keys(lists:seq(N, 80), N)]].

table(Name, Options, Earlier, New) ->
    {ok, Name} = dets:open_file(Name, Options),
    [[Object] = dets:lookup(Name, Key) || {Key, _} = Object <- Earlier],
    true = dets:info(Name, size) =:= length(Earlier),
    ok = dets:insert(Name, New),
    Name.

log(Name, Options, Earlier, New) ->
    Name = element(2, disk_log:open([{name, Name} | Options])),
    Earlier = [Term || {_, _} = Term <- terms(Name, start)],
    [ok = disk_log:log(Name, Object) || Object <- New],
    Name.

terms(Log, From) ->
    case disk_log:chunk(Log, From) of
        eof -> [];
        {Next, Terms} -> Terms ++ terms(Log, Next)
    end.

dump(Earlier, New) ->
    {ok, Table} = if Earlier =:= [] -> {ok, ets:new(dump, [])}; true -> ets:file2tab("dump", [{verify, true}]) end,
    true = lists:sort(ets:tab2list(Table)) =:= lists:sort(Earlier),
    ets:insert(Table, New),
    ok = ets:tab2file(Table, "dump", [{extended_info, [md5sum, object_count]}, {sync, true}]).

%% The kill comes in the middle of writing.
scribble(Log) ->
    ok = disk_log:log(Log, binary:copy(<<"unsynced">>, 1000)),
    timer:sleep(1),
    scribble(Log).
