"""pause, resume, savepoint, submit --from and --replace, and backup."""
import fcntl
import json
import shutil
from pathlib import Path

import pytest

from support import Cluster, wait_until
from topologies import TALLY, assert_tallied_once, rows_emitted, tallied_ids

TALLY_IN_C = TALLY.replace("use: aggregate", "use: ./libtally.so:tally").replace(
    "    with: {compute: {seen: count(), latest: last(id)}}\n", "")


def start(cluster, topology=TALLY, *words):
    cluster.submit(topology, *words)
    return cluster.wait_for_more_rows("tally", "out")


def stop_and_check(cluster):
    cluster.wait_for_more_rows("tally", "out")
    last_rows = rows_emitted(cluster.json("stop", "tally"))
    text = cluster.spate.read("tally.csv")
    assert_tallied_once(text, max(last_rows, text.count("\n") - 1))


def fates(result):
    return {fate["operator"]: fate["action"] for fate in json.loads(result.stdout)}


def test_a_paused_topology_emits_nothing_and_can_be_scaled_and_saved(spate, cluster):
    start(cluster)
    cluster("pause", "tally")
    written = spate.read("tally.csv")
    cluster("pause", "tally")
    cluster("scale", "tally", "counts", 2)
    cluster("savepoint", "tally")
    cluster.coordinator.crash()
    cluster.start_coordinator()
    cluster("savepoint", "tally")
    assert cluster.status("tally")["state"] == cluster.json("list")[0]["state"] == "paused"
    assert spate.read("tally.csv") == written

    cluster("resume", "tally")
    assert cluster.status("tally")["state"] == "running"
    stop_and_check(cluster)
    assert "not running" in cluster("pause", "tally", status=1).stderr


def test_a_savepoint_starts_at_another_parallelism_and_on_another_cluster(spate, cluster):
    covered = start(cluster, TALLY, "-D", "tasks=2")["operators"]["out"]["rows_in"]
    path = Path(cluster("savepoint", "tally").stdout.rstrip("\n"))
    stop_and_check(cluster)
    shutil.copytree(path, spate.folder / "carried")

    other = Cluster(spate, "other").add_workers(2)
    firsts = []
    for target, origin, tasks in [(cluster, path.name, 3), (cluster, path, 1), (other, "carried", 5)]:
        out = f"from{tasks}.csv"
        status = start(target, TALLY, "--from", origin, "-D", f"tasks={tasks}", "-D", f"out={out}")
        assert status["operators"]["counts"]["parallelism"] == tasks
        rows = rows_emitted(target.json("stop", "tally"))
        firsts.append(min(tallied_ids(spate.read(out))))
        assert_tallied_once(spate.read(out), firsts[0] + rows, firsts[0])
    assert firsts[0] >= covered


def test_a_savepoint_is_described_for_scripts_and_never_cuts_a_file_back(spate, cluster):
    start(cluster)
    savepoint = cluster.json("savepoint", "tally")
    assert Path(savepoint["path"]).name == savepoint["name"] and savepoint["bytes"] > 0
    stop_and_check(cluster)
    written = spate.read("tally.csv")
    start(cluster, TALLY, "--from", savepoint["name"])
    cluster("stop", "tally")
    assert spate.read("tally.csv").startswith(written)


def test_a_stopped_topology_goes_on_where_it_stopped(cluster):
    start(cluster)
    cluster("stop", "tally")
    cluster.submit(TALLY, "--from", "tally", "-D", "tasks=2")
    stop_and_check(cluster)


def test_a_missing_or_damaged_savepoint_is_named(cluster):
    assert "nowhere" in cluster.submit(TALLY, "--from", "nowhere", status=2).stderr
    start(cluster)
    path = Path(cluster.json("savepoint", "tally")["path"])
    cluster("stop", "tally")
    segment = next(path.glob("*.seg"))
    segment.write_bytes(bytes(segment.stat().st_size))
    result = cluster.submit(TALLY, "--from", path, status=None)
    assert result.returncode != 0 and f"{segment.name} is damaged" in result.stderr


def test_replace_keeps_state_by_operator_name(cluster):
    start(cluster)
    changed = TALLY.replace("    from: counts\n", "    from: checked\n") + \
        "  checked: {use: filter, from: counts, with: {where: seen > 0}}\n"
    rehearsal = cluster.submit(changed, "--replace", "--dry-run", "--json")
    assert fates(rehearsal) == {"source": "keep", "counts": "keep", "checked": "new", "out": "keep"}
    assert "checked" not in cluster.status("tally")["operators"]

    cluster.submit(changed, "--replace", "-D", "tasks=3")
    operators = cluster.status("tally")["operators"]
    assert "checked" in operators and operators["counts"]["parallelism"] == 3
    stop_and_check(cluster)


@pytest.mark.parametrize("old, new", [("counts", "sums"), ("key: [bucket]", "key: [bucket, id]"),
                                      ("last(id)", "avg(id)")], ids=["renamed", "other key", "other meaning"])
def test_replace_refuses_to_drop_or_misread_state_unless_told_to(spate, cluster, old, new):
    start(cluster)
    changed = TALLY.replace(old, new)
    runners = cluster.pids()
    assert fates(cluster.submit(changed, "--replace", "--dry-run", "--json", status=2))["counts"] == "refuse"
    assert "--drop counts" in cluster.submit(changed, "--replace", status=2).stderr
    assert "did you mean 'counts'" in cluster.submit(changed, "--replace", "--drop", "count", status=2).stderr
    assert cluster.pids() == runners

    start(cluster, changed, "--replace", "--drop", "counts", "-D", "out=afresh.csv")
    wait_until(lambda: spate.read("afresh.csv").count("\n") > 1, "a row")
    header, line = spate.read("afresh.csv").splitlines()[:2]
    row = dict(zip(header.split(","), map(float, line.split(","))))
    assert (row["seen"], row["latest"]) == (1, len(tallied_ids(spate.read("tally.csv"))))


def test_replace_migrates_the_state_of_a_bolt_by_its_version(spate, cluster):
    spate.compile("tally")
    start(cluster, TALLY_IN_C)
    spate.compile("tally", "WIDENED")
    assert "`migrate`" in cluster.submit(TALLY_IN_C, "--replace", status=2).stderr

    spate.compile("tally", "WIDENED", "MIGRATES")
    assert "migrate" in cluster.submit(TALLY_IN_C, "--replace", "-D", "tasks=2").stderr
    cluster.wait_for_more_rows("tally", "out")
    assert fates(cluster.submit(TALLY_IN_C, "--replace", "--dry-run", "--json"))["counts"] == "keep"
    cluster.submit(TALLY_IN_C, "--replace")
    stop_and_check(cluster)


def test_replace_goes_back_when_the_new_topology_fails(spate, cluster):
    spate.compile("tally")
    start(cluster, TALLY_IN_C)
    spate.compile("tally", "WIDENED", "MIGRATES", "FAULTY")
    assert "this release has a bug" in cluster.submit(TALLY_IN_C, "--replace", status=1).stderr
    stop_and_check(cluster)


def test_a_backup_restores_members_history_savepoints_and_running_topologies(spate, cluster):
    covered = start(cluster)["operators"]["out"]["rows_in"]
    savepoint = cluster.json("savepoint", "tally")["name"]
    cluster("backup", "copy")
    refusal = cluster("backup", "copy", status=None)
    assert refusal.returncode != 0 and "exists" in refusal.stderr
    cluster.wait_for_more_rows("tally", "out")
    cluster.coordinator.crash()
    shutil.rmtree(cluster.admin_key.parent)
    written = spate.read("tally.csv")

    cluster.admin_key = spate.folder / "copy/admin.key"
    cluster.start_coordinator()
    cluster.wait_for_checkpoint("tally")
    cluster.wait_for_more_rows("tally", "out")
    cluster("stop", "tally")
    assert spate.read("tally.csv").startswith(written)
    ids = tallied_ids(spate.read("tally.csv"))
    assert set(ids) == set(range(max(ids) + 1)) and ids.count(covered - 1) == 1
    assert len(set(ids)) < len(ids)  # those after the backup were written again
    assert cluster.events("tally")[0]["kind"] == "start"
    cluster.submit(TALLY, "--from", savepoint)


@pytest.mark.parametrize("words", [(), ("--from", "tally", "--drop", "counts")], ids=["afresh", "dropping"])
def test_a_start_that_fails_keeps_the_state_of_the_topology_that_had_its_name(spate, cluster, words):
    start(cluster)
    cluster("stop", "tally")
    with spate.write("locked.csv", "").open() as locked:
        fcntl.flock(locked, fcntl.LOCK_EX)
        spate.compile("tally", "WIDENED", "MIGRATES", "FAULTY")
        failing = TALLY_IN_C if words else TALLY
        message = cluster.submit(failing, *words, "-D", "out=" + ("other.csv" if words else "locked.csv"),
                                 status=1).stderr
    [kept] = cluster.admin_key.parent.glob("savepoints/*")
    assert str(kept) in message

    cluster.submit(TALLY, "--from", kept.name)
    stop_and_check(cluster)
    assert list(kept.parent.iterdir()) == [kept]
