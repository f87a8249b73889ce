"""How long rows are delayed, from when they were due, in a job with 5 million keys of 100 bytes."""
import json
import os
import signal
import statistics
import time
from pathlib import Path

from host import await_returned_memory, stolen_ms
from support import PATIENCE_S, TOPOLOGIES, BenchFailed, Cluster, Sample, local_cluster, read_delays, verdict

NAME = "large-state"
KEYS = 5_000_000
SETTLING_S = 8
STEADY_S = 60
KILLS = 5
BETWEEN_KILLS_S = 6.3  # so that they fall at different points between two checkpoints

MOST_CHECKPOINT_DELAY_MS = 30
MOST_RECOVERY_DELAY_MS = 1500


class Job:
    def __init__(self, cluster: Cluster, build: Path) -> None:
        self.cluster = cluster
        self.log = cluster.key.parent / "delays.txt"
        cluster.run("submit", TOPOLOGIES / "large_state.yaml", "-D", f"log={self.log}",
                    "-D", f"library={build / 'bench' / 'operators.so'}")
        deadline = time.monotonic() + PATIENCE_S
        while not self.is_filled():
            if time.monotonic() > deadline:
                raise BenchFailed("the state was not filled in time")
            time.sleep(0.5)
        time.sleep(SETTLING_S)

    def is_filled(self) -> bool:
        rows = self.cluster.status(NAME)["operators"]["hold"]["rows_in"]
        return bool(rows >= KEYS and self.samples()[-1].delay_ms <= 100)

    def samples(self, since_s: float = 0) -> list[Sample]:
        return [sample for sample in read_delays(self.log) if sample.due_s >= since_s]

    def kill_runner(self) -> None:
        status = json.loads(self.cluster.run("status", NAME, "--json"))
        name = status["operators"]["hold"]["tasks"][0]["worker"]
        workers = json.loads(self.cluster.run("workers", "--json"))
        [pid] = [each["pid"] for each in workers if each["name"] == name]
        os.kill(int(Path(f"/proc/{pid}/task/{pid}/children").read_text()), signal.SIGKILL)


def measure_steady(job: Job) -> bool:
    await_returned_memory()
    began_s, stolen_before_ms = time.time(), stolen_ms()
    ages = []
    while time.time() < began_s + STEADY_S:
        time.sleep(1.7)
        status = job.cluster.status(NAME)
        ages.append(status["checkpoint_age_ms"])
    if max(ages) > 2000:
        raise BenchFailed(f"checkpoints fell behind; their ages in ms were {ages}")
    delays = sorted(sample.delay_ms for sample in job.samples(began_s))
    size = status["operators"]["hold"]["tasks"][0]["state_bytes"]
    print(f"  {size / 1e6:.0f} MB of state; of the longest delays in each 10 ms, the median is"
          f" {statistics.median(delays):.1f} ms"
          f" and the 99th percentile {delays[len(delays) * 99 // 100]:.1f} ms")
    print(f"  the host withheld the cores for {stolen_ms() - stolen_before_ms:.0f} ms in all")
    return verdict(f"a checkpoint each second for {STEADY_S} s: {delays[-1]:.1f} ms at most",
                   f"{MOST_CHECKPOINT_DELAY_MS} ms", delays[-1] <= MOST_CHECKPOINT_DELAY_MS)


def measure_kills(job: Job) -> bool:
    for _ in range(KILLS):
        job.kill_runner()
        time.sleep(BETWEEN_KILLS_S)
    samples = job.samples()
    if samples[-1].attempt != KILLS + 1 or samples[-1].delay_ms > 100:
        raise BenchFailed(f"the job did not recover from each kill: its last sample is {samples[-1]}")
    first, again = [], []
    for attempt in range(2, KILLS + 2):
        reached_s = max(sample.due_s for sample in samples if sample.attempt == attempt - 1)
        own = [sample for sample in samples if sample.attempt == attempt]
        first.append(max(sample.delay_ms for sample in own if sample.due_s >= reached_s))
        again.append(max(sample.delay_ms for sample in own))
    print("  first delivery after each kill:", ", ".join(f"{delay:.0f}" for delay in first), "ms")
    print("  rows that were replayed:       ", ", ".join(f"{delay:.0f}" for delay in again), "ms")
    return verdict(f"a killed runner: {max(first):.0f} ms at most", f"{MOST_RECOVERY_DELAY_MS} ms",
                   max(first) <= MOST_RECOVERY_DELAY_MS)


def measure_checkpoints(build: Path) -> bool:
    print(f"Delay of rows at 100,000 a second, with {KEYS:,} keys of 100 bytes in one task")
    with local_cluster(build) as cluster:
        job = Job(cluster, build)
        return measure_steady(job) & measure_kills(job)
