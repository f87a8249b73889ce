#!/bin/sh
# Unpacks Debian's packages for another architecture, and all that they depend on, into a folder. apt works on
# lists of its own, so the machine's packages stay as they are and root is not needed.
#
#   sysroot.sh ARCHITECTURE FOLDER PACKAGE...
set -eu
architecture=$1
sysroot=$(realpath --canonicalize-missing "$2")
state=$sysroot.apt
shift 2

apt_get() {
    apt-get -qq -o APT::Architecture="$architecture" -o APT::Architectures="$architecture" \
        -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state" \
        -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts="$state/none" \
        -o APT::Sandbox::User="$(id -un)" "$@"
}

download() { # PACKAGE...
    mkdir -p "$state/lists/partial" "$state/archives/partial" "$state/none"
    : >"$state/status"
    mirror=$("$(dirname "$0")/mirror.sh")
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror bookworm main" >"$state/sources.list"
    apt_get update
    apt_get install --yes --download-only --no-install-recommends "$@" >/dev/null
}

# An absolute link would lead to the machine's own files.
keep_links_inside() {
    find "$sysroot" -type l -lname '/*' | while read -r link; do
        ln -sfnr "$sysroot$(readlink "$link")" "$link"
    done
}

echo "Unpacking Debian's $architecture libraries into $sysroot"
rm -rf "$sysroot" "$state"
download "$@"
mkdir "$sysroot"
for package in "$state"/archives/*.deb; do
    dpkg-deb --extract "$package" "$sysroot"
done
keep_links_inside
rm -rf "$state"
