"""Stores samples of this build's formats: make_samples.py NAME, such as `2`. Run it when a format changes.
For a new format, `make_samples.py NAME PART` adds that part alone.

Samples that a release has made are never changed or removed. Their keys are for these tests alone.
"""
import shutil
import socket
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "e2e"))

from databases import Sqlite, wait_for_more  # noqa: E402 (these need the path above)
from listeners import lines_of  # noqa: E402
from support import Cluster, Spate  # noqa: E402
from webhooks import Webhook  # noqa: E402

SLOW = {"SAMPLE_DELAY": "5ms", "SAMPLE_COPY": "copy.txt"}


def store_cluster(spate, target):
    cluster = Cluster(spate).add_workers(1, env=SLOW)
    cluster.submit((HERE / "topology.yaml").read_text())
    cluster.wait_for_rows("sample", "totals", 300)
    cluster("savepoint", "sample")
    cluster.wait_for_checkpoint("sample")
    cluster.coordinator.crash()
    cluster.workers["w1"].end()
    folder = cluster.admin_key.parent
    database = sqlite3.connect(folder / "spate.db")
    database.execute("VACUUM")
    database.close()
    shutil.copytree(folder, target / "coordinator", ignore=shutil.ignore_patterns("*.lock"))
    shutil.copy(cluster.folder / "w1.key", target)


def store_run(spate, topology, target, environment):
    shutil.rmtree(spate.folder / "run", ignore_errors=True)
    process = spate.start("run", topology, "--dir", "run", env=environment)
    shelf = spate.folder / "run/checkpoints/1"
    process.wait_for(lambda: any(path.name > "0000000100000010" for path in shelf.glob("*.checkpoint")),
                     "several checkpoints")
    process.terminate()
    process.finish()
    shutil.copytree(spate.folder / "run", target / "run", ignore=shutil.ignore_patterns("*.lock"))


def store_confidential(spate, target):
    spate("keys", "authority", "-o", "keys")
    spate("keys", "consumer", "--authority", "keys", "--attributes", "nurse,icu", "-o", "keys/nurse.key")
    spate("keys", "provider", "clinic", "-o", "keys/clinic.key")
    spate("keys", "domain", "-o", "keys/domain.key")
    shutil.copy(HERE / "confidential.yaml", spate.folder)
    store_run(spate, "confidential.yaml", target, {"SAMPLE_DELAY": "10ms", "SAMPLE_COPY": "few.sealed"})
    shutil.copytree(spate.folder / "keys", target / "keys")
    shutil.copy(spate.folder / "few.sealed", target)


def store_database(spate, target):
    database = Sqlite(spate.folder / "out.db")
    shutil.rmtree(spate.folder / "run", ignore_errors=True)
    process = spate.start("run", shutil.copy(HERE / "database.yaml", spate.folder), "--dir", "run",
                          env={"SAMPLE_RATE": "100"})
    wait_for_more(database)
    with database.connect() as other:
        other.execute("BEGIN IMMEDIATE")
        process.wait_for(lambda: "database is locked" in process.messages(), "rows waited")
        process.crash()
        shutil.copytree(spate.folder / "run", target / "run", ignore=shutil.ignore_patterns("*.lock"))
        (target / "out.sql").write_text("\n".join(other.iterdump()) + "\n")


def store_spool(spate, target):
    def send(lines):
        with socket.create_connection(("127.0.0.1", port)) as client:
            client.sendall(lines)
            client.shutdown(socket.SHUT_WR)
            assert client.recv(1) == b""

    shutil.rmtree(spate.folder / "run", ignore_errors=True)
    port = spate.reserve_port()
    with closing(Webhook(spate.reserve_port()).start()) as webhook:
        webhook.answer = lambda request: 503
        process = spate.start("run", shutil.copy(HERE / "spool.yaml", spate.folder), "--dir", "run",
                              env={"SAMPLE_PORT": str(port), "SAMPLE_URL": webhook.url})
        process.wait_for(lambda: "listening on" in process.messages(), "it listened")
        send(lines_of(range(3)))
        process.wait_for(lambda: webhook.requests, "a request")
        send(lines_of([3]) + b"x" * 1025 + b"\n" + lines_of([4]))
        process.crash()
    shutil.copytree(spate.folder / "run", target / "run", ignore=shutil.ignore_patterns("*.lock"))
    (target / "key").write_text(webhook.requests[0].key + "\n")


def store_named(spate, target):
    cluster = Cluster(spate, "named").add_workers(1, flags=("--ndn", "127.0.0.1:0"))
    cluster.submit((HERE / "named.yaml").read_text(), "--wait")
    cluster("function", "publish", "/fn/answer", spate.write("answer.lua", "return function() return 42 end"))
    cluster.workers["w1"].end()
    cluster.coordinator.end()
    shutil.copytree(cluster.admin_key.parent, target / "coordinator",
                    ignore=shutil.ignore_patterns("*.lock", "http.port", "history.db*", "checkpoints"))


def store_ledger(spate, target):
    spate("keys", "identity", "-o", "reader.key")
    store_run(spate, shutil.copy(HERE / "ledger.yaml", spate.folder), target, {})
    for name in ("reader.key", "reader.key.pub"):
        shutil.copy(spate.folder / name, target)


PARTS = {
    "cluster": store_cluster,
    "run": lambda spate, target: store_run(spate, "topology.yaml", target, SLOW),
    "confidential": lambda spate, target: store_confidential(spate, target / "confidential"),
    "database": lambda spate, target: store_database(spate, target / "database"),
    "spool": lambda spate, target: store_spool(spate, target / "spool"),
    "named": lambda spate, target: store_named(spate, target / "named"),
    "ledger": lambda spate, target: store_ledger(spate, target / "ledger"),
}


def main(name, *parts):
    folder = Path("/tmp/spate-sample")  # it is stored, as where the topology file was
    folder.mkdir()
    spate = Spate(folder)
    try:
        for part in parts or PARTS:
            PARTS[part](spate, HERE / name)
    finally:
        spate.close()
        shutil.rmtree(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
