"""Workers that only dial out, fixed ports, compression, and fleets of several releases."""
import os
import socket
from pathlib import Path

import pytest

from support import BUILD, Cluster, descendants, wait_until
from topologies import ENDLESS, TALLY, assert_tallied_once, rows_emitted

AT_ONCE = ("--drain-timeout", 0)
LISTENING = "0A"
TEXT = "all rows are alike " * 20
PINNED = """\
name: pinned
params: {from: a, to: b}
operators:
  source:
    use: generate
    place: {pin: "${from}"}
    with: {count: 5000, fields: {id: n, text: "'TEXT'"}}
  middle: {use: filter, from: source, parallelism: 1, with: {where: id >= 0}}
  out: {use: discard, from: middle, place: {pin: "${to}"}}
""".replace("TEXT", TEXT)
SEALED = PINNED.replace(
    "use: filter, from: source, parallelism: 1, with: {where: id >= 0}",
    "use: encrypt, from: source, "
    "with: {key: clinic.key, authority: authority.pub, policy: a, fields: {id: det}, clear: [text]}")


def join(cluster, name, *flags, speaks=None):
    """`speaks` picks a build of versions.mk."""
    options = {"executable": BUILD / f"spate-speaks-{speaks}"} if speaks else {}
    worker = cluster.start_worker(name, flags=flags, snapshot_key=False, **options)
    worker.wait_for(lambda: "has joined" in worker.messages(), "it joined")
    return worker


def upgrade_coordinator(cluster, speaks):
    cluster.coordinator.end()
    cluster.coordinator = coordinator = cluster.spate.start(
        "coordinator", "--dir", cluster.admin_key.parent, "--listen", cluster.address,
        executable=BUILD / f"spate-speaks-{speaks}")
    coordinator.wait_for(lambda: "is ready" in coordinator.messages(), "it was ready")


def listened_ports(worker):
    """Of its runners."""
    links = set()
    for descriptor in (path for pid in descendants(worker.pid) for path in Path(f"/proc/{pid}/fd").iterdir()):
        try:
            links.add(os.readlink(descriptor))
        except FileNotFoundError:
            continue
    rows = [line.split() for table in ("tcp", "tcp6")
            for line in Path("/proc/net", table).read_text().splitlines()[1:]]
    return [int(row[1][-4:], 16) for row in rows if row[3] == LISTENING and f"socket:[{row[9]}]" in links]


def assert_exact(cluster):
    cluster.wait_for_more_rows("tally", "out")
    status = cluster.json("stop", "tally")
    assert status["restarts"] == 0
    assert_tallied_once(cluster.spate.read("tally.csv"), rows_emitted(status))


def test_state_goes_to_and_from_a_worker_that_only_dials_out_but_not_between_two(coordinator):
    cluster = coordinator
    hub = join(cluster, "hub", *AT_ONCE)
    cluster.submit(TALLY)
    edge = join(cluster, "edge", *AT_ONCE, "--dial-only", "--compress")
    join(cluster, "other", *AT_ONCE, "--dial-only")
    cluster("move", "tally", "counts", "edge")
    cluster.wait_for_more_rows("tally", "out")
    assert (len(listened_ports(hub)), listened_ports(edge)) == (1, [])
    for operator in ("counts", "source"):
        assert "other cannot reach 'counts' on edge, since both only dial out" in \
            cluster("move", "tally", operator, "other", status=3).stderr
    cluster("scale", "tally", "counts", 3)
    assert {task["worker"] for task in cluster.status("tally")["operators"]["counts"]["tasks"]} == \
        {"edge", "hub"}
    cluster("drain", "edge")
    assert "127.0.0.1 (dials only)" in cluster("workers").stdout
    assert_exact(cluster)


def test_the_solver_puts_a_worker_that_listens_between_two_that_only_dial_out(coordinator):
    cluster = coordinator
    for name in "ab":
        join(cluster, name, *AT_ONCE, "--dial-only", "--slots", 2)
    assert "b cannot reach 'counts' on a, since both only dial" in cluster.submit(ENDLESS, status=3).stderr
    assert "only dial out, such as a, cannot reach each other" in cluster.submit(PINNED, status=3).stderr
    join(cluster, "hub", *AT_ONCE)
    cluster.submit(PINNED)
    operators = cluster.json("wait", "pinned")["operators"]
    assert (operators["middle"]["tasks"][0]["worker"], operators["out"]["rows_in"]) == ("hub", 5000)


@pytest.mark.parametrize("flags, topology, is_shrunk",
                         [((), PINNED, False), (("--compress",), PINNED, True),
                          (("--compress",), SEALED, False)],
                         ids=["default", "asked", "protected"])
def test_one_end_can_have_a_link_compressed_unless_it_is_protected(spate, relay, flags, topology, is_shrunk):
    if topology == SEALED:
        spate("keys", "authority", "-o", ".")
        spate("keys", "provider", "clinic", "-o", "clinic.key")
    cluster = Cluster(spate, trusted=["a"])
    relay.add_workers(cluster, ["a"])
    join(cluster, "b", *AT_ONCE, "--host", "127.0.0.2", *flags)
    cluster.submit(topology)
    assert cluster.json("wait", "pinned")["operators"]["out"]["rows_in"] == 5000
    assert (sum(len(link.sent) for link in relay.links) < 5000 * len(TEXT)) == is_shrunk


def test_runners_keep_to_the_range_of_ports_and_say_when_it_is_used_up(spate, coordinator):
    port = spate.reserve_port()
    worker = join(coordinator, "w", *AT_ONCE, "--ports", f"{port}-{port}")
    with socket.create_server(("127.0.0.1", port)):
        assert f"every port of --ports {port}-{port} is in use on 127.0.0.1; give worker 'w' more" in \
            coordinator.submit(ENDLESS, status=1).stderr
    coordinator.submit(ENDLESS)
    assert listened_ports(worker) == [port]
    assert "w has all 1 of its --ports taken" in coordinator.submit(TALLY, status=3).stderr


def test_bad_flags_are_refused(spate, coordinator):
    key = coordinator.invite("worker", "w")
    for flags, complaint in [
            *((("--ports", ports), "--ports takes FROM-TO")
              for ports in ("7", "9-8", "0-5", "1-65536", "1-2x", "-1-2", "1-")),
            *((("--advertise", host), "--advertise takes") for host in ("0.0.0.0", "::", "a:1", "a b")),
            (("--dial-only", "--ports", "1-2"), "leave out --ports"),
            (("--host", "0.0.0.0"), "--advertise")]:
        assert complaint in spate("worker", "--cluster", key, "--dir", "w", *flags, status=2).stderr


def test_a_fleet_is_upgraded_one_worker_at_a_time_under_a_running_job(spate, coordinator):
    cluster, names = coordinator, ["w1", "w2", "w3"]
    for name in names:
        join(cluster, name)
    cluster.submit(TALLY.replace('path: "${out}"', 'path: "${out}", shared: true')
                   .replace("tally.csv", "parts/"), "-D", "tasks=2")
    upgrade_coordinator(cluster, "1-2")
    wait_until(lambda: all(worker.messages().count("has joined") > 1 for worker in cluster.workers.values()),
               "the workers to join again")
    for name in names:
        cluster.wait_for_more_rows("tally", "out")
        cluster.workers[name].terminate()
        cluster.workers[name].finish()
        assert "has handed off its tasks" in cluster.workers[name].messages()
        join(cluster, name, *AT_ONCE, speaks="1-2")
        assert [worker["protocol"] for worker in cluster.json("workers")] == \
            [2 if other <= name else 1 for other in names]
    release = spate("--version").stdout.split()[1]
    assert {worker["release"] for worker in cluster.json("workers")} == {release}

    join(cluster, "w4", *AT_ONCE, speaks="2-3")
    assert "w4 can use version 2 of the protocol, and the topology runs on version 1" in \
        cluster("move", "tally", "counts", "w4", status=3).stderr
    cluster.wait_for_more_rows("tally", "out")
    status = cluster.json("stop", "tally")
    assert status["restarts"] == 0
    lines = [line for part in sorted((spate.folder / "parts").glob("[!.]*")) for line in
             part.read_text().splitlines()[1:]]
    lines.sort(key=lambda line: int(line.split(",")[2]))
    assert_tallied_once("\n".join(["bucket,seen,latest", *lines]), rows_emitted(status))


def test_an_attempt_in_a_version_that_the_next_coordinator_has_dropped_is_restarted(coordinator):
    cluster, newer = coordinator, {"executable": BUILD / "spate-speaks-2-3"}
    join(cluster, "w", *AT_ONCE, speaks="1-2")
    cluster.submit(TALLY)
    cluster.wait_for_rows("tally", "out", 100)
    upgrade_coordinator(cluster, "2-3")

    def restarted():
        status = cluster.json("status", "tally", **newer)
        return status["restarts"] == 1 and status["state"] == "running" and status
    assert "its runners speak version 1" in wait_until(restarted, "a restart")["restart_cause"]
    assert cluster.json("stop", "tally", **newer)["restarts"] == 1


def test_workers_with_no_version_in_common_share_no_topology(coordinator):
    cluster = coordinator
    upgrade_coordinator(cluster, "1-2")
    join(cluster, "a", *AT_ONCE)
    join(cluster, "b", *AT_ONCE, speaks="2-3")
    assert "can use version 1 of the protocol, and b version 2; upgrade a" in \
        cluster.submit(PINNED, status=3).stderr
    cluster.submit(ENDLESS)
    assert len({cluster.worker_of("endless", operator) for operator in ("source", "counts", "out")}) == 1


def test_with_no_version_in_common_the_error_says_what_to_upgrade(spate, coordinator):
    newer = BUILD / "spate-speaks-2-3"
    worker = ("worker", "--cluster", coordinator.invite("worker", "w"), "--dir", "w")
    assert "version 1 of the protocol, and this worker speaks versions 2 to 3; upgrade the coordinator" \
        in spate(*worker, executable=newer, status=1).stderr
    upgrade_coordinator(coordinator, "2-3")
    assert "versions 2 to 3 of the protocol, and this worker speaks version 1; upgrade this worker" in \
        spate(*worker, status=1).stderr
    assert "upgrade this command" in coordinator("list", status=1).stderr
    coordinator("list", executable=BUILD / "spate-speaks-1-2")
