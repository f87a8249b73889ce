"""Members and the coordinator change their keys while a topology runs."""
import json
import os
import shutil

from support import Cluster, wait_until
from topologies import ENDLESS


def key_in(path):
    return json.loads(path.read_text())


def rotate(cluster, name):
    path = cluster.admin_key if name == "admin" else cluster.folder / f"{name}.key"
    cluster("rotate", key=path)
    return path


def assert_runs_on(cluster):
    parallelism = cluster.status("endless")["operators"]["counts"]["parallelism"]
    cluster("scale", "endless", "counts", 3 if parallelism == 2 else 2)
    cluster.wait_for_checkpoint("endless")
    assert cluster.wait_for_more_rows("endless", "out", 50)["restarts"] == 0
    assert "lost" not in cluster.worker_states().values()


def test_members_change_their_keys_and_the_old_ones_stop_working(spate, coordinator):
    cluster = coordinator.add_workers(2)
    cluster.submit(ENDLESS)
    cluster.invite("viewer", "ana")
    for name in ("w1", "w2", "ana"):
        old = shutil.copy(cluster.folder / f"{name}.key", spate.folder / "old.key")
        path = rotate(cluster, name)
        assert key_in(path)["secret_key"] != key_in(old)["secret_key"]
        assert path.stat().st_mode & 0o777 == 0o600
        assert "unknown or revoked" in cluster("rotate", key=old, status=1).stderr
        os.remove(f"{old}.next")
    rotate(cluster, "admin")
    assert_runs_on(cluster)
    assert "may not" in cluster("stop", "endless", key=cluster.folder / "ana.key", status=1).stderr
    cluster.coordinator.crash()
    cluster.start_coordinator()
    assert_runs_on(cluster)


def test_a_rotation_that_was_cut_short_is_finished_by_the_next(coordinator):
    cluster = coordinator.add_workers(1)
    path, copy = cluster.folder / "w1.key", cluster.folder / "copy.key"
    worker = cluster.workers["w1"]
    # The coordinator has taken the new key, but the file has not been replaced.
    shutil.copy(path, copy)
    shutil.copy(cluster.invite("worker", "donor"), f"{copy}.next")
    cluster("revoke", "donor")
    new_key = {**key_in(cluster.folder / "donor.key"), "name": "w1"}
    (cluster.folder / "w1.key.next").write_text(json.dumps(new_key))
    cluster("rotate", key=copy)
    worker.wait_for(lambda: "has taken new keys" in worker.messages(), "it found the new key")
    cluster("rotate", key=path)
    assert key_in(path)["public_key"] == new_key["public_key"] and not os.path.exists(f"{path}.next")
    cluster.submit(ENDLESS)
    cluster("revoke", "w1")
    worker.finish(1)


def test_the_coordinator_changes_its_key_and_keeps_its_storage(spate):
    (spate.folder / "shared").mkdir()
    cluster = Cluster(spate, flags=("--storage", spate.folder / "shared")).add_workers(2)
    cluster.submit(ENDLESS)
    folder = cluster.admin_key.parent
    viewer, forgotten = cluster.invite("viewer", "ana"), cluster.invite("viewer", "forgotten")
    cluster.wait_for_checkpoint("endless")
    stored = os.listdir(spate.folder / "shared")
    spate("rotate", "--coordinator", folder)
    new_key = key_in(folder / "coordinator.next.key")["public_key"]
    for name in ("w1", "w2", "ana"):
        assert key_in(rotate(cluster, name))["next_coordinator_key"] == new_key
    assert_runs_on(cluster)

    cluster.coordinator.end()
    os.replace(folder / "coordinator.next.key", folder / "coordinator.key")
    cluster.start_coordinator()
    wait_until(lambda: "lost" not in cluster.worker_states().values(), "the workers")
    assert_runs_on(cluster)
    assert os.listdir(spate.folder / "shared") == stored
    assert "endless" in cluster("list", key=viewer).stdout
    assert "next_coordinator_key" not in key_in(rotate(cluster, "ana"))
    assert key_in(viewer)["coordinator_key"] == new_key != key_in(forgotten)["coordinator_key"]
