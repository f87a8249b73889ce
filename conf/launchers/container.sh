#!/bin/bash
# A launcher that runs a runner in a bubblewrap container. It has its own processes, IPC, host name and mounts,
# no capabilities, and the worker's network. It sees the system read-only, the paths that its topology declares,
# and never the worker's key file or folder.
#
#   launcher: [/path/to/container.sh, OPTION OF BWRAP...]
#
# $SPATE_CONTAINER_PATHS, in the worker's environment, lists more paths to read, with colons between them.
set -euo pipefail

system=(/usr /bin /sbin /lib /lib32 /lib64 /etc/alternatives /etc/ld.so.cache /etc/localtime /etc/ssl/certs
    /etc/group /etc/hosts /etc/nsswitch.conf /etc/passwd /etc/resolv.conf
    /sys/devices/system/cpu /sys/fs/cgroup) # the default memory limit follows from the last
mapfile -t readable <<<"$SPATE_READ_PATHS"
mapfile -t writable <<<"$SPATE_WRITE_PATHS"
mapfile -t private <<<"$SPATE_PRIVATE_PATHS"
IFS=: read -ra extra <<<"${SPATE_CONTAINER_PATHS:-}"
shared=()
mounts=()
masks=()

refuse() {
    echo "container.sh: $1" >&2
    exit 1
}

# A mount point cannot be renamed, so the private path will still be there for the next container to hide.
pin_folders() { # PATH REAL_PATH REST
    local folder='' rest=$3
    while [[ $rest == */* ]]; do
        folder+=/${rest%%/*}
        rest=${rest#*/}
        mounts+=(--bind "$2$folder" "$1$folder")
    done
}

hide_within() { # OPTION PATH REAL_PATH
    local path=${2%/} real=${3%/} secret rest
    for secret in "${private[@]}"; do
        [[ -n $secret && -e $secret ]] || continue
        [[ $real/ != "$secret"/* ]] || refuse "$2 is private to the worker"
        [[ $secret == "$real"/* ]] || continue
        rest=${secret#"$real"/}
        [[ $1 == --ro-bind ]] || pin_folders "$path" "$real" "$rest"
        if [[ -d $secret ]]; then
            masks+=(--tmpfs "$path/$rest")
        else
            masks+=(--ro-bind /dev/null "$path/$rest")
        fi
    done
}

# The first field has no dots, so that a folder sorts before what it holds.
record() { # TIDY_PATH RANK OPTION REAL_PATH PATH
    printf '%s\n%s\n%s\n%s\n%s\0' "$@"
}

# A path that goes through a symbolic link is listed both as it is written and as it really is.
list() { # RANK OPTION PATH...
    local rank=$1 option=$2 path paths=() tidy real index
    shift 2
    for path; do
        # The container has a /proc and standard devices of its own.
        case $path in
        /proc/* | /dev/null | /dev/std* | /dev/fd/*) ;;
        *) [[ ! -e $path ]] || paths+=("$path") ;;
        esac
    done
    ((${#paths[@]} > 0)) || return 0
    mapfile -t tidy < <(realpath --no-symlinks -- "${paths[@]}")
    mapfile -t real < <(realpath -- "${paths[@]}")
    for index in "${!paths[@]}"; do
        record "${tidy[index]}" "$rank" "$option" "${real[index]}" "${paths[index]}"
        [[ ${tidy[index]} == "${real[index]}" ]] ||
            record "${real[index]}" "$rank" "$option" "${real[index]}" "${real[index]}"
    done
}

is_in_shared_folder() { # PATH
    local folder
    for folder in "${shared[@]}"; do
        [[ $1 != "${folder%/}"/* ]] || return 0
    done
    return 1
}

while IFS=$'\n' read -rd '' tidy _ option real path; do
    if [[ $tidy != "$real" ]] && is_in_shared_folder "$tidy"; then
        continue # the link itself is there already
    fi
    shared+=("$tidy")
    mounts+=("$option" "$real" "$path")
    hide_within "$option" "$path" "$real"
done < <({
    list 1 --ro-bind "${system[@]}" "${extra[@]}" "${readable[@]}"
    list 2 --bind "${writable[@]}"
} | LC_ALL=C sort --zero-terminated --unique)

# These come after the masks, since they may lie in the worker's folder.
own=()
[[ $SPATE_PROGRAM == /proc/* ]] || own+=(--ro-bind "$SPATE_PROGRAM" "$SPATE_PROGRAM")
[[ -z $SPATE_LIBRARY_FOLDER ]] || own+=(--ro-bind "$SPATE_LIBRARY_FOLDER" "$SPATE_LIBRARY_FOLDER")
[[ -z $SPATE_COPY_FOLDER ]] || own+=(--bind "$SPATE_COPY_FOLDER" "$SPATE_COPY_FOLDER")
[[ -z ${SPATE_SPOOL_FOLDER:-} ]] || own+=(--bind "$SPATE_SPOOL_FOLDER" "$SPATE_SPOOL_FOLDER")
while IFS= read -r folder; do
    [[ -z $folder ]] || own+=(--bind "$folder" "$folder")
done <<<"${SPATE_STREAM_FOLDERS:-}"

exec bwrap --unshare-user-try --unshare-pid --unshare-ipc --unshare-uts --hostname spate --cap-drop ALL \
    --die-with-parent --chdir / --dev /dev --tmpfs /tmp "${mounts[@]}" "${masks[@]}" "${own[@]}" --proc /proc \
    --remount-ro / "$@"
