%% Shared by the tests of BIFs that take binaries.

%% The same bytes, starting three bits into a byte.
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
