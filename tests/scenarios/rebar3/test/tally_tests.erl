-module(tally_tests).
-include_lib("eunit/include/eunit.hrl").

nothing_test() -> ?assertEqual([], tally:count([])).
repeats_test() -> ?assertEqual([{a, 2}, {b, 1}], tally:count([a, b, a])).
