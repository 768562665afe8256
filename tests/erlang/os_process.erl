%% The environment and the signals of the OS process.
-module(os_process).
-export([run/0, init/1, handle_event/2, handle_call/2]).

run() ->
    [environment(), signals(), os:type(), os:getpid() =:= string:trim(element(2, file:read_link("/proc/self")))].

environment() ->
    [os:getenv("OS_TEST"), os:putenv("OS_TEST", "a=b"), os:getenv("OS_TEST"), lists:keyfind("OS_TEST", 1, os:env()),
     os:cmd("echo $OS_TEST"), os:putenv("OS_TEST", ""), os:getenv("OS_TEST"), os:unsetenv("OS_TEST"),
     os:getenv("OS_TEST"), os:unsetenv("OS_TEST")] ++
        [{attempt(fun() -> os:getenv(Bad) end), attempt(fun() -> os:putenv(Bad, "x") end),
          attempt(fun() -> os:putenv("OS_TEST", Bad) end), attempt(fun() -> os:unsetenv(Bad) end)}
         || Bad <- ["", "A=B", "=", "=A", [0], [-1], 1, [$a | b], atom, <<"binary">>, ["de", ["ep"]]]].

signals() ->
    ok = gen_event:add_handler(erl_signal_server, ?MODULE, self()),
    Send = fun(Name) -> os:cmd("kill -" ++ Name ++ " " ++ os:getpid()) end,
    ok = os:set_signal(sigusr2, ignore),
    ok = os:set_signal(sighup, handle),
    Send("USR2"),
    Send("HUP"),
    First = receive {signal, Signal} -> Signal after 10000 -> timeout end,
    ok = gen_event:delete_handler(erl_signal_server, ?MODULE, []),
    [First | [attempt(fun() -> os:set_signal(Name, Option) end)
              || {Name, Option} <- [{sighup, default}, {sigkill, ignore}, {sighup, other}, {1, handle}]]].

init(Pid) -> {ok, Pid}.
handle_event(Signal, Pid) -> Pid ! {signal, Signal}, {ok, Pid}.
handle_call(_, Pid) -> {ok, ok, Pid}.

attempt(Fun) ->
    try Fun() catch Class:Reason -> {Class, Reason} end.
