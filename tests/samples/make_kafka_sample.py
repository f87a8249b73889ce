"""As make_samples.py, for the Kafka connectors. Run it with build/interop/venv/bin/python."""
import shutil
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path[:0] = [str(HERE.parent / "e2e"), str(HERE.parent / "interop")]

from kafka_broker import Broker  # noqa: E402 (these need the paths above)
from kafka_relay import CommitRelay  # noqa: E402
from support import Spate  # noqa: E402


def store(spate, broker, target):
    """The run has read a message of five rows, which its checkpoint holds and Kafka has not committed."""
    broker.send(broker.new_topic(name="sample-in"), [b"".join(b'{"id":%d}\n' % n for n in range(5))])
    broker.new_topic(name="sample-out")
    with CommitRelay(broker, "before", commit=1) as relay:
        process = spate.start("run", shutil.copy(HERE / "kafka.yaml", spate.folder), "--dir", "run",
                              env={"SOURCE": broker.address, "TARGET": relay.address})
        process.wait_for(relay.holding.is_set, "its commit")
        process.crash()
    shutil.copytree(spate.folder / "run", target, ignore=shutil.ignore_patterns("*lock"))


with tempfile.TemporaryDirectory() as folder:
    program = Spate(Path(folder))
    server = Broker(program.folder, program.reserve_port)
    try:
        server.start()
        store(program, server, HERE / sys.argv[1] / "kafka")
    finally:
        server.crash()
        program.close()
