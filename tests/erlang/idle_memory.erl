-module(idle_memory).
-export([run/0]).

%% Stock OTP frees nothing while a process waits, so only the rest of the result is compared there.
run() ->
    Self = self(),
    Before = erlang:memory(binary),
    Pid = spawn_link(fun() -> hold(Self, binary:copy(<<1>>, 20_000_000), lists:seq(1, 5)) end),
    receive holding -> ok end,
    erlang:garbage_collect(Pid),
    Pid ! drop,
    IsPurlin = string:find(erlang:system_info(system_version), "purlin") =/= nomatch,
    Freed = not IsPurlin orelse freed(Before + 10_000_000, 600),
    Pid ! kept,
    [Freed, receive {kept, Kept} -> Kept end].

hold(Parent, Binary, Kept) ->
    Parent ! holding,
    receive drop -> 20_000_000 = byte_size(Binary) end,
    receive kept -> Parent ! {kept, Kept} end.

freed(_, 0) -> false;
freed(Limit, Tries) ->
    erlang:memory(binary) < Limit orelse begin timer:sleep(100), freed(Limit, Tries - 1) end.
