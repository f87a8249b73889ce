#!/bin/bash
# Under a real systemd, the units run a cluster with all that their hardening could break.
# shellcheck source=packaging/checks/common.sh
. "$(dirname "$0")/common.sh"
trap '(($? == 0)) || journalctl --no-pager --lines 60 --unit "spate-*"' EXIT
export SPATE_CLUSTER=/var/lib/spate/admin.key
examples=/usr/share/doc/spate/examples

has_workers() { # COUNT
    (($(spate workers | grep -cE ' (in)?active ') == $1))
}

# The second worker runs outside systemd, to take the first one's tasks.
start_cluster() {
    [[ $(systemctl is-active spate-coordinator spate-worker | sort -u) == inactive ]]
    echo 'SPATE_FLAGS="--worker-timeout 2m"' >>/etc/spate/coordinator.env
    echo 'SPATE_FLAGS="--ndn 127.0.0.1:6363"' >>/etc/spate/worker.env
    systemctl enable --now spate-coordinator
    await test -e $SPATE_CLUSTER
    spate invite worker unit -o unit.key
    install -D -m 600 -o spate-worker unit.key /var/lib/spate-worker/worker.key
    systemctl enable --now spate-worker
    await has_workers 1
}

add_other_worker() {
    spate invite worker other -o other.key
    spate worker --cluster other.key --dir /root/other --drain-timeout 0 &
    await has_workers 2
}

check_coordinator() {
    echo 'access: []' >/etc/spate/coordinator.yaml
    echo 'SPATE_FLAGS="--worker-timeout 2m --config /etc/spate/coordinator.yaml"' >>/etc/spate/coordinator.env
    systemctl restart spate-coordinator
    await has_workers 1
    systemctl reload spate-coordinator
    spate dashboard >/dev/null
    install -d -o spate-coordinator /var/backups/spate
    spate backup /var/backups/spate/first
}

check_launcher_and_sandbox() {
    cat >confined.yaml <<YAML
name: confined
launcher: [$examples/launchers/container.sh]
operators:
  one: {use: generate, with: {count: 1, fields: {id: n}}}
  out: {use: write, from: one, with: {path: "-", format: csv}}
YAML
    diff <(printf 'id\n0\n') <(spate submit confined.yaml --wait)
    echo 'return function() return 6 * 7 end' >answer.lua
    spate function publish /fn/answer answer.lua
    [[ $(spate call '/fn/answer()' --node 127.0.0.1:6363) == 42 ]]
}

check_restart() {
    local first
    first=$(systemctl show --value --property MainPID spate-worker)
    kill -KILL "$first"
    await eval "systemctl show --value --property MainPID spate-worker | grep -qvx -e 0 -e $first"
}

check_drain() {
    spate submit $examples/surge.yaml
    spate status surge --json | grep -E '"worker": ?"unit"' >/dev/null
    systemctl stop spate-worker
    [[ $(systemctl show --value --property Result spate-worker) == success ]]
    [[ $(spate status surge --json) != *'"unit"'* ]]
    spate status surge --json | grep -E '"restarts": ?0' >/dev/null
}

check_purge() {
    dpkg --purge spate
    [[ $(systemctl is-active spate-coordinator) == inactive ]]
    diff /dev/null <(find /etc /usr /var/lib -name '*spate*')
}

cd /srv
start_cluster
check_coordinator
check_launcher_and_sandbox
add_other_worker
count_words $examples/wordcount.yaml /srv
check_drain
systemctl start spate-worker
check_restart
check_purge
