"""The links between workers, through a relay that the test can cut."""
import contextlib
import os
import select
import signal
import socket
import socketserver
import threading
import time

import pytest

from topologies import numbers_csv, rows_emitted

RUNNERS_HOST = "127.0.0.2"
HANDSHAKE_BYTES = 2000  # at most; a cut that early loses no frame

RELAYED = """\
name: relayed
checkpoint: 100ms
operators:
  source: {use: generate, with: {rate: 2000, fields: {id: n}}}
  out: {use: write, from: source, parallelism: 1, with: {path: ids.csv}}
"""


class Link(socketserver.BaseRequestHandler):
    """One connection. libraries/detour.c says how its source address names the runner's port."""

    def handle(self):
        port = int.from_bytes(socket.inet_aton(self.client_address[0])[2:], "big")
        with contextlib.suppress(OSError), socket.create_connection((RUNNERS_HOST, port)) as runner:
            self.forward({self.request: runner, runner: self.request})

    def forward(self, other_end):
        sent = 0
        while True:
            for end in select.select(list(other_end), [], [])[0]:
                data = end.recv(65536)
                has_frames = end is self.request and sent > HANDSHAKE_BYTES
                if not data or (has_frames and self.server.cut_wanted.acquire(blocking=False)):
                    return
                sent += len(data) if end is self.request else 0
                other_end[end].sendall(data)


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Link)
        self.cut_wanted = threading.Semaphore(0)

    def cut(self):
        """Drops the next bytes that a runner sends, and closes their connection."""
        self.cut_wanted.release()


@pytest.fixture
def relay():
    with Relay() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def add_relayed_workers(cluster, relay):
    environment = {"LD_PRELOAD": str(cluster.spate.compile("detour")),
                   "RELAY_PORT": str(relay.server_address[1]),
                   "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}
    cluster.add_workers(2, flags=("--drain-timeout", 0, "--host", RUNNERS_HOST), env=environment)


def test_each_id_is_committed_once_through_three_cuts_and_a_stopped_receiver(spate, coordinator, relay):
    def wait_for_progress():
        assert cluster.worker_of("relayed", "source") != cluster.worker_of("relayed", "out")
        cluster.wait_for_more_rows("relayed", "out")
        cluster.wait_for_checkpoint("relayed")

    cluster = coordinator
    add_relayed_workers(cluster, relay)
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
