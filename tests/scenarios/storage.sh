#!/usr/bin/env bash
# DETS tables, disk logs and ETS dumps pass between a stock node and the one under
# test, closed or not. What was synced survives SIGKILL.
source "$(dirname "$0")/common.bash"
need_reference

erlc store.erl
round=0
for vm in erl "$REFERENCE_ERL" erl erl; do
    # Each node checks all the rounds before its own.
    spawn node "$vm" -noinput -kernel logger_level warning -run store main $((++round))
    pid=$!
    eventually grep -q '^synced$' node.log
    kill -KILL "$pid"
    exits 137 wait "$pid"
done
