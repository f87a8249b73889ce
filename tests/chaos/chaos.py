"""Strikes a cluster with faults while it rescales, and compares its output with an undisturbed run's.

The seed fixes the kinds of fault, their lengths and the rescales. Their timing is the machine's.
"""
import argparse
import json
import os
import re
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from random import Random

from tests.chaos import faults
from tests.chaos.cluster import HOSTS, WORKER_TIMEOUT_S, WORKERS, Cluster
from tests.chaos.job import NAME, SCALABLE, SPOUTS, Job
from tests.chaos.network import Network, isolate
from tests.chaos.rescaler import Rescaler, is_in_handoff
from tests.e2e.support import Spate, assert_no_sanitizer_report, descendants, is_running, wait_until

# About twice what a fault and its recovery take.
INPUT_S_PER_FAULT = 5
SPARE_INPUT_S = 40

SHORT_S = (0.2, 0.75 * WORKER_TIMEOUT_S)
# A runner is given up 2 s later than a worker, and a link after three timeouts.
LONG_S = (1.25 * WORKER_TIMEOUT_S, 3.5 * WORKER_TIMEOUT_S)

# A restart hides a crash or an operator's error from the output, so any other cause fails the test.
CAUSES_OF_RESTART = re.compile(r"killed by SIGKILL|its worker|has been silent|has not been heard|"
                               r"was cut, and lost frames|coordinator was restarted|"
                               r"ahead of the coordinator's record")


@dataclass(eq=False)
class Fault:
    kind: str
    seconds: float
    seed: int
    was_in_handoff: bool = False
    has_overlapped: bool = False


def plan(random, count):
    """Deals from a shuffled pack, so that even a short run has every kind."""
    pack = []
    while len(pack) < count:
        pack += faults.shuffled(random, list(faults.KINDS))
    planned, dealt = [], Counter({kind: random.randrange(3) for kind in faults.KINDS})
    for kind in pack[:count]:
        dealt[kind] += 1
        span = (0, 0) if kind == "kill runner" else LONG_S if dealt[kind] % 3 == 0 else SHORT_S
        planned.append(Fault(kind, random.uniform(*span), random.getrandbits(32)))
    return planned


class Ordeal:
    """Bursts of one to three faults. The job must take a new checkpoint after each."""

    def __init__(self, cluster, random):
        self.cluster = cluster
        self.random = random
        self.rescaler = Rescaler(cluster, Random(random.getrandbits(32)))
        self.began = time.monotonic()
        self.active = []
        self.held = set()  # runners that are stopped until the next strike
        self.hits = []
        self.bursts = 0
        self.misses = 0
        self.recoveries_s = []
        self.state_bytes = 0

    def strike(self, fault, on_struck=lambda: None):
        try:
            with faults.KINDS[fault.kind](self.cluster, Random(fault.seed)) as victim:
                struck_s = time.monotonic() - self.began
                fault.was_in_handoff, fault.has_overlapped = bool(self.held), bool(self.active)
                self.active.append(fault)
                if fault.kind in faults.FREEZE_RUNNERS:
                    self.held -= set(self.cluster.runners(victim))
                self.let_go()
                on_struck()
                time.sleep(fault.seconds)
                self.active.remove(fault)
        except faults.Miss:
            self.misses += 1
            self.let_go()
            return
        self.hits.append(fault)
        print(f"{len(self.hits):4} at {struck_s:5.1f} s: {fault.kind} ({victim}) for {fault.seconds:.1f} s"
              + ", in a handoff" * fault.was_in_handoff + ", overlapping" * fault.has_overlapped, flush=True)

    def hold_in_handoff(self):
        """A handoff is over in milliseconds, so the runners are stopped from each look to the strike."""
        def look():
            runners = [pid for worker in WORKERS for pid in self.cluster.runners(worker)]
            self.held = set(faults.send(runners, signal.SIGSTOP))
            status = self.cluster.ask("status", NAME)
            return (status and is_in_handoff(status)) or self.let_go()

        self.rescaler.hurry.set()
        wait_until(look, "a handoff")
        self.rescaler.hurry.clear()

    def let_go(self):
        held, self.held = self.held, set()
        faults.send(held, signal.SIGCONT)

    def recover(self):
        """Returns the status once a checkpoint that began after this call has been stored."""
        healed = time.monotonic()

        def has_recovered():
            time.sleep(0.1)  # each look starts a process
            self.cluster.assert_alive()
            waited_ms = (time.monotonic() - healed) * 1000
            status = self.cluster.ask("status", NAME)
            if not status:
                return None
            assert status["state"] != "finished", "the input did not outlast the faults"
            assert status["state"] != "failed", status["error"]
            age_ms = status["checkpoint_age_ms"]
            return (status["state"] == "running" and age_ms is not None and age_ms < waited_ms
                    and self.cluster.has_all_workers() and status)

        status = wait_until(has_recovered, "the job to recover")
        self.recoveries_s.append(time.monotonic() - healed)
        tasks = [task for operator in status["operators"].values() for task in operator["tasks"]]
        self.state_bytes = max(self.state_bytes, sum(task["state_bytes"] for task in tasks))
        return status

    def burst(self, pool, first, *others):
        def follow(fault, delay_s):
            time.sleep(delay_s)
            self.strike(fault)

        delays_s = [self.random.uniform(0, max(0.3, first.seconds)) for _ in others]
        time.sleep(self.random.uniform(0, 0.5))
        self.bursts += 1
        if self.bursts % 2 == 0:
            self.hold_in_handoff()
        followers = []
        self.strike(first, lambda: followers.append(pool.map(follow, others, delays_s)))
        for results in followers:
            list(results)

    def run(self, waiting):
        """Returns the job's status after the last recovery. A fault that missed is tried again."""
        count, pool = len(waiting), ThreadPoolExecutor(4)
        self.recover()
        rescaling = pool.submit(self.rescaler.run)
        try:
            while waiting and not rescaling.done():
                size = self.random.choice([1, 2, 2, 3, 3])
                self.burst(pool, *waiting[:size])
                waiting = [fault for fault in waiting if fault not in self.hits]
                assert self.misses <= count + 10, "the faults keep missing"
                self.recover()
        finally:
            self.rescaler.is_ending = True
        rescaling.result()
        return self.recover()


def read_events(cluster):
    return [json.loads(line) for line in cluster("events", NAME, "--json").stdout.splitlines()]


def report(ordeal, events, rows):
    hits, kinds = ordeal.hits, Counter(event["kind"] for event in events)
    rescales = Counter(event["operator"] for event in events if event["kind"] in ("scale-out", "scale-in"))
    aimed = sum(fault.was_in_handoff for fault in hits)
    for kind in faults.KINDS:
        lengths = [fault.seconds for fault in hits if fault.kind == kind]
        print(f"{kind:24}{len(lengths):4}, {sum(s > WORKER_TIMEOUT_S for s in lengths)} past the timeout")
    print(f"{len(hits)} faults hit: {aimed} in a handoff, "
          f"{sum(fault.has_overlapped for fault in hits)} during another; {ordeal.misses} missed at first\n"
          f"{kinds['recover']} rollbacks; a new checkpoint at most {max(ordeal.recoveries_s):.1f} s after "
          f"healing; {ordeal.state_bytes / 1e6:.1f} MB of state\n"
          f"{rescales.total()} rescales: {', '.join(f'{name} {rescales[name]}' for name in SCALABLE)}; "
          f"{kinds['scale-refused']} refused\n"
          f"{rows} rows in the file and in each folder, the same as without faults")
    if len(hits) >= len(faults.KINDS):
        assert kinds["recover"] and rescales and aimed, "no rollback, no rescale or no fault in a handoff"


def disturb(cluster, job, random, count):
    cluster("submit", *job.words("output", is_paced=True))
    ordeal = Ordeal(cluster, random)
    try:
        status = ordeal.run(plan(random, count))
    finally:
        for command in "status", "events", "logs":
            (job.folder / "logs" / command).write_text(cluster(command, NAME, "--json", status=None).stdout)
    for spout in SPOUTS:
        assert 0 < status["operators"][spout]["rows_out"] < job.rows[spout], f"{spout} ran out of rows"
    events = read_events(cluster)
    for event in events:
        assert event["kind"] != "recover" or CAUSES_OF_RESTART.search(event["reason"]), event
    # The spare input goes through at full speed, on the state that has survived.
    cluster("submit", *job.words("output"), "--replace")
    cluster("wait", NAME)
    assert cluster.ask("status", NAME)["state"] == "finished"
    return ordeal, events


def run_test(folder, seed, count):
    random, spate = Random(seed), Spate(folder)
    job = Job(folder, SPARE_INPUT_S + INPUT_S_PER_FAULT * count, file_is_shared=seed % 2 == 1)
    spate("run", *job.words("expected"))
    network = Network(folder, HOSTS)
    cluster = Cluster(spate, network)
    ordeal, events = disturb(cluster, job, random, count)
    daemons = {process.pid for process in cluster.daemons.values()}
    wait_until(lambda: set(filter(is_running, descendants(os.getpid()))) == daemons, "every runner to end")
    cluster.stop()
    network.close()
    for process in spate.processes:
        assert_no_sanitizer_report(process.messages())
    report(ordeal, events, job.compare_outputs())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=Random().randrange(1_000_000))
    options = parser.parse_args()
    isolate()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a namespace's first process would ignore it
    folder, began = Path(tempfile.mkdtemp(prefix="spate-chaos-")), time.monotonic()
    command = f"make chaos FAULTS={options.faults} SEED={options.seed}"
    print(command, flush=True)
    try:
        run_test(folder, options.seed, options.faults)
    except (Exception, KeyboardInterrupt):
        traceback.print_exc()
        print(f"FAILED: {command}\nIts logs and output are in {folder}", file=sys.stderr, flush=True)
        os._exit(1)  # without waiting for threads; the kernel ends the namespace's processes
    shutil.rmtree(folder)
    print(f"Passed in {time.monotonic() - began:.0f} s.")


if __name__ == "__main__":
    main()
