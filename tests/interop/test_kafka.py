"""kafka-read and kafka-write against a real broker."""
import pytest

from kafka_broker import Broker
from support import Spate, wait_until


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


def test_the_broker_keeps_a_topic(broker):
    topic = broker.new_topic(partitions=2)
    found = wait_until(lambda: broker.admin.list_topics(timeout=10).topics.get(topic), "the topic")
    assert len(found.partitions) == 2
