#!/bin/bash
# Counts words on three workers, with the spate on the PATH: local-cluster.sh TOPOLOGY
# shellcheck source=packaging/checks/common.sh
. "$(dirname "$0")/common.sh"

HOME=$(mktemp -d)
cd
spate up --workers 3 --dir cluster &
await test -e cluster/admin.key
count_words "$1" "$HOME"
kill $!
wait $!
cd /
rm -r "$HOME"
