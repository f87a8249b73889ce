"""The commands that start, watch and end topologies on a cluster."""
import json
import re
import signal

from support import Cluster, descendants, is_running, table_of, wait_until
from topologies import BAD_ROWS, ENDLESS, NUMBERS, SUM, SUM_OR_FAIL, assert_counts_are_whole, numbers_csv


def test_submit_wait_prints_rows_then_a_summary(cluster):
    result = cluster.submit(NUMBERS, "--wait", "-D", "count=200000")
    assert result.stdout == numbers_csv(200000)
    assert result.stderr.startswith("numbers finished after ")

    assert [(entry["name"], entry["state"]) for entry in cluster.json("list")] == [("numbers", "finished")]
    assert table_of(cluster("list").stdout)[1][:2] == ["numbers", "finished"]
    assert [event["kind"] for event in cluster.events("numbers")] == ["start", "checkpoint", "finish"]
    assert cluster.json("wait", "numbers")["operators"]["out"]["rows_in"] == 200000


def test_a_name_is_free_again_only_once_its_topology_has_ended(cluster):
    cluster.submit(ENDLESS)
    assert "'endless' is already running" in cluster.submit(ENDLESS, status=1).stderr
    cluster("stop", "endless")
    again = NUMBERS.replace("name: numbers", "name: endless")
    assert cluster.submit(again, "--wait").stdout == numbers_csv(1000)


def test_status_and_workers_describe_a_running_topology(cluster):
    assert set(cluster.worker_states().values()) == {"inactive"}
    assert json.loads(cluster.submit(ENDLESS, "--json").stdout)["state"] == "running"
    status = cluster.wait_for_rows("endless", "out", 100)

    assert status.keys() >= {"name", "state", "restarts", "checkpoint_age_ms", "operators"}
    assert list(status["operators"]) == ["source", "counts", "out"]
    counts = status["operators"]["counts"]
    assert counts.keys() >= {"rows_in", "rows_out", "rejected", "late", "watermark", "backlog"}
    assert (counts["parallelism"], counts["chain"]) == (1, "counts")
    [task] = counts["tasks"]
    assert task.keys() >= {"id", "worker", "busy", "blocked", "state_bytes"}
    assert task["key_groups"] == 256

    busy = {task["worker"] for entry in status["operators"].values() for task in entry["tasks"]}
    assert {name for name, state in cluster.worker_states().items() if state == "active"} == busy
    assert {worker["name"]: worker["pid"] for worker in cluster.json("workers")} == {
        name: process.pid for name, process in cluster.workers.items()}

    rows = table_of(cluster("status", "endless").stdout)
    assert ["state:", "running"] in rows
    assert ["counts", str(task["id"]), task["worker"]] in [row[:3] for row in rows]
    assert [row[0] for row in table_of(cluster("workers").stdout)] == ["NAME", "w1", "w2", "w3"]


def test_scale_then_stop_loses_no_row_and_frees_the_workers(cluster):
    cluster.submit(ENDLESS)
    cluster.wait_for_rows("endless", "out", 100)
    cluster("scale", "endless", "counts", 3)
    assert len(cluster.status("endless")["operators"]["counts"]["tasks"]) == 3
    events = table_of(cluster("events", "endless").stdout)
    assert ["scale-out", "counts", "1 -> 3"] in [row[1:4] for row in events]

    status = cluster.json("stop", "endless")
    assert status["state"] == "stopped"
    output = cluster("logs", "endless", "--rows").stdout
    assert_counts_are_whole(output, status["operators"]["source"]["rows_out"])
    assert cluster.json("wait", "endless")["state"] == cluster.json("stop", "endless")["state"] == "stopped"
    assert set(cluster.worker_states().values()) == {"inactive"}
    assert [descendants(worker.pid) for worker in cluster.workers.values()] == [[], [], []]


def test_mistyped_names_get_a_hint(cluster):
    cluster.submit(ENDLESS)
    for command in ("status", "events", "logs", "stop", "wait"):
        assert "did you mean 'endless'" in cluster(command, "endles", status=2).stderr
    assert "did you mean 'counts'" in cluster("scale", "endless", "count", 2, status=2).stderr


def test_bad_rows_are_counted_and_logged_and_the_job_goes_on(spate, cluster):
    spate.write("values.jsonl", BAD_ROWS)
    result = cluster.submit(SUM, "--wait")
    assert result.stdout == "total\n3\n"
    assert "values.jsonl:2" in result.stderr
    assert re.search(r"^  values .* 2 rejected$", result.stderr, re.MULTILINE)
    assert cluster.status("sum")["operators"]["values"]["rejected"] == 2

    assert "values.jsonl:3" in cluster("logs", "sum").stdout
    lines = [json.loads(line) for line in cluster("logs", "sum", "--json").stdout.splitlines()]
    assert [line["text"] for line in lines if line["kind"] == "row"] == ["total", "3"]
    assert any("values.jsonl:2" in line["text"] for line in lines if line["kind"] == "message")


def test_a_failure_shows_in_every_command(spate, cluster):
    spate.write("values.jsonl", BAD_ROWS)
    assert "values.jsonl:2" in cluster.submit(SUM_OR_FAIL, "--wait", status=1).stderr
    assert "values.jsonl:2" in cluster("wait", "sum", status=1).stderr
    for words in (["status", "sum"], ["events", "sum"], ["list"]):
        assert "values.jsonl:2" in cluster(*words).stdout
    assert cluster.status("sum")["state"] == "failed"


def test_a_bad_file_exits_2_and_no_worker_exits_3(coordinator):
    assert "topology.yaml:5: " in coordinator.submit(NUMBERS.replace("generate", "genrate"), status=2).stderr
    assert coordinator.json("list") == []
    assert "worker" in coordinator.submit(NUMBERS, status=3).stderr


def test_an_input_that_no_worker_has_exits_3(cluster):
    assert "values.jsonl" in cluster.submit(SUM, status=3).stderr


def test_standard_input_is_refused_rather_than_read_as_empty(cluster):
    topology = SUM.replace("path: values.jsonl", 'path: "-", format: jsonl')
    assert "'values' reads standard input" in cluster.submit(topology, input='{"v":1}\n', status=2).stderr
    assert cluster.json("list") == []


def test_the_environment_is_that_of_the_worker(spate, coordinator):
    coordinator.add_workers(1, env={"HOW_MANY": "4"})
    topology = NUMBERS.replace("${count}", "${env:HOW_MANY}")
    assert coordinator.submit(topology, "--wait", env={"HOW_MANY": "9"}).stdout == numbers_csv(4)


def test_followers_can_leave_and_the_topology_runs_on(spate, cluster):
    submit = cluster.start("submit", spate.write("t.yaml", ENDLESS), "--wait")
    submit.wait_for(submit.output, "some rows")
    submit.send_signal(signal.SIGINT)
    submit.finish(1)
    assert "spate stop endless" in submit.messages()
    assert cluster.status("endless")["state"] == "running"

    follower = cluster.start("logs", "endless", "--follow", "--rows")
    follower.wait_for(follower.output, "some rows")
    rows = cluster.json("stop", "endless")["operators"]["source"]["rows_out"]
    follower.finish()
    assert_counts_are_whole(follower.output(), rows)


def test_a_killed_worker_takes_its_runner_along(spate):
    coordinator = Cluster(spate, flags=["--worker-timeout", "2s"])
    coordinator.add_workers(1).submit(ENDLESS)
    worker = coordinator.workers["w1"]
    [runner] = descendants(worker.pid)
    worker.kill()
    wait_until(lambda: not is_running(runner), "the runner to end")
    status = coordinator.wait_for_status("endless", lambda now: "waiting_for" in now, "wait for a worker")
    assert status["state"] == "recovering" and "w1" in status["restart_cause"]
    assert coordinator.worker_states() == {"w1": "lost"}
    assert coordinator.json("stop", "endless")["state"] == "stopped"


def test_members_and_history_outlast_the_coordinator(cluster):
    cluster.submit(NUMBERS, "--wait")
    cluster.coordinator.terminate()
    cluster.coordinator.finish()
    assert cluster.address in cluster("list", status=1).stderr

    cluster.start_coordinator()
    wait_until(lambda: set(cluster.worker_states().values()) == {"inactive"}, "the workers to return")
    assert cluster.status("numbers")["state"] == "finished"
    assert cluster("logs", "numbers").stdout == numbers_csv(1000)
    assert cluster.submit(NUMBERS, "--wait", "-D", "count=2").stdout == numbers_csv(2)


def test_a_folder_or_a_port_in_use_is_refused(spate, coordinator):
    folder = coordinator.admin_key.parent
    assert str(folder) in spate("coordinator", "--dir", folder, "--listen", "127.0.0.1:0", status=1).stderr
    result = spate("coordinator", "--dir", "other", "--listen", coordinator.address, status=1)
    assert coordinator.address in result.stderr
    assert coordinator.json("list") == []
