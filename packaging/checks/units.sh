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

configure_coordinator() {
    echo 'SPATE_FLAGS="--config /etc/spate/coordinator.yaml"' >>/etc/spate/coordinator.env
    echo '{worker_timeout: 2m, infra: infra.yaml}' >/etc/spate/coordinator.yaml
    cat >/etc/spate/infra.yaml <<YAML
node_configs:
  process: {offers: {isolation: process}}
  container: {offers: {isolation: container}, launcher: [$examples/launchers/container.sh]}
nodes:
  unit: {cores: 4}
YAML
}

start_cluster() {
    [[ $(systemctl is-active spate-coordinator spate-worker | sort -u) == inactive ]]
    configure_coordinator
    echo 'SPATE_FLAGS="--ndn 127.0.0.1:6363"' >>/etc/spate/worker.env
    systemctl enable --now spate-coordinator
    await test -e $SPATE_CLUSTER
    spate invite worker unit -o unit.key
    install -D -m 600 -o spate-worker unit.key /var/lib/spate-worker/worker.key
    systemctl enable --now spate-worker
    await has_workers 1
}

# It runs outside systemd, and is there to take the first one's tasks.
add_other_worker() {
    echo 'worker_timeout: 2m' >/etc/spate/coordinator.yaml
    systemctl restart spate-coordinator
    await spate invite worker other -o other.key
    spate worker --cluster other.key --dir /root/other --drain-timeout 0 &
    await has_workers 2
}

check_coordinator() {
    systemctl reload spate-coordinator
    spate dashboard &>/dev/null
    install -d -o spate-coordinator /var/backups/spate
    spate backup /var/backups/spate/first
}

check_launcher_and_sandbox() {
    cat >confined.yaml <<YAML
name: confined
operators:
  one: {use: generate, with: {count: 1, fields: {id: n}}, place: {require: {isolation: container}}}
  out: {use: write, from: one, with: {path: "-", format: csv}}
YAML
    diff <(printf 'id\n0\n') <(spate submit confined.yaml --wait)
    echo 'return function() return 6 * 7 end' >answer.lua
    spate function publish /fn/answer answer.lua
    [[ $(spate call '/fn/answer()' --ndn 127.0.0.1:6363) == 42 ]]
}

check_restart() {
    local first
    first=$(systemctl show --value --property MainPID spate-worker)
    kill -KILL "$first"
    await eval "systemctl show --value --property MainPID spate-worker | grep -qvx -e 0 -e $first"
}

check_drain() {
    cat >endless.yaml <<YAML
name: endless
operators:
  rows: {use: generate, with: {rate: 50, fields: {bucket: n % 10}}}
  counts: {use: aggregate, from: rows, key: [bucket], parallelism: 2, with: {compute: {seen: count()}}}
  out: {use: discard, from: counts}
YAML
    spate submit endless.yaml
    spate status endless --json | grep -E '"worker": ?"unit"' >/dev/null
    systemctl stop spate-worker
    [[ $(systemctl show --value --property Result spate-worker) == success ]]
    [[ $(spate status endless --json) != *'"unit"'* ]]
    spate status endless --json | grep -E '"restarts": ?0' >/dev/null
}

check_purge() {
    rm /etc/spate/*.yaml
    dpkg --purge spate >/dev/null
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
