"""Scaling and back-pressure, between real processes."""
import time

import pytest

from topologies import ENDLESS, assert_counts_are_whole

KEYS = 101

# One task of `counts` and `work`, which are chained, handles a row in `per_row`.
RUNNING_COUNT = """\
name: running
operators:
  source:
    use: generate
    with:
      {pace}
      fields: {{id: n, bucket: n % {keys}}}
  counts:
    use: aggregate
    from: source
    key: [bucket]
    with:
      compute:
        seen: count()
        latest: last(id)
    {scale}
  work: {{use: delay, from: counts, with: {{per_row: {per_row}}}}}
  out: {{use: write, from: work, with: {{path: counts.csv}}}}
"""

# The delay is chained to the spout, so only more spout tasks make it faster.
SLOW_SPOUT = """\
name: spout
operators:
  source:
    use: generate
    with: {rate: 1000, splits: 6, fields: {id: n}}
    scale: {max: 3, for: 500ms, cooldown: 500ms}
  work: {use: delay, from: source, with: {per_row: 2ms}}
  out: {use: write, from: work, parallelism: 1, with: {path: ids.csv}}
"""

DIAMOND = """\
name: diamond
params: {count: 0, gate: ""}
operators:
  source:
    use: generate
    with:
      count: ${count}
      fields:
        id: n
  free: {use: filter, from: source, parallelism: 1, with: {where: id >= 0}}
  stalled: {use: "./libmine.so:gate", from: source, parallelism: 1, with: {path: "${gate}"}}
  total:
    use: aggregate
    from: [free, stalled]
    with:
      compute:
        rows: count()
        id_sum: sum(id)
      emit: end
  out: {use: write, from: total, with: {path: "-", format: csv}}
"""


def submit_running_count(cluster, pace, per_row, scale=""):
    """It does not end by itself, so whatever is done to it is done in mid-stream."""
    cluster.submit(RUNNING_COUNT.format(keys=KEYS, pace=pace, per_row=per_row, scale=scale))


def stop_and_check_counts(cluster):
    """Every row of the source gave its key's next count, and they reached the file in that order."""
    status = cluster.json("stop", "running")
    assert (status["state"], status["restarts"]) == ("stopped", 0)
    header, *lines = (cluster.spate.folder / "counts.csv").read_text().splitlines()
    assert header == "bucket,seen,latest"
    found = {bucket: [] for bucket in range(KEYS)}
    for line in lines:
        bucket, seen, latest = map(int, line.split(","))
        found[bucket].append((seen, latest))
    rows = status["operators"]["source"]["rows_out"]
    for bucket in found:
        assert found[bucket] == list(enumerate(range(bucket, rows, KEYS), start=1))


def scalings(cluster):
    return [event for event in cluster.events("running") if event["kind"] in ("scale-out", "scale-in")]


@pytest.mark.parametrize("pace, per_row", [("rate: 20000", "1us"), ("", "100us")],
                         ids=["keeping up", "overloaded"])
def test_a_running_count_is_exact_and_in_order_through_rescaling(cluster, pace, per_row):
    submit_running_count(cluster, pace, per_row)
    cluster.wait_for_rows("running", "out", 10 * KEYS)
    for parallelism in (3, 2, 4, 1):
        cluster("scale", "running", "counts", parallelism)
        operators = cluster.status("running")["operators"]
        tasks = operators["counts"]["tasks"]
        assert len({task["worker"] for task in tasks}) == min(parallelism, 3)
        groups = [task["key_groups"] for task in tasks]
        assert (len(groups), sum(groups)) == (parallelism, 256) and min(groups) > 0
        # Rows that the source had not yet made must come through these tasks.
        cluster.wait_for_rows("running", "out", operators["source"]["rows_out"] + 10 * KEYS)

    stop_and_check_counts(cluster)
    steps = [(event["from"], event["to"]) for event in scalings(cluster)]
    assert steps == [(1, 3), (3, 2), (2, 4), (4, 1)]


def test_groups_divide_evenly_where_no_load_tells_them_apart(cluster):
    """With the few keys of the test above, they divide by load as soon as that has been measured."""
    submit_running_count(cluster, "rate: 0.01", "1us")
    for parallelism in (3, 2, 4, 1):
        cluster("scale", "running", "counts", parallelism)
        groups = [task["key_groups"] for task in cluster.status("running")["operators"]["counts"]["tasks"]]
        assert (len(groups), sum(groups)) == (parallelism, 256) and max(groups) - min(groups) <= 1


def test_scaling_goes_as_far_as_there_are_key_groups(cluster):
    cluster.submit("key_groups: 8\n" + ENDLESS)
    cluster.wait_for_rows("endless", "out", 100)
    cluster("scale", "endless", "counts", 8)
    refusal = cluster("scale", "endless", "counts", 9, status=2).stderr
    assert "key_groups" in refusal and " 8" in refusal

    counts = cluster.status("endless")["operators"]["counts"]
    assert [task["key_groups"] for task in counts["tasks"]] == [1] * 8
    cluster.wait_for_rows("endless", "out", counts["rows_in"] + 1000)
    rows = cluster.json("stop", "endless")["operators"]["source"]["rows_out"]
    assert_counts_are_whole(cluster("logs", "endless", "--rows").stdout, rows)


def test_busy_thresholds_scale_out_for_a_surge_and_in_after_it(cluster):
    def wait_for_tasks(count):
        cluster.wait_for_status("running", lambda now: now["operators"]["counts"]["parallelism"] == count,
                                f"{count} tasks")

    thresholds = "scale: {min: 1, max: 3, out: {busy: 0.8}, in: {busy: 0.3}, for: 500ms, cooldown: 500ms}"
    submit_running_count(cluster, "rate: 1500", "2ms", thresholds)
    wait_for_tasks(3)
    cluster("set", "running", "source", "rate=10")
    wait_for_tasks(1)
    stop_and_check_counts(cluster)

    events = scalings(cluster)
    assert (events[0]["kind"], events[0]["from"]) == ("scale-out", 1) and "above 0.80" in events[0]["reason"]
    assert (events[-1]["kind"], events[-1]["to"]) == ("scale-in", 1) and "below 0.30" in events[-1]["reason"]
    assert {event["operator"] for event in events} == {"counts"}


def test_a_spout_scales_out_by_handing_off_splits(spate, cluster):
    def all_emit(status):
        tasks = status["operators"]["work"]["tasks"]
        return len(tasks) == 3 and all(task["rows_in"] >= 100 for task in tasks)

    cluster.submit(SLOW_SPOUT)
    cluster.wait_for_status("spout", all_emit, "three spout tasks that emit")
    status = cluster.json("stop", "spout")
    assert (status["state"], status["restarts"]) == ("stopped", 0)
    first = next(event for event in cluster.events("spout") if event["kind"] == "scale-out")
    assert (first["operator"], first["from"]) == ("source", 1)

    # The splits stop at different rows, but each has no gap, repeat or change of order.
    ids = [int(line) for line in spate.read("ids.csv").splitlines()[1:]]
    assert len(ids) == status["operators"]["source"]["rows_out"]
    for split in range(6):
        own = [n for n in ids if n % 6 == split]
        assert own and own == list(range(split, 6 * len(own), 6))


def test_a_diamond_waits_for_a_stalled_branch_while_status_answers(spate, coordinator, library):
    count, gate = 5_000_000, spate.folder / "open"
    cluster = coordinator.add_workers(2)
    cluster.submit(DIAMOND, "-D", f"count={count}", "-D", f"gate={gate}")
    cluster.wait_for_status(
        "diamond", lambda now: now["operators"]["source"]["tasks"][0]["blocked"] > 0.5, "back-pressure")
    assert cluster.worker_states() == {"w1": "active", "w2": "active"}

    # The stall has to outlast the 10 s after which a silent worker is lost.
    until = time.monotonic() + 11
    while time.monotonic() < until:
        status = cluster.status("diamond")
        assert (status["state"], status["operators"]["stalled"]["rows_out"]) == ("running", 0)
        assert status["operators"]["source"]["rows_out"] < count / 5
        time.sleep(0.2)

    gate.touch()
    assert cluster.json("wait", "diamond")["restarts"] == 0
    assert cluster("logs", "diamond", "--rows").stdout == f"rows,id_sum\n{2 * count},{count * (count - 1)}\n"
