"""Checkpoints and savepoints in a shared folder and in S3, also while those are away."""
import os
import re
import shutil
import signal
import stat
import threading
from pathlib import Path

import pytest

from certificates import Authority
from containers import CONTAINER, container_environment
from s3 import SECRET, TOKEN, MockStore, refusal
from support import Cluster, wait_until
from test_applied_plan import BOXED, TWO_NODES, runners_of
from test_sealed_state import MARKER, PROTECTED
from topologies import NUMBERS, TALLY, assert_tallied_once, rows_emitted

BULKY_KEYS = 9000
# Its state is larger than one part. Rows come out only where that state is wrong.
BULKY = f"""\
name: bulky
checkpoint: 1h
operators:
  source: {{use: generate, with: {{rate: 30000, splits: 1, fields: {{id: n, key: n % {BULKY_KEYS}}}}}}}
  wide: {{use: map, from: source, with: {{set: {{text: "'{"x" * 1000}'"}}}}}}
  counts:
    use: aggregate
    from: wide
    key: [key]
    with: {{compute: {{seen: count(), latest: last(id), text: last(text)}}}}
  wrong: {{use: filter, from: counts, with: {{where: "(seen - 1) * {BULKY_KEYS} + key != latest"}}}}
  out: {{use: write, from: wrong, with: {{path: /dev/null, format: csv}}}}
"""


class SharedFolder:
    def __init__(self, path):
        path.mkdir()
        self.place = path

    def files(self):
        return [os.path.join(folder, name) for folder, _, names in os.walk(self.place) for name in names]


@pytest.fixture(autouse=True)
def no_other_store(spate):
    """Without credentials Spate sends nothing, so it can reach only the store that a test names."""
    spate.environment = {name: value for name, value in spate.environment.items()
                         if not name.startswith("AWS_") and not name.lower().endswith("_proxy")}


@pytest.fixture
def folder(spate):
    return SharedFolder(spate.folder / "shared $")


@pytest.fixture
def s3(spate, no_other_store):
    with MockStore() as server:
        spate.environment.update(server.environment)
        yield server
        server.shutdown()
    for process in spate.processes:
        assert SECRET not in process.messages() and TOKEN not in process.messages()


@pytest.fixture(params=["folder", "s3"])
def store(request):
    return request.getfixturevalue(request.param)


def cluster_in(spate, store, name="cluster", workers=1, **options):
    return Cluster(spate, name, flags=["--storage", store.place], **options).add_workers(workers)


def names(store, pattern):
    return {name for name in store.files() if re.search(pattern, name)}


def start_tally(cluster, *words):
    cluster.submit(TALLY, *words)
    cluster.wait_for_rows("tally", "out", 300)
    cluster.wait_for_checkpoint("tally")


def stop_tally(cluster, restarts, output="tally.csv"):
    cluster.wait_for_more_rows("tally", "out")
    status = cluster.json("stop", "tally")
    assert status["restarts"] == restarts
    assert_tallied_once(cluster.spate.read(output), rows_emitted(status))


def kill_runner(cluster, name="tally"):
    """Also takes the worker's copies, so that recovery has to read the storage."""
    runner = cluster.runner_of(name, "counts")
    os.kill(runner, signal.SIGSTOP)
    for copy in cluster.folder.glob("w*/checkpoints/*/*.seg"):
        copy.unlink(missing_ok=True)
    os.kill(runner, signal.SIGKILL)


def wait_for_complaint(cluster, member, pattern):
    return cluster.wait_for_status("tally", lambda status: re.search(pattern, status.get(member, "")), member)


def test_state_outlasts_a_rescale_a_runner_and_the_coordinator_without_passing_through_it(spate, folder):
    cluster = cluster_in(spate, folder, workers=2)
    start_tally(cluster)
    cluster("scale", "tally", "counts", 3)
    cluster.wait_for_checkpoint("tally")
    cluster.coordinator.crash()
    assert not (cluster.folder / "coordinator/checkpoints").exists()
    cluster.start_coordinator()
    cluster.wait_for_checkpoint("tally")
    kill_runner(cluster)
    cluster.wait_for_restart("tally")
    stop_tally(cluster, restarts=1)


def test_what_is_no_longer_needed_goes_but_not_another_clusters(spate, store):
    other = cluster_in(spate, store, "other")
    start_tally(other, "-D", "out=other.csv")
    other("stop", "tally")
    [root] = {name.partition("/checkpoints/")[0] for name in names(store, "/checkpoints/")}

    cluster = cluster_in(spate, store)
    start_tally(cluster)
    early = {name for name in names(store, r"\.(seg|checkpoint)$") if not name.startswith(root)}
    assert early
    wait_until(lambda: not early & set(store.files()), "the early files to go")
    cluster("stop", "tally")
    cluster.submit(NUMBERS.replace("name: numbers", "name: tally"), "--wait")
    wait_until(lambda: all(name.startswith(root) for name in names(store, "/(check|save)points/")),
               "all but the other cluster's to go")
    other.submit(TALLY, "--from", "tally", "-D", "out=later.csv")


def test_savepoints_serve_a_new_version_and_a_cluster_without_storage(spate, folder):
    cluster = cluster_in(spate, folder)
    start_tally(cluster)
    cluster.submit(TALLY, "--replace", "-D", "tasks=2")
    cluster("pause", "tally")
    savepoint = cluster.json("savepoint", "tally")
    cluster("stop", "tally")
    rows = spate.read("tally.csv").count("\n") - 1
    assert_tallied_once(spate.read("tally.csv"), rows)
    assert savepoint["path"].startswith(f"{folder.place}/")

    plain = Cluster(spate, "plain").add_workers(1)
    for heir, origin in ((cluster, savepoint["name"]), (plain, savepoint["path"])):
        output = f"{heir.folder.name}.csv"
        heir.submit(TALLY, "--from", origin, "-D", f"out={output}")
        heir.wait_for_rows("tally", "out", 100)
        more = rows_emitted(heir.json("stop", "tally"))
        assert_tallied_once(spate.read(output), rows + more, first=rows)
    assert "is not a savepoint" in cluster.submit(TALLY, "--from", f"{folder.place}/none", status=2).stderr


def test_a_large_segment_goes_in_parts_to_the_storage_and_back(spate, s3):
    def pass_on(cluster, *words):
        cluster.submit(BULKY, *words)
        cluster.wait_for_rows("bulky", "wrong", BULKY_KEYS)
        assert cluster.json("stop", "bulky")["operators"]["out"]["rows_in"] == 0

    plain, shared = Cluster(spate, "plain").add_workers(1), cluster_in(spate, s3)
    pass_on(plain)
    pass_on(shared, "--from", plain.folder / "coordinator/checkpoints/1")
    assert max(map(len, s3.files().values())) == 8 << 20
    [shelf] = {name.rpartition("/")[0] for name in names(s3, r"\.seg\.1$")}
    pass_on(plain, "--from", f"s3://state/{shelf}")


def test_a_backup_needs_no_storage(spate, s3):
    cluster = cluster_in(spate, s3)
    start_tally(cluster)
    cluster("backup", spate.folder / "copy")
    cluster.coordinator.crash()
    s3.objects.clear()
    cluster.start_coordinator(spate.folder / "copy")
    wait_until(lambda: "from a savepoint" in cluster("events", "tally").stdout, "a start")
    cluster.wait_for_checkpoint("tally")
    assert names(s3, r"\.checkpoint$")


def test_topologies_that_came_after_a_backup_can_be_rescued_from_their_folders(spate, store):
    def submit(name, output, *words):
        cluster.submit(TALLY.replace("name: tally", f"name: {name}"), "-D", f"out={output}", *words)
        cluster.wait_for_more_rows(name, "out", 100)
        return rows_emitted(cluster.json("stop", name))

    cluster = cluster_in(spate, store)
    cluster("backup", spate.folder / "copy")
    rows = {name: submit(name, f"{name}.csv") for name in "ab"}
    cluster.coordinator.crash()
    files = names(store, "/checkpoints/")
    [root] = {name.partition("/checkpoints/")[0] for name in files}
    cluster.start_coordinator(spate.folder / "copy")
    wait_until(lambda: cluster.worker_states().get("w1") not in (None, "lost"), "the worker")
    for name, number in (("b", 2), ("a", 1)):
        shelf = f"{root if root.startswith('/') else 's3://state/' + root}/checkpoints/{number}"
        more = submit(name, "later.csv", "--from", shelf)
        assert_tallied_once(spate.read("later.csv"), rows[name] + more, first=rows[name])
        (spate.folder / "later.csv").unlink()
    assert files <= set(store.files())


def test_checkpoints_follow_when_storage_is_turned_on_and_off(spate, folder):
    cluster = Cluster(spate).add_workers(1)
    start_tally(cluster)
    for restarts, flags in enumerate([("--storage", folder.place), ()], start=1):
        cluster.coordinator.crash()
        cluster.flags = flags
        cluster.start_coordinator()
        assert "checkpoints have moved" in cluster.wait_for_restart("tally", restarts)["restart_cause"]
        cluster.wait_for_checkpoint("tally")
        wait_until(lambda: bool(flags) != any(cluster.folder.glob("coordinator/**/*.seg")), "them to move")
    stop_tally(cluster, restarts=2)


def test_a_place_that_is_gone_holds_up_neither_backups_nor_the_names_of_ended_topologies(spate, s3):
    cluster = cluster_in(spate, s3)
    cluster.submit(NUMBERS, "--wait")
    start_tally(cluster)
    cluster("stop", "tally")
    cluster.coordinator.crash()
    s3.fault = lambda method, key: refusal(404, "NoSuchBucket")
    cluster.flags = ()
    cluster.start_coordinator()
    [warning] = re.findall("Warning: .*", cluster("backup", spate.folder / "copy").stderr)
    assert re.search("/checkpoints/2, is left out: .*NoSuchBucket", warning)
    wait_until(lambda: cluster.worker_states().get("w1") not in (None, "lost"), "the worker")
    assert "NoSuchBucket" in cluster.submit(TALLY, "--from", "tally", status=1).stderr
    cluster.submit(NUMBERS, "--wait")
    cluster.submit(TALLY)


def test_sealed_state_is_sealed_in_the_storage_and_its_board_goes_with_it(spate, keys, s3):
    cluster = cluster_in(spate, s3, trusted=["w1"])
    cluster.submit(PROTECTED)
    cluster.wait_for_rows("visits", "sealed", 100)
    savepoint = cluster.json("savepoint", "visits")["path"]
    cluster("stop", "visits")
    assert names(s3, r"savepoints/.*\.seg$") and names(s3, "savepoints/.*/board$")
    assert not any(MARKER in content for content in s3.files().values())
    cluster.submit(PROTECTED, "--from", savepoint)


# ---- Outages ----

def test_an_outage_delays_checkpoints_and_recovery_and_is_not_damage(spate, s3):
    cluster = cluster_in(spate, s3)
    start_tally(cluster)
    s3.fault = lambda method, key: refusal(503, "SlowDown")
    wait_for_complaint(cluster, "checkpoint_error", "waiting for the storage: .* 503 SlowDown$")
    cluster.wait_for_more_rows("tally", "out")
    assert "cannot use the storage" in cluster.submit(NUMBERS, status=1).stderr

    s3.fault = lambda method, key: key.endswith(".seg") and refusal(404, "NoSuchBucket")
    kill_runner(cluster)
    wait_for_complaint(cluster, "waiting_for", "worker 'w1' is waiting for the storage: .* NoSuchBucket$")
    s3.heal()
    cluster.wait_for_restart("tally")
    stop_tally(cluster, restarts=1)
    assert not any("going back" in event["reason"] for event in cluster.events("tally"))


def test_a_new_coordinator_waits_for_a_folder_that_is_not_mounted_while_rows_flow(spate, folder):
    cluster = cluster_in(spate, folder)
    start_tally(cluster)
    cluster.coordinator.crash()
    away = folder.place.rename(spate.folder / "away")
    folder.place.mkdir()
    cluster.start_coordinator()
    wait_for_complaint(cluster, "checkpoint_error", "the coordinator is waiting .* must be mounted")
    cluster.wait_for_more_rows("tally", "out")
    away.rename(folder.place)  # which fails if anything was written there
    stop_tally(cluster, restarts=0)


def hold_next_manifest(s3):
    """Returns, once a manifest's request hangs, its key and the event that lets it go on."""
    held, release = [], threading.Event()

    def hold(method, key):
        if method == "PUT" and key.endswith(".checkpoint"):
            held.append(key)
            release.wait()
    s3.fault = hold
    return wait_until(lambda: held, "a manifest")[0], release


def test_a_silent_store_holds_up_neither_commands_nor_a_second_stop(spate, s3):
    cluster = cluster_in(spate, s3)
    start_tally(cluster)
    hold_next_manifest(s3)
    cluster.wait_for_more_rows("tally", "out")
    stops = [cluster.start("stop", "tally") for _ in range(2)]
    for stop in stops:
        stop.finish()
    assert "without waiting" in cluster.events("tally")[-1]["reason"]


def test_a_manifest_that_lands_after_a_successor_has_gone_on_is_passed_over(spate, s3):
    cluster = cluster_in(spate, s3)
    cluster.submit(TALLY, "-D", "every=1h")
    cluster.wait_for_more_rows("tally", "out")
    cluster("savepoint", "tally")
    cluster.wait_for_more_rows("tally", "out")
    s3.fault = lambda method, key: key.endswith(".checkpoint") and refusal(503, "SlowDown")
    asker = cluster.start("savepoint", "tally")
    late, release = hold_next_manifest(s3)
    asker.crash()
    runner = cluster.runner_of("tally", "counts")
    cluster.coordinator.crash()
    os.kill(runner, signal.SIGKILL)

    # The successor rolls back, and stores no checkpoint of its own.
    s3.heal()
    cluster.start_coordinator()
    cluster.wait_for_restart("tally")
    cluster.coordinator.crash()
    release.set()
    wait_until(lambda: late in s3.files(), "the late manifest")
    for name in names(s3, r"/checkpoints/.*\.seg$"):
        if name.rpartition("/")[2] not in {saved.rpartition("/")[2] for saved in names(s3, "/savepoints/")}:
            del s3.objects[name]  # those that only it lists
    s3.fault = lambda method, key: method == "PUT" and refusal(503, "SlowDown")
    cluster.start_coordinator()
    kill_runner(cluster)
    assert "going back" not in cluster.wait_for_restart("tally", 2)["restart_cause"]
    s3.heal()
    stop_tally(cluster, restarts=2)


@pytest.mark.parametrize("can_start", [True, False])
def test_a_new_coordinator_completes_a_replacement_or_goes_back(spate, s3, can_start):
    cluster = cluster_in(spate, s3)
    start_tally(cluster)
    cluster("pause", "tally")
    savepoint = cluster.json("savepoint", "tally")["path"]
    rows = spate.read("tally.csv").count("\n") - 1
    cluster("resume", "tally")
    cluster.wait_for_more_rows("tally", "out")
    stocking = threading.Event()

    def refuse_stocking(method, key):
        if method == "PUT" and key.endswith("ffffffff.checkpoint"):
            stocking.set()
            return refusal(503, "SlowDown")
    s3.fault = refuse_stocking
    submitter = cluster.start("submit", spate.write("new.yaml", TALLY), "--replace", "--from", savepoint,
                              "-D", "out=new.csv")
    wait_until(stocking.is_set, "the new version's manifest")
    cluster.coordinator.crash()
    s3.heal()
    if not can_start:
        (spate.folder / "new.csv").mkdir()
    cluster.start_coordinator()
    submitter.finish(0 if can_start else 1)
    cluster.wait_for_more_rows("tally", "out")
    more = rows_emitted(cluster.json("stop", "tally"))
    if can_start:
        assert_tallied_once(spate.read("new.csv"), rows + more, first=rows)
    else:
        assert_tallied_once(spate.read("tally.csv"), spate.read("tally.csv").count("\n") - 1)
        assert "the old version of 'tally' goes on" in submitter.messages()


def test_a_segment_that_is_really_gone_is_damage(spate, s3):
    cluster = cluster_in(spate, s3)
    start_tally(cluster)
    s3.fault = lambda method, key: method == "GET" and key.endswith(".seg") and refusal(404, "NoSuchKey")
    kill_runner(cluster)
    assert re.search("cannot restore .*checkpoint: .*NoSuchKey", cluster("wait", "tally", status=1).stderr)


# ---- Mistakes ----

def test_wrong_credentials_are_named_and_never_shown(spate, s3):
    cluster = Cluster(spate, flags=["--storage", s3.place])
    cluster.add_workers(1, env={"AWS_SECRET_ACCESS_KEY": "not-the-secret"})
    refused = cluster.submit(TALLY, status=1).stderr
    assert re.search("worker 'w1' cannot use the storage: .*403 SignatureDoesNotMatch; check AWS_", refused)
    assert "not-the-secret" not in refused and TOKEN not in refused
    cluster.coordinator.crash()
    cluster.flags = ("--storage", "s3://other-bucket")
    cluster.start_coordinator()
    assert re.search("the coordinator cannot use .*NoSuchBucket", cluster.submit(TALLY, status=1).stderr)


def test_a_worker_with_another_store_is_refused(spate, s3):
    with MockStore() as other:
        cluster = Cluster(spate, flags=["--storage", s3.place]).add_workers(1, env=other.environment)
        assert re.search("worker 'w1' cannot use the storage: cannot see s3://.* the same store",
                         cluster.submit(TALLY, status=1).stderr)
        other.shutdown()
    assert other.files() == {}


def test_a_stores_certificate_must_be_signed_by_the_bundle(spate):
    authority = Authority(spate.folder / "authority")
    with MockStore(authority.server) as server:
        spate.environment.update(server.environment)
        assert "check AWS_CA_BUNDLE" in cluster_in(spate, server, "wary").submit(NUMBERS, status=1).stderr
        spate.environment["AWS_CA_BUNDLE"] = str(authority.ca)
        cluster_in(spate, server).submit(NUMBERS, "--wait")
        server.shutdown()


@pytest.mark.parametrize("place, status, message", [
    ("missing", 2, "missing is not a folder"),
    ("ftp://host/state", 2, "neither an absolute path nor s3://"),
    ("s3://user:hidden@state", 2, "cannot use that address: a bucket's name"),
    ("s3://state", 1, "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY must be set")])
def test_a_bad_place_is_refused_at_the_start(spate, place, status, message):
    assert message in spate("coordinator", "--dir", "own", "--listen", "127.0.0.1:0", "--storage", place,
                            status=status).stderr


def test_a_folder_is_private_unless_it_is_setgid(spate, folder):
    def modes():
        return {stat.S_IMODE(Path(name).stat().st_mode) for name in folder.files()}
    for name, mode, expected in (("private", 0o755, 0o600), ("shared", 0o2770, 0o660)):
        shutil.rmtree(folder.place)
        folder.place.mkdir()
        folder.place.chmod(mode)
        cluster = cluster_in(spate, folder, name)
        cluster.submit(TALLY, "-D", f"out={name}.csv", "-D", "every=1h")
        cluster("savepoint", "tally")
        assert modes() == {expected}
        cluster("stop", "tally")


def test_the_coordinators_own_folder_is_private_even_if_it_is_setgid(spate):
    own = spate.folder / "cluster/coordinator"
    own.mkdir(parents=True)
    own.chmod(0o2775)
    cluster = Cluster(spate).add_workers(1)
    cluster.submit(TALLY, "-D", "every=1h")
    cluster.wait_for_more_rows("tally", "out")
    savepoint = Path(cluster.json("savepoint", "tally")["path"])
    assert {segment.stat().st_nlink > 1 for segment in savepoint.glob("*.seg")} == {True}
    assert not any(path.stat().st_mode & 0o077 for path in (savepoint, *savepoint.iterdir()))


def test_a_container_is_let_through_to_its_shelf_alone(spate, folder, library):
    infrastructure = spate.write("infra.yaml", TWO_NODES % CONTAINER)
    flags = ["--infra", infrastructure, "--plan-time", "1m", "--storage", folder.place]
    cluster = Cluster(spate, flags=flags).add_workers(1, env=container_environment())
    (spate.folder / "out").mkdir()
    cluster.submit(BOXED)
    cluster.wait_for_rows("boxed", "out", 1)
    cluster.wait_for_checkpoint("boxed")
    [root] = Path(f"/proc/{runners_of(cluster, 'w1')['box']}/root/{folder.place}").iterdir()
    assert os.listdir(root) == ["checkpoints"] and "landmark" in os.listdir(root / "checkpoints/1")
