"""kafka-read and kafka-write against a real broker."""
import json
import os
import shutil
import signal
from pathlib import Path

import confluent_kafka
import pytest

from certificates import Authority
from kafka_broker import PASSWORD, USER, Broker
from kafka_relay import ADD_OFFSETS, CommitRelay
from support import ROOT, Spate, wait_until
from test_sealed import OPEN, PLAIN, SEAL

PRINT = {"use": "write", "from": "in", "with": {"path": "-", "format": "jsonl"}}
SAVE = {"use": "write", "from": "in", "with": {"path": "out.jsonl"}}


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    host = Spate(tmp_path_factory.mktemp("kafka"))
    server = Broker(host.folder, host.reserve_port)
    try:
        server.start()
        yield server
    finally:
        server.crash()
        host.close()


def topology(source, checkpoint="100ms", name="t", **others):
    return json.dumps({"name": name, "checkpoint": checkpoint, "operators": {"in": source, **others}},
                      default=str)


def reader(server, topic, **options):
    return {"use": "kafka-read", "with": {"brokers": server.address, "topic": topic, "fields": {"id": "int"},
                                          "refresh": "100ms", **options}}


def writer(server, topic, **options):
    return {"use": "kafka-write", "from": "in",
            "with": {"brokers": server.address, "topic": topic, **options}}


def numbers(count, fields=None, **options):
    return {"use": "generate",
            "with": {"count": count, "splits": 1, "fields": fields or {"id": "n"}, **options}}


def run(spate, text, *words, **options):
    return spate("run", spate.write("t.yaml", text), *words, **options)


def start(spate, text, folder="state"):
    return spate.start("run", spate.write("t.yaml", text), "--dir", folder)


def parsed(text):
    """Its whole lines."""
    return [json.loads(line) for line in text.split("\n")[:-1]]


def with_ids(ids):
    return [{"id": number} for number in ids]


def ids_of(rows):
    return [row["id"] for row in rows]


def wait_for_ids(broker, topic, count):
    wait_until(lambda: len(set(ids_of(broker.rows(topic)))) >= count, f"{count} ids in {topic}")


# ---- Reading ----

def test_messages_are_rows_with_their_metadata(spate, broker):
    first, second = broker.new_topic(2), broker.new_topic(2)
    broker.send(first, [{"id": 1}, b"{oops", None], partition=1, key=b"k\xff", timestamp=1700000000123)
    broker.send(second, [b'{"id":2}\n{"id":3}'], timestamp=1000)
    kinds = ("topic", "partition", "offset", "key", "timestamp", "tombstone")
    source = reader(broker, [first, second], end="latest", metadata=dict(zip(kinds, kinds)))
    bad = {"use": "write", "from": "in.rejected", "with": {"path": "bad.jsonl"}}
    rows = parsed(run(spate, topology(source, out=PRINT, bad=bad)).stdout)
    assert [list(row.values()) for row in sorted(rows, key=lambda row: row["id"] or 0)] == [
        [None, first, 1, 2, "k\ufffd", "2023-11-14T22:13:20.123Z", True],
        [1, first, 1, 0, "k\ufffd", "2023-11-14T22:13:20.123Z", False],
        [2, second, 0, 0, None, "1970-01-01T00:00:01Z", False],
        [3, second, 0, 0, None, "1970-01-01T00:00:01Z", False]]
    assert [row["position"] for row in parsed(spate.read("bad.jsonl"))] == [f"{first}/1#1:1"]
    assert parsed(run(spate, topology(reader(broker, first, end="latest"), out=PRINT)).stdout) == [{"id": 1}]


def test_offsets_with_gaps_come_once_and_a_deleted_one_is_an_error(spate, broker):
    topic = broker.new_topic()
    broker.send(topic, with_ids([0, 1]))
    for offset in (5, 9):
        broker.send_aborted(topic, with_ids([-1, -1]))
        broker.send(topic, with_ids([offset]))

    def text(**options):
        source = reader(broker, topic, metadata={"offset": "offset"}, group="gaps", **options)
        return topology(source, out=SAVE)

    def read_until_checkpoint_at(offset, **options):
        process = start(spate, text(**options))
        process.wait_for(lambda: broker.group_offsets("gaps", topic) == {0: offset}, "its checkpoint")
        process.crash()
        return process

    read_until_checkpoint_at(10)
    broker.send(topic, with_ids([10, 11]))
    read_until_checkpoint_at(12)
    assert parsed(spate.read("out.jsonl")) == [{"id": n, "offset": n} for n in (0, 1, 5, 9, 10, 11)]

    broker.send(topic, with_ids([12, 13, 14]))
    broker.delete_before(topic, 14)
    assert f"{topic}/0 has no offset 12" in run(spate, text(), "--dir", "state", status=1).stderr
    assert len(parsed(spate.read("out.jsonl"))) == 6
    skipping = read_until_checkpoint_at(15, skip_deleted=True)
    assert f"warning: {topic}/0 has no offset 12" in skipping.messages()
    assert ids_of(parsed(spate.read("out.jsonl"))) == [0, 1, 5, 9, 10, 11, 14]


def test_each_partition_has_its_own_watermark(spate, broker):
    topic = broker.new_topic(3)
    for partition, second in enumerate((3000, 1000, 2000)):
        broker.send(topic, with_ids(range(50)), partition=partition, timestamp=second * 1000)
    source = {**reader(broker, topic, end="latest", metadata={"at": "timestamp"}), "time": {"field": "at"}}
    counts = {"use": "aggregate", "from": "in",
              "with": {"window": {"tumble": "1s"}, "compute": {"n": "count()"}}}
    rows = parsed(run(spate, topology(source, counts=counts, out={**PRINT, "from": "counts"})).stdout)
    assert [row["n"] for row in rows] == [50, 50, 50]


def test_partitions_that_are_added_are_read_from_their_start(spate, coordinator, broker):
    """One of the two tasks has no partition at first. The last is added while the topology is stopped."""
    topic = broker.new_topic()
    broker.send(topic, with_ids([-1]))
    text = topology({**reader(broker, topic, start="latest", group="added"), "parallelism": 2}, out=SAVE)
    cluster = coordinator.add_workers(1)
    cluster.submit(text)
    wait_until(lambda: broker.group_offsets("added", topic) == {0: 1}, "the first checkpoint")
    broker.grow(topic, 3)
    for partition in range(3):
        broker.send(topic, with_ids([partition]), partition=partition)
    cluster.wait_for_rows("t", "out", 3)
    assert cluster.status("t")["restarts"] == 0
    cluster("stop", "t")
    broker.grow(topic, 4)
    broker.send(topic, with_ids([3]), partition=3)
    cluster.submit(text, "--replace")
    wait_until(lambda: broker.group_offsets("added", topic) == {0: 2, 1: 1, 2: 1, 3: 1}, "the offsets")
    assert sorted(ids_of(parsed(spate.read("out.jsonl")))) == [0, 1, 2, 3]


def test_the_backlog_is_the_lag(coordinator, broker):
    topic = broker.new_topic(2)
    slow = {"use": "delay", "from": "in", "with": {"per_row": "5ms"}}
    cluster = coordinator.add_workers(1)
    cluster.submit(topology(reader(broker, topic), slow=slow, out={"use": "discard", "from": "slow"}))
    for partition in range(2):
        broker.send(topic, with_ids(range(20000)), partition=partition)

    def adds_up(status):
        source = status["operators"]["in"]
        return source["backlog"] > 20000 and source["backlog"] + source["rows_out"] == 40000
    cluster.wait_for_status("t", adds_up, "the backlog")


# ---- Writing ----

def test_keys_pick_partitions_as_in_java_and_a_fresh_start_writes_again(spate, broker):
    hashes = {"21": -973932308, "foobar": -790332482, "abc": 479470107,
              "a-little-bit-long-string": -985981536}
    topic = broker.new_topic(7)
    spate.write("in.jsonl", "".join(json.dumps({"k": key, "id": 1}) + "\n" for key in [*hashes, None]))
    source = {"use": "read", "with": {"path": "in.jsonl", "fields": {"k": "string", "id": "int"}}}
    for folder in ("one", "other"):
        run(spate, topology(source, out=writer(broker, topic, key="k", keep=["id"])), "--dir", folder)
    broker.await_transactions(topic)
    messages = broker.messages(topic)
    assert [message.value() for message in messages] == [b'{"id":1}'] * 10
    assert sorted((message.key().decode(), message.partition()) for message in messages if message.key()) == \
        sorted(2 * [(key, (value & 0x7fffffff) % 7) for key, value in hashes.items()])


@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_sink_that_is_killed_at_its_commit_writes_each_id_once(spate, broker, moment):
    topic = broker.new_topic(3)
    with CommitRelay(broker, moment, commit=2) as relay:
        def text(rate):
            return topology(numbers(5000, rate=rate), out=writer(relay, topic, key="id"))
        process = start(spate, text(rate=100))
        process.wait_for(relay.holding.is_set, "its second commit")
        process.crash()
        if moment == "after":
            broker.await_transactions(topic)
        sent = len(broker.messages(topic, isolation="read_uncommitted"))
        aborted = sent - len(broker.messages(topic))
        assert (aborted > 0) == (moment == "before")

        run(spate, text(rate=1000000), "--dir", "state")
        relay.released.set()
        wait_until(relay.answered.is_set, "the answer to the commit that was held")
    broker.await_transactions(topic)
    assert sorted(ids_of(broker.rows(topic))) == list(range(5000))
    assert len(broker.messages(topic, isolation="read_uncommitted")) == 5000 + aborted


def test_an_outage_in_the_middle_of_a_marker_is_shown(spate, broker):
    """There, librdkafka waits without a limit."""
    topic = broker.new_topic()
    with CommitRelay(broker, "after", commit=1, request_key=ADD_OFFSETS) as relay:
        process = start(spate, topology(numbers(100), out=writer(relay, topic)))
        process.wait_for(relay.holding.is_set, "its marker")
        relay.cut()
        relay.released.set()
        process.wait_for(lambda: "will keep trying" in process.messages(), "the outage")
        relay.is_cut = False
        process.finish()
    broker.await_transactions(topic)
    assert ids_of(broker.rows(topic)) == list(range(100))


def test_an_old_attempt_that_wakes_is_fenced(spate, broker):
    topic = broker.new_topic()
    with CommitRelay(broker, "before", commit=1) as relay:
        old = start(spate, topology(numbers(5000, rate=100), out=writer(relay, topic)))
        old.wait_for(relay.holding.is_set, "its commit")
        old.send_signal(signal.SIGSTOP)
        shutil.copytree(spate.folder / "state", spate.folder / "copy")
        run(spate, topology(numbers(5000, rate=1000000), out=writer(broker, topic)), "--dir", "copy")
        relay.released.set()
        old.send_signal(signal.SIGCONT)
        old.finish(status=1)
    assert "a later attempt of this run has written" in old.messages()
    assert ids_of(broker.rows(topic)) == list(range(5000))


def test_topic_to_topic_through_scaling_a_crash_and_a_savepoint(coordinator, broker):
    source, target = broker.new_topic(4), broker.new_topic(3)
    text = topology(reader(broker, source, metadata={"from": "partition"}),
                    out={**writer(broker, target, key="from"), "key": ["from"]})
    sent = 0

    def then(*command):
        """Rows are on their way during each command."""
        nonlocal sent
        for partition in range(4):
            broker.send(source, with_ids(range(sent, sent + 200)), partition=partition)
            sent += 200
        return cluster(*command)

    cluster = coordinator.add_workers(2)
    cluster.submit(text)
    then("scale", "t", "in", 3)
    then("scale", "t", "out", 3)
    then("status", "t")
    os.kill(cluster.runner_of("t", "out"), signal.SIGKILL)
    cluster.wait_for_restart("t")
    then("scale", "t", "out", 2)
    then("scale", "t", "in", 2)
    then("submit", "topology.yaml", "--replace")
    wait_for_ids(broker, target, sent)
    cluster("stop", "t")
    broker.await_transactions(target)
    rows = broker.rows(target)
    assert sorted(ids_of(rows)) == list(range(sent))
    by_key = sorted(rows, key=lambda row: row["from"])
    assert by_key == sorted(rows, key=lambda row: (row["from"], row["id"]))


def test_a_full_buffer_brings_checkpoints_forward(spate, broker):
    topic = broker.new_topic()
    source = numbers(1201, {"id": "n", "text": "repeat('x', case when n = 1200 then 1000000 else 10000 end)"})
    sink = writer(broker, topic, buffer="8MiB", properties={"compression.type": "lz4"})
    result = run(spate, topology(source, checkpoint="1h", out=sink), "--dir", "state")
    assert "message.max.bytes allows 1000000" in result.stderr
    broker.await_transactions(topic)
    assert ids_of(broker.rows(topic)) == list(range(1200))


@pytest.mark.parametrize("checkpoint, options", [("1h", {"guarantee": "at-least-once"}), ("off", {})])
def test_at_least_once_waits_for_no_checkpoint(spate, broker, checkpoint, options):
    topic = broker.new_topic()
    sink = writer(broker, topic, **options)
    process = start(spate, topology(numbers(1000000, rate=100), checkpoint=checkpoint, out=sink))
    process.wait_for(lambda: len(broker.messages(topic)) >= 10, "messages came")
    first = broker.messages(topic)[:10]
    assert [(message.offset(), json.loads(message.value())) for message in first] == \
        list(enumerate(with_ids(range(10))))


# ---- Both ----

def test_sealed_rows_go_through_a_topic(spate, broker, keys):
    topic = broker.new_topic()
    place = f'brokers: "{broker.address}", topic: {topic}, format: sealed'
    run(spate, SEAL.replace("use: write", "use: kafka-write").replace('path: "${out}", format: sealed', place)
        .replace("out: sealed.txt, ", ""), "--dir", "state")
    broker.await_transactions(topic)
    fields = ("id: int, name: rnd(string), ward: det(int), pulse: ope(int), steps: hom(int), "
              "cost: paillier(float)")
    source = f"operators:\n  rows: {{use: kafka-read, with: {{{place}, end: latest, fields: {{{fields}}}}}}}"
    assert run(spate, source + OPEN % "rows").stdout.splitlines()[1:] == PLAIN


def test_a_run_that_an_earlier_build_has_stored_goes_on(spate, broker):
    """Its checkpoint holds the ids 0 to 4, and the offset 1."""
    source, target = broker.new_topic(name="sample-in"), broker.new_topic(name="sample-out")
    broker.send(source, with_ids([-1, 5, 6]))
    shutil.copytree(ROOT / "tests/samples/1/kafka", spate.folder / "run")
    process = spate.start("run", ROOT / "tests/samples/kafka.yaml", "--dir", "run",
                          env={"SOURCE": broker.address, "TARGET": broker.address})
    process.wait_for(lambda: {"id": 6} in broker.rows(target), "the last row")
    assert [(message.key(), json.loads(message.value())) for message in broker.messages(target)] == \
        [(b"%d" % number, {"id": number}) for number in range(7)]


def test_tls_with_sasl_or_with_a_certificate(spate, broker):
    topic, client = broker.new_topic(), broker.authority.client
    login = {"brokers": broker.sasl_address, "ca_file": broker.authority.ca, "user": USER}
    spate.write("password", PASSWORD + "\n")
    run(spate, topology(numbers(3), out=writer(broker, topic, **login, password_file="password")),
        "--dir", "state")
    broker.await_transactions(topic)
    for options in ({**login, "password": "${env:SECRET}", "properties": {"debug": "all"}},
                    {"brokers": broker.mutual_address, "ca_file": broker.authority.ca,
                     "cert_file": client.cert, "key_file": client.key}):
        result = run(spate, topology(reader(broker, topic, end="latest", **options), out=PRINT),
                     env={"SECRET": PASSWORD})
        assert parsed(result.stdout) == with_ids(range(3))
        assert PASSWORD not in result.stderr


def test_scram_works_with_a_recent_librdkafka_and_an_old_one_is_blamed(spate, broker):
    topic = broker.new_topic()
    text = topology(numbers(3), out=writer(broker, topic, brokers=broker.sasl_address, user=USER,
                                           password=PASSWORD, sasl="scram-sha-512",
                                           ca_file=broker.authority.ca))
    [recent] = Path(confluent_kafka.__file__).parents[1].glob("confluent_kafka.libs/librdkafka*")
    (spate.folder / "librdkafka.so.1").symlink_to(recent)
    run(spate, text, env={"LD_LIBRARY_PATH": f"{spate.folder}:{recent.parent}"})
    assert broker.rows(topic) == with_ids(range(3))
    with_the_systems = run(spate, text, status=None)
    assert with_the_systems.returncode == 0 or "needs librdkafka 2.6.1" in with_the_systems.stderr


def test_properties_cannot_undo_tls_or_create_topics(spate):
    for name, value in [("security.protocol", "plaintext"), ("allow.auto.create.topics", "true")]:
        options = {"brokers": "127.0.0.1:1", "topic": "t", "tls": True, "properties": {name: value}}
        text = json.dumps({"operators": {"in": {"use": "kafka-read", "with": options}}})
        path = spate.write("t.yaml", text)
        assert f"the property '{name}'" in spate("check", path, status=2).stderr


def test_what_a_person_must_mend_fails_with_its_cause(spate, broker):
    topic = broker.new_topic(settings={"max.message.bytes": "70"})
    login = {"brokers": broker.sasl_address, "ca_file": broker.authority.ca, "user": USER,
             "password": PASSWORD}
    mistakes = [
        ({"topic": "absent"}, "there is no topic 'absent'"),
        ({"properties": {"linger": "5"}}, "librdkafka refuses the property 'linger'"),
        ({**login, "password": PASSWORD + "!"}, "Invalid username or password"),
        ({**login, "ca_file": Authority(spate.folder / "stranger").ca}, "certificate verify failed"),
        ({**login, "brokers": broker.sasl_address.replace("127.0.0.1", "localhost"),
          "properties": {"broker.address.family": "v4"}}, "certificate verify failed")]
    cases = [(topology(numbers(3), out=writer(broker, topic)), "Message size too large")]
    for options, cause in mistakes:
        options = {"topic": topic, **options}
        cases += [(topology(reader(broker, **options), out=PRINT), cause),
                  (topology(numbers(3), out=writer(broker, **options)), cause)]
    processes = [spate.start("run", spate.write(f"{number}.yaml", text), "--dir", f"state{number}")
                 for number, (text, _) in enumerate(cases)]
    for process, (_, cause) in zip(processes, cases):
        process.finish(status=1)
        assert cause in process.messages() and PASSWORD not in process.messages()


def test_an_outage_of_the_broker_loses_nothing_and_uses_no_restart(spate, coordinator, broker):
    """Each has a topology of its own, since a sink that waits holds up the checkpoints of all in one."""
    topics = {"exactly-once": broker.new_topic(2), "at-least-once": broker.new_topic(2)}
    clients = {**dict.fromkeys(topics, "out"), "back": "in"}
    cluster = coordinator.add_workers(1)
    for name, topic in topics.items():
        sink = {**writer(broker, topic, guarantee=name), "parallelism": 1}
        cluster.submit(topology(numbers(100000000, rate=200), name=name, out=sink))
    cluster.submit(topology(reader(broker, topics["exactly-once"], group="back"), name="back", out=SAVE))
    cluster.wait_for_rows("back", "out", 10)

    def wait_for(state):
        for name, operator in clients.items():
            status = cluster.wait_for_status(
                name, lambda now: now["operators"][operator]["connection"]["state"] == state, state)
            assert status["restarts"] == 0
    broker.crash()
    try:
        wait_for("disconnected")
    finally:
        broker.start()
    wait_for("connected")

    counts = {name: cluster.json("stop", name)["operators"]["in"]["rows_out"] for name in topics}
    for name, topic in topics.items():
        broker.await_transactions(topic)
        assert sorted(ids_of(broker.rows(topic))) == list(range(counts[name]))
    cluster.wait_for_rows("back", "out", counts["exactly-once"])
    cluster("stop", "back")
    assert sorted(ids_of(parsed(spate.read("out.jsonl")))) == list(range(counts["exactly-once"]))
