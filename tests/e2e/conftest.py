import threading

import pytest

pytest.register_assert_rewrite("api", "databases", "named", "support", "topologies")

from relays import Relay  # noqa: E402 (these must follow the call above)
from support import Cluster, Spate  # noqa: E402


@pytest.fixture
def spate(tmp_path):
    """Runs commands in an empty folder: spate("check", "x.yaml", status=2).stderr"""
    program = Spate(tmp_path)
    yield program
    program.close()


@pytest.fixture
def coordinator(spate):
    """A cluster with no workers yet."""
    return Cluster(spate)


@pytest.fixture
def cluster(coordinator):
    """A cluster with the workers w1, w2 and w3."""
    return coordinator.add_workers(3)


@pytest.fixture
def library(spate):
    """libraries/mine.c, compiled into the test's folder."""
    return spate.compile("mine")


@pytest.fixture
def relay(spate):
    """Workers that it adds to a cluster reach each other through it."""
    with Relay(spate.compile("detour")) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def keys(spate):
    """An authority, two consumers, and two providers that are both named clinic."""
    spate("keys", "authority", "-o", ".")
    spate("keys", "provider", "clinic", "-o", "clinic.key")
    spate("keys", "provider", "clinic", "-o", "impostor.key")
    for role in ("doctor", "clerk"):
        spate("keys", "consumer", "--authority", ".", "--attributes", role, "-o", f"{role}.key")
    spate("keys", "snapshot", "-o", "snapshot.key")


@pytest.fixture
def clinic(spate, keys):
    """A cluster of one trusted worker, whose coordinator reads access.yaml."""
    spate.write("access.yaml", "access: []\n")
    return Cluster(spate, flags=("--config", "access.yaml"), trusted=["w1"]).add_workers(1)
