#!/bin/sh
# Starts or releases a worker on this machine, for coordinator.yaml. A script for a cloud does the same with a
# machine: it makes one named $SPATE_WORKER_NAME, copies $SPATE_WORKER_KEY there, and starts `spate worker`.
#
#   local.sh start [FLAG OF THE WORKER...]
#   local.sh release
set -eu

folder=${SPATE_WORKER_KEY%.key}.worker

case $1 in
start)
    shift
    mkdir -p "$folder"
    # flock holds the lock for as long as the worker runs, which is how `release` knows that it does.
    flock --no-fork "$folder/running" \
        "$SPATE_PROGRAM" worker --cluster "$SPATE_WORKER_KEY" --dir "$folder" "$@" &
    echo $! >"$folder/pid"
    ;;
release)
    # It is also called after a start that failed, and may be called again.
    if [ -f "$folder/pid" ] && ! flock --nonblock "$folder/running" true; then
        kill "$(cat "$folder/pid")"
        flock "$folder/running" true
    fi
    rm -rf "$folder"
    ;;
*)
    echo "usage: $0 start|release" >&2
    exit 2
    ;;
esac
