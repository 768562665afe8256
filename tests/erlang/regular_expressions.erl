%% The `re` module: options, captures, global matching, errors, and the dialect of OTP 27.
-module(regular_expressions).
-export([run/0]).

-include("../support/binary_calls.hrl").

run() ->
    [{Arguments, call(re, run, Arguments)} || Arguments <- captures() ++ options() ++ dialect() ++ bad_arguments()] ++
        compiled() ++ compile_errors() ++ latin1_classes() ++ repeated() ++ built_on_run().

captures() ->
    Values = [all, all_but_first, first, none, all_names, [], [2, 0, 9], [b, "a", <<"z">>], [-1], [1 | 2], other],
    [[Subject, "(?<b>a)(x)?(?<a>b)?(y)?", [{capture, V, Type} | Global]]
     || Subject <- [<<"-ab-a">>, ["-", <<"ax">>]], V <- Values, Type <- [index, list, binary], Global <- [[], [global]]] ++
        [["b", "(?<n>a)|(?<n>b)", [dupnames, {capture, V, list}]] || V <- [[n], all_names]] ++
        [[Subject, Pattern, [unicode, {capture, all, Type} | Global]]
         || Subject <- ["å€b", <<"å€b"/utf8>>], Pattern <- ["(€)(x)?(.)", <<"">>], Type <- [index, list, binary], Global <- [[], [global]]] ++
        [[lists:duplicate(40, $a), lists:duplicate(40, "(a)")], [unaligned(binary:copy(<<"ab">>, 50)), "b.*", [{capture, all, binary}]]].

options() ->
    Options = [[], [anchored], [caseless], [dollar_endonly], [dotall], [extended], [firstline], [multiline], [no_auto_capture],
        [ungreedy], [notbol], [noteol], [notempty], [notempty_atstart], [{offset, 2}], [no_start_optimize], [bsr_anycrlf],
        [multiline, {newline, cr}], [multiline, {newline, crlf}], [{newline, anycrlf}], [{newline, any}], [ucp], [never_utf]],
    [["aB\r\nab\v\n", Pattern, Global ++ O]
     || Pattern <- ["^a", "(b.*)", "$", "a*", "a b", "\\R", "(|ab)"], O <- Options, Global <- [[], [global]]] ++
        [["aaaaaaaaaaaaaz", "(a+)*z", [Limit | Report]]
         || Limit <- [{match_limit, 1}, {match_limit_recursion, 1}, {match_limit, 1000}], Report <- [[], [report_errors], [global, report_errors]]] ++
        [[[lists:duplicate(18, $a), "bz"], "(a+)*z"], [[lists:duplicate(40, $a), "bz"], "^(a+)*z", [report_errors]],
            ["abc", "", [global, {offset, 4}]], ["abc", "", [{offset, 3}]], ["", ""], ["cat", "(|at)", [global]]].

dialect() ->
    [["a-y{,2}\0]Bk", Pattern] || Pattern <- ["[\\w-.]+", "[[:alpha:]-z]+", "[\\p{L}-,]+", "\\y", "y{,2}", "a{ 1 }", "a{1,}", "\\x", "\\x2d",
        "[\\B\\k]+", "[]\\d-a]+", "\\Qy{,\\E", "(?#[)y{,2}", "a\0b", "(?=a-\\K)", "[[:<:]]y", "(*UTF8)a", "a\\K-"]].

bad_arguments() ->
    [[a, "a"], ["a", a], [[256], "a"], [<<1:1>>, "a"], ["a", "("], ["a", "(", [report_errors]], ["a", "a", [other]], ["a", "a", a],
        ["a", "a", [global | a]], ["a", "a", [{offset, -1}]], ["a", "a", [{newline, other}]], ["a", "a", [{capture, all, other}]],
        [<<"a", 255>>, "a", [unicode]], [<<"é"/utf8>>, <<"a">>, [unicode, {offset, 1}]], [[16#D800], "a", [unicode]],
        ["a", {re_pattern, 0, 0, 0, <<"not a pattern, only some bytes that stand in for one">>}], ["a", {a, 0, 0, 0, <<>>}]].

compiled() ->
    [begin
        {ok, {re_pattern, Groups, Unicode, CrLf, Binary} = Compiled} = re:compile(Pattern, Options),
        Stored = binary_to_term(term_to_binary(Compiled)),
        {Groups, Unicode, CrLf, is_binary(Binary), re:inspect(Stored, namelist), call(re, inspect, [Stored, other]),
            [call(re, run, ["xAb\rb", Stored, O]) || O <- [[], [global], [anchored], [caseless], [{newline, cr}]]]}
     end || {Pattern, Options} <- [{"b$", [multiline]}, {["(?<z>a)", <<"(?<y>b)">>], [caseless]}, {"€|b", [unicode]},
            {"(?<n>A)|(?<n>b)", [dupnames, {newline, crlf}]}, {"(*ANY)x", []}]] ++
        [call(re, compile, A) || A <- [[a], ["€"], ["a", [global]], ["a", [{offset, 1}]], ["a", [other]], [[a], [unicode]]]].

%% Offsets vary between versions of PCRE2, so they are compared only where `re' follows PCRE 8.
compile_error(Pattern) ->
    {error, {Text, Offset}} = re:compile(Pattern),
    {Text, erlang:function_exported(re, import, 1) orelse Offset}.

compile_errors() ->
    [compile_error(Pattern) || Pattern <- ["(", "a(b", "a)", "*", "a|*", "[a", "\\", "a{2,1}", "[b-a]", "(?#", "\\y("]].

latin1_classes() ->
    Classes = ["\\w", "\\s", "\\d", "(?i)é", "(?i)[À-Þ]", "\\b." | [["[[:", Name, ":]]"] || Name <-
        ["alpha", "upper", "lower", "punct", "graph", "print", "cntrl", "xdigit", "blank", "alnum"]]],
    [[C || C <- lists:seq(0, 255), re:run([C], Class, [{capture, none} | Options]) =:= match]
     || Class <- ["\\W", "[^\\w]", "\\w+x|\\S" | Classes], Options <- [[], [unicode]]].

%% A pattern that is used often, or on a long subject, runs as machine code.
repeated() ->
    Long = binary:copy(<<"ab">>, 100000),
    [lists:usort([re:run(<<"é 12 éa"/utf8>>, "(\\d+)|É(x)?", [global, unicode, caseless]) || _ <- lists:seq(1, 100)]),
        lists:usort([re:run(<<>>, "x|$") || _ <- lists:seq(1, 100)]),
        re:run(binary_part(Long, 0, 20000), "^(a|b)*$"), erlang:phash2(re:run(Long, "ba", [global])),
        length([N || N <- lists:seq(1, 6000), re:run(integer_to_list(N), [$^, integer_to_list(N), $$]) =/= nomatch])].

built_on_run() ->
    [re:replace("a1b22", "(\\d)+", "<\\1&>", [global, {return, list}]), re:replace("å€", "€", "e", [unicode, {return, binary}]),
        re:split("a,b;;c", "([,;])", [{return, list}]), re:split("abc", "", [trim]), re:split("a b c", " ", [{parts, 2}, group])].
