%% Stack traces and failure paths in unusual places.
-module(error_details).
-export([run/0, id/1]).

run() ->
    [[chosen(#{a => 0, b => 0}), chosen(#{b => 0}), chosen(#{a => 0, c => 0})],
     top(fun() -> error(reason, [a | ?MODULE:id(b)]) end),
     top(fun() -> (?MODULE:id(#{}))#{42.0 := a, 42 := b} end),
     top(fun() -> erlang:hibernate(a, b, lists:duplicate(5000, c)) end),
     top(fun far_line/0),
     ?MODULE:id(where()),
     length(with_depth(0, fun() -> try error(reason) catch _:_:Trace -> Trace end end))].

id(Term) -> Term.

%% The Erlang compiler knows that these tests cannot fail, but still gives them failure labels.
chosen(#{} = Map) ->
    case case A = is_map_key(a, Map) of false -> false; _ -> is_map_key(c, Map) end of
        true -> first;
        false ->
            case case B = is_map_key(b, Map) of false -> false; _ -> is_map_key(c, Map) end of
                true -> second;
                false ->
                    case case A of false -> false; _ -> is_map_key(d, Map) end of
                        true -> third;
                        false -> B
                    end
            end
    end.

top(Fun) ->
    try Fun() catch _:Reason:Trace -> [{_, _, Arguments, Location} | _] = Trace, {Reason, is_list(Arguments), Location =:= []} end.

where() -> process_info(self(), current_function).

with_depth(Depth, Fun) ->
    Former = erlang:system_flag(backtrace_depth, Depth),
    try Fun() after erlang:system_flag(backtrace_depth, Former) end.

-file("far.erl", 100000000).
far_line() -> error(far).
