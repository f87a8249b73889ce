"""The saved state of protected operators: sealed, and still good for all that state is used for."""
import json
import os
import signal
import stat
import struct
from pathlib import Path

import pytest

from support import Cluster, wait_until

KEYS = 500
MARKER = b"a-patient-by-the-name-of-"
UNPROTECTED = f"""
name: visits
params: {{tasks: 1}}
checkpoint: 50ms
key_groups: 4
restart: {{backoff: 1ms}}
operators:
  rows:
    use: generate
    with:
      rate: 1000
      splits: 1
      fields: {{id: n, patient: "'{MARKER.decode()}' || cast(n % {KEYS} as string)"}}
  counts:
    use: aggregate
    from: rows
    key: patient
    parallelism: ${{tasks}}
    with: {{compute: {{seen: count(), latest: last(id)}}}}
  out: {{use: write, from: counts, with: {{path: counts.jsonl}}}}
"""
PROTECTED = UNPROTECTED + """
  seal:
    use: encrypt
    from: counts
    with: {key: clinic.key, authority: authority.pub, policy: doctor, fields: {patient: rnd},
           clear: [seen, latest]}
  sealed: {use: write, from: seal, with: {path: /dev/null, format: sealed}}
"""


@pytest.fixture(autouse=True)
def keys(spate):
    spate("keys", "authority", "-o", ".")
    spate("keys", "provider", "clinic", "-o", "clinic.key")


@pytest.fixture
def coordinator(spate):
    return Cluster(spate, trusted=["w1", "w2", "w3"])


def saved_bytes(folder):
    return b"".join(path.read_bytes() for path in Path(folder).rglob("*")
                    if path.suffix in (".seg", ".checkpoint"))


def kinds_of_items(folder):
    """Each is (is_patch, is_sealed)."""
    kinds = set()
    for segment in map(Path.read_bytes, Path(folder).glob("*.seg")):
        at = 16
        while at < len(segment):
            _, _, is_patch, is_sealed, size = struct.unpack_from("<QIHHQ", segment, at)
            kinds.add((is_patch, is_sealed))
            at += 24 + size
    return kinds


def savepoint(cluster):
    return cluster("savepoint", "visits").stdout.rstrip("\n")


def assert_each_row_counted_once(spate):
    rows = map(json.loads, spate.read("counts.jsonl").splitlines())
    counts = sorted((row["latest"], row["seen"]) for row in rows)
    assert len(counts) > KEYS and counts == [(n, n // KEYS + 1) for n in range(len(counts))]


def test_sealed_state_outlasts_a_rescale_a_crash_and_another_parallelism(spate, coordinator):
    cluster = coordinator.add_workers(2)
    cluster.submit(PROTECTED)
    cluster.wait_for_rows("visits", "out", KEYS)
    cluster("scale", "visits", "counts", 2)
    cluster.wait_for_more_rows("visits", "out", 200)
    wait_until(lambda: kinds_of_items(savepoint(cluster)) == {(0, 1), (1, 1)}, "sealed images and patches")
    os.kill(cluster.runner_of("visits", "counts"), signal.SIGKILL)
    cluster.wait_for_restart("visits")
    cluster.submit(PROTECTED, "--replace", "-D", "tasks=3")
    assert len(cluster.wait_for_more_rows("visits", "out", 200)["operators"]["counts"]["tasks"]) == 3
    cluster("stop", "visits")
    assert_each_row_counted_once(spate)
    saved = saved_bytes(cluster.folder)
    assert len(saved) > KEYS * len(MARKER) and MARKER not in saved
    assert b"counts.jsonl" not in saved  # the sink's note


def test_state_is_sealed_once_it_is_protected_and_is_never_laid_open(spate, coordinator):
    cluster = coordinator.add_workers(1)
    cluster.submit(UNPROTECTED)
    cluster.wait_for_rows("visits", "out", KEYS)
    clear = saved_bytes(savepoint(cluster))
    assert MARKER in clear and b"counts.jsonl" in clear
    cluster.submit(PROTECTED, "--replace")
    cluster.wait_for_more_rows("visits", "out", 20)
    assert MARKER not in saved_bytes(savepoint(cluster))
    refusal = cluster.submit(UNPROTECTED, "--replace", status=2).stderr
    assert "it is sealed, and the operator is no longer protected" in refusal
    cluster("stop", "visits")
    assert_each_row_counted_once(spate)


def test_protected_tasks_go_only_to_workers_with_the_right_key(spate, coordinator):
    cluster = coordinator.add_workers(1, snapshot_key=False)
    assert "w1 cannot run it: there is no --snapshot-key" in cluster.submit(PROTECTED, status=3).stderr
    cluster.add_workers(1).submit(PROTECTED)
    cluster.wait_for_rows("visits", "out", 10)
    assert cluster.worker_of("visits", "counts") == "w2"
    saved = savepoint(cluster)

    spate("keys", "snapshot", "-o", "other.key")
    cluster.add_workers(1, flags=("--drain-timeout", 0, "--snapshot-key", "other.key"))
    mismatch = "w3 cannot run it: the snapshot key is not the one that sealed the saved state"
    wait_until(lambda: mismatch in cluster("move", "visits", "counts", "w3", status=3).stderr, "a refusal")
    cluster("stop", "visits")
    cluster("drain", "w2")
    assert mismatch in cluster.submit(PROTECTED, "--from", saved, status=3).stderr

    cluster("drain", "w2", "--undo")
    cluster.submit(PROTECTED, "-D", "tasks=2", status=None)
    assert "give them the same --snapshot-key" in cluster("wait", "visits", status=1).stderr


def test_a_worker_refuses_another_kind_of_key(spate, coordinator):
    words = ("worker", "--cluster", coordinator.invite("worker", "w1"), "--dir", "w1", "--snapshot-key")
    assert "where a snapshot key is needed" in spate(*words, "clinic.key", status=2).stderr
    assert "missing.key" in spate(*words, "missing.key", status=2).stderr


def test_run_keeps_a_key_in_its_folder(spate):
    def run_until(rows):
        process = spate.start(*words)
        process.wait_for(lambda: spate.read("counts.jsonl").count("\n") > rows, f"{rows} rows")
        process.terminate()
        process.finish()
        return process.messages()

    words = ("run", spate.write("visits.yaml", PROTECTED), "--dir", "state")
    key = spate.folder / "state/snapshot.key"
    assert "state/snapshot.key" in run_until(KEYS)
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    assert MARKER not in saved_bytes(key.parent)
    key.rename(f"{key}.kept")
    assert "the snapshot key is not the one that sealed the saved state" in spate(*words, status=2).stderr
    os.replace(f"{key}.kept", key)
    assert "Going on from the checkpoint" in run_until(spate.read("counts.jsonl").count("\n") + 100)
    assert_each_row_counted_once(spate)
