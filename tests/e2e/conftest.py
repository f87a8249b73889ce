import threading

import pytest

pytest.register_assert_rewrite("support", "topologies")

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
