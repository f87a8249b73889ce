"""Moving tasks between real workers: move, drain, SIGTERM, slots and provisioning."""
import json
import os
import signal
import stat
import time

import pytest

from support import ROOT, Cluster, is_running, wait_until

KEYS = 31

# It owns no file, so every task can move. Each operator starts with one.
COUNTS = f"""\
name: fleet
operators:
  source:
    use: generate
    with:
      rate: 2000
      fields: {{id: n, bucket: n % {KEYS}}}
  counts:
    use: aggregate
    from: source
    key: [bucket]
    with:
      compute:
        seen: count()
        latest: last(id)
  out: {{use: write, from: counts, with: {{path: "-", format: jsonl}}}}
"""
WITH_A_FILE = COUNTS.replace('"-"', "counts.jsonl")

STUCK = """\
name: fleet
operators:
  source: {use: generate, with: {fields: {id: n}}}
  counts: {use: "./libmine.so:gate", from: source, parallelism: 1, with: {path: never}}
"""


def workers_of(cluster, operator="counts"):
    return [task["worker"] for task in cluster.status("fleet")["operators"][operator]["tasks"]]


def reasons(cluster, kind):
    return [event["reason"] for event in cluster.events("fleet") if event["kind"] == kind]


def stop_and_check_counts(cluster, has_crashed=False):
    """Nothing restarted, and every row of the source gave its key's next count, once."""
    cluster.wait_for_more_rows("fleet", "out", 3 * KEYS)
    status = cluster.json("stop", "fleet")
    assert (status["state"], status["restarts"]) == ("stopped", 0)
    lines = cluster("logs", "fleet", "--rows").stdout.splitlines()
    # A worker sends again the lines that a coordinator had stored but not acknowledged when it crashed.
    rows = map(json.loads, set(lines) if has_crashed else lines)
    assert sorted((row["latest"], row["bucket"], row["seen"]) for row in rows) == \
        [(n, n % KEYS, n // KEYS + 1) for n in range(status["operators"]["source"]["rows_out"])]


def test_move_and_drain_lose_nothing(cluster):
    cluster.submit(COUNTS)
    cluster("scale", "fleet", "counts", 2)
    cluster.wait_for_rows("fleet", "out", 3 * KEYS)
    cluster("move", "fleet", "counts", "w1")
    cluster("move", "fleet", "out", "w1")
    assert workers_of(cluster) == ["w1", "w1"]
    assert cluster.worker_states() == {"w1": "active", "w2": "inactive", "w3": "inactive"}

    cluster("drain", "w1")
    cluster.coordinator.crash()
    cluster.start_coordinator()
    wait_until(lambda: cluster.worker_states() == {"w1": "draining", "w2": "active", "w3": "active"},
               "the workers to rejoin")
    assert "w1 is draining" in cluster("move", "fleet", "source", "w1", status=3).stderr
    cluster("drain", "w1", "--undo")
    cluster("move", "fleet", "source", "w1")
    assert workers_of(cluster, "source") == ["w1"]
    stop_and_check_counts(cluster, has_crashed=True)


def test_scale_out_wakes_workers_and_scale_in_lets_them_rest(coordinator):
    cluster = coordinator.add_workers(1, flags=("--drain-timeout", 0, "--cores", 8))
    cluster.submit(COUNTS)
    cluster.add_workers(2)
    cluster("scale", "fleet", "counts", 3)
    assert workers_of(cluster) == ["w1", "w2", "w3"]
    cluster("scale", "fleet", "counts", 2)
    assert cluster.worker_states() == {"w1": "active", "w2": "active", "w3": "inactive"}
    [reason] = wait_until(lambda: reasons(cluster, "move"), "packing")
    assert "so that w2 can rest" in reason
    assert cluster.worker_states() == {"w1": "active", "w2": "inactive", "w3": "inactive"}
    stop_and_check_counts(cluster)


def test_drain_names_a_task_that_owns_a_file_and_moves_the_rest(coordinator):
    cluster = coordinator.add_workers(1)
    cluster.submit(WITH_A_FILE)
    cluster.add_workers(1)
    assert "counts.jsonl" in cluster("drain", "w1", status=1).stderr
    assert [workers_of(cluster, name) for name in ("source", "counts", "out")] == [["w2"], ["w2"], ["w1"]]


def test_workers_can_be_replaced_one_by_one_with_sigterm(coordinator):
    cluster = coordinator.add_workers(2, flags=())
    cluster.submit(COUNTS)
    for name, how in (("w1", signal.SIGTERM), ("w2", signal.SIGINT)):
        cluster.wait_for_more_rows("fleet", "out", 3 * KEYS)
        os.killpg(cluster.workers[name].pid, how)
        cluster.workers[name].finish()
        assert cluster.worker_states()[name] == "lost"
        cluster.start_worker(name).wait_for(lambda: cluster.worker_states()[name] == "inactive", "it joined")
    stop_and_check_counts(cluster)


def test_a_worker_with_nowhere_to_send_its_tasks_ends_and_they_wait_for_slots(coordinator):
    cluster = coordinator.add_workers(3, flags=("--slots", 1))
    cluster.submit(COUNTS)
    assert "w2 has 1 of its 1 slots taken" in cluster("scale", "fleet", "counts", 2, status=3).stderr
    cluster.workers["w2"].terminate()
    cluster.workers["w2"].finish()
    assert "no room" in cluster.workers["w2"].messages()
    cluster.wait_for_status("fleet", lambda now: "w1 has 1 of its 1 slots" in (now.get("waiting_for") or ""),
                            "a wait for room")
    cluster.add_workers(1)
    cluster.wait_for_restart("fleet")
    assert workers_of(cluster, "source") + workers_of(cluster) == ["w1", "w4"]


@pytest.mark.parametrize("way_out", ["second signal", "timeout", "no coordinator"])
def test_a_drain_that_cannot_finish_does_not_keep_a_worker(coordinator, library, way_out):
    cluster = coordinator.add_workers(2, flags=("--drain-timeout", "1s" if way_out == "timeout" else "1h"))
    cluster.submit(STUCK)
    cluster.wait_for_status("fleet", lambda now: now["operators"]["source"]["tasks"][0]["blocked"] > 0.5,
                            "back-pressure")
    worker = cluster.workers[workers_of(cluster)[0]]
    worker.terminate()
    worker.wait_for(lambda: "is handing off" in worker.messages(), "it began")
    if way_out == "second signal":
        time.sleep(0.15)  # two signals within 100 ms count as one
        worker.terminate()
    elif way_out == "no coordinator":
        cluster.coordinator.crash()
    worker.finish()
    assert "has handed off" not in worker.messages()
    for other in cluster.workers.values():
        other.send_signal(signal.SIGUSR1)


@pytest.fixture
def provisioning(spate):
    """Starts a coordinator with the example, changed as given. Its workers end with the test."""
    example = ROOT / "conf/provision"

    def start(*changes):
        text = (example / "coordinator.yaml").read_text()
        for old, new in changes:
            assert old in text
            text = text.replace(old, new)
        spate.write("conf/local.sh", (example / "local.sh").read_text()).chmod(0o700)
        return Cluster(spate, flags=("--config", spate.write("conf/coordinator.yaml", text)))
    yield start
    for process in spate.processes:
        process.end()
    for path in spate.folder.glob("cluster/coordinator/provision/*/pid"):
        if is_running(pid := int(path.read_text())):
            os.kill(pid, signal.SIGKILL)


def test_the_example_starts_workers_as_needed_and_releases_them(provisioning):
    cluster = provisioning(("idle: 1m", "idle: 1s"), ('"2"', '"3"'))
    cluster.submit(COUNTS)
    [first] = cluster.json("workers")
    assert (first["tasks"], first["provisioned"]) == (3, True)
    cluster("scale", "fleet", "counts", 2)
    [second] = [worker for worker in cluster.json("workers") if worker["name"] != first["name"]]
    assert "has 3 of its 3 slots taken" in reasons(cluster, "provision")[2]
    key = cluster.admin_key.parent / f"provision/{second['name']}.key"
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    copy = cluster.spate.write("copy.key", key.read_text())
    copy.chmod(0o600)

    cluster.coordinator.crash()
    cluster.start_coordinator()
    cluster("scale", "fleet", "counts", 1)
    wait_until(lambda: not key.exists(), "the release")
    assert not is_running(second["pid"])
    assert cluster.worker_states() == {first["name"]: "active"}
    assert second["name"] in reasons(cluster, "release")[0]
    assert "refused" in cluster.spate("worker", "--cluster", copy, "--dir", "again", status=1).stderr
    stop_and_check_counts(cluster, has_crashed=True)


def test_recovery_gets_a_worker(provisioning):
    cluster = provisioning().add_workers(1)
    cluster.submit(COUNTS)
    cluster.workers["w1"].terminate()
    cluster.wait_for_restart("fleet")
    assert workers_of(cluster)[0].startswith("auto-")


@pytest.mark.parametrize("command, message", [
    ("./local.sh, '$(touch x); begin'", "./local.sh ended with status 2; its output ends with: usage:"),
    ("./absent", "cannot run ./absent")])
def test_a_command_that_fails_is_quoted(provisioning, command, message):
    cluster = provisioning(("./local.sh, start", command))
    assert message in cluster.submit(COUNTS, status=3).stderr
    wait_until(lambda: not list(cluster.admin_key.parent.glob("provision/*.key")), "the key to go")
    assert not (cluster.spate.folder / "conf/x").exists()


@pytest.mark.parametrize("section, message", [
    ("{start: ./start.sh now, release: [x]}", "c.yaml:1: 'start' takes a list"),
    ("{start: [x]}", "'release' is missing"),
    ("{start: [x], release: [x], prefix: a/b}", "'prefix' takes")])
def test_a_bad_section_is_refused(spate, section, message):
    config = spate.write("c.yaml", f"provision: {section}\n")
    assert message in spate("coordinator", "--dir", "c", "--config", config, status=2).stderr
