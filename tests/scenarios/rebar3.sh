#!/usr/bin/env bash
# An Erlang developer's loop with rebar3, ending in a relx release that runs on a
# machine with no Erlang.
source "$(dirname "$0")/common.bash"
need rebar3
start_epmd
export REBAR_COLOR=none REBAR_OFFLINE=1

exits 0 rebar3 compile
exits 0 rebar3 xref
exits 0 rebar3 do eunit --cover, cover --verbose
has out.log '2 tests, 0 failures' 'total +\| +[1-9][0-9]%'
exits 0 rebar3 ct --case counts --suite test/tally_SUITE
has out.log 'All 1 tests passed'
exits 1 rebar3 ct
has out.log 'Failed 1 tests. Passed 1 tests'
exits 0 rebar3 escriptize
same '[{"a",2},{"b",1}]' "$(_build/default/bin/tally a b a)"

exits 0 rebar3 as prod tar
mkdir deployed
tar -xzf _build/prod/rel/tally/tally-1.0.0.tar.gz -C deployed
rm -r _build
define_bare
tally=("${bare[@]}" "$WORK/deployed/bin/tally")
spawn foreground "${tally[@]}" foreground
launcher=$!
eventually "${tally[@]}" ping
same_vm "$("${tally[@]}" pid)"
same 2 "$("${tally[@]}" eval 'length(tally:count([x, y, x])).')"
exits 0 "${tally[@]}" stop
exits 0 wait "$launcher"
