#!/bin/sh
# Makes a tarball of the source, whose bytes depend only on the files' content and on SOURCE_DATE_EPOCH.
#
#   SOURCE_DATE_EPOCH=... dist.sh NAME OUTPUT_FOLDER
set -eu
name=$1
archive=$2/$name.tar

list_files() {
    if [ -e .git ]; then
        git ls-files -z
    else
        find . \( -path ./build -o -name __pycache__ -o -name '.*_cache' -o -name .spate \) -prune \
            -o ! -type d -printf '%P\0'
    fi
}

# Through files, since a pipeline would hide a failure.
mkdir -p "$2"
trap 'rm -f "$archive.list" "$archive"' EXIT
list_files >"$archive.list"
LC_ALL=C sort --zero-terminated --output "$archive.list" "$archive.list"
tar --create --file "$archive" --format gnu --owner 0 --group 0 --numeric-owner --mode u=rwX,go=rX \
    --mtime "@$SOURCE_DATE_EPOCH" --hard-dereference --transform "s,^,$name/,S" --null --files-from "$archive.list"
gzip -9 --no-name --force "$archive"
echo "$archive.gz"
