"""One coordinator, and fifty workers that are real processes."""
from tests.e2e.support import Cluster, wait_until

WORKERS = 50
ROWS = 200_000
KEYS = 5_000

SPREAD = f"""\
name: spread
operators:
  source:
    use: generate
    with: {{count: {ROWS}, fields: {{id: n, bucket: n % {KEYS}}}}}
  totals:
    use: aggregate
    from: source
    key: [bucket]
    parallelism: {WORKERS}
    with: {{compute: {{seen: count(), total: sum(id)}}, emit: end}}
  out:
    use: write
    from: totals
    parallelism: 1
    with: {{path: totals.csv, format: csv}}
"""


def test_fifty_workers_join_and_share_a_job_whose_results_are_exact(spate):
    cluster = Cluster(spate, flags=("--worker-timeout", "1m"))
    for number in range(WORKERS):
        cluster.start_worker(f"w{number}", snapshot_key=False)
    wait_until(lambda: list(cluster.worker_states().values()) == ["inactive"] * WORKERS, "all to join")

    cluster.submit(SPREAD, "--wait")

    status = cluster.status("spread")
    assert (status["state"], status["restarts"]) == ("finished", 0)
    assert {task["worker"] for task in status["operators"]["totals"]["tasks"]} == set(cluster.workers)
    header, *lines = spate.read("totals.csv").splitlines()
    assert header == "bucket,seen,total"
    assert sorted(lines) == sorted(f"{bucket},{ROWS // KEYS},{sum(range(bucket, ROWS, KEYS))}"
                                   for bucket in range(KEYS))
