"""A real Kafka broker on loopback, which is its own controller, and a client that is not Spate's."""
import itertools
import json
import subprocess

from confluent_kafka import Consumer, IsolationLevel, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic, OffsetSpec

from certificates import Authority
from support import PATIENCE_S, ROOT, Process, wait_until

USER, PASSWORD = "ann", "hunter2-of-kafka"

# It lives for a minute, so a quick start counts for more than speed.
JAVA = ["java", "-Xms256m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", f"{ROOT}/build/interop/kafka/*"]

SETTINGS = """
process.roles=broker,controller
node.id=1
controller.listener.names=CONTROLLER
controller.quorum.voters=1@127.0.0.1:{controller_port}
listeners=PLAINTEXT://{plain},SASL_SSL://{sasl},SSL://{mutual},CONTROLLER://127.0.0.1:{controller_port}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL,CONTROLLER:PLAINTEXT
ssl.keystore.type=PEM
ssl.keystore.location={folder}/keystore.pem
ssl.truststore.type=PEM
ssl.truststore.location={ca}
listener.name.ssl.ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512
listener.name.sasl_ssl.plain.sasl.jaas.config=\\
    org.apache.kafka.common.security.plain.PlainLoginModule required user_{user}="{password}";
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=\\
    org.apache.kafka.common.security.scram.ScramLoginModule required;
connection.failed.authentication.delay.ms=0
log.dirs={folder}/data
auto.create.topics.enable=false
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
log.index.size.max.bytes=65536
num.network.threads=1
num.io.threads=2
background.threads=2
broker.heartbeat.interval.ms=100
broker.session.timeout.ms=5000
log.cleaner.dedupe.buffer.size=2097152
controller.quorum.election.timeout.ms=100
"""


class Broker:
    """It listens on `address`, with TLS and SASL on `sasl_address`, and for clients with a certificate on
    `mutual_address`. Its own certificate is for 127.0.0.1 alone."""

    def __init__(self, folder, reserve_port):
        self.folder = folder
        self.port = reserve_port()
        self.address, self.sasl_address, self.mutual_address = (
            f"127.0.0.1:{port}" for port in (self.port, reserve_port(), reserve_port()))
        self.client_settings = {"bootstrap.servers": self.address, "log_level": 0, "retry.backoff.ms": 10,
                                "reconnect.backoff.max.ms": 100, "socket.nagle.disable": True}
        self.numbers = itertools.count()
        self.process = None
        self.authority = Authority(folder / "certificates")
        identity = self.authority.issue("broker", "IP:127.0.0.1")
        (folder / "keystore.pem").write_text(identity.key.read_text() + identity.cert.read_text())
        self.settings = folder / "server.properties"
        self.settings.write_text(SETTINGS.format(
            folder=folder, plain=self.address, sasl=self.sasl_address, mutual=self.mutual_address,
            controller_port=reserve_port(), ca=self.authority.ca, user=USER, password=PASSWORD))
        subprocess.run([*JAVA, "kafka.tools.StorageTool", "format", "--cluster-id", "c3BhdGUtaW50ZXJvcC0wMQ",
                        "--add-scram", f"SCRAM-SHA-512=[name={USER},password={PASSWORD}]",
                        "--config", self.settings], check=True, stdout=subprocess.DEVNULL, timeout=PATIENCE_S)

    def start(self):
        self.process = Process([*JAVA, "kafka.Kafka", self.settings], self.folder / "broker")
        self.admin = AdminClient(self.client_settings)
        self.process.wait_for(self.answers, "it answered")
        self.producer = Producer(self.client_settings)

    def answers(self):
        try:
            return self.admin.list_topics(timeout=0.2).brokers
        except KafkaException:
            return False

    def crash(self):
        if self.process:
            self.process.crash()

    def partition_count(self, topic):
        return len(self.admin.list_topics(topic, timeout=PATIENCE_S).topics[topic].partitions)

    def new_topic(self, partitions=1, settings=None, name=None):
        name = name or f"topic{next(self.numbers)}"
        self.admin.create_topics([NewTopic(name, partitions, config=settings or {})])[name].result(PATIENCE_S)
        wait_until(lambda: self.partition_count(name) == partitions, "the topic")
        return name

    def grow(self, topic, partitions):
        self.admin.create_partitions([NewPartitions(topic, partitions)])[topic].result(PATIENCE_S)
        wait_until(lambda: self.partition_count(topic) == partitions, "the partitions")
        self.producer = Producer(self.client_settings)

    def delete_before(self, topic, offset):
        for result in self.admin.delete_records([TopicPartition(topic, 0, offset)]).values():
            result.result(PATIENCE_S)

    def send(self, topic, values, partition=0, producer=None, **options):
        """Values are bytes, None for a tombstone, or something to write as JSON."""
        producer = self.producer if producer is None else producer
        errors = []
        for value in values:
            producer.produce(topic, value if value is None or isinstance(value, bytes) else json.dumps(value),
                             partition=partition, on_delivery=lambda error, _: errors.append(error),
                             **options)
        assert producer.flush(PATIENCE_S) == 0 and not any(errors), errors

    def send_aborted(self, topic, values):
        """They take an offset each, and the end of their transaction takes one more."""
        producer = Producer({**self.client_settings, "transactional.id": f"aborted{next(self.numbers)}"})
        producer.list_topics(topic, timeout=PATIENCE_S)
        producer.init_transactions(PATIENCE_S)
        producer.begin_transaction()
        self.send(topic, values, producer=producer)
        producer.abort_transaction(PATIENCE_S)
        self.await_transactions(topic)

    def ends(self, topic, isolation):
        asked = {TopicPartition(topic, number): OffsetSpec.latest()
                 for number in range(self.partition_count(topic))}
        answers = self.admin.list_offsets(asked, isolation_level=isolation)
        return {place.partition: answer.result(PATIENCE_S).offset for place, answer in answers.items()}

    def await_transactions(self, topic):
        """A transaction's end reaches its partitions a moment after its producer has the answer."""
        wait_until(lambda: self.ends(topic, IsolationLevel.READ_COMMITTED) ==
                   self.ends(topic, IsolationLevel.READ_UNCOMMITTED), "the transactions to end")

    def messages(self, topic, isolation="read_committed"):
        """All that can be read now, each partition's in order."""
        consumer = Consumer({**self.client_settings, "group.id": "unused", "enable.auto.commit": False,
                             "isolation.level": isolation, "enable.partition.eof": True,
                             "fetch.wait.max.ms": 1})
        unread = set(range(len(consumer.list_topics(topic, timeout=PATIENCE_S).topics[topic].partitions)))
        consumer.assign([TopicPartition(topic, number, 0) for number in unread])
        found = []
        while unread:
            message = consumer.poll(PATIENCE_S)
            if message.error():
                assert message.error().code() == KafkaError._PARTITION_EOF, message.error()
                unread.discard(message.partition())
            else:
                found.append(message)
        consumer.close()
        return found

    def rows(self, topic, **options):
        return [json.loads(message.value()) for message in self.messages(topic, **options)]

    def group_offsets(self, group, topic):
        """By partition. The admin client would hang if it asked before the broker has a topic of offsets."""
        consumer = Consumer({**self.client_settings, "group.id": group, "enable.auto.commit": False,
                             "coordinator.query.interval.ms": 100})
        asked = [TopicPartition(topic, number) for number in range(self.partition_count(topic))]
        try:
            return {place.partition: place.offset for place in consumer.committed(asked, PATIENCE_S)}
        except KafkaException as error:
            assert "COORDINATOR" in error.args[0].name()
            return {}
        finally:
            consumer.close()
