"""Nothing is lost or counted twice when processes die or freeze, or the disk lets the coordinator down."""
import fcntl
import os
import re
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from support import Cluster, descendants, is_running, wait_until
from topologies import NUMBERS, TALLY, assert_tallied_once, numbers_csv, rows_emitted, tallied_ids

QUEUE = """\
name: queue
checkpoint: 1h
operators:
  source: {use: "./libqueue.so:queue", with: {ledger: ledger.txt}}
  out: {use: write, from: source, parallelism: 1, with: {path: "-", format: csv}}
"""

# Writes 20 MB to the log once the file `open` exists.
FLOOD = """\
name: flood
checkpoint: 1h
operators:
  source: {use: generate, with: {count: 50000, fields: {id: n}}}
  gate: {use: "./libmine.so:gate", from: source, with: {path: open}}
  wide: {use: map, from: gate, with: {set: {padding: "'PADDING'"}}}
  out: {use: write, from: wide, with: {path: "-", format: text}}
""".replace("PADDING", "x" * 400)


@pytest.fixture
def impatient(spate):
    """A cluster of three that soon gives a silent worker up."""
    return Cluster(spate, flags=["--worker-timeout", "2s"]).add_workers(3)


def start_tally(cluster, *words):
    """Returns once there is state in a checkpoint."""
    cluster.submit(TALLY, *words)
    cluster.wait_for_rows("tally", "out", 300)
    cluster.wait_for_checkpoint("tally")


def stop_tally(cluster, restarts):
    cluster.wait_for_more_rows("tally", "out")
    status = cluster.json("stop", "tally")
    assert status["restarts"] == restarts
    assert_tallied_once(cluster.spate.read("tally.csv"), rows_emitted(status))


def wait_for_lines(process, name, spate, more=300):
    wanted = spate.read(name).count("\n") + more
    process.wait_for(lambda: spate.read(name).count("\n") >= wanted, f"more rows in {name}")


def segments(folder):
    return sorted(folder.glob("**/*.seg"))


def spoil(path):
    content = bytearray(path.read_bytes())
    content[-1] ^= 1
    path.write_bytes(content)


def test_each_runner_in_turn_is_killed(cluster):
    start_tally(cluster)
    for restarts, operator in enumerate(["counts", "source", "out"], start=1):
        os.kill(cluster.runner_of("tally", operator), signal.SIGKILL)
        assert "SIGKILL" in cluster.wait_for_restart("tally", restarts)["restart_cause"]
        cluster.wait_for_more_rows("tally", "out")

    shown = cluster("status", "tally").stdout
    assert re.search(r"^restarts: +3\nlast restart: .*SIGKILL.*\ncheckpoint: .* old$", shown, re.MULTILINE)
    kinds = [event["kind"] for event in cluster.events("tally") if event["kind"] != "checkpoint"]
    assert kinds == ["start"] + ["recover", "restart"] * 3
    stop_tally(cluster, restarts=3)


def test_the_log_lacks_no_row_after_the_worker_that_wrote_them_is_killed(impatient):
    start_tally(impatient, "-D", "out=-")
    impatient.workers[impatient.worker_of("tally", "out")].crash()
    impatient.wait_for_restart("tally")
    impatient.wait_for_more_rows("tally", "out")
    rows = rows_emitted(impatient.json("stop", "tally"))
    assert set(tallied_ids(impatient("logs", "tally", "--rows").stdout)) == set(range(rows))


def test_the_state_of_a_killed_worker_comes_back_on_another(impatient):
    start_tally(impatient)
    victim = impatient.worker_of("tally", "counts")
    impatient.workers[victim].crash()
    impatient.wait_for_restart("tally")
    assert impatient.worker_of("tally", "counts") != victim
    assert impatient.worker_states()[victim] == "lost"
    stop_tally(impatient, restarts=1)


def test_local_copies_outlive_their_worker_and_go_when_the_topology_ends(impatient):
    start_tally(impatient)
    victim = impatient.worker_of("tally", "counts")
    impatient.workers[victim].crash()
    impatient.wait_for_restart("tally")
    impatient.start_worker(victim)
    wait_until(lambda: impatient.worker_states()[victim] != "lost", "it to join")
    assert segments(impatient.folder / victim / "checkpoints")

    impatient.workers[victim].crash()
    impatient("stop", "tally")
    impatient.start_worker(victim)
    wait_until(lambda: not list(impatient.folder.glob("w*/checkpoints/*")), "the copies to go")


@pytest.mark.parametrize("freezes_runner", [False, True], ids=["worker", "machine"])
def test_an_old_attempt_that_wakes_up_changes_nothing(impatient, freezes_runner):
    start_tally(impatient)
    name, runner = impatient.worker_of("tally", "counts"), impatient.runner_of("tally", "counts")
    impatient.workers[name].send_signal(signal.SIGSTOP)
    if freezes_runner:
        os.kill(runner, signal.SIGSTOP)
    assert name in impatient.wait_for_restart("tally")["restart_cause"]

    os.kill(runner, signal.SIGCONT)
    impatient.wait_for_more_rows("tally", "out")
    impatient.workers[name].send_signal(signal.SIGCONT)
    wait_until(lambda: impatient.worker_states()[name] == "inactive", "it to join again")
    wait_until(lambda: not is_running(runner), "its old runner to end")
    stop_tally(impatient, restarts=1)


def test_a_frozen_runner_is_replaced(impatient):
    start_tally(impatient)
    runner = impatient.runner_of("tally", "out")
    os.kill(runner, signal.SIGSTOP)
    assert "silent" in impatient.wait_for_restart("tally")["restart_cause"]
    assert not is_running(runner)
    stop_tally(impatient, restarts=1)


def wait_for_its_files(cluster, worker):
    status = cluster.wait_for_status("tally", lambda now: "waiting_for" in now, "wait for the worker")
    assert status["state"] == "recovering"
    assert all(part in status["waiting_for"] for part in (f"'{worker}'", "tally.csv", "--accept-loss"))


def test_it_waits_for_the_frozen_worker_that_has_its_file(impatient):
    start_tally(impatient)
    name = impatient.worker_of("tally", "out")
    impatient.workers[name].send_signal(signal.SIGSTOP)
    wait_for_its_files(impatient, name)
    assert re.search(rf"^waiting for: .*'{name}'", impatient("status", "tally").stdout, re.MULTILINE)
    assert f"'{name}'" in impatient("resume", "tally", status=1).stderr

    impatient.workers[name].send_signal(signal.SIGCONT)
    impatient.wait_for_restart("tally")
    assert impatient.worker_of("tally", "out") == name
    stop_tally(impatient, restarts=1)


def test_a_person_can_accept_the_loss_of_a_worker_and_its_file(spate, impatient):
    start_tally(impatient)
    assert "not waiting" in impatient("resume", "tally", "--accept-loss", status=1).stderr
    name = impatient.worker_of("tally", "out")
    impatient.workers[name].crash()
    wait_for_its_files(impatient, name)
    lost = (spate.folder / "tally.csv").rename(spate.folder / "lost.csv")

    impatient("resume", "tally", "--accept-loss")
    assert impatient.worker_of("tally", "out") != name
    impatient.wait_for_more_rows("tally", "out")
    status = impatient.json("stop", "tally")
    first = min(tallied_ids(spate.read("tally.csv")))
    assert 0 < first <= lost.read_text().count("\n") - 1
    assert_tallied_once(spate.read("tally.csv"), rows_emitted(status), first)


def test_rows_flow_while_the_coordinator_is_away_and_it_takes_the_topology_up(spate, cluster):
    start_tally(cluster)
    runners = cluster.pids()[1:]
    for tasks in (3, 2):
        cluster.coordinator.crash()
        wait_for_lines(cluster.workers["w1"], "tally.csv", spate, 1000)
        cluster.start_coordinator()
        cluster.wait_for_checkpoint("tally")
        assert cluster.pids()[1:] == runners
        cluster("scale", "tally", "counts", tasks)
        assert cluster.status("tally")["operators"]["counts"]["parallelism"] == tasks
    stop_tally(cluster, restarts=0)


def test_a_runner_that_dies_while_the_coordinator_is_away_is_recovered(cluster):
    start_tally(cluster)
    runner = cluster.runner_of("tally", "counts")
    cluster.coordinator.crash()
    os.kill(runner, signal.SIGKILL)
    wait_until(lambda: not is_running(runner), "the runner to end")
    cluster.start_coordinator()
    cluster.wait_for_restart("tally")
    stop_tally(cluster, restarts=1)


@pytest.mark.parametrize("every", ["1h", "100ms"], ids=["within a step", "behind a barrier"])
def test_a_restarted_coordinator_finishes_a_rescale(cluster, every):
    cluster.submit(TALLY, "-D", f"every={every}")
    cluster.wait_for_rows("tally", "out", 300)
    downstream = cluster.runner_of("tally", "out")
    os.kill(downstream, signal.SIGSTOP)
    scale = cluster.start("scale", "tally", "counts", 3)
    scale.wait_for(lambda: "Still waiting" in scale.messages(), "it said that it waits")
    scale.crash()
    cluster.coordinator.crash()
    os.kill(downstream, signal.SIGCONT)

    cluster.start_coordinator()
    wait_until(lambda: "scale-out" in [event["kind"] for event in cluster.events("tally")], "the rescale")
    tasks = cluster.status("tally")["operators"]["counts"]["tasks"]
    assert sorted(task["key_groups"] for task in tasks) == [85, 85, 86]
    stop_tally(cluster, restarts=0)


def test_followers_outlast_the_coordinator_and_miss_no_row(spate, cluster):
    submit = cluster.start("submit", spate.write("t.yaml", TALLY), "-D", "out=-", "--wait")
    submit.wait_for(submit.output, "some rows")
    wait, logs = cluster.start("wait", "tally"), cluster.start("logs", "tally", "--follow", "--rows")
    logs.wait_for(logs.output, "some rows")
    cluster.wait_for_more_rows("tally", "out", 3000)
    cluster.coordinator.crash()
    for follower in (submit, wait, logs):
        follower.wait_for(lambda: "still trying" in follower.messages(), "it missed the coordinator")

    cluster.start_coordinator()
    status = cluster.json("stop", "tally")
    assert status["restarts"] == 0
    for follower in (submit, wait, logs):
        follower.finish()
    assert submit.output() == logs.output()
    assert set(tallied_ids(logs.output())) == set(range(rows_emitted(status)))


def test_output_that_outgrows_the_worker_waits_for_the_coordinator(spate, coordinator, library):
    coordinator.add_workers(1).submit(FLOOD)
    counters = Path("/proc", str(coordinator.runner_of("flood", "out")), "io")
    coordinator.coordinator.crash()
    spate.write("open", "")
    wait_until(lambda: int(re.search(r"wchar: (\d+)", counters.read_text())[1]) > 15 << 20, "a backlog")
    coordinator.start_coordinator()
    assert coordinator.json("wait", "flood")["restarts"] == 0
    output = coordinator("logs", "flood", "--rows").stdout
    assert output.replace("\t" + "x" * 400, "").split() == list(map(str, range(50000)))


def test_a_full_disk_keeps_the_last_good_checkpoint_and_the_rows_flowing(cluster):
    start_tally(cluster)
    limits = resource.prlimit(cluster.coordinator.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(cluster.coordinator.pid, resource.RLIMIT_FSIZE, (0, limits[1]))  # every write now fails
    status = cluster.wait_for_status("tally", lambda now: "checkpoint_error" in now, "failed checkpoint")
    assert all(part in status["checkpoint_error"]
               for part in (str(cluster.admin_key.parent), "File too large", "last good one"))
    assert "File too large" in cluster("status", "tally").stdout
    assert "File too large" in cluster("savepoint", "tally", status=1).stderr
    assert "File too large" in cluster.submit(TALLY, "--replace", status=1).stderr
    cluster.wait_for_more_rows("tally", "out")

    os.kill(cluster.runner_of("tally", "counts"), signal.SIGKILL)
    cluster.wait_for_status("tally", lambda now: now["restarts"] == 1, "rollback")
    resource.prlimit(cluster.coordinator.pid, resource.RLIMIT_FSIZE, limits)
    cluster.wait_for_checkpoint("tally")
    assert "checkpoint_error" not in cluster.status("tally")
    stop_tally(cluster, restarts=1)


def test_damaged_local_copies_give_way_to_those_of_the_coordinator(cluster):
    start_tally(cluster)
    cluster("pause", "tally")
    copies = [path for name in cluster.workers for path in segments(cluster.folder / name)]
    assert copies
    for path in copies:
        subprocess.run(["truncate", "--no-create", "--size=-1", path], check=True)  # it may have been pruned
    os.kill(cluster.runner_of("tally", "counts"), signal.SIGKILL)
    cluster.wait_for_status("tally", lambda now: (now["restarts"], now["state"]) == (1, "paused"), "restart")
    cluster("resume", "tally")
    stop_tally(cluster, restarts=1)


def run_tally(spate, ending, *words):
    """Runs it on until some more rows are written, and ends it with this signal."""
    run = spate.start("run", spate.write("t.yaml", TALLY), "--dir", "state", "--json", *words)
    wait_for_lines(run, "tally.csv", spate, 1000)
    run.send_signal(ending)
    run.finish(-ending if ending == signal.SIGKILL else 0)
    return run


def test_run_goes_on_from_its_folder_however_it_ended(spate):
    for ending in (signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGKILL, signal.SIGINT):
        run = run_tally(spate, ending)
        if ending != signal.SIGKILL:
            assert "again with --dir state" in run.messages()
            assert_tallied_once(spate.read("tally.csv"), rows_emitted(run.json()))


def test_run_repeats_no_row_on_standard_output_after_a_stop(spate):
    output = ""
    for _ in range(2):
        run = spate.start("run", spate.write("t.yaml", TALLY), "--dir", "state", "-D", "out=-")
        run.wait_for(lambda: run.output().count("\n") > 300, "some rows")
        run.terminate()
        run.finish()
        output += run.output()
    ids = tallied_ids(output)
    assert sorted(ids) == list(range(len(ids)))


def test_run_does_nothing_once_it_has_finished(spate):
    words = ["run", spate.write("t.yaml", NUMBERS), "--dir", "state"]
    assert spate(*words).stdout == numbers_csv(1000)
    again = spate(*words)
    assert again.stdout == ""
    assert "already finished" in again.stderr and "state" in again.stderr


def test_a_finished_run_leaves_its_file_alone(spate):
    for _ in range(2):
        status = spate.json("run", spate.write("t.yaml", NUMBERS), "--dir", "state", "-D", "out=numbers.csv")
        assert (status["state"], spate.read("numbers.csv")) == ("finished", numbers_csv(1000))


def test_two_runs_cannot_share_a_folder(spate):
    run = spate.start("run", spate.write("t.yaml", TALLY), "--dir", "state")
    wait_for_lines(run, "tally.csv", spate)
    assert "state" in spate("run", "t.yaml", "--dir", "state", status=1).stderr


def test_run_leaves_state_behind_only_when_told_to(spate):
    run_tally(spate, signal.SIGTERM)
    spate.write("renamed.yaml", TALLY.replace("counts", "sums").replace("rate: 2000", "count: 50000"))
    assert "--drop counts" in spate("run", "renamed.yaml", "--dir", "state", status=2).stderr
    assert spate.json("run", "renamed.yaml", "--dir", "state", "--drop", "counts")["state"] == "finished"


def test_a_dropped_sink_adds_to_its_file_and_does_not_say_that_rows_are_missing(spate):
    run_tally(spate, signal.SIGTERM)
    before = spate.read("tally.csv")
    spate.write("ending.yaml", TALLY.replace("rate: 2000", "count: 50000"))
    result = spate("run", "ending.yaml", "--dir", "state", "--drop", "out")
    assert "tally.csv may lack the rows" in result.stderr
    assert spate.read("tally.csv").startswith(before)


def test_a_damaged_manifest_gives_way_to_the_one_before(spate):
    run_tally(spate, signal.SIGTERM)
    latest = max(spate.folder.glob("state/**/*.checkpoint"))
    spoil(latest)
    run = run_tally(spate, signal.SIGTERM)
    assert f"{latest.name} is damaged" in run.messages()
    assert_tallied_once(spate.read("tally.csv"), rows_emitted(run.json()))


def test_damaged_state_is_named_and_never_misread(spate):
    run_tally(spate, signal.SIGTERM)
    files = segments(spate.folder / "state")
    for path in files:
        spoil(path)
    message = spate("run", "t.yaml", "--dir", "state", status=1).stderr
    assert any(f"{path.name} is damaged" in message for path in files)

    for path in filter(Path.exists, files):  # going back to the checkpoint before has removed the latest
        spoil(path)  # which undoes it
    run = run_tally(spate, signal.SIGTERM)
    assert_tallied_once(spate.read("tally.csv"), rows_emitted(run.json()))


def test_an_acking_spout_hears_ack_after_a_checkpoint_and_fail_after_a_rollback(spate, cluster):
    def told(word):
        lines = spate.read("ledger.txt").splitlines()
        return [int(line.split()[1]) for line in lines if line.startswith(word)]

    spate.compile("queue")
    cluster.submit(QUEUE)
    cluster.wait_for_rows("queue", "out", 10)
    assert told("ack") == []
    cluster("pause", "queue")
    acked = len(cluster("logs", "queue", "--rows").stdout.split()) - 1
    wait_until(lambda: told("ack") == list(range(acked)), "the acks")
    cluster("resume", "queue")
    cluster.wait_for_rows("queue", "out", acked + 10)

    os.kill(cluster.runner_of("queue", "out"), signal.SIGKILL)
    cluster.wait_for_restart("queue")
    failed = told("fail")
    assert len(failed) >= 10 and failed == list(range(acked, acked + len(failed)))
    cluster.wait_for_rows("queue", "out", failed[-1] + 10)
    rows = rows_emitted(cluster.json("stop", "queue"))
    assert told("ack") == list(range(rows))
    assert set(cluster("logs", "queue", "--rows").stdout.split()) == {"id", *map(str, range(rows))}
    assert [descendants(worker.pid) for worker in cluster.workers.values()] == [[], [], []]


def test_a_topology_that_ends_on_a_full_disk_goes_on_once_there_is_room(cluster):
    start_tally(cluster)
    limits = resource.prlimit(cluster.coordinator.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(cluster.coordinator.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
    cluster.wait_for_status("tally", lambda now: "checkpoint_error" in now, "failed checkpoint")
    assert "File too large" in cluster("stop", "tally").stderr
    resource.prlimit(cluster.coordinator.pid, resource.RLIMIT_FSIZE, limits)
    wait_until(lambda: cluster.json("list")[0]["state"] == "failed", "the ending to be stored")

    cluster.submit(TALLY, "--from", "tally")
    cluster.wait_for_more_rows("tally", "out")
    cluster("stop", "tally")
    text = cluster.spate.read("tally.csv")
    assert_tallied_once(text, text.count("\n") - 1)


@pytest.mark.parametrize("has_ended", [False, True])
def test_a_submission_in_flight_across_a_restart_takes_effect_once(spate, cluster, has_ended):
    start_tally(cluster)
    cluster("stop", "tally")
    with (spate.folder / "tally.csv").open() as output:
        fcntl.flock(output, fcntl.LOCK_EX)  # which holds the start up
        submitter = cluster.start("submit", spate.write("again.yaml", TALLY), "--from", "tally")
        wait_until(lambda: "waiting for" in cluster("logs", "tally").stdout, "the start to be held up")
        submitter.send_signal(signal.SIGSTOP)
        cluster.coordinator.crash()
        cluster.start_coordinator()
    cluster.wait_for_more_rows("tally", "out")
    if has_ended:
        cluster("stop", "tally")
    submitter.send_signal(signal.SIGCONT)
    submitter.finish()
    assert cluster.status("tally")["state"] == ("stopped" if has_ended else "running")
