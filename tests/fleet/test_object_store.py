"""Checkpoints and savepoints in a real S3 server, which checks every signature."""
import re

import pytest

from tests.e2e.support import Cluster, wait_until
from tests.e2e.topologies import TALLY, assert_tallied_once, rows_emitted
from tests.fleet.seaweed import BUCKET, Seaweed


@pytest.fixture
def store(spate):
    server = Seaweed(spate).wait()
    spate.environment.update(server.environment)
    return server


def cluster_in(spate, place, name="cluster", workers=2):
    return Cluster(spate, name, flags=["--storage", place, "--worker-timeout", "2s"]).add_workers(workers)


def test_a_topology_lives_through_failures_and_moves_to_another_cluster(spate, store):
    prefix = "odd name+&=é"  # libcurl leaves the encoding to its caller
    cluster = cluster_in(spate, f"s3://{BUCKET}/{prefix}")
    cluster.submit(TALLY)
    cluster.wait_for_rows("tally", "out", 300)
    cluster("scale", "tally", "counts", 3)
    cluster.wait_for_checkpoint("tally")
    early = [key for key in store.keys(prefix) if key.endswith(".checkpoint")]

    victim = next(name for name in cluster.workers if name != cluster.worker_of("tally", "out"))
    cluster.coordinator.crash()
    cluster.workers[victim].crash()
    cluster.start_coordinator()
    cluster.wait_for_restart("tally")
    cluster.wait_for_more_rows("tally", "out")
    cluster.submit(TALLY, "--replace", "-D", "tasks=2")
    wait_until(lambda: not set(early) & set(store.keys(prefix)), "old checkpoints to go")
    cluster("pause", "tally")
    savepoint = cluster.json("savepoint", "tally")["path"]
    cluster("stop", "tally")
    assert early and savepoint.startswith(f"s3://{BUCKET}/{prefix}/")
    assert not list((cluster.folder / "coordinator").glob("**/*.seg"))

    other = cluster_in(spate, store.place, "other", workers=1)
    rows = spate.read("tally.csv").count("\n") - 1
    assert_tallied_once(spate.read("tally.csv"), rows)
    other.submit(TALLY, "--from", savepoint, "-D", "out=later.csv")
    other.wait_for_rows("tally", "out", 300)
    more = rows_emitted(other.json("stop", "tally"))
    assert_tallied_once(spate.read("later.csv"), rows + more, first=rows)

    wrong = Cluster(spate, "wrong", flags=["--storage", store.place])
    wrong.add_workers(1, env={"AWS_SECRET_ACCESS_KEY": "not-the-secret"})
    assert re.search("worker 'w1' cannot use the storage: .*403 SignatureDoesNotMatch",
                     wrong.submit(TALLY, "-D", "out=never.csv", status=1).stderr)
