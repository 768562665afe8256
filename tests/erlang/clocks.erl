%% Clocks, time units and calendar conversions.
-module(clocks).
-export([run/0]).

run() ->
    [units(), agreement(), conversions()].

units() ->
    [[attempt(fun() -> between(Module, Clock, Unit) end)
      || Unit <- [second, millisecond, microsecond, nanosecond, native, perf_counter, milli_seconds, 1, 7, 1 bsl 40,
                  1 bsl 100, 0, -1, 1.0, minute]]
     || {Module, Clock} <- [{erlang, monotonic_time}, {erlang, system_time}, {erlang, time_offset}, {os, system_time}]].

between(Module, Clock, Unit) ->
    [Before, Now, After] = [apply(Module, Clock, Arguments) || Arguments <- [[], [Unit], []]],
    Convert = fun(Time) -> erlang:convert_time_unit(Time, native, Unit) end,
    Convert(Before) =< Now andalso Now =< Convert(After).

agreement() ->
    Seconds = fun({Mega, Whole, _}) -> Mega * 1000000 + Whole end,
    Nows = [apply(erlang, now, []) || _ <- lists:seq(1, 1000)],
    Times = [erlang:system_time(second), erlang:monotonic_time(second) + erlang:time_offset(second),
             os:system_time(second), Seconds(erlang:timestamp()), Seconds(os:timestamp()), Seconds(hd(Nows)),
             erlang:universaltime_to_posixtime(erlang:universaltime()),
             erlang:universaltime_to_posixtime(erlang:localtime_to_universaltime(erlang:localtime()))],
    [lists:max(Times) - lists:min(Times) < 10, lists:usort(Nows) =:= Nows, calendar:valid_date(date()),
     tuple_size(time()), erlang:system_info(start_time) =< erlang:monotonic_time(), is_integer(os:perf_counter())].

conversions() ->
    Dates = [{1970, 1, 1}, {1969, 12, 31}, {2000, 2, 29}, {1900, 2, 29}, {2100, 2, 29}, {2024, 4, 31}, {1901, 1, 1},
             {1600, 1, 1}, {1599, 1, 1}, {9999, 12, 31}, {2024, 13, 1}, {2024, 0, 1}, {1 bsl 40, 1, 1}, {a, 1, 1}],
    DateTimes = [{Date, {23, 59, 59}} || Date <- Dates] ++ [{{2024, 1, 1}, Time} || Time <- [{24, 0, 0}, {0, 0, 60}, {}]],
    [[attempt(fun() -> erlang:Convert(DateTime) end) || DateTime <- DateTimes]
     || Convert <- [universaltime_to_posixtime, universaltime_to_localtime]] ++
        [[attempt(fun() -> erlang:localtime_to_universaltime({{2024, 7, 1}, {12, 0, 0}}, Summer) end)
          || Summer <- [false, undefined, other]],
         [attempt(fun() -> erlang:posixtime_to_universaltime(Seconds) end)
          || Seconds <- [0, -1, 951782400, -2145916800, 253402300799, 1 bsl 40, 1 bsl 70, 1.0]]].

attempt(Fun) ->
    try Fun() catch Class:Reason -> {Class, Reason} end.
