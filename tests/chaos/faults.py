"""The kinds of fault.

Each is a context manager that strikes on entry and heals on exit. It yields a description of what it struck,
and raises Miss unless it has seen that it hit.
"""
import contextlib
import os
import signal
from functools import partial

from tests.chaos.cluster import COORDINATOR, HOSTS, WORKERS
from tests.e2e.support import is_running, process_fields, wait_until


class Miss(Exception):
    """There was nothing to hit, as when another fault had got there first."""


def shuffled(random, items):
    return random.sample(items, len(items))


def the_coordinator(cluster, host):
    return [cluster.daemons[host].pid] if host == COORDINATOR else []


def a_runner(cluster, host):
    return cluster.runners(host) if host in WORKERS else []


def a_worker(cluster, host):
    """Only one with a runner, since the job would not notice the others."""
    return [cluster.daemons[host].pid] if a_runner(cluster, host) else []


def a_machine(cluster, host):
    return a_worker(cluster, host) + a_runner(cluster, host)


@contextlib.contextmanager
def victims(find, cluster, random):
    for host in shuffled(random, HOSTS):
        if cluster.claim(host):
            try:
                if pids := find(cluster, host):
                    yield host, pids
                    return
            finally:
                cluster.release(host)
    raise Miss


def send(pids, number):
    """Returns the processes that were there to get the signal."""
    reached = []
    for pid in filter(is_running, pids):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)
            reached.append(pid)
    return reached


def is_stopped(pid):
    return (process_fields(pid) or "?")[0] == "T"


@contextlib.contextmanager
def kill(find, cluster, random):
    with victims(find, cluster, random) as (host, pids):
        if not send(pids, signal.SIGKILL):
            raise Miss
        wait_until(lambda: not any(map(is_running, pids)), "a killed process to end")
        yield host
        if cluster.daemons[host].pid in pids:
            assert cluster.daemons[host].wait() == -signal.SIGKILL
            cluster.start(host)


@contextlib.contextmanager
def freeze(find, cluster, random):
    with victims(find, cluster, random) as (host, pids):
        send(pids, signal.SIGSTOP)
        try:
            wait_until(lambda: all(is_stopped(pid) or not is_running(pid) for pid in pids), "it to freeze")
            if not any(map(is_stopped, pids)):
                raise Miss
            yield host
        finally:
            send(pids, signal.SIGCONT)


def from_all(worker, peers, random):
    return [host for host in HOSTS if host != worker] if set(peers) & set(WORKERS) else []


def from_a_worker(worker, peers, random):
    return shuffled(random, [peer for peer in peers if peer in WORKERS])[:1]


def from_the_coordinator(worker, peers, random):
    return [COORDINATOR] if COORDINATOR in peers and len(peers) > 1 else []


@contextlib.contextmanager
def cut(how, choose, cluster, random):
    """Only where there are connections, and from a worker that exchanges rows."""
    for worker in shuffled(random, WORKERS):
        if others := choose(worker, cluster.network.peers(worker), random):
            with getattr(cluster.network, how)(worker, others) as caught:
                yield f"{worker} from {', '.join(others)}"
                if caught() == 0:
                    raise Miss
            return
    raise Miss


KINDS = {
    "kill runner": partial(kill, a_runner),
    "kill worker": partial(kill, a_worker),
    "kill coordinator": partial(kill, the_coordinator),
    "freeze runner": partial(freeze, a_runner),
    "freeze worker": partial(freeze, a_worker),
    "freeze machine": partial(freeze, a_machine),
    "freeze coordinator": partial(freeze, the_coordinator),
    "cut from all": partial(cut, "drop", from_all),
    "cut from worker": partial(cut, "drop", from_a_worker),
    "cut from coordinator": partial(cut, "drop", from_the_coordinator),
    "reset worker link": partial(cut, "reset", from_a_worker),
    "reset coordinator link": partial(cut, "reset", from_the_coordinator),
}
FREEZE_RUNNERS = ("freeze runner", "freeze machine")
