"""A spool carries an edge site through an outage of what lies beyond it."""
import contextlib
import json
import select
import shutil
import socket
import socketserver
import threading

import pytest

from listeners import Listener, lines_of, post
from support import Cluster, wait_until
from webhooks import Webhook

SPOOL_BYTES = 64 << 10
ROWS_PER_REQUEST = 200


class Sensor:
    """Posts the ids from 0 on."""

    def __init__(self, listener):
        self.listener = listener
        self.count = self.bytes = 0

    def send(self):
        """Returns whether there was room."""
        body = lines_of(range(self.count, self.count + ROWS_PER_REQUEST))
        status = post(self.listener, body).status
        assert status in (200, 429)
        if status == 200:
            self.count += ROWS_PER_REQUEST
            self.bytes += len(body)
        return status == 200

    def fill_the_spool(self):
        before = self.bytes
        while self.send():
            assert self.bytes - before < 2 * SPOOL_BYTES
        assert self.bytes - before > 0.8 * SPOOL_BYTES

    def send_when_it_can(self):
        def is_sent():
            with contextlib.suppress(ConnectionError):
                return self.send()
        wait_until(is_sent, "room in the spool")


def test_it_takes_rows_while_the_service_of_its_sink_is_down_and_through_a_crash(spate):
    with contextlib.closing(Webhook(spate.reserve_port())) as webhook:
        listener = Listener(spate, "http-read", spool_size=SPOOL_BYTES,
                            sink={"use": "http-write", "with": {"url": webhook.url}}).start("--dir", "state")
        sensor = Sensor(listener)
        assert sensor.send()
        listener.wait_for_log("will keep trying")
        sensor.fill_the_spool()
        listener.run.crash()
        listener.start("--dir", "state").wait_for_log("will keep trying")
        webhook.start()
        sensor.send_when_it_can()
        listener.run.wait_for(lambda: len(webhook.rows()) >= sensor.count, "every row")
        listener.stop()
        assert [row["id"] for row in webhook.rows()] == list(range(sensor.count))


class Wire(socketserver.BaseRequestHandler):
    def handle(self):
        with contextlib.suppress(OSError), socket.create_connection(self.server.target) as far:
            other_end = {self.request: far, far: self.request}
            while (data := (end := select.select(list(other_end), [], [])[0][0]).recv(65536)) and \
                    self.server.is_up:
                other_end[end].sendall(data)


class Site:
    """`edge` has the spool, and reaches the coordinator through `uplink`. `centre` has the sink."""

    def __init__(self, spate, uplink):
        self.cluster = cluster = Cluster(spate, flags=("--worker-timeout", "2s"))
        self.uplink = uplink
        uplink.target, uplink.is_up = ("127.0.0.1", int(cluster.address.split(":")[1])), True
        key = cluster.invite("worker", "edge")
        address = "%s:%d" % uplink.server_address
        key.write_text(json.dumps({**json.loads(key.read_text()), "address": address}))
        for name in ("edge", "centre"):
            cluster.start_worker(name)
        wait_until(lambda: len(cluster.worker_states()) == 2, "the workers")
        self.listener = Listener(spate, "http-read", spool_size=SPOOL_BYTES,
                                 source={"place": {"pin": "edge"}}, sink={"place": {"pin": "centre"}})
        cluster("submit", self.listener.path)
        self.sensor = Sensor(self.listener)
        assert self.sensor.send()
        cluster.wait_for_rows("inbox", "out", self.sensor.count)
        cluster.wait_for_checkpoint("inbox")

    def wait_until_it_waits_for(self, worker):
        self.cluster.wait_for_status("inbox", lambda now: worker in (now.get("waiting_for") or ""), "a wait")

    def check_that_nothing_was_lost(self):
        self.sensor.send_when_it_can()
        self.cluster.wait_for_rows("inbox", "out", self.sensor.count)
        self.cluster("stop", "inbox")
        assert self.listener.ids() == list(range(self.sensor.count))


@pytest.fixture
def site(spate):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Wire) as uplink:
        uplink.daemon_threads = True
        threading.Thread(target=uplink.serve_forever, args=(0.02,), daemon=True).start()
        site = Site(spate, uplink)
        yield site
        for worker in site.cluster.workers.values():
            worker.end()
        uplink.shutdown()


def test_it_takes_rows_while_the_coordinator_is_down(site):
    site.cluster.coordinator.crash()
    site.sensor.fill_the_spool()
    site.cluster.start_coordinator()
    site.check_that_nothing_was_lost()
    assert site.cluster.status("inbox")["restarts"] == 0


def test_it_takes_rows_while_its_worker_is_given_up_for_lost(site):
    site.uplink.is_up = False
    site.wait_until_it_waits_for("edge")
    site.sensor.fill_the_spool()
    site.uplink.is_up = True
    site.cluster.wait_for_restart("inbox")
    site.check_that_nothing_was_lost()


def test_it_takes_rows_while_the_topology_waits_for_the_next_worker(site):
    site.cluster.workers["centre"].end()
    site.wait_until_it_waits_for("centre")
    log = site.cluster.coordinator.messages()
    assert log.index("worker centre was shut down") < log.index("recover"), "or it might restart there"
    site.sensor.fill_the_spool()
    site.cluster.start_worker("centre")
    site.cluster.wait_for_restart("inbox")
    site.check_that_nothing_was_lost()


def test_a_lost_spool_is_left_behind_only_when_that_is_accepted(coordinator, spate):
    cluster = coordinator.add_workers(1)
    listener = Listener(spate, "http-read")
    cluster("submit", listener.path)
    assert post(listener, lines_of([0])).status == 200
    cluster.wait_for_rows("inbox", "out", 1)
    cluster.wait_for_checkpoint("inbox")
    cluster.add_workers(1).workers["w1"].end()
    shutil.rmtree(cluster.folder / "w1/spools")
    status = cluster.wait_for_status("inbox", lambda now: now.get("waiting_for"), "a wait")
    assert "'in' needs worker 'w1', which has spools/inbox/in" in status["waiting_for"]
    cluster("resume", "inbox", "--accept-loss")
    assert post(listener, lines_of([1])).status == 200
    wait_until(lambda: listener.ids() == [0, 1], "the next row")
    assert "so messages may be missing" in cluster("logs", "inbox").stdout
