#!/bin/sh
# Runs a command in a Debian root, with mounts and processes of its own. They end with the command, and the machine
# never sees the mounts, so removing the root cannot reach beyond it.
#
#   enter.sh ROOT COMMAND...
set -eu

if [ "$$" != 1 ]; then
    exec unshare --mount --propagation private --pid --ipc --fork --kill-child "$0" "$@"
fi

mount --bind "$1" "$1"
cd "$1"
shift
mount -t proc proc proc
mount -t sysfs -o ro sysfs sys
mount -t tmpfs tmpfs dev/shm
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
# Not chroot, in which the kernel refuses the user namespaces that the container launcher makes.
pivot_root . mnt
hash -r
umount --lazy /mnt
cd /root
# This shell stays, to collect orphans as init does.
env -i HOME=/root PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive \
    ${http_proxy:+http_proxy="$http_proxy"} "$@" </dev/null || exit
