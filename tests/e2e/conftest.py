import pytest

pytest.register_assert_rewrite("support", "topologies")

from support import Cluster, Spate  # noqa: E402 (it must follow the call above)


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
