%% Numbers, atoms and identifiers to text and back.
-module(text_conversion).
-export([run/0]).

run() -> integers() ++ floats() ++ atoms() ++ identifiers().

integers() ->
    Values = [0, -1, 35, 1 bsl 60, -(1 bsl 63), (1 bsl 64) - 1, 1 bsl 64, -(1 bsl 200), 1.0],
    Texts = ["", "+", "-0", "+12", "--1", "007", "1_0", " 1", "12a", "fF", "z", "18446744073709551616"] ++
        ["-" ++ lists:duplicate(80, $7), lists:duplicate(80, $0), lists:duplicate(30, $1) ++ "x"],
    Radixes = [1, 2, 10, 16, 36, 37, ten],
    [call(F, [N, Radix]) || F <- [integer_to_list, integer_to_binary], N <- Values, Radix <- Radixes] ++
        [call(list_to_integer, [Text, Radix]) || Text <- [atom, [$1 | $2] | Texts], Radix <- Radixes] ++
        [call(binary_to_integer, [list_to_binary(Text), Radix]) || Text <- Texts, Radix <- Radixes] ++
        [string:to_integer(Text) || Text <- Texts] ++
        [call(binary_to_integer, [Binary]) || Binary <- [<<1:7>>, binary:copy(<<"9">>, 1_500_000)]].

floats() ->
    Values = [0.0, -0.0, 0.5, 2.5, -0.004, 0.0001, 0.00012, 100.0, 1000.0, 0.999999, 123456.789] ++
        [9007199254740991.0, 9007199254740992.0, 1.0e23, 5.0e-324, 1.7976931348623157e308, 1],
    Options = [[], [short], [compact], [other], [short | tail], [{decimals, 4}, compact], [{decimals, 1}, short]] ++
        [[{Name, N}] || Name <- [decimals, scientific], N <- [-1, 0, 2, 18, 19, 249, 253, 254, 1 bsl 20]],
    Texts = ["1.5", "+1,5", "-0.0", "1", "1.", ".5", "1.0e", "1.0e+", "1.0E-3x", "1e3", "1.0e400", "1.0e-400"] ++
        ["", "1.5-2.5", "-1.5e-3-", "inf", "1.5\0x"],
    [{X, [call(float_to_list, [X, O]) || O <- Options], call(float_to_binary, [X])} || X <- Values] ++
        [{call(list_to_float, [T]), call(binary_to_float, [list_to_binary(T)])} || T <- Texts] ++
        [string:list_to_float(T) || T <- [atom, [$1, $., $5 | tail], [$1, $., $5, 1000] | Texts]].

atoms() ->
    Lists = [[], "plain", [229], [955], [16#D800], [-1], [$a | $b], atom] ++
        [lists:duplicate(N, C) || N <- [255, 256], C <- [$a, 16#10000]],
    Binaries = [<<>>, <<"plain">>, <<229>>, <<955/utf8>>, <<1:1>>, binary:copy(<<"b">>, 256)],
    Encodings = [latin1, utf8, unicode, utf16],
    [call(F, [List]) || F <- [list_to_atom, list_to_existing_atom], List <- Lists] ++
        [call(F, [B, E]) || F <- [binary_to_atom, binary_to_existing_atom], B <- Binaries, E <- Encodings] ++
        [call(atom_to_binary, [A, E]) || A <- ['', plain, '\x{E5}', '\x{3BB}', "list"], E <- Encodings] ++
        [call(atom_to_list, [A]) || A <- ['', '\x{3BB}', 1]] ++
        [call(list_to_existing_atom, ["no atom has this name"])].

identifiers() ->
    Counter = atomics:new(1, []),
    Bad = ["", "<0.1>", "<0.1.0> ", "<0.+1.0>", "<0.268435456.0>", "<999999.1.0>", "#Port<0.>", "#Ref<0.1.2>", atom],
    [call(F, [Text]) || F <- [list_to_pid, list_to_port, list_to_ref], Text <- Bad] ++
        [call(F, [atom]) || F <- [pid_to_list, port_to_list, ref_to_list, fun_to_list]] ++
        [list_to_ref(ref_to_list(Ref)) =:= Ref || Ref <- [make_ref(), alias(), Counter]] ++
        [
            atomics:add_get(list_to_ref(ref_to_list(Counter)), 1, 7),
            atomics:get(Counter, 1),
            list_to_pid(pid_to_list(self())) =:= self(),
            pid_to_list(list_to_pid("<0.12.3>")),
            port_to_list(list_to_port("#Port<0.5000000000>")),
            erlang:fun_to_list(fun 'A b':c/2),
            erts_internal:term_to_string({1.5, "a\"\n", [1 | 2], <<"ab">>, <<1, 2:3>>, #{1 => 'a@b'}, 1 bsl 70})
        ].

call(Function, Arguments) ->
    try apply(erlang, Function, Arguments) catch Class:Reason -> {Class, Reason} end.
