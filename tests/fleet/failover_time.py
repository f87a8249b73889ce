"""The speed target, which a busy machine would miss, so only `make bench-failover` runs it."""
import statistics

from tests.fleet.etcd import Etcd
from tests.fleet.seaweed import Seaweed
from tests.fleet.standbys import (COORDINATORS, MEMBERS, WORKERS, Standbys, cut_off, frozen, killed,
                                  lost_with_etcd_leader, shut_down)

TARGET_S = 5
ROUNDS = 3


def test_every_worker_follows_a_new_leader_in_time(make_hosts, spate):
    hosts = make_hosts(*COORDINATORS, *MEMBERS, *WORKERS, "store")
    store = Seaweed(spate, hosts.addresses["store"], hosts.network.on("store"))
    etcd = Etcd(spate, hosts, MEMBERS).wait()
    cluster = Standbys(hosts, etcd, store.wait().place, store.environment).run_job()
    times = {fault.__name__: [cluster.fail_over(fault) for _ in range(ROUNDS)]
             for fault in (killed, cut_off, frozen, shut_down, lost_with_etcd_leader)}
    for name, seconds in times.items():
        print(f"{name}: median {statistics.median(seconds):.2f} s, longest {max(seconds):.2f} s")
    cluster.assert_exact_results()
    cluster.assert_one_leader_at_a_time()
    assert max(map(max, times.values())) <= TARGET_S
