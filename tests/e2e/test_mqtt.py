"""`mqtt-read` and `mqtt-write` against Mosquitto."""
import json
import os
import signal

import pytest

from certificates import Authority
from mosquitto import Mosquitto
from support import Cluster, descendants, is_running, wait_until

PASSWORD = "hunter2-of-mqtt"


@pytest.fixture
def broker(spate):
    """Not yet started."""
    server = Mosquitto(spate)
    yield server
    server.crash()


def topology(checkpoint="100ms", **operators):
    return json.dumps({"name": "t", "checkpoint": checkpoint, "operators": operators}, default=str)


def reader(server, **options):
    return {"use": "mqtt-read",
            "with": {"broker": server.address, "topic": "ids", "fields": {"id": "int"}, **options}}


def writer(server, **options):
    topic = {} if "topic_field" in options else {"topic": "ids"}
    return {"use": "mqtt-write", "from": "numbers", "with": {"broker": server.address, **topic, **options}}


def numbers(count, rate=1000000, **fields):
    return {"use": "generate",
            "with": {"count": count, "rate": rate, "splits": 1, "fields": {"id": "n", **fields}}}


def saved(stream, name="out"):
    return {"use": "write", "from": stream, "parallelism": 1, "with": {"path": f"{name}.jsonl"}}


def start(spate, name, text, **options):
    return spate.start("run", spate.write(f"{name}.yaml", text), "--dir", name, **options)


def rows(spate, name="out"):
    return [json.loads(line) for line in spate.read(f"{name}.jsonl").split("\n")[:-1]]


def ids(spate, name="out"):
    return [row["id"] for row in rows(spate, name)]


def wait_for_id(spate, wanted, name="out"):
    wait_until(lambda: wanted in ids(spate, name), f"the id {wanted}")


def publish_ids(broker, numbers):
    broker.publish("ids", (json.dumps({"id": number}) for number in numbers))


def wait_for_connections(cluster, state, *operators):
    def has_state(status):
        return {status["operators"][name].get("connection", {}).get("state") for name in operators} == {state}
    return cluster.wait_for_status("t", has_state, f"a state of {state}")


def kill_with_runners(worker):
    runners = descendants(worker.pid)
    for pid in runners + [worker.pid]:
        os.kill(pid, signal.SIGKILL)
    worker.wait()
    wait_until(lambda: not any(map(is_running, runners)), "its runners to end")


# ---- Rows and messages ----

@pytest.mark.parametrize("protocol, qos", [("5", 1), ("3.1.1", 1), ("5", 0)])
def test_rows_come_back_in_order_through_a_small_spool(spate, broker, protocol, qos):
    broker.start()
    reading = start(spate, "reading", topology(
        "20ms", source=reader(broker, protocol=protocol, qos=qos, spool_size="16KiB"), out=saved("source")))
    broker.wait_for_subscriptions(1)
    start(spate, "writing",
          topology(numbers=numbers(2000), out=writer(broker, protocol=protocol, qos=qos))).finish()
    wait_for_id(spate, 1999)
    assert ids(spate) == list(range(2000)) and "warning" not in reading.messages()


def test_messages_have_metadata_and_bad_ones_are_rejected(spate, broker):
    broker.start().publish("heat/1/now", ['{"id":1}'], retain=True)
    source = reader(broker, topic=["heat/+/now", "other/#"],
                    metadata={"topic": "topic", "qos": "qos", "old": "retained"})
    start(spate, "reading", topology(source=source, out=saved("source"), bad=saved("source.rejected", "bad")))
    broker.wait_for_subscriptions(1)
    broker.publish("heat/1/then", ['{"id":-1}'])
    broker.publish("other/a/b", ["{oops", "", '{"id":2}\n{"id":3}'])
    wait_until(lambda: 3 in ids(spate) and rows(spate, "bad"), "the rows")
    assert [list(row.values()) for row in rows(spate)] == [
        [1, "heat/1/now", 1, True], [2, "other/a/b", 1, False], [3, "other/a/b", 1, False]]
    assert [(row["raw"], row["position"]) for row in rows(spate, "bad")] == [("{oops", "other/a/b#2:1")]


def test_rows_that_cannot_be_published_are_rejected(spate, broker):
    spate.write("rules", "topic open/#\n")
    broker.start("max_packet_size 200", "acl_file rules")
    given = [("open/1", "a"), (None, "b"), ("open/+", "c"), ("closed", "d"), ("open/2", "e" * 300),
             ("open/3", "f" * 2000), ("open/4", "g")]
    spate.write("in.jsonl", "".join(json.dumps({"to": to, "text": text}) + "\n" for to, text in given))
    source = {"use": "read", "with": {"path": "in.jsonl", "fields": {"to": "string", "text": "string"}}}
    sink = writer(broker, topic_field="to", keep=["text"], format="text", retain=True, message_size="1KiB")
    start(spate, "writing", topology(numbers=source, out=sink, bad=saved("out.rejected", "bad"))).finish()
    assert broker.retained("#", 2) == {"open/1": b"a", "open/4": b"g"}
    reasons = {row["raw"][0]: row["reason"] for row in rows(spate, "bad")}
    wanted = {"b": "is null", "c": "'+'", "d": "Not authorized", "e": "too large", "f": "`message_size`"}
    assert reasons.keys() == wanted.keys() and all(wanted[text] in reasons[text] for text in wanted), reasons


@pytest.mark.parametrize("operator, options, message", [
    (reader, {"topic": "a/#/b"}, "'#' only as its whole last level"),
    (reader, {"topic": ["a", "b+"]}, "'+' only as a whole level"),
    (reader, {"broker": f"mqtt://ann:{PASSWORD}@127.0.0.1"}, "takes no credentials"),
    (reader, {"broker": "ws://127.0.0.1"}, "must be HOST"),
    (reader, {"ca_file": "ca.pem"}, "mqtts://"),
    (writer, {"password": PASSWORD}, "needs a 'user'"),
    (writer, {"topic": "a/+"}, "only for subscribing"),
    (writer, {"topic_field": "id"}, "must be a plain string"),
    (writer, {"topic_field": "id", "topic": "a"}, "either 'topic' or 'topic_field'")])
def test_bad_options_are_refused(spate, broker, operator, options, message):
    path = spate.write("t.yaml", topology(numbers=numbers(1), mqtt=operator(broker, **options)))
    assert message in spate("check", path, status=2).stderr


# ---- TLS and credentials ----

class Guarded:
    """Further ports of the broker, with TLS: `login` wants a password, and `mutual` a certificate."""

    def __init__(self, spate, broker):
        self.authority = Authority(spate.folder / "tls")
        self.settings = ""
        self.login = self.add_port(spate, "password_file passwords")
        self.mutual = self.add_port(spate, "require_certificate true\nuse_identity_as_username true")
        self.misnamed = self.add_port(spate, "", self.authority.issue("other", "DNS:other.invalid"))
        self.login.update(user="ann", password=PASSWORD)
        broker.set_password("ann", PASSWORD)
        broker.start(listener=self.settings)

    def add_port(self, spate, settings, identity=None):
        port, (cert, key) = spate.reserve_port(), identity or self.authority.server
        self.settings += (f"listener {port} 127.0.0.1\ncafile {self.authority.ca}\ncertfile {cert}\n"
                          f"keyfile {key}\n{settings}\n")
        return {"broker": f"mqtts://localhost:{port}", "ca_file": self.authority.ca}


def test_tls_with_a_password_that_is_renewed_and_never_shown(spate, coordinator, broker):
    ports = Guarded(spate, broker)
    spate.write("password", PASSWORD + "\n")
    login = {name: value for name, value in ports.login.items() if name != "password"}
    client = ports.authority.client
    cluster = coordinator.add_workers(1, env={"SECRET": PASSWORD})
    cluster.submit(topology(
        source=reader(broker, **login, password_file="password"), out=saved("source"),
        numbers=numbers(10**9, rate=200), certified=writer(broker, **ports.mutual, cert_file=client.cert,
                                                           key_file=client.key),
        stale=writer(broker, **login, password="${env:SECRET}", topic="other")))
    wait_until(lambda: rows(spate), "a row")
    wait_for_connections(cluster, "connected", "source", "certified", "stale")

    broker.crash()
    broker.set_password("ann", PASSWORD + "-anew")
    broker.start(listener=ports.settings)
    status = cluster.wait_for_status("t", lambda now: all(
        "Not authorized" in (now["operators"][name]["connection"].get("reason") or "")
        for name in ("source", "stale")), "the refusals")
    spate.write("password", PASSWORD + "-anew\n")
    assert wait_for_connections(cluster, "connected", "source")["restarts"] == 0

    said = [json.dumps(status), *(cluster(command, "t").stdout for command in ("status", "logs", "events")),
            *(process.messages() for process in spate.processes)]
    assert "not connected" in said[2] and PASSWORD not in "".join(said)


def test_what_a_person_must_mend_fails_with_its_cause(spate, broker):
    ports = Guarded(spate, broker)
    stranger = Authority(spate.folder / "stranger", "Stranger")
    mistakes = [
        (reader, {**ports.login, "password": PASSWORD + "!"}, "refused the connection: Not authorized"),
        (writer, {**ports.login, "password": PASSWORD + "!", "protocol": "3.1.1"}, "not authorised"),
        (reader, {**ports.login, "ca_file": stranger.ca}, "its certificate is not trusted"),
        (writer, ports.misnamed, "hostname mismatch"),
        (reader, ports.mutual, "certificate required"),
        (writer, {**ports.login, "ca_file": "passwords"}, "cannot use the ca_file")]
    for operator, options, cause in mistakes:
        text = topology(numbers=numbers(1), mqtt=operator(broker, **options))
        said = spate("run", spate.write("t.yaml", text), status=1).stderr
        assert cause in said and PASSWORD not in said
    assert not broker.logged("Received (PUBLISH|SUBSCRIBE)")


# ---- Outages and crashes ----

def test_a_broker_that_restarts_without_its_sessions_is_subscribed_to_again(spate, coordinator, broker):
    cluster = coordinator.add_workers(1)
    cluster.submit(topology(source=reader(broker, client_id="reader"), out=saved("source"),
                            numbers=numbers(10**9, rate=50), sink=writer(broker, topic="other")))
    for number in range(2):
        status = wait_for_connections(cluster, "disconnected", "source", "sink")
        assert broker.address in status["operators"]["source"]["connection"]["reason"]
        assert "disconnected" in cluster("status", "t").stdout
        broker.start()
        wait_for_connections(cluster, "connected", "source", "sink")
        publish_ids(broker, [number])
        wait_for_id(spate, number)
        if number == 0:
            cluster.wait_for_checkpoint("t")
            broker.crash()

    # A session can also be there, but without the subscription.
    with broker.client("reader", session_s=60):
        pass
    broker.wait_for_subscriptions(3)
    publish_ids(broker, [2])
    wait_for_id(spate, 2)
    status = cluster.json("stop", "t")
    assert ids(spate) == [0, 1, 2] and status["restarts"] == 0
    assert status["operators"]["source"]["metrics"]["sessions_lost"] == 1
    assert "messages may be missing" in cluster("logs", "t").stdout


@pytest.mark.parametrize("victim", ["broker", "both"])
def test_the_sink_sends_again_what_the_broker_has_not_acknowledged(spate, broker, victim):
    def published():
        return {int(topic) for topic in broker.logged(r"Received PUBLISH from .*, '(\d+)',")}

    # If the broker stops between reading a message and answering it, only a ping follows.
    text = topology("20ms", numbers=numbers(1000, rate=1000, to="cast(n as string)"),
                    out=writer(broker, topic_field="to", keep_alive="5s"))
    broker.start()
    writing = start(spate, "writing", text)
    writing.wait_for(lambda: len(published()) >= 50, "some messages")
    broker.process.send_signal(signal.SIGSTOP)
    wait_until(broker.has_unread_bytes, "a message that the broker never sees")
    if victim == "both":
        writing.crash()
    broker.crash()
    assert len(published()) < 1000
    broker.start()
    (start(spate, "writing", text) if victim == "both" else writing).finish()
    assert published() == set(range(1000))


@pytest.mark.parametrize("loses_power", [True, False], ids=["power-cut", "kill"])
def test_nothing_is_acknowledged_before_it_is_on_disk(spate, coordinator, broker, loses_power):
    """The worker dies in a sync, before its first checkpoint. What it had written is then lost, or not."""
    def acknowledged():
        return len(broker.logged("Received PUBACK"))

    broker.start()
    stall, stalled = spate.folder / "stall", spate.folder / "stalled"
    cluster = coordinator.add_workers(1, env={
        "LD_PRELOAD": str(spate.compile("stall")), "STALL_IF": str(stall), "STALL_SIGN": str(stalled),
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"})
    unique = {"use": "dedup", "from": "source", "key": ["id"], "with": {"within": "1h"}}
    cluster.submit(topology("1h", source=reader(broker), all=saved("source", "all"), unique=unique,
                            out=saved("unique")))
    broker.wait_for_subscriptions(1)
    publish_ids(broker, range(300))
    wait_until(lambda: acknowledged() == 300, "the acknowledgements")
    [segment] = (cluster.folder / "w1").glob("spools/t/source/*.spool")
    synced_bytes = segment.stat().st_size

    stall.touch()
    publish_ids(broker, [300])
    wait_until(stalled.exists, "the sync")
    publish_ids(broker, range(301, 500))
    assert acknowledged() == 300 and segment.stat().st_size > synced_bytes
    assert cluster.status("t")["checkpoint_age_ms"] is None
    kill_with_runners(cluster.workers["w1"])
    if loses_power:
        os.truncate(segment, synced_bytes)

    cluster.start_worker("w1")
    wait_for_id(spate, 499)
    cluster("stop", "t")
    assert ids(spate) == list(range(500))
    assert ids(spate, "all") == sorted([*range(500), *([] if loses_power else [300])])


@pytest.mark.parametrize("holder, path", [("source", "spools/t/source"), ("out", "out.jsonl")],
                         ids=["spool", "file"])
def test_a_job_waits_for_the_worker_with_its_files_until_the_loss_is_accepted(spate, broker, holder, path):
    broker.start()
    cluster = Cluster(spate, flags=["--worker-timeout", "2s"]).add_workers(3)
    cluster.submit(topology(source=reader(broker), out={**saved("source"), "key": ["id"]}))
    name = cluster.worker_of("t", holder)
    assert cluster.worker_of("t", "source") != cluster.worker_of("t", "out")
    broker.wait_for_subscriptions(1)
    publish_ids(broker, [0])
    wait_for_id(spate, 0)
    cluster.wait_for_checkpoint("t")

    kill_with_runners(cluster.workers[name])
    status = cluster.wait_for_status("t", lambda now: "waiting_for" in now, "a wait")
    assert status["state"] == "recovering"
    assert all(part in status["waiting_for"] for part in (f"'{name}'", path, "--accept-loss"))
    publish_ids(broker, [1])
    if holder == "out":
        (spate.folder / path).unlink()
    assert f"'{name}'" in cluster("resume", "t", status=1).stderr
    cluster("resume", "t", "--accept-loss")
    assert cluster.worker_of("t", holder) != name
    broker.wait_for_subscriptions(2)
    publish_ids(broker, [2])
    wait_for_id(spate, 2)
    # The session goes with the spool.
    assert ids(spate) == ([0, 2] if holder == "source" else [1, 2])
    cluster("stop", "t")
    assert ("messages may be missing" in cluster("logs", "t").stdout) == (holder == "source")
