#!/bin/sh
# Boots a Debian root in an emulated PC with no network, runs one of its scripts under systemd, and fails if that does.
#
#   boot.sh ROOT SCRIPT
set -eu
root=$1
linux='root=/dev/vda rw quiet panic=-1 console=ttyS0 init=/lib/systemd/systemd'
systemd='systemd.unit=check.service systemd.mask=getty.target'

cat >"$root/etc/systemd/system/check.service" <<UNIT
[Unit]
Wants=multi-user.target
After=multi-user.target
SuccessAction=poweroff-force
FailureAction=poweroff-force

[Service]
Type=oneshot
ExecStart=$2
ExecStart=echo The check has passed.
StandardOutput=tty
UNIT

trap 'rm -f "$root.disk"' EXIT
mke2fs -q -F -t ext4 -d "$root" "$root.disk" 2G >/dev/null
# With -icount the PC's clock counts its instructions, so that nothing in it times out because the machine is busy.
timeout --foreground 30m qemu-system-x86_64 -nodefaults -display none -no-reboot -nic none -m 1G -cpu max -serial stdio \
    -icount shift=0 -rtc clock=vm -drive "file=$root.disk,format=raw,if=virtio,cache=unsafe" \
    -kernel "$root/vmlinuz" -initrd "$root/initrd.img" -append "$linux $systemd" </dev/null | tee "$root/console.log"
grep -q 'The check has passed' "$root/console.log"
