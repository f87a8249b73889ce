"""A real Kafka broker on loopback, which is its own controller, and a client that is not Spate's."""
import itertools
import subprocess

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient, NewTopic

from support import PATIENCE_S, ROOT, Process

# It lives for a minute, so a quick start counts for more than speed.
JAVA = ["java", "-Xms256m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", f"{ROOT}/build/interop/kafka/*"]

SETTINGS = """
process.roles=broker,controller
node.id=1
controller.listener.names=CONTROLLER
controller.quorum.voters=1@127.0.0.1:{controller_port}
listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller_port}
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
    def __init__(self, folder, reserve_port):
        self.folder = folder
        self.port = reserve_port()
        self.address = f"127.0.0.1:{self.port}"
        self.numbers = itertools.count()
        self.process = None
        self.settings = folder / "server.properties"
        self.settings.write_text(SETTINGS.format(folder=folder, port=self.port,
                                                 controller_port=reserve_port()))
        subprocess.run([*JAVA, "kafka.tools.StorageTool", "format", "--cluster-id", "c3BhdGUtaW50ZXJvcC0wMQ",
                        "--config", self.settings], check=True, stdout=subprocess.DEVNULL, timeout=PATIENCE_S)
        self.client_settings = {"bootstrap.servers": self.address, "log_level": 0,
                                "reconnect.backoff.max.ms": 100}

    def start(self):
        self.process = Process([*JAVA, "kafka.Kafka", self.settings], self.folder / "broker")
        self.admin = AdminClient(self.client_settings)
        self.process.wait_for(self.answers, "it answered")

    def answers(self):
        try:
            return self.admin.list_topics(timeout=1).brokers
        except KafkaException:
            return False

    def crash(self):
        if self.process:
            self.process.crash()

    def new_topic(self, partitions=1):
        name = f"topic{next(self.numbers)}"
        self.admin.create_topics([NewTopic(name, partitions)])[name].result(PATIENCE_S)
        return name
