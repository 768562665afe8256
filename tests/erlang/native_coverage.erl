%% The coverage modes of the module `code`.
-module(native_coverage).
-export([run/0]).

run() ->
    ok = file:write_file("covered.erl", ["-module(covered).\n-export([sum/1, unused/0]).\n",
                                         "sum(0) ->\n  0;\nsum(N) ->\n  Rest = sum(N - 1),\n  N + Rest.\n",
                                         "unused() ->\n  never.\n"]),
    Builds = [element(3, compile:file("covered.erl", [binary | Options]))
              || Options <- [[], [line_coverage], [line_coverage, force_line_counters]]],
    ok = file:delete("covered.erl"),
    [code:coverage_support(), code:get_coverage_mode(), attempt(fun() -> code:set_coverage_mode(branch) end)
     | [measure(Mode, Code) || Mode <- [none, function, function_counters, line, line_counters], Code <- Builds]].

measure(Mode, Code) ->
    none = code:set_coverage_mode(Mode),
    {module, Module} = code:load_binary(covered, "", Code),
    Mode = code:set_coverage_mode(none),
    6 = Module:sum(3),
    Read = fun() -> [attempt(fun() -> code:get_coverage(Level, Module) end) || Level <- [function, line, cover_id_line]] end,
    Counted = Read(),
    Reset = attempt(fun() -> code:reset_coverage(Module) end),
    {code:get_coverage_mode(Module), Counted, Reset, Read()}.

attempt(Fun) -> try Fun() catch error:Reason -> Reason end.
