# shellcheck shell=bash
# What the checks share. They run inside a fresh root, which has no Python.
set -Eeuo pipefail
trap '((BASH_SUBSHELL)) || echo "${BASH_SOURCE[0]}:$LINENO: failed: $BASH_COMMAND" >&2' ERR

await() { # COMMAND...
    local deadline=$((SECONDS + 300))
    until "$@"; do
        ((SECONDS < deadline)) || return
        sleep 0.2
    done
}

# Compares a cluster's counts with those of coreutils. Only letters are kept, so that CSV quotes nothing.
count_words() { # TOPOLOGY FOLDER
    tr -c 'A-Za-z\n' ' ' </usr/share/common-licenses/GPL-3 >"$2/text"
    grep -oE '[^ ]+' "$2/text" | sort | uniq -c | awk '{ print $2 "," $1 }' | sort >"$2/expected"
    spate submit "$1" -D "input=$2/text" --wait | tail -n +2 | sort | diff "$2/expected" -
    (($(spate status wordcount --json | grep -oE '"worker": ?"[^"]+"' | sort -u | wc -l) > 1))
    echo "The counts of $(wc -l <"$2/expected") words are right."
}
