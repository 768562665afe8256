%% `prim_buffer`, the queue behind read-ahead and delayed writes.
-module(byte_buffers).
-export([run/0]).

-include("../support/binary_calls.hrl").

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
