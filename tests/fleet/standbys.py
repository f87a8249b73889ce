"""Coordinators that stand by for each other and their workers, each on a host of its own."""
import contextlib
import json
import re
import shutil
import signal
import time

from tests.e2e.support import Cluster, wait_until

COORDINATORS = ["c1", "c2", "c3"]
MEMBERS = ["e1", "e2", "e3"]
WORKERS = ["w1", "w2"]
PORT = 7627
KEYS = 64

TOPOLOGY = f"""
name: sums
checkpoint: 300ms
operators:
  numbers:
    use: generate
    with: {{rate: 1000, fields: {{key: n % {KEYS}, id: n}}}}
  totals:
    use: aggregate
    from: numbers
    key: [key]
    parallelism: 2
    with: {{compute: {{id: last(id), total: sum(id)}}}}
  out:
    use: write
    from: totals
    parallelism: 1
    with: {{path: sums.csv}}
"""


class Standbys(Cluster):
    """The first coordinator leads at first. Commands run beside the hosts, where no cut reaches them."""

    def __init__(self, hosts, etcd, storage=None, environment=None, flags=("--etcd-no-compact",)):
        self.hosts, self.spate, self.etcd = hosts, hosts.spate, etcd
        self.folder = self.spate.folder
        self.admin_key = self.folder / "c1/admin.key"
        self.environment = environment
        self.names = [name for name in COORDINATORS if name in hosts.addresses]
        self.storage = storage or self.folder / "shared"
        (self.folder / "shared").mkdir()
        self.flags = ("--etcd", etcd.urls, *flags)
        self.coordinators, self.workers = {}, {}

    def address(self, name):
        return f"{self.hosts.addresses[name]}:{PORT}"

    def start_coordinator(self, name, flags=None):
        self.coordinators[name] = self.hosts.start_spate(
            name, "coordinator", "--dir", name, "--listen", self.address(name), "--storage", self.storage,
            *(self.flags if flags is None else flags), env=self.environment)
        return self.coordinators[name]

    def await_line(self, name, text, count=1):
        process = self.coordinators[name]
        process.wait_for(lambda: process.messages().count(text) >= count, f"it said '{text}'")

    def start_standbys(self):
        for name in self.names[1:]:
            (self.folder / name).mkdir()
            shutil.copy(self.folder / "c1/coordinator.key", self.folder / name)
            self.start_coordinator(name)
        wait_until(lambda: len(json.loads(self.admin_key.read_text())["coordinators"]) == len(self.names),
                   "admin.key to list them all")

    def start_workers(self, *flags):
        for name in (name for name in WORKERS if name in self.hosts.addresses):
            self.workers[name] = self.hosts.start_spate(
                name, "worker", "--cluster", self.invite("worker", name), "--dir", name, "--drain-timeout", 0,
                *flags, env=self.environment)
        wait_until(lambda: len(self.worker_states()) == len(self.workers), "the workers to join")

    def start_all(self):
        self.start_coordinator("c1")
        self.await_line("c1", "is ready")
        self.start_standbys()
        self.start_workers()
        return self

    def run_job(self):
        self.start_all().submit(TOPOLOGY)
        self.wait_for_checkpoint("sums")
        return self

    def terms_followed(self, worker):
        """The terms, with the leaders' addresses, in the order in which the worker took them up."""
        return [(int(term), address) for term, address in
                re.findall(r"follows the leader of term (\d+) at (\S+)", self.workers[worker].messages())]

    def leader(self):
        """The name and the term of the one that the first worker follows."""
        term, address = self.terms_followed("w1")[-1]
        return next(name for name in self.names if self.address(name) == address), term

    def await_successor(self, term):
        wait_until(lambda: all(self.terms_followed(worker)[-1][0] > term for worker in self.workers),
                   "the workers to follow a new leader")

    def fail_over(self, fault):
        """Strikes the leader, and heals it once the job has a checkpoint under another. Returns the seconds
        from the fault until every worker followed that one."""
        name, term = self.leader()
        with fault(self, name):
            struck = time.monotonic()
            self.await_successor(term)
            seconds = time.monotonic() - struck
            self.wait_for_checkpoint("sums")
        print(f"{fault.__name__}: a new leader after {seconds:.2f} s")
        return seconds

    def assert_exact_results(self):
        status = self.json("stop", "sums")
        assert (status["state"], status["restarts"]) == ("stopped", 0)
        header, *lines = self.spate.read("sums.csv").splitlines()
        assert header == "key,id,total"
        totals, expected = [0] * KEYS, []
        for number in range(status["operators"]["numbers"]["rows_out"]):
            totals[number % KEYS] += number
            expected.append((number % KEYS, number, totals[number % KEYS]))
        rows = [tuple(map(int, line.split(","))) for line in lines]
        assert rows and sorted(rows, key=lambda row: row[0]) == sorted(expected)

    def assert_one_leader_at_a_time(self):
        """etcd took each write from the leader of that moment, and no worker went back to an earlier one."""
        history = self.etcd.history()
        writers = {change.revision: int(change.value.split()[0]) for change in history
                   if change.key in ("head", "pulse")}
        leaders, term, ended = {}, None, None
        for change in history:
            if change.key == "leader" and change.value is None:
                ended = change.revision
            elif change.key == "leader":
                term, ended = change.revision, None
                leaders[term] = change.value.decode()
            elif change.key in ("head", "pulse") or change.key.startswith("store/"):
                assert writers[change.revision] == term and ended in (None, change.revision), change
        for worker in self.workers:
            followed = self.terms_followed(worker)
            assert followed == sorted(set(followed)) and set(followed) <= set(leaders.items())


@contextlib.contextmanager
def killed(cluster, name):
    cluster.coordinators[name].crash()
    yield
    cluster.start_coordinator(name)


@contextlib.contextmanager
def shut_down(cluster, name):
    cluster.coordinators[name].terminate()
    yield
    cluster.coordinators[name].finish()
    cluster.start_coordinator(name)


@contextlib.contextmanager
def stepping_down(cluster, name):
    count = cluster.coordinators[name].messages().count("no longer leads term")
    yield
    cluster.await_line(name, "no longer leads term", count + 1)


@contextlib.contextmanager
def cut_off(cluster, name):
    others = [host for host in cluster.hosts.addresses if host != name]
    with stepping_down(cluster, name), cluster.hosts.network.drop(name, others):
        yield


@contextlib.contextmanager
def cut_off_from_etcd(cluster, name):
    with stepping_down(cluster, name), cluster.hosts.network.drop(name, cluster.etcd.members):
        yield


@contextlib.contextmanager
def lost_with_etcd_leader(cluster, name):
    """As when one machine had both."""
    member = cluster.etcd.leader()
    others = [host for host in cluster.hosts.addresses if host != member]
    with cluster.hosts.network.drop(member, others), cut_off(cluster, name):
        yield


@contextlib.contextmanager
def frozen(cluster, name):
    with stepping_down(cluster, name):
        cluster.coordinators[name].send_signal(signal.SIGSTOP)
        yield
        cluster.coordinators[name].send_signal(signal.SIGCONT)
