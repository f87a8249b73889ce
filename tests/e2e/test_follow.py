"""`read` with `follow` and `reload`, and with a large file divided among tasks."""
import json
import os
import signal
from pathlib import Path

import pytest

from support import process_fields


def copying(read, **keys):
    return json.dumps({"name": "copy", "checkpoint": "50ms", "restart": {"backoff": "1ms"}, "operators": {
        "rows": {"use": "read", "with": {"fields": {"n": "int"}, **read}, **keys},
        "out": {"use": "write", "from": "rows", "with": {"path": "out.txt"}},
        "bad": {"use": "write", "from": "rows.rejected", "with": {"path": "bad.txt"}}}})


def follow(spate, path="in.csv"):
    return spate.start("run", spate.write("t.yaml", copying({"path": path, "follow": True})), "--dir", "run")


def lines(numbers):
    return "".join(f"{number}\n" for number in numbers)


def append(spate, name, text):
    with (spate.folder / name).open("a") as file:
        file.write(text)


def copied(spate):
    return [int(line) for line in spate.read("out.txt").split("\n")[:-1]]


def expect(spate, process, numbers):
    process.wait_for(lambda: len(copied(spate)) >= len(numbers), f"{len(numbers)} rows")
    assert copied(spate) == list(numbers)


def stop(process):
    process.terminate()
    process.finish()


def freeze(process):
    process.send_signal(signal.SIGSTOP)
    tasks = Path(f"/proc/{process.pid}/task")
    process.wait_for(lambda: all(process_fields(task.name)[0] == "T" for task in tasks.iterdir()), "it stood")


@pytest.mark.parametrize("in_place", [True, False])
def test_a_followed_csv_is_replaced_under_the_same_header_while_stopped(spate, in_place):
    path = spate.write("in.csv", "n\n" + lines(range(100)))
    process = follow(spate)
    expect(spate, process, range(100))
    stop(process)
    spate.write("in.csv" if in_place else "new", "n\n" + lines(range(100, 250))).replace(path)
    process = follow(spate)
    expect(spate, process, range(250))
    stop(process)
    assert len(copied(spate)) == 250


def test_a_file_that_went_while_nothing_followed_it_is_warned_of(spate):
    path = spate.write("in.csv", "n\n" + lines(range(3)))
    process = follow(spate, "*.csv")
    expect(spate, process, range(3))
    stop(process)
    path.unlink()
    process = follow(spate, "*.csv")
    process.wait_for(lambda: "in.csv is gone, and was not read beyond line 4" in process.messages(),
                     "a warning")


def test_following_through_a_rename_a_truncation_and_half_a_line(spate):
    path = spate.write("in.csv", "n\n" + lines(range(5)))
    process = follow(spate)
    expect(spate, process, range(5))

    freeze(process)
    append(spate, "in.csv", lines(range(5, 15)))
    path.rename(spate.folder / "in.csv.1")
    spate.write("in.csv", "n\n" + lines(range(15, 20)))
    process.send_signal(signal.SIGCONT)
    expect(spate, process, range(20))
    assert "warning" not in process.messages()

    freeze(process)
    spate.write("in.csv", "n\n" + lines(range(20, 100)))
    process.send_signal(signal.SIGCONT)
    expect(spate, process, range(100))
    assert "warning: " in process.messages() and "in.csv was truncated" in process.messages()

    append(spate, "in.csv", "100\n10")
    expect(spate, process, range(101))
    stop(process)
    process = follow(spate)
    append(spate, "in.csv", "1\n")
    expect(spate, process, range(102))
    assert spate.read("bad.txt") == ""


def test_a_cluster_follows_new_files_through_a_crash_and_a_rescale(coordinator):
    cluster, spate = coordinator.add_workers(1), coordinator.spate
    (spate.folder / "in").mkdir()
    cluster.submit(copying({"path": "in/*.csv", "follow": True}))
    for file in range(4):
        spate.write(f"in/{file}.csv", "n\n" + lines(range(file * 10, file * 10 + 10)))
    cluster.wait_for_rows("copy", "out", 40)
    cluster("scale", "copy", "rows", 3)
    cluster.wait_for_checkpoint("copy")
    append(spate, "in/2.csv", lines(range(40, 50)))
    (spate.folder / "in/2.csv").rename(spate.folder / "in/2.old")
    spate.write("in/2.csv", "n\n" + lines(range(50, 60)))
    os.kill(cluster.runner_of("copy", "rows"), signal.SIGKILL)
    cluster.wait_for_restart("copy")
    cluster.wait_for_rows("copy", "out", 60)
    cluster("stop", "copy")
    assert sorted(copied(spate)) == list(range(60))


def enriching(**table):
    return json.dumps({"name": "enrich", "operators": {
        "asks": {"use": "read", "with": {"path": "asks.csv", "fields": {"k": "int"}, "follow": True}},
        "table": {"use": "read", "with": {"path": "table.csv", "fields": {"k": "int", "n": "int"}, **table}},
        "both": {"use": "join", "from": ["asks", "table"], "key": "k", "parallelism": 2,
                 "with": {"table": "table", "kind": "left"}},
        "found": {"use": "map", "from": "both", "with": {"set": {"n": "coalesce(n, -1)"}, "keep": ["n"]}},
        "out": {"use": "write", "from": "found", "with": {"path": "out.txt"}}}})


@pytest.mark.parametrize("table", [{}, {"reload": True}, {"follow": True}])
def test_a_stream_is_enriched_from_a_csv_table_that_is_slow_to_read(spate, table):
    spate.write("table.csv", "k,n\n" + "".join(f"{key},{key}\n" for key in range(100)))
    spate.write("asks.csv", "k\n" + lines(reversed(range(100))))
    process = spate.start("run", spate.write("t.yaml", enriching(rate=400, **table)))
    process.wait_for(lambda: len(copied(spate)) >= 100, "every row")
    assert sorted(copied(spate)) == list(range(100))


def test_a_reloaded_table_changes_and_loses_rows(spate):
    table = spate.write("table.csv", "k,n\n1,10\n2,20\n")
    spate.write("asks.csv", "k\n2\n")
    process = spate.start("run", spate.write("t.yaml", enriching(reload="10ms")))
    expect(spate, process, [20])
    spate.write("new", "k,n\n1,11\n").replace(table)

    def has_answered(key, answer):
        append(spate, "asks.csv", f"{key}\n")
        return answer in copied(spate)
    process.wait_for(lambda: has_answered(2, -1), "the row had gone")
    process.wait_for(lambda: has_answered(1, 11), "the new value")
    assert set(copied(spate)) == {20, -1, 11}


def test_a_large_file_is_divided_among_tasks(spate):
    rows = 300000
    spate.write("in.csv", "note,n\n" + "".join(f'"1,2\n3,{"4" * 20}",{n}\n' for n in range(rows)) + "a,b\n")
    os.utime(spate.folder / "in.csv", (1000, 1000))
    status = spate.json("run", spate.write("t.yaml", copying({"path": "in.csv"}, parallelism=2)))
    assert sorted(copied(spate)) == list(range(rows))
    assert [task["tuples"]["rows"] > 0 for task in status["operators"]["rows"]["tasks"]] == [True, True]
    assert f"in.csv:{2 * rows + 2}\t" in spate.read("bad.txt")


@pytest.mark.parametrize("read, keys, message", [
    ({"follow": True, "reload": True}, {}, "choose `follow` for a file that grows"),
    ({"reload": "often"}, {}, "'often' is not true, false or a duration"),
    ({"path": "-", "format": "csv", "follow": True}, {}, "`follow` needs files"),
    ({"follow": True}, {"parallelism": 2}, "it follows one file"),
    ({"fields": {"n": "time"}}, {"parallelism": 2, "time": {"field": "n"}}, "it reads one file"),
])
def test_ways_of_reading_that_do_not_fit_are_refused(spate, read, keys, message):
    topology = spate.write("t.yaml", copying({"path": "in.csv", **read}, **keys))
    assert message in spate("check", topology, status=2).stderr
