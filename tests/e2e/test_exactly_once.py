"""Files and folders across crashes of real processes, and what `check` promises of them."""
import json
import os
import resource
import shutil
import signal
from pathlib import Path

import pytest

from support import Cluster, descendants, is_running, wait_until

ROWS = 30_000
EXPECTED = list(range(ROWS))


def copying(read="in.csv", write="out.csv", rate=3000, shared=False, **top):
    return json.dumps({"name": "copy", "checkpoint": "30ms", **top, "operators": {
        "rows": {"use": "read", "with": {"path": read, "format": "csv", "fields": {"n": "int"}, "rate": rate,
                                         "shared": shared}},
        "out": {"use": "write", "from": "rows", "with": {"path": write, "shared": shared}}}})


def csv_of(numbers):
    return "n\n" + "".join(f"{number}\n" for number in numbers)


def numbers_in(path):
    """The whole lines of a file, or of a folder's parts in the order of their names."""
    files = sorted(path.glob("part-*")) if path.is_dir() else [path] if path.exists() else []
    return [int(line) for file in files for line in file.read_text().split("\n")[1:-1]]


def snapshot(path):
    return {file: file.read_bytes() for file in [path, *path.rglob("*")] if file.is_file()}


def has_open(pid, path):
    try:
        return any(os.readlink(link) == str(path) for link in Path(f"/proc/{pid}/fd").iterdir())
    except FileNotFoundError:  # one was closed meanwhile
        return is_running(pid)


def resume(spate, status=0, state="state", **settings):
    topology = spate.write("t.yaml", copying(rate=1e9, **settings))
    return spate("run", topology, "--dir", state, status=status)


def interrupt(spate, rows, how=signal.SIGTERM, **settings):
    """Runs until the output has that many more rows. SIGTERM leaves it at a checkpoint."""
    output = spate.folder / settings.get("write", "out.csv")
    rows += len(numbers_in(output))
    process = spate.start("run", spate.write("t.yaml", copying(**settings)), "--dir", "state")
    process.wait_for(lambda: len(numbers_in(output)) >= rows, f"{rows} rows")
    process.send_signal(how)
    process.wait()
    assert len(numbers_in(output)) < ROWS
    return output


@pytest.fixture(autouse=True)
def source(spate):
    return spate.write("in.csv", csv_of(EXPECTED))


@pytest.mark.parametrize("write", ["out.csv", "out/"])
def test_kill_9_loses_and_repeats_nothing(spate, write):
    for rows in (1, 200, 400, 50):
        output = interrupt(spate, rows, signal.SIGKILL, write=write)
    resume(spate, write=write)
    assert numbers_in(output) == EXPECTED
    assert not (output / ".pending").exists()


@pytest.mark.parametrize("write", ["out.csv", "out/"])
def test_an_attempt_that_starts_after_a_later_one_changes_nothing(spate, write):
    interrupt(spate, 100, write=write)
    shutil.copytree(spate.folder / "state", spate.folder / "stale")
    output = interrupt(spate, 100, write=write)
    resume(spate, write=write)
    before = snapshot(output)
    assert "alone, since attempt" in resume(spate, status=1, state="stale", write=write).stderr
    assert snapshot(output) == before


@pytest.mark.parametrize("write", ["out.csv", "out/"])
def test_a_frozen_runner_changes_nothing_when_it_wakes(spate, write):
    cluster, output = Cluster(spate, flags=["--worker-timeout", "2s"]).add_workers(1), spate.folder / write
    cluster.submit(copying(write=write, shared=True, rate=15_000))
    wait_until(lambda: len(numbers_in(output)) > 100, "the first rows")
    worker = cluster.workers["w1"]
    [runner] = descendants(worker.pid)
    worker.send_signal(signal.SIGSTOP)
    os.kill(runner, signal.SIGSTOP)
    cluster.add_workers(1)
    if write == "out/":
        cluster("wait", "copy")
        before = snapshot(output)
        os.kill(runner, signal.SIGCONT)
        wait_until(lambda: not has_open(runner, spate.folder / "in.csv"), "the old attempt's end")
        assert snapshot(output) == before
    else:
        wait_until(lambda: "waiting for" in cluster("logs", "copy").stdout, "the wait for the lock")
        size = output.stat().st_size
        os.kill(runner, signal.SIGCONT)
        wait_until(lambda: output.stat().st_size > size, "the old attempt's rows")
    worker.send_signal(signal.SIGCONT)
    cluster("wait", "copy")
    assert numbers_in(output) == EXPECTED


def test_a_recovery_waits_for_the_lock_of_a_frozen_attempt(spate):
    output = interrupt(spate, 100)
    rows = len(numbers_in(output))
    frozen = spate.start("run", spate.write("t.yaml", copying()), "--dir", "state")
    frozen.wait_for(lambda: len(numbers_in(output)) > rows, "more rows")
    frozen.send_signal(signal.SIGSTOP)
    shutil.copytree(spate.folder / "state", spate.folder / "next")
    successor = spate.start("run", spate.write("fast.yaml", copying(rate=1e9)), "--dir", "next")
    successor.wait_for(lambda: "waiting for" in successor.messages(), "it waited")
    frozen.send_signal(signal.SIGCONT)
    frozen.terminate()
    successor.finish()
    assert successor.messages().count("waiting for") == 1
    assert numbers_in(output) == EXPECTED


def test_a_full_disk_is_explained_and_the_run_goes_on_once_there_is_room(spate):
    rows, limit = range(300_000), 1 << 20
    spate.write("in.csv", csv_of(rows))
    topology = spate.write("t.yaml", copying(rate=1e6, restart={"limit": 2, "backoff": "1ms"}))
    result = spate("run", topology, "--dir", "state", status=1,
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    assert "out.csv: File too large" in result.stderr
    resume(spate)
    assert numbers_in(spate.folder / "out.csv") == list(rows)


def replace_by_longer_copy(path):
    path.with_name("copy").write_text(path.read_text() + "kept\n")
    path.with_name("copy").replace(path)


@pytest.mark.parametrize("harm, message", [
    (lambda path: path.unlink(), "is gone"),
    (lambda path: path.write_text("n\n"), "it is shorter now"),
    (lambda path: path.write_text("someone's notes\n" * ROWS), "it holds other bytes now"),
    (replace_by_longer_copy, "it has been replaced")])
def test_an_output_that_has_changed_is_left_alone(spate, harm, message):
    output = interrupt(spate, 100)
    original = output.read_text()
    harm(output)
    before = snapshot(output)
    assert message in resume(spate, status=1).stderr
    assert snapshot(output) == before
    spate.write("backup", original).replace(output)
    interrupt(spate, 100, signal.SIGKILL, checkpoint="1h")
    resume(spate)
    assert numbers_in(output) == EXPECTED


def test_another_path_is_appended_to_once(spate):
    first = numbers_in(interrupt(spate, 100))
    spate.write("other.csv", "n\n-1")
    output = interrupt(spate, 100, signal.SIGKILL, write="other.csv", checkpoint="1h")
    resume(spate, write="other.csv")
    assert first + numbers_in(output)[1:] == EXPECTED and numbers_in(output)[0] == -1


@pytest.mark.parametrize("write", ["out.csv", "out/"])
def test_an_upgrade_appends_in_order_and_an_old_savepoint_cuts_nothing(coordinator, write):
    cluster, output = coordinator.add_workers(1), coordinator.spate.folder / write
    cluster.submit(copying(write=write, rate=500))
    wait_until(lambda: numbers_in(output), "the first rows")
    savepoint = cluster("savepoint", "copy").stdout.split()[-1]
    cluster.submit(copying(write=write, rate=1e9), "--replace")
    cluster("wait", "copy")
    assert numbers_in(output) == EXPECTED
    cluster.submit(copying(write=write, rate=1e9), "--from", savepoint, "--wait")
    again = numbers_in(output)[ROWS:]
    assert again[0] > 0 and numbers_in(output) == EXPECTED + EXPECTED[again[0]:]


@pytest.mark.parametrize("harm, message", [
    (lambda path: path.unlink(), "No such file"),
    (lambda path: path.write_text(csv_of(range(ROWS - 1))), "it is shorter than it was"),
    (lambda path: path.write_text(csv_of(range(1, 2 * ROWS))), "it holds other bytes")])
def test_an_input_that_has_changed_is_not_misread(spate, source, harm, message):
    spate.write("in2.csv", "n\n")
    output = interrupt(spate, 100, read="in*.csv")
    harm(source)
    error = resume(spate, status=1, read="in*.csv", restart={"limit": 0}).stderr
    assert "in.csv" in error and message in error
    source.write_text(csv_of(range(ROWS + 5)))
    resume(spate, read="in*.csv")
    assert numbers_in(output) == list(range(ROWS + 5))


def test_files_that_were_finished_may_go_and_new_ones_are_read(spate):
    gone, changed = spate.write("in-a.csv", csv_of([-3])), spate.write("in-b.csv", csv_of([-2]))
    output = interrupt(spate, 100, read="in*.csv")
    gone.unlink()
    changed.write_text(csv_of([-9]))
    spate.write("in2.csv", csv_of([-1]))
    log = resume(spate, read="in*.csv").stderr
    assert "in-b.csv has changed since it was read to its end" in log and "in2.csv is new" in log
    assert numbers_in(output) == [-3, -2, *EXPECTED, -1]


def test_a_file_that_the_path_now_leaves_out_is_reported(spate):
    first = numbers_in(interrupt(spate, 100))
    spate.write("next.csv", csv_of([-1]))
    assert f"in.csv is not read beyond line {len(first) + 1}" in resume(spate, read="next.csv").stderr
    assert numbers_in(spate.folder / "out.csv") == first + [-1]


def test_an_input_that_is_cut_in_mid_read_fails(spate, source):
    process = spate.start("run", spate.write("t.yaml", copying(rate=15_000)))
    process.wait_for(lambda: numbers_in(spate.folder / "out.csv"), "the first rows")
    source.write_text("")
    process.finish(1)
    assert "in.csv was cut or rewritten while it was being read" in process.messages()


def test_standard_input_goes_on_with_a_warning_and_standard_output_has_one_header(spate):
    topology = spate.write("t.yaml", copying(read="-", write="-"))
    reading, writing = os.pipe()
    first = spate.start("run", topology, "--dir", "state", stdin=reading)
    os.write(writing, b"n\n1\n")
    first.wait_for(lambda: first.output() == "n\n1\n", "the row")
    first.end()
    os.close(reading)
    os.close(writing)
    second = spate("run", topology, "--dir", "state", input="n\n2\n")
    assert second.stdout == "2\n" and "stdin cannot be rewound" in second.stderr


def test_changed_aggregates_are_refused(spate):
    def summing(compute):
        topology = json.loads(copying())
        topology["operators"]["total"] = {"use": "aggregate", "from": "rows", "with": {"compute": compute}}
        return spate.write("t.yaml", json.dumps(topology))
    process = spate.start("run", summing({"a": "min(n)", "b": "max(n)"}), "--dir", "state")
    process.wait_for(lambda: numbers_in(spate.folder / "out.csv"), "the first rows")
    process.end()
    for compute in ({"a": "max(n)", "b": "max(n)"}, {"b": "min(n)", "a": "max(n)"}):
        result = spate("run", summing(compute), "--dir", "state", status=None)
        assert result.returncode != 0 and "'total'" in result.stderr and "a: min(int)" in result.stderr


def test_an_error_that_would_come_again_is_not_retried(coordinator, source):
    cluster = coordinator.add_workers(1)
    source.write_text("m\n1\n")
    assert "no column is named 'n'" in cluster.submit(copying(), "--wait", status=1).stderr
    assert cluster.status("copy")["restarts"] == 0


@pytest.mark.parametrize("settings, spout, sink", [
    ({}, "exactly-once", "exactly-once"),
    ({"write": "out/"}, "exactly-once", "exactly-once"),
    ({"write": "out/", "checkpoint": "off"}, "exactly-once", "at-least-once"),
    ({"read": "-", "write": "-"}, "at-most-once", "at-least-once"),
    ({"read": "fifo", "write": "/dev/null"}, "at-most-once", "at-least-once")])
def test_check_shows_guarantees_and_warns_of_loss(spate, settings, spout, sink):
    os.mkfifo(spate.folder / "fifo")
    topology = spate.write("t.yaml", copying(**settings))
    operators = spate.json("check", topology)["operators"]
    assert (operators["rows"]["guarantee"], operators["out"]["guarantee"]) == (spout, sink)
    result = spate("check", topology)
    assert [line.split()[:2] for line in result.stdout.splitlines()[-2:]] == [["rows", spout], ["out", sink]]
    assert ("'rows' cannot replay" in result.stderr) == (spout == "at-most-once")
