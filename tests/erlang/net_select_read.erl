%% since OTP 28
%% With {otp, select_read}, a receive that succeeds also asks for the next select message.
-module(net_select_read).
-export([run/0]).

run() ->
    {ok, Socket} = socket:open(inet, dgram),
    ok = socket:bind(Socket, loopback),
    {ok, Address} = socket:sockname(Socket),
    Before = socket:getopt(Socket, {otp, select_read}),
    ok = socket:setopt(Socket, {otp, select_read}, true),
    Send = fun(Data) -> ok = socket:sendto(Socket, Data, Address) end,
    Send("one"),
    {select_read, {{select_info, recv, First}, One}} = socket:recv(Socket, 0, nowait),
    Send("two"),
    selected(Socket, First),
    {select_read, {{select_info, recvfrom, Second}, {Address, Two}}} = socket:recvfrom(Socket, 0, nowait),
    Send("three"),
    selected(Socket, Second),
    [Before, socket:getopt(Socket, {otp, select_read}), One, Two, socket:recv(Socket, 0, 10000)].

selected(Socket, Handle) ->
    receive {'$socket', Socket, select, Handle} -> ok after 10000 -> error(not_selected) end.
