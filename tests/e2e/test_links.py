"""The links between workers, through a relay that the test can cut."""
import os
import signal
import time

from topologies import numbers_csv, rows_emitted

RELAYED = """\
name: relayed
checkpoint: 100ms
operators:
  source: {use: generate, with: {rate: 2000, fields: {id: n}}}
  out: {use: write, from: source, parallelism: 1, with: {path: ids.csv}}
"""


def test_each_id_is_committed_once_through_three_cuts_and_a_stopped_receiver(spate, coordinator, relay):
    def wait_for_progress():
        assert cluster.worker_of("relayed", "source") != cluster.worker_of("relayed", "out")
        cluster.wait_for_more_rows("relayed", "out")
        cluster.wait_for_checkpoint("relayed")

    cluster = coordinator
    relay.add_workers(cluster, ["w1", "w2"])
    cluster.submit(RELAYED)
    for cuts in (1, 2, 3):
        wait_for_progress()
        relay.cut()
        assert "was cut" in cluster.wait_for_restart("relayed", cuts)["restart_cause"]

    wait_for_progress()
    receiver = [cluster.workers[cluster.worker_of("relayed", "out")].pid, cluster.runner_of("relayed", "out")]
    for pid in receiver:
        os.kill(pid, signal.SIGSTOP)
    time.sleep(20)  # the outage itself, which outlasts the worker timeout
    assert cluster.status("relayed")["state"] == "recovering"
    for pid in reversed(receiver):
        os.kill(pid, signal.SIGCONT)
    cluster.wait_for_restart("relayed", 4)
    cluster.wait_for_more_rows("relayed", "out")

    status = cluster.json("stop", "relayed")
    assert spate.read("ids.csv") == numbers_csv(rows_emitted(status))
    assert status["restarts"] == 4
    assert [process.poll() for process in (cluster.coordinator, *cluster.workers.values())] == [None] * 3
