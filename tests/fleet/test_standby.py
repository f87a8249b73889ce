"""Failovers, with a real etcd. Their times are printed; `make bench-failover` checks them."""
import base64
import contextlib
import http.client
import http.server
import itertools
import json
import os
import socket
import subprocess
import threading

import pytest

from tests.e2e.certificates import Authority
from tests.e2e.support import BUILD, PATIENCE_S, wait_until
from tests.fleet.etcd import PREFIX, Etcd
from tests.fleet.seaweed import Seaweed
from tests.fleet.standbys import (COORDINATORS, MEMBERS, PORT, TOPOLOGY, WORKERS, Standbys, cut_off,
                                  cut_off_from_etcd, frozen, killed, shut_down)

ALL_PROTOCOLS = 3


def test_a_standby_takes_over_from_a_leader_that_is_killed_or_cut_off(make_hosts, spate):
    hosts = make_hosts(*COORDINATORS, *MEMBERS, *WORKERS, "store")
    store = Seaweed(spate, hosts.addresses["store"], hosts.network.on("store"))
    etcd = Etcd(spate, hosts, MEMBERS).wait()
    cluster = Standbys(hosts, etcd, store.wait().place, store.environment).run_job()
    waiting = cluster.start("wait", "sums")
    for fault, tasks in (killed, 3), (cut_off, 2):
        cluster.fail_over(fault)
        cluster("scale", "sums", "totals", tasks)
    kinds = [event["kind"] for event in cluster.events("sums")]
    assert "take-up" in kinds and "restart" not in kinds
    cluster.assert_exact_results()
    waiting.finish()
    cluster.assert_one_leader_at_a_time()
    assert any(key.endswith(".seg") for key in store.keys())
    secret = json.loads(spate.read("c1/coordinator.key"))["secret_key"].encode()
    assert not any(secret in (change.value or b"") for change in etcd.history())


@contextlib.contextmanager
def senders_to(host):
    """Yields a list of who sends control messages over the host's link, in order, handshakes aside."""
    senders, is_done = [], threading.Event()
    tap = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(ALL_PROTOCOLS))
    tap.bind((f"to-{host}", ALL_PROTOCOLS))
    tap.settimeout(0.1)

    def listen():
        while not is_done.is_set():
            with contextlib.suppress(TimeoutError):
                packet = tap.recv(256)
                if int.from_bytes(packet[20:22], "big") == PORT and b"\x07MESSAGE" in packet:
                    senders.append(socket.inet_ntoa(packet[12:16]))
    listener = threading.Thread(target=listen)
    listener.start()
    try:
        yield senders
    finally:
        is_done.set()
        listener.join()
        tap.close()


@contextlib.contextmanager
def cut_off_and_revoked(cluster, name):
    """The seat is free at once, and the leader cannot know."""
    lease = cluster.etcd.entry("leader")["lease"]
    with cut_off_from_etcd(cluster, name):
        cluster.etcd.ask("lease", "revoke", f"{lease:x}")
        yield


def test_a_leader_that_still_reaches_its_workers_falls_silent_before_the_next_speaks(make_hosts, spate):
    hosts = make_hosts("c1", "c2", "e1", "w1")
    # Without a job, whose records would keep the old leader waiting for etcd and so silence it anyway.
    cluster = Standbys(hosts, Etcd(spate, hosts, ["e1"]).wait()).start_all()
    for fault in cut_off_from_etcd, cut_off_and_revoked:
        with senders_to("w1") as senders:
            wait_until(lambda: senders, "a message from the leader")
            known = len(cluster.terms_followed("w1"))
            name, term = cluster.leader()
            with fault(cluster, name):
                cluster.await_successor(term)
                count = len(senders)
                wait_until(lambda: len(senders) > count + 3, "a few heartbeats")
        leaders = [address.partition(":")[0] for _, address in cluster.terms_followed("w1")[known - 1:]]
        turns = [[address for address, _ in itertools.groupby(order)] for order in (senders, leaders)]
        assert turns[0] == turns[1] and len(turns[0]) > 1
    cluster.assert_one_leader_at_a_time()


def test_a_frozen_leader_wakes_as_a_standby_and_can_lead_again(make_hosts, spate):
    hosts = make_hosts("c1", "c2", "e1", *WORKERS)
    cluster = Standbys(hosts, Etcd(spate, hosts, ["e1"]).wait()).run_job()
    cluster.fail_over(frozen)
    standby = next(name for name in cluster.names if name != cluster.leader()[0])
    cluster.await_line(standby, "stands by")
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((hosts.addresses[standby], PORT))
    cluster.fail_over(cut_off_from_etcd)
    cluster.assert_exact_results()
    cluster.assert_one_leader_at_a_time()


def test_trouble_within_etcd_costs_no_rows(make_hosts, spate):
    hosts = make_hosts("c1", "c2", *MEMBERS, "w1")
    etcd = Etcd(spate, hosts, MEMBERS).wait()
    cluster = Standbys(hosts, etcd).run_job()
    first = etcd.leader()
    with hosts.network.drop(first, [host for host in hosts.addresses if host != first]):
        cluster.wait_for_checkpoint("sums")

    _, term = cluster.leader()
    for member in MEMBERS[:2]:
        etcd.members[member].crash()
    wait_until(lambda: any(f"no longer leads term {term}:" in process.messages()
                           for process in cluster.coordinators.values()), "the leader to step down")
    size = len(spate.read("sums.csv"))
    wait_until(lambda: len(spate.read("sums.csv")) > size, "rows without a leader")
    etcd.start(MEMBERS[0])
    cluster.await_successor(term)
    cluster.wait_for_checkpoint("sums")
    cluster.assert_exact_results()
    cluster.assert_one_leader_at_a_time()


def test_a_running_cluster_moves_from_sqlite_and_its_backup_back(make_hosts, spate):
    hosts = make_hosts("c1", "c2", "e1", "w1")
    cluster = Standbys(hosts, Etcd(spate, hosts, ["e1"]).wait())
    alone = cluster.start_coordinator("c1", flags=())
    cluster.await_line("c1", "is ready")
    cluster.start_workers()
    assert "coordinators" not in json.loads(spate.read("w1.key"))
    cluster.submit(TOPOLOGY)
    cluster.wait_for_checkpoint("sums")
    alone.terminate()
    alone.finish()

    cluster.start_coordinator("c1")
    cluster.await_line("c1", "have moved to etcd")
    cluster.await_line("c1", "leads term")
    cluster.start_standbys()
    cluster.wait_for_checkpoint("sums")
    cluster.fail_over(shut_down)
    assert cluster.events("sums")[0]["kind"] == "start"
    assert len(json.loads(cluster.invite("viewer", "ana").read_text())["coordinators"]) == 2
    cluster.assert_exact_results()

    cluster("backup", "backup")
    for process in cluster.coordinators.values():
        process.end()
    refusal = spate("coordinator", "--dir", "c1", "--listen", "127.0.0.1:1", status=2).stderr
    assert "are in etcd; give --etcd" in refusal
    spate.write("backup/admin.key", "")
    for flags in (), (*cluster.flags, "--etcd-prefix", "/restored/"):
        process = hosts.start_spate("c1", "coordinator", "--dir", "backup", "--listen", cluster.address("c1"),
                                    "--storage", cluster.storage, *flags)
        process.wait_for(lambda: "is ready" in process.messages(), "it was ready")
        for key in "ana.key", "backup/admin.key":
            [restored] = cluster.json("list", key=key)
            assert (restored["name"], restored["state"]) == ("sums", "stopped")
        process.end()


SEALED = """
name: vitals
operators:
  rows: {use: generate, with: {rate: 100, splits: 1, fields: {steps: n}}}
  seal:
    use: encrypt
    from: rows
    with: {key: clinic.key, authority: authority.pub, policy: doctor, fields: {steps: det}}
  open: {use: decrypt, from: seal, with: {key: doctor.key, providers: [clinic.key.pub]}}
  out: {use: write, from: open, with: {path: out.csv}}
"""


def test_policies_outlast_the_move_from_sqlite_and_a_failover(make_hosts, spate):
    spate("keys", "authority", "-o", ".")
    spate("keys", "provider", "clinic", "-o", "clinic.key")
    spate("keys", "consumer", "--authority", ".", "--attributes", "doctor", "-o", "doctor.key")
    hosts = make_hosts("c1", "c2", "e1", "w1")
    cluster = Standbys(hosts, Etcd(spate, hosts, ["e1"]).wait(), flags=("--trust", "w1"))

    def replace_policy(policy):
        cluster.wait_for_more_rows("vitals", "out", 1)
        answer = cluster.json("set", "vitals", "seal", f"policy={policy}", "--key", "clinic.key")
        return answer["changes"][0]["from"]

    alone = cluster.start_coordinator("c1", flags=("--trust", "w1"))
    cluster.await_line("c1", "is ready")
    cluster.start_workers("--snapshot-key", spate.snapshot_key())
    cluster.submit(SEALED)
    assert replace_policy("nurse") == "doctor"
    alone.end()
    leader = cluster.start_coordinator("c1")
    cluster.await_line("c1", "leads term")
    cluster.start_standbys()
    assert replace_policy("surgeon") == "nurse"
    leader.crash()
    cluster.await_line("c2", "leads term")
    assert replace_policy("auditor") == "surgeon"
    cluster("stop", "vitals")
    cluster.submit(SEALED.replace("out.csv", "again.csv"))
    assert replace_policy("clerk") == "auditor"
    cluster("backup", "backup")
    assert b"clerk" in (spate.folder / "backup/policies/vitals/board").read_bytes()


def words_for(name, port, *flags):
    return ["coordinator", "--dir", name, "--listen", f"127.0.0.1:{port}", *flags]


def start_leader(spate, *flags):
    (spate.folder / "shared").mkdir()
    leader = spate.start(*words_for("c1", PORT, "--storage", spate.folder / "shared", *flags))
    leader.wait_for(lambda: "leads term" in leader.messages(), "it led")
    return leader


def test_a_coordinator_that_does_not_fit_the_cluster_is_refused(spate):
    etcd = Etcd(spate).wait()
    start_leader(spate, "--etcd", f"http://127.0.0.1:1,{etcd.urls}")
    shared = ("--etcd", etcd.urls, "--storage", spate.folder / "shared")
    spate.write("c3/coordinator.key", spate.read("c1/coordinator.key"))
    for words, reason in [
            (words_for("c2", 1, "--etcd", etcd.urls), "--etcd needs --storage"),
            (words_for("c2", 1, "--etcd", etcd.urls, "--storage", spate.folder / "typo"), "cannot use the"),
            (words_for("c2", 0, *shared), "a port other than 0"),
            (words_for("c2", 1, *shared), "copy coordinator.key"),
            (words_for("c3", 1, "--etcd", etcd.urls, "--storage", spate.folder), "keeps its checkpoints in"),
            (words_for("c2", 1, "--etcd", "127.0.0.1:2379"), "is not a URL of etcd"),
            (words_for("c2", 1, "--etcd", "http://ann:secret@127.0.0.1"), "cannot hold a user"),
            (words_for("c2", 1, *shared, "--etcd-user", "ann"), "go together"),
            (words_for("c2", 1, "--etcd-lease", "5s"), "need --etcd")]:
        message = spate(*words, status=2).stderr
        assert reason in message and "secret" not in message
    assert not (spate.folder / "c2/coordinator.key").exists()


def test_a_standby_that_is_started_amiss_ends_no_worker(spate):
    etcd = Etcd(spate).wait()
    flags = ("--etcd", etcd.urls, "--etcd-lease", "20s")
    leader = start_leader(spate, *flags)
    storage, admin = ("--storage", spate.folder / "shared"), ("--cluster", "c1/admin.key")
    spate.write("c2/coordinator.key", spate.read("c1/coordinator.key"))

    def start_standby():
        standby = spate.start(*words_for("c2", PORT + 1, *storage, *flags))
        standby.wait_for(lambda: "stands by" in standby.messages(), "it stood by")
        return standby
    standby = start_standby()
    wait_until(lambda: f":{PORT + 1}" in spate.read("c1/admin.key"), "the leader to know of it")
    spate("invite", "worker", "w1", "-o", "w1.key", *admin)
    worker = spate.start("worker", "--cluster", "w1.key", "--dir", "w1")
    worker.wait_for(lambda: "has joined" in worker.messages(), "it joined")
    standby.end()
    assert "give --etcd" in spate(*words_for("c2", PORT + 1, *storage), status=2).stderr
    mistyped = words_for("c2", PORT + 1, *storage, *flags, "--etcd-prefix", "/typo/")
    assert "has served with --etcd-prefix /spate/" in spate(*mistyped, status=2).stderr

    spate.write("lost/coordinator.key", spate.read("c1/coordinator.key"))
    stranger = spate.start(*words_for("lost", PORT + 1))
    worker.wait_for(lambda: "refused its key" in worker.messages(), "the stranger had refused it")
    stranger.end()
    start_standby()
    leader.end()
    worker.wait_for(lambda: worker.messages().count("has joined") == 2, "it had joined the standby")


def test_the_leader_compacts_the_history(spate):
    etcd = Etcd(spate).wait()
    start_leader(spate, "--etcd", etcd.urls, "--etcd-compact", "1s")
    revision = etcd.entry("charter")["create_revision"]
    wait_until(lambda: etcd.ask("get", PREFIX + "charter", "--rev", revision) is None, "a compaction")
    assert b"founder" in base64.b64decode(etcd.entry("charter")["value"])


def serve_with_tls(spate, *flags):
    authority = Authority(spate.folder / "tls")
    client = authority.client
    return Etcd(spate, scheme="https",
                flags=("--cert-file", authority.server.cert, "--key-file", authority.server.key, *flags),
                client_flags=("--cacert", authority.ca, "--cert", client.cert, "--key", client.key)).wait()


def test_etcd_may_ask_for_a_certificate(spate):
    etcd = serve_with_tls(spate, "--client-cert-auth", "--trusted-ca-file", "tls/ca.pem")
    spate.write("settings.yaml", f"etcd: [{etcd.urls}]\netcd_ca: tls/ca.pem\n"
                                 "etcd_cert: tls/client.pem\netcd_key: tls/client.key\n")
    start_leader(spate, "--config", "settings.yaml")


def test_etcd_may_ask_for_a_password_and_forget_its_tokens(spate):
    etcd = serve_with_tls(spate, "--bcrypt-cost", 4)
    for command in ("user add root:root", "user add spate:right", "role add spate",
                    f"role grant-permission spate readwrite {PREFIX} --prefix",
                    "user grant-role spate spate", "auth enable"):
        assert etcd.ask(*command.split()) is not None, command
    etcd.client_flags += ["--user", "root:root"]
    flags = ("--etcd", etcd.urls, "--etcd-ca", "tls/ca.pem", "--etcd-user", "spate", "--etcd-password-file")
    start_leader(spate, *flags, spate.write("right", "right\n"))
    wrong = words_for("c2", 1, "--storage", spate.folder, *flags, spate.write("wrong", "wrong"))
    assert "authentication failed" in spate(*wrong, status=1).stderr
    for command in "user delete spate", "user add spate:right", "user grant-role spate spate":
        assert etcd.ask(*command.split()) is not None, command
    wait_until(lambda: spate("invite", "viewer", "ana", "-o", "ana.key", "--cluster", "c1/admin.key",
                             status=None).returncode == 0, "a write with a new token")


class UnreliableGateway(http.server.BaseHTTPRequestHandler):
    """Loses the answer to every third write, and repeats that write after a later one."""

    def forward(self, body):
        connection = http.client.HTTPConnection("127.0.0.1", 2379, timeout=PATIENCE_S)
        with contextlib.closing(connection):
            connection.request("POST", self.path, body)
            answer = connection.getresponse()
            return answer.status, answer.read()

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status, answer = self.forward(body)
        if b'"MOD"' in body:
            self.server.writes += 1
            if self.server.writes % 3 == 0:
                self.server.late = body
                return
            if self.server.late not in (None, body):
                self.forward(self.server.late)
        with contextlib.suppress(ConnectionError):
            self.send_response_only(status)
            self.end_headers()
            self.wfile.write(answer)


def test_the_store_conforms_though_answers_are_lost_and_writes_come_late(spate):
    Etcd(spate).wait()
    with http.server.HTTPServer(("127.0.0.1", 2381), UnreliableGateway) as gateway:
        gateway.writes, gateway.late = 0, None
        threading.Thread(target=gateway.serve_forever, daemon=True).start()
        result = subprocess.run([BUILD / "tests/fleet/etcd_store"], capture_output=True, text=True,
                                env={**os.environ, "ETCD_URLS": "http://127.0.0.1:2381"})
        gateway.shutdown()
    assert result.returncode == 0, result.stdout + result.stderr
    assert gateway.late
