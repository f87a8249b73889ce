"""Workers behind a router that masquerades, and drops each connection from outside unless it forwards it."""
import sys

import pytest

from tests.chaos.network import run
from tests.e2e.support import Cluster, wait_until
from tests.e2e.topologies import TALLY, assert_tallied_once, rows_emitted
from tests.fleet.hosts import OWN_ADDRESS

INSIDE = "198.51.100"
EDGE_ADDRESS = f"{INSIDE}.2"
PORTS = "7500-7503"
FIREWALL = """\
table ip wall {
  chain out { type nat hook postrouting priority 100; oifname eth0 masquerade; }
  chain in { type nat hook prerouting priority -100; }
  chain through {
    type filter hook forward priority 0; policy drop;
    iifname inside accept
    ct state established,related accept
    ct status dnat accept
  }
}
"""
KNOCK = "import socket, sys; socket.create_connection((sys.argv[1], 7500), 0.2)"


class Site(Cluster):
    """The coordinator and the worker `hub` are outside, and the host `edge` is behind `router`."""

    def __init__(self, spate, hosts):
        self.hosts = hosts
        self.hide_edge(hosts.network)
        super().__init__(spate)
        self.join("hub")

    def start_coordinator(self, folder=None):
        self.address = f"{OWN_ADDRESS}:7400"
        super().start_coordinator(folder)

    @staticmethod
    def hide_edge(network):
        run(*network.on("router"), "ip", "-batch", "-",
            script=f"link add name inside up type veth peer name outside netns {network.handles['edge']}\n"
                   f"address add {INSIDE}.1/24 dev inside\n")
        run(*network.on("edge"), "ip", "-batch", "-",
            script=f"link delete eth0\naddress add {EDGE_ADDRESS}/24 dev outside\nlink set outside up\n"
                   f"route add default via {INSIDE}.1\n")
        run(*network.on("router"), "sh", "-c", "echo 1 >/proc/sys/net/ipv4/ip_forward")
        run(*network.on("router"), "nft", "-f", "-", script=FIREWALL)
        # With a route, only the firewall stands in the way.
        run(*network.on("hub"), "ip", "route", "add", f"{INSIDE}.0/24", "via", network.addresses["router"])

    def join(self, name, *flags):
        worker = self.hosts.start_spate(name, "worker", "--cluster", self.invite("worker", name), "--dir",
                                        self.folder / name, "--drain-timeout", 0, *flags)
        worker.wait_for(lambda: "has joined" in worker.messages(), "it joined")


@pytest.fixture
def site(spate, make_hosts):
    return Site(spate, make_hosts("hub", "router", "edge"))


def hand_state_back_and_forth(site, *flags):
    site.submit(TALLY)
    site.join("edge", *flags)
    for operator, worker in [("counts", "edge"), ("source", "edge"), ("counts", "hub"), ("source", "hub")]:
        site.wait_for_more_rows("tally", "out")
        site("move", "tally", operator, worker)
        assert site.worker_of("tally", operator) == worker
    site.wait_for_more_rows("tally", "out")
    status = site.json("stop", "tally")
    assert status["restarts"] == 0
    assert_tallied_once(site.spate.read("tally.csv"), rows_emitted(status))


def test_a_worker_that_accepts_no_connection_runs_its_part_and_hands_off_state_both_ways(site):
    knock = site.hosts.start("hub", sys.executable, "-c", KNOCK, EDGE_ADDRESS)
    knock.finish(1)
    assert "timed out" in knock.messages()
    hand_state_back_and_forth(site, "--dial-only")


def test_results_stay_exact_when_the_connections_that_it_opened_are_reset(site):
    site.submit(TALLY)
    site.join("edge", "--dial-only", "--compress")
    site("move", "tally", "counts", "edge")
    with site.hosts.network.reset("hub", ["router"]) as caught:
        wait_until(lambda: caught() >= 4, "both connections to be reset")
    site.wait_for_more_rows("tally", "out", 2000)
    assert site.worker_of("tally", "counts") == "edge"
    rows = rows_emitted(site.json("stop", "tally"))
    assert_tallied_once(site.spate.read("tally.csv"), rows)


def test_a_worker_is_reached_at_its_advertised_address_through_forwarded_ports(site):
    router = site.hosts.addresses["router"]
    run(*site.hosts.network.on("router"), "nft",
        f"add rule ip wall in iifname eth0 ip daddr {router} tcp dport {PORTS} dnat to {EDGE_ADDRESS}")
    hand_state_back_and_forth(site, "--host", "0.0.0.0", "--advertise", router, "--ports", PORTS,
                              "--ndn", "*:6363")
    [edge] = (worker for worker in site.json("workers") if worker["name"] == "edge")
    assert (edge["host"], edge["node"]["address"]) == (router, f"{router}:6363")
