-module(tally_SUITE).
-export([all/0, counts/1, planted_failure/1]).

all() -> [counts, planted_failure].

counts(_Config) -> [{x, 1}] = tally:count([x]).
planted_failure(_Config) -> [] = tally:count([x]).
