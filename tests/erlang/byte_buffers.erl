%% `prim_buffer`, the queue behind read-ahead and delayed writes.
-module(byte_buffers).
-export([run/0]).

run() ->
    Buffer = prim_buffer:new(),
    Long = list_to_binary([N rem 200 + 20 || N <- lists:seq(1, 3000)]),
    Steps = [{size, []}, {read, [0]}, {read, [1]}, {read, [100]}, {write, [[<<"ab">>, <<>>, unaligned(<<"c\nd">>)]]},
        {write, [[Long]]}, {write, [[Long, <<"\r">>]]}, {write, [[a]]}, {write, [<<"a">>]}, {size, []},
        {find_byte_index, [$\n]}, {find_byte_index, [$\r]}, {find_byte_index, [0]}, {find_byte_index, [256]},
        {read, [1]}, {find_byte_index, [$\n]}, {read, [100]}, {skip, [2000]}, {read, [1200]}, {skip, [9000]}, {size, []},
        {wipe, []}, {size, []}, {try_lock, []}, {try_lock, []}, {unlock, []}, {unlock, []}],
    [{Function, call(prim_buffer, Function, [Buffer | Arguments])} || {Function, Arguments} <- Steps] ++
        [call(prim_buffer, size, [make_ref()])].

unaligned(Binary) ->
    <<_:3, Unaligned/binary>> = list_to_bitstring([<<0:3>>, Binary]),
    Unaligned.

%% The result of a call, or what it raises and why.
call(Module, Function, Arguments) ->
    try apply(Module, Function, Arguments) catch
        Class:Reason:Stack ->
            [{_, _, _, Location} | _] = Stack,
            {Class, Reason, [Cause || {error_info, #{cause := Cause}} <- Location]}
    end.
