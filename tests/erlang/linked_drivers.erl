%% erl_ddll and the erl_driver interface, through the driver in linked_drivers.c.
-module(linked_drivers).
-export([run/0]).

run() ->
    process_flag(trap_exit, true),
    Source = filename:rootname(proplists:get_value(source, module_info(compile))) ++ ".c",
    Include = filename:join([code:root_dir(), "usr", "include"]),
    "" = os:cmd(io_lib:format("cc -shared -fPIC -I '~ts' -o ~s.so '~ts'", [Include, ?MODULE, Source])),
    loading() ++ data() ++ requests() ++ events() ++ busy() ++ ends() ++ unloading().

loading() ->
    {ok, _} = file:copy("linked_drivers.so", "misnamed.so"),
    {error, Absent} = erl_ddll:load(".", absent),
    [erl_ddll:format_error(Absent), erl_ddll:load(".", misnamed), erl_ddll:load(".", tcp_inet),
     erl_ddll:unload(?MODULE), erl_ddll:try_load(".", ?MODULE, []), erl_ddll:try_load("./", ?MODULE, []),
     erl_ddll:try_load(".", ?MODULE, [{driver_options, [kill_ports]}]), erl_ddll:try_unload(?MODULE, []),
     erl_ddll:info(?MODULE, processes) =:= [{self(), 1}], erl_ddll:info(tcp_inet, port_count),
     lists:member("linked_drivers", element(2, erl_ddll:loaded_drivers())),
     attempt(fun() -> open_port({spawn, "linked_drivers refuse"}, []) end)].

data() ->
    Large = binary:copy(<<"0123456789">>, 30),
    [talk([], ["e", "ab", Large], 1), talk([binary], ["e", "ab", Large], 1), talk([binary], ["t", Large], 2),
     talk([], ["q", "last"], 1), talk([{line, 5}, eof], "l", 6)].

requests() ->
    Port = open([]),
    Long = lists:duplicate(999, $x),
    Replies = [port_control(Port, Operation, Data) || Operation <- [$l, $b], Data <- ["", "short", Long]],
    [Replies, erlang:port_call(Port, 0, {Long, 1.5}), attempt(fun() -> port_control(Port, $!, "") end),
     erlang:port_info(Port, locking), port_close(Port), next(Port)].

events() ->
    Port = open([]),
    spawn(fun() -> port_command(Port, "m") end),
    [next(Port), port_close(Port), next(Port), talk([], "T", 1), talk([], [$a, 21], 1), talk([], "s", 2)].

busy() ->
    Port = open([]),
    port_control(Port, $B, "1"),
    Sender = spawn(fun() -> port_command(Port, "elate") end),
    wait_until(fun() -> process_info(Sender, status) =:= {status, suspended} end),
    [port_command(Port, "e", [nosuspend]), erlang:send(Port, {self(), {command, "e"}}, [nosuspend]),
     attempt(fun() -> port_command(Port, "e", [force]) end),
     port_control(Port, $B, ""), next(Port), port_close(Port), next(Port)].

ends() ->
    Port = open([]),
    Port ! {self(), {command, "ebye"}},
    Port ! {self(), close},
    Messages = [next(Port), next(Port), next(Port)],
    Parting = open_port({spawn_driver, "linked_drivers parting"}, []),
    Parting ! {self(), close},
    LastWords = [next(Parting), next(Parting), next(Parting)],
    Failing = open([]),
    port_command(Failing, "f"),
    [Messages, LastWords, next(Failing)].

unloading() ->
    wait_until(fun() -> erl_ddll:info(?MODULE, port_count) =:= 0 end),
    Reloaded = erl_ddll:reload(".", ?MODULE),
    Port = open([]),
    {ok, pending_driver, Cancelled} = erl_ddll:try_unload(?MODULE, [{monitor, pending}]),
    [Reloaded, erl_ddll:info(?MODULE, port_count), erl_ddll:load(".", ?MODULE),
     receive {Tag, Cancelled, driver, Name, Event} -> {Tag, Name, Event} end,
     erl_ddll:unload_driver(?MODULE), next(Port), attempt(fun() -> erl_ddll:info(?MODULE) end)].

open(Options) -> open_port({spawn_driver, "linked_drivers"}, Options).

talk(Options, Data, Count) ->
    Port = open(Options),
    port_command(Port, Data),
    Messages = [next(Port) || _ <- lists:seq(1, Count)],
    port_close(Port),
    {Messages, next(Port)}.

next(Port) ->
    receive
        {Port, Message} -> Message;
        {'EXIT', Port, Reason} -> {exit, Reason};
        {terms, _, _} = Terms -> Terms
    after 10000 -> silence
    end.

wait_until(Condition) ->
    Condition() orelse receive after 1 -> wait_until(Condition) end.

attempt(Fun) ->
    try Fun() catch error:Reason -> {error, Reason} end.
