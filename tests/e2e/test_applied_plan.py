"""A plan's configurations are real: containers, plain and encrypted links, and IPv6."""
import os
import re
import shutil
import signal
import socket
import struct
from pathlib import Path

import pytest

from containers import CONTAINER, container_environment, namespaces_of
from support import BUILD, ROOT, SANITIZED, SPATE, Cluster, descendants, is_running, wait_until
from topologies import rows_emitted

MARKER = b"PATIENT-"

TWO_NODES = """\
node_configs:
  bare: {offers: {isolation: process}}
  box: {offers: {isolation: container}, launcher: [%s]}
link_configs:
  open: {offers: {encryption: plain}}
  closed: {offers: {encryption: encrypted}}
nodes:
  w1: {site: here, cores: 4}
  w2: {site: there, cores: 4}
links:
  - {between: [here, there], delay: 1ms}
"""

NOTES = """\
name: notes
checkpoint: 100ms
operators:
  source:
    use: generate
    with: {rate: 2000, fields: {note: "concat('PATIENT-', n)"}}
    place: {pin: w1}
  out:
    use: write
    from: source
    with: {path: notes.csv}
    link: {encryption: plain}
    place: {pin: w2}
"""

BOXED = """\
name: boxed
checkpoint: 100ms
operators:
  source:
    use: generate
    with: {rate: 2000, fields: {bucket: n % 10}}
    place: {require: {isolation: process}}
  counts: {use: "./libmine.so:count", from: source, key: [bucket], place: {require: {isolation: container}}}
  out: {use: write, from: counts, with: {path: out/seen.csv}, place: {require: {isolation: container}}}
"""


def cluster_on(spate, infrastructure, *flags):
    path = spate.write("infra.yaml", infrastructure)
    return Cluster(spate, flags=("--infra", path, "--plan-time", "1m", *flags))


def smart_health(name):
    """A file of the example, with a source that never ends and whose rows can be recognised."""
    text = (ROOT / "conf/smart-health" / name).read_text()
    return text.replace("../launchers/container.sh", str(CONTAINER)).replace(
        "count: 1000, fields: {user: n % 10", "rate: 1000, fields: {user: \"concat('PATIENT-', n % 10)\"")


def runners_of(cluster, worker):
    """Its runners' pids by their node configuration, which is None without a launcher."""
    runners = {}
    for pid in descendants(cluster.workers[worker].pid):
        if Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")[1:] == [b"runner", b""]:
            config = re.search(rb"\0SPATE_CONFIG=([^\0]*)", b"\0" + Path(f"/proc/{pid}/environ").read_bytes())
            runners[config and config[1].decode()] = pid
    return runners


def is_contained(pid):
    return not set(namespaces_of(pid).values()) & set(namespaces_of("self").values())


def listening_ports(pid):
    """As (is IPv6, port)."""
    own = {os.readlink(entry) for entry in Path(f"/proc/{pid}/fd").iterdir() if entry.is_socket()}
    return {(table == "tcp6", int(row[1].split(":")[1], 16)) for table in ("tcp", "tcp6")
            for row in map(str.split, Path(f"/proc/net/{table}").read_text().splitlines()[1:])
            if row[3] == "0A" and f"socket:[{row[9]}]" in own}


def frames_of(sent):
    """The whole frames after ZeroMQ's greeting (RFC 37), but for its commands."""
    at = 64
    while at + 9 <= len(sent):
        is_long, is_command = sent[at] & 2, sent[at] & 4
        start = at + (9 if is_long else 2)
        at = start + int.from_bytes(sent[at + 1:start], "big")
        if at <= len(sent) and not is_command:
            yield sent[start:at]


def tasks_of(frame):
    """The sender and the receiver, after the headers of worker/runner/lane.c and engine/task/wire.c."""
    return struct.unpack_from("<28xII", frame)


def needs_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError as error:
        pytest.skip(f"there is no IPv6 loopback here: {error}")


def test_smart_health_runs_as_planned_and_shows_rows_only_on_its_plain_links(spate, relay):
    needs_ipv6()
    # Where traffic is free, nothing is gained by a plain link.
    cluster = cluster_on(spate, re.sub(r"(between: .*)}", r"\1, price: 0.01}", smart_health("infra.yaml")))
    topology = spate.write("topology.yaml", smart_health("topology.yaml"))
    plan = spate.json("plan", topology, "--infra", "infra.yaml", "--time-limit", "1m")
    workers = sorted({task["node"] for task in plan["tasks"]})
    relay.add_workers(cluster, workers, container_environment(relay.library))
    cluster("submit", topology)
    cluster.wait_for_rows("smart-health", "sink1", 300)
    status = cluster.wait_for_rows("smart-health", "sink2", 10)

    tasks = {name: operator["tasks"][0] for name, operator in status["operators"].items()}
    # Where nodes are alike, the cluster's plan may be another that is just as good.
    figures = ("status", "cost", "latency_ms", "satisfaction")
    assert [status["placement"][key] for key in figures] == pytest.approx([plan[key] for key in figures])
    planned = {name: (task["worker"], task["config"]) for name, task in tasks.items()}
    runners = {worker: runners_of(cluster, worker) for worker in workers}
    for name, (worker, config) in planned.items():
        needs_container = name in ("op1", "op2")
        assert config.startswith("container") == needs_container
        assert is_contained(runners[worker][config if needs_container else None]) == needs_container

    crossing = status["streams"]
    plain = {(stream["from"], stream["to"]) for stream in crossing if stream["config"].startswith("plain")}
    names = {task["id"]: name for name, task in tasks.items()}
    showing = [link.sent for link in relay.links if MARKER in link.sent]
    assert all(sent[12:17] == b"PLAIN" for sent in showing)
    shown = {tuple(names[task] for task in tasks_of(frame))
             for sent in showing for frame in frames_of(sent) if MARKER in frame}
    assert shown == plain and 0 < len(plain) < len(crossing)

    owners = {port: worker for worker in workers for pid in runners[worker].values()
              for port in listening_ports(pid)}
    over_ipv6 = {(link.worker, owners[True, link.port]) for link in relay.links
                 if link.is_ipv6 and len(link.sent) > 300 * len(MARKER) + 2000}  # more than heartbeats
    assert over_ipv6 == {(stream["from_worker"], stream["to_worker"])
                         for stream in crossing if stream["config"].endswith("v6")}
    assert (planned["src"][0], planned["op1"][0]) in over_ipv6
    assert status["restarts"] == 0


def test_smart_health_recovers_only_on_a_trusted_worker_and_else_waits(spate):
    needs_ipv6()
    environment = container_environment()
    infrastructure = re.sub(r"((fa2|fb1): {)", r"\1offers: {trust: high}, ", smart_health("infra.yaml"))
    cluster = cluster_on(spate, infrastructure, "--worker-timeout", "2s")
    for name in ("e1", "e2", "fa1", "fa2", "fb1", "fb2"):  # fb2 is fb1's twin, but for the trust
        cluster.start_worker(name, env=environment)
    wait_until(lambda: [len(worker.get("configs", ())) for worker in cluster.json("workers")] ==
               [2, 2, 4, 4, 4, 4], "the workers to offer containers")
    cluster.submit(smart_health("topology.yaml").replace("{dedicated: 1}", "{dedicated: 1}, trust: high"))

    def runs_alone_and_contained_on(worker):
        cluster.wait_for_status("smart-health", lambda status: status["state"] == "running" and
                                status["operators"]["op2"]["tasks"][0]["worker"] == worker, "op2 there")
        status = cluster.wait_for_more_rows("smart-health", "sink1", 20)
        assert [name for name, operator in status["operators"].items()
                if operator["tasks"][0]["worker"] == worker] == ["op2"]
        assert is_contained(runners_of(cluster, worker)["container-dedicated"])

    runs_alone_and_contained_on("fa2")
    cluster.workers["fa2"].crash()
    runs_alone_and_contained_on("fb1")
    cluster.workers["fb1"].crash()
    reason = "no worker that 'op2' may run on can take it: fa2 is lost; fb1 is lost"
    cluster.wait_for_status("smart-health", lambda status: status.get("waiting_for") == reason, "its waiting")
    cluster.start_worker("fa2", env=environment)
    runs_alone_and_contained_on("fa2")


def test_a_byte_that_is_changed_on_a_plain_link_is_never_delivered(spate, relay):
    cluster = cluster_on(spate, TWO_NODES % "env")
    relay.add_workers(cluster, ["w1", "w2"])
    cluster.submit(NOTES)
    cluster.wait_for_rows("notes", "out", 300)
    relay.replace_once(MARKER, b"PATIENT+")
    assert "failed its MAC" in cluster.wait_for_restart("notes")["restart_cause"]
    cluster.wait_for_more_rows("notes", "out")
    status = cluster.json("stop", "notes")
    assert spate.read("notes.csv").split() == ["note", *(f"PATIENT-{n}" for n in range(rows_emitted(status)))]
    assert status["restarts"] == 1


def test_a_stranger_on_a_runners_ports_is_cut_off_and_harms_nothing(spate):
    cluster = cluster_on(spate, TWO_NODES % "env").add_workers(2)
    cluster.submit(NOTES)
    cluster.wait_for_rows("notes", "out", 300)
    [runner] = runners_of(cluster, "w2").values()
    ports = listening_ports(runner)
    assert len(ports) == 2  # encrypted and plain; no link of this infrastructure is IPv6
    for _, port in ports:
        for mechanism in (b"NULL", b"PLAIN", b"CURVE"):
            greeting = b"\xff" + bytes(8) + b"\x7f\x03\x01" + mechanism.ljust(52, b"\0")
            for frame in (b"\x00\x08PATIENT+", b"\x06" + (1 << 20).to_bytes(8, "big")):
                with socket.create_connection(("127.0.0.1", port), timeout=20) as stranger:
                    stranger.sendall(greeting + frame)
                    with pytest.raises(ConnectionError):
                        while stranger.recv(4096):
                            pass
                        raise ConnectionError("closed")
    cluster.wait_for_more_rows("notes", "out")
    status = cluster.json("stop", "notes")
    assert spate.read("notes.csv").split() == ["note", *(f"PATIENT-{n}" for n in range(rows_emitted(status)))]
    assert status["restarts"] == 0


@pytest.fixture
def boxes(spate):
    """One worker, which has a container."""
    return cluster_on(spate, TWO_NODES % CONTAINER).add_workers(1, env=container_environment())


def test_a_contained_runner_recovers_and_dies_with_its_worker(spate, boxes, library):
    (spate.folder / "out").mkdir()
    boxes.submit(BOXED)
    boxes.wait_for_rows("boxed", "out", 300)
    boxes.wait_for_checkpoint("boxed")
    runners = runners_of(boxes, "w1")
    assert is_contained(runners["box"]) and not is_contained(runners[None])
    assert len(listening_ports(runners["box"])) == 1
    assert not Path(f"/proc/{runners['box']}/root/{boxes.folder}/w1.key").exists()
    assert list(boxes.folder.glob("w1/checkpoints/*/for-box/*"))

    os.kill(runners["box"], signal.SIGKILL)
    assert "killed by SIGKILL" in boxes.wait_for_restart("boxed")["restart_cause"]
    boxes.wait_for_more_rows("boxed", "out")
    family = descendants(boxes.workers["w1"].pid)
    for pid in runners_of(boxes, "w1").values():
        os.kill(pid, signal.SIGSTOP)  # so that none can end by itself
    boxes.workers["w1"].crash()
    wait_until(lambda: not any(map(is_running, family)), "the runners to die")

    boxes.start_worker("w1", env=container_environment())
    boxes.wait_for_restart("boxed", 2)
    rows = rows_emitted(boxes.json("stop", "boxed"))
    seen = [tuple(map(int, line.split(","))) for line in spate.read("out/seen.csv").split()[1:]]
    buckets = {bucket: [count for its, count in seen if its == bucket] for bucket in range(10)}
    assert len(seen) == rows and all(counts == list(range(1, len(counts) + 1)) for counts in buckets.values())


def test_a_contained_runner_has_its_output_and_its_memory_limit(spate, boxes):
    def submit(settings, source, bolt, status):
        # One chain. A runaway's runner exits without joining other tasks, which ThreadSanitizer calls a leak.
        place = "place: {require: {isolation: container}}"
        return boxes.submit(f"{settings}\noperators:\n  source: {{{source}, {place}}}\n"
                            f"  out: {{{bolt}, from: source}}\n", "--wait", status=status)

    spate.write("data/in.csv", "id\n1\n2\n")
    submit("name: copy", "use: read, with: {path: data/*.csv, fields: {id: int}}",
           "use: write, with: {path: '-', format: csv}", 0)
    assert boxes("logs", "copy").stdout.split() == ["id", "1", "2"]
    failure = submit(f"name: hog\nmemory: {'600MiB' if SANITIZED else '64MiB'}",
                     "use: generate, with: {rate: 5000}",
                     f"use: '{BUILD}/tests/libraries/leaks.so:runaway'", 1)
    assert "over its memory limit" in failure.stderr


def test_a_worker_whose_program_was_replaced_still_starts_its_own_release(spate, library, monkeypatch):
    (spate.folder / "out").mkdir()
    cluster = cluster_on(spate, TWO_NODES % CONTAINER)
    with monkeypatch.context() as patch:
        patch.setattr("support.SPATE", shutil.copy(SPATE, spate.folder))
        cluster.add_workers(1, env=container_environment())
    cluster.submit(BOXED)
    spate.write("upgrade", "no program").rename(spate.folder / "spate")
    os.kill(runners_of(cluster, "w1")["box"], signal.SIGKILL)
    cluster.wait_for_restart("boxed")
    assert cluster.wait_for_more_rows("boxed", "out")["restarts"] == 1


def test_a_configuration_whose_launcher_fails_is_not_offered(spate, library):
    (spate.folder / "out").mkdir()
    cluster = cluster_on(spate, TWO_NODES % "sh, -c, 'echo no boxes today >&2; exit 1'").add_workers(1)
    assert "no boxes today" in cluster.submit(BOXED, status=3).stderr
