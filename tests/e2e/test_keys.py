"""What each kind of key may do."""
import stat

import pytest

from support import Cluster, wait_until
from topologies import ENDLESS, NUMBERS

LOOKING = [["list"], ["workers"], ["status", "endless"], ["events", "endless"], ["logs", "endless"]]
CHANGING = [["submit", "numbers.yaml"], ["scale", "endless", "counts", "2"], ["stop", "endless"],
            ["invite", "admin", "friend", "-o", "friend.key"], ["revoke", "w1"]]


@pytest.fixture
def busy(spate, coordinator):
    """A cluster that runs ENDLESS, and that must be just the same after the test."""
    spate.write("numbers.yaml", NUMBERS)
    coordinator.add_workers(1).submit(ENDLESS)
    yield coordinator
    assert [(entry["name"], entry["state"]) for entry in coordinator.json("list")] == [("endless", "running")]
    assert coordinator.status("endless")["operators"]["counts"]["parallelism"] == 1
    assert [name for name, state in coordinator.worker_states().items() if state != "lost"] == ["w1"]
    assert not (spate.folder / "friend.key").exists()


def assert_refused(cluster, key, commands):
    for words in commands:
        result = cluster(*words, key=key, status=1)
        assert result.stdout == ""
        assert "key" in result.stderr


def test_a_viewer_can_look_but_change_nothing(busy):
    key = busy.invite("viewer", "visitor")
    for words in LOOKING:
        busy(*words, key=key)
    assert_refused(busy, key, CHANGING)


def test_a_workers_key_runs_no_command(busy):
    assert_refused(busy, busy.folder / "w1.key", LOOKING + CHANGING)


def test_a_revoked_key_can_do_nothing(busy):
    key = busy.invite("admin", "leaver")
    busy("list", key=key)
    busy("revoke", "leaver")
    assert_refused(busy, key, LOOKING + CHANGING)


def test_an_unknown_key_can_do_nothing(spate, busy):
    """A second coordinator that shares the first one's identity issues keys that the first never heard of."""
    twin = Cluster(spate, "twin", identity=busy.admin_key.parent / "coordinator.key")
    admin, worker = twin.invite("admin", "stranger"), twin.invite("worker", "intruder")
    for key in (admin, worker):
        key.write_text(key.read_text().replace(twin.address, busy.address))
    assert_refused(busy, admin, LOOKING + CHANGING)
    spate("worker", "--cluster", worker, "--dir", "intruder", status=1)


def test_the_key_of_another_cluster_can_do_nothing(spate, busy):
    other = Cluster(spate, "other")
    key = spate.write("moved.key", other.admin_key.read_text().replace(other.address, busy.address))
    key.chmod(0o600)
    assert_refused(busy, key, [["stop", "endless"]])


def test_revoking_cuts_off_an_open_connection(busy):
    follower = busy.spate.start("logs", "endless", "--follow", "--cluster", busy.invite("viewer", "visitor"))
    follower.wait_for(follower.output, "some rows")
    busy("revoke", "visitor")
    follower.finish(1)


def test_a_revoked_worker_leaves_and_cannot_return(cluster):
    cluster("revoke", "w2")
    cluster.workers["w2"].finish(1)
    wait_until(lambda: cluster.worker_states().get("w2", "lost") == "lost", "it to be dropped")
    cluster.start_worker("w2").finish(1)

    cluster.invite("worker", "w2")
    cluster.start_worker("w2").wait_for(lambda: cluster.worker_states().get("w2") == "inactive", "it joined")


def test_only_a_workers_key_joins_as_a_worker(spate, coordinator):
    for key in (coordinator.admin_key, coordinator.invite("viewer", "visitor")):
        assert "worker" in spate("worker", "--cluster", key, "--dir", "w", status=2).stderr
    assert coordinator.json("workers") == []


def test_key_files_are_private_and_found_through_the_environment(spate, coordinator):
    key = coordinator.invite("admin", "second")
    assert [stat.S_IMODE(path.stat().st_mode) for path in (key, coordinator.admin_key)] == [0o600, 0o600]
    assert spate.json("list", env={"SPATE_CLUSTER": str(key)}) == []
    assert coordinator.json("list", env={"SPATE_CLUSTER": "absent.key"}) == []


def test_invite_destroys_no_file_and_leaves_no_member_without_a_key(spate, coordinator):
    notes, key = spate.write("notes.txt", "mine"), coordinator.invite("viewer", "taken")
    for path, name in ((notes, "new"), (coordinator.admin_key, "new"), (key, "taken")):
        before = path.read_bytes()
        coordinator("invite", "viewer", name, "-o", path, status=2)
        assert path.read_bytes() == before
    assert "absent/new.key" in coordinator("invite", "viewer", "new", "-o", "absent/new.key", status=1).stderr
    coordinator("list", key=coordinator.invite("viewer", "new"))
