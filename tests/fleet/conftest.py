"""Each test has a network of its own, with no route out, so any port is free."""
import ctypes
import os

import pytest

from tests.chaos.network import Network, run
from tests.e2e.support import Spate
from tests.fleet.hosts import Hosts

CLONE_NEWNET = 0x40000000


@pytest.fixture(autouse=True)
def private_network():
    if not os.environ.get("FLEET_ISOLATED"):
        pytest.exit("run these tests with `make test-fleet`, which gives them namespaces", returncode=2)
    libc = ctypes.CDLL(None, use_errno=True)
    assert libc.unshare(CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
    run("ip", "link", "set", "lo", "up")


@pytest.fixture
def spate(tmp_path, private_network):
    program = Spate(tmp_path)
    program.environment = {name: value for name, value in program.environment.items()
                           if not name.lower().endswith("_proxy")}
    yield program
    program.close()


@pytest.fixture
def make_hosts(spate):
    """Called once, with names of up to 12 characters: hosts = make_hosts("coordinator", "w1")"""
    networks = []

    def make(*names):
        networks.append(Network(spate.folder, names))
        return Hosts(spate, networks[-1])
    yield make
    for network in networks:
        network.close()
