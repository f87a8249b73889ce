#!/bin/sh
# Prints the address from which this machine's apt gets Debian 12. MIRROR overrides it.
set -eu
# shellcheck disable=SC2016 # apt fills in the field
mirror=${MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Codename: bookworm' | head -n 1)}
if [ -z "$mirror" ]; then
    echo "apt knows no mirror of Debian 12: run apt-get update, or set MIRROR" >&2
    exit 1
fi
echo "${mirror%/}"
