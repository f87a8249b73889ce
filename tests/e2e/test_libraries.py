"""Operators that users write in C."""
from topologies import ENDLESS, assert_counts_are_whole

COUNTING = ENDLESS.replace("use: aggregate", "use: ./libmine.so:count").replace(
    "    with: {compute: {seen: count()}}\n", "")

CRASHING = """\
name: crashing
operators:
  source: {use: generate, with: {count: 1000, fields: {id: n}}}
  fragile: {use: "./libmine.so:crash", from: source}
  out: {use: discard, from: fragile}
"""


def test_a_library_is_shipped_even_to_a_worker_that_joins_later(coordinator, library):
    coordinator.add_workers(1).submit(COUNTING)
    library.unlink()
    coordinator.wait_for_rows("endless", "out", 100)
    coordinator.add_workers(1)
    coordinator("scale", "endless", "counts", 2)

    counts = coordinator.status("endless")["operators"]["counts"]
    assert {task["worker"] for task in counts["tasks"]} == {"w1", "w2"}
    coordinator.wait_for_rows("endless", "out", counts["rows_in"] + 1000)
    rows = coordinator.json("stop", "endless")["operators"]["source"]["rows_out"]
    assert_counts_are_whole(coordinator("logs", "endless", "--rows").stdout, rows)


def test_run_loads_a_library(spate, library):
    topology = spate.write("t.yaml", COUNTING.replace("rate: 2000", "count: 300"))
    assert_counts_are_whole(spate("run", topology).stdout, 300)


def test_a_bolt_that_always_crashes_fails_its_own_topology_in_the_end_and_no_other(coordinator, library):
    cluster = coordinator.add_workers(3, env={"ASAN_OPTIONS": "handle_segv=0"})  # this crash is no finding
    cluster.submit(ENDLESS)
    last_line = cluster.submit(CRASHING, "--wait", status=1).stderr.splitlines()[-1]
    assert "fragile" in last_line and "SIGSEGV" in last_line
    status = cluster.status("crashing")
    assert (status["state"], status["restarts"]) == ("failed", 5)
    assert [event["kind"] for event in cluster.events("crashing")].count("recover") == 5
    assert "fragile" in status["error"] and "SIGSEGV" in status["error"]

    cluster.wait_for_rows("endless", "out", cluster.status("endless")["operators"]["out"]["rows_in"] + 1000)
    assert cluster.status("endless")["restarts"] == 0
    assert "lost" not in cluster.worker_states().values()


def test_a_crash_under_run_names_the_operator(spate, library):
    result = spate("run", spate.write("t.yaml", CRASHING), status=None)
    assert result.returncode != 0
    assert "fragile" in result.stderr and "SIGSEGV" in result.stderr


def test_a_missing_library_or_operator_is_a_bad_file(spate, coordinator, library):
    assert "cuont" in coordinator.submit(COUNTING.replace(":count", ":cuont"), status=2).stderr
    library.unlink()
    assert "libmine.so" in coordinator.submit(COUNTING, status=2).stderr
