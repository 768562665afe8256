%% erl_eval running a script with funs, comprehensions, maps and binaries, as the shell does.
-module(eval_script).
-export([run/1]).

-define(SCRIPTS_PER_SCALE, 18).

-spec run(pos_integer()) -> term().
run(Scale) ->
    {ok, Tokens, _} = erl_scan:string(script()),
    {ok, Exprs} = erl_parse:parse_exprs(Tokens),
    lists:sum([eval(Exprs, Scale + I) || I <- lists:seq(1, Scale * ?SCRIPTS_PER_SCALE)]).

eval(Exprs, Seed) ->
    Bindings = erl_eval:add_binding('Seed', Seed, erl_eval:new_bindings()),
    {value, Value, _} = erl_eval:exprs(Exprs, Bindings),
    Value.

script() ->
    "Numbers = [N * Seed rem 211 || N <- lists:seq(1, 100)],
     Sort = fun S([]) -> [];
                S([P | T]) -> S([X || X <- T, X < P]) ++ [P | S([X || X <- T, X >= P])]
            end,
     Tally = fun(N, Counts) ->
                 Key = case N rem 3 of 0 -> fizz; 1 when N > 100 -> large; _ -> other end,
                 Counts#{Key => maps:get(Key, Counts, 0) + N}
             end,
     #{fizz := Fizz} = lists:foldl(Tally, #{fizz => 0}, Numbers),
     Packed = << <<N:12, (N rem 16):4>> || N <- Sort(Numbers) >>,
     Ratios = [try High div Low catch error:badarith -> 0 end || <<High:8, Low:8>> <= Packed],
     Fizz + lists:sum(Ratios) + erlang:crc32(Packed).".
