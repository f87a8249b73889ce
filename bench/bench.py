"""Measures Spate against its targets: bench.py BUILD_FOLDER [words|memory|idle]. See docs/performance.md."""
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TOPOLOGIES = Path(__file__).resolve().parent / "topologies"
ROUNDS = 7
WORKERS = 3
PRESSURE_S = 10
IDLE_S = 10
PATIENCE_S = 120

LEAST_RATIO = 1 / 3
MOST_RESIDENT_MB = 64
MOST_IDLE_PERCENT = 1


class BenchFailed(Exception):
    """A measurement could not be made, or cannot be trusted."""


@dataclass
class Run:
    wall_s: float
    cpu_s: float
    output: str


def run(*words: str | Path) -> Run:
    before, started = os.times(), time.perf_counter()
    result = subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE_S)
    wall_s, after = time.perf_counter() - started, os.times()
    if result.returncode:
        raise BenchFailed(f"`{' '.join(map(str, words))}` failed: {result.stderr.strip()}")
    cpu_s = after.children_user + after.children_system - before.children_user - before.children_system
    return Run(wall_s, cpu_s, result.stdout)


def verdict(figure: str, target: str, is_met: bool) -> bool:
    print(f"  {figure} (target: {target}): {'ok' if is_met else 'MISSED'}")
    return is_met


def report_rates(name: str, words: int, runs: list[Run]) -> tuple[float, float]:
    """Returns the median wall time and CPU time."""
    wall_s = statistics.median(each.wall_s for each in runs)
    cpu_s = statistics.median(each.cpu_s for each in runs)
    rates = [words / each.wall_s / 1e6 for each in runs]
    print(f"  {name:10} {words / wall_s / 1e6:6.1f}M words/s ({min(rates):.1f} to {max(rates):.1f}),"
          f" {wall_s:.2f} s, {cpu_s:.2f} s of CPU")
    return wall_s, cpu_s


def measure_words(build: Path) -> bool:
    text = build / "bench" / "gcide.txt"

    def run_loop() -> Run:
        return run(build / "bench" / "word_loop", text)

    def run_spate(topology: str, *flags: str) -> Run:
        return run(build / "spate", "run", TOPOLOGIES / topology, "-D", f"input={text}", *flags)

    expected = json.loads(run_loop().output)
    found = json.loads(run_spate("words_checked.yaml").output)
    if found != expected:
        raise BenchFailed(f"the loop counted {expected}, and Spate {found}")
    words = expected["words"]
    print(f"Running count of {words:,} words, {expected['keys']:,} distinct; median of {ROUNDS} runs")

    loops, spates = [], []
    for _ in range(ROUNDS):
        loops.append(run_loop())
        spates.append(run_spate("words.yaml", "--json"))
        discarded = json.loads(spates[-1].output)["operators"]["out"]["rows_in"]
        if discarded != words:
            raise BenchFailed(f"a timed run emitted {discarded} counts for {words} words")
    loop_wall_s, loop_cpu_s = report_rates("C loop", words, loops)
    wall_s, cpu_s = report_rates("spate run", words, spates)
    ratio = loop_wall_s / wall_s
    return verdict(f"{ratio:.2f} of the loop's rate, {loop_cpu_s / cpu_s:.2f} per second of CPU",
                   f"{LEAST_RATIO:.2f} of its rate", ratio >= LEAST_RATIO)


@dataclass
class Cluster:
    program: Path
    key: Path
    pid: int

    def run(self, *words: str | Path) -> str:
        return run(self.program, *words, "--cluster", self.key).output

    def status(self, name: str) -> Any:
        status = json.loads(self.run("status", name, "--json"))
        if status["state"] != "running" or status["restarts"]:
            raise BenchFailed(f"'{name}' did not keep running: {status}")
        return status

    def pids(self) -> list[int]:
        parents = {}
        for stat in Path("/proc").glob("[0-9]*/stat"):
            try:
                parents[int(stat.parent.name)] = int(stat.read_bytes().rpartition(b")")[2].split()[1])
            except OSError:
                continue  # it has just ended
        found = [self.pid]
        for parent in found:
            found += [child for child in parents if parents[child] == parent]
        return found


@contextmanager
def local_cluster(build: Path) -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory(prefix="spate-bench-") as folder:
        log = Path(folder, "up.log")
        private = {**os.environ, "XDG_STATE_HOME": folder}  # the user's own commands must not find it
        words = [str(build / "spate"), "up", "--dir", folder, "--workers", str(WORKERS)]
        with log.open("w") as messages, subprocess.Popen(words, env=private, stderr=messages) as up:
            try:
                deadline = time.monotonic() + PATIENCE_S
                while "ready" not in log.read_text().split():
                    if up.poll() is not None or time.monotonic() > deadline:
                        raise BenchFailed(f"the cluster did not start: {log.read_text().strip()}")
                    time.sleep(0.05)
                yield Cluster(build / "spate", Path(folder, "admin.key"), up.pid)
            finally:
                up.terminate()


def command_of(pid: int) -> str:
    return Path(f"/proc/{pid}/cmdline").read_text().split("\0")[1]


def peak_resident_mb(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def measure_memory(build: Path) -> bool:
    print(f"Peak resident memory after {PRESSURE_S} s of a fast spout into a slow bolt")
    with local_cluster(build) as cluster:
        cluster.run("submit", TOPOLOGIES / "pressure.yaml")
        time.sleep(PRESSURE_S)
        operators = cluster.status("pressure")["operators"]
        peaks = [(command_of(pid), peak_resident_mb(pid)) for pid in cluster.pids()]
    emitted, taken = operators["fast"]["rows_out"], operators["out"]["rows_in"]
    if taken == 0:
        raise BenchFailed("no row got through the slow bolt")
    print(f"  {emitted:,} rows emitted, {taken:,} through the bolt")
    for command in dict(peaks):
        print(f"  {command:12}", ", ".join(f"{peak:.1f} MB" for name, peak in peaks if name == command))
    largest = max(peak for _, peak in peaks)
    return verdict(f"largest process {largest:.1f} MB", f"under {MOST_RESIDENT_MB} MB",
                   largest < MOST_RESIDENT_MB)


def cpu_ns(pids: list[int]) -> int:
    """From the scheduler, since /proc/PID/stat counts in ticks as large as the whole target."""
    return sum(int(thread.read_text().split()[0])
               for pid in pids for thread in Path(f"/proc/{pid}/task").glob("*/schedstat"))


def measure_idle_phase(cluster: Cluster, what: str) -> bool:
    time.sleep(1)  # starting up is not idling
    pids = cluster.pids()
    before, started = cpu_ns(pids), time.monotonic_ns()
    if before == 0:
        raise BenchFailed("this kernel keeps no scheduler statistics in /proc/PID/task/*/schedstat")
    time.sleep(IDLE_S)
    percent = 100 * (cpu_ns(pids) - before) / (time.monotonic_ns() - started)
    if cluster.pids() != pids:
        raise BenchFailed("a process of the idle cluster started or ended")
    return verdict(f"{what}, {len(pids)} processes: {percent:.2f}% of a core", f"under {MOST_IDLE_PERCENT}%",
                   percent < MOST_IDLE_PERCENT)


def measure_idle(build: Path) -> bool:
    print(f"CPU of an idle cluster of {WORKERS} workers, over {IDLE_S} s")
    with local_cluster(build) as cluster:
        is_met = measure_idle_phase(cluster, "no topology")
        cluster.run("submit", TOPOLOGIES / "quiet.yaml")
        is_met &= measure_idle_phase(cluster, "an idle topology")
        cluster.status("quiet")
    return is_met


MEASUREMENTS: dict[str, Callable[[Path], bool]] = {
    "words": measure_words,
    "memory": measure_memory,
    "idle": measure_idle,
}


def main(arguments: list[str]) -> int:
    picked = arguments[1:] or list(MEASUREMENTS)
    if not arguments or not set(picked) <= set(MEASUREMENTS):
        print(f"usage: bench.py BUILD_FOLDER [{'|'.join(MEASUREMENTS)}]", file=sys.stderr)
        return 2
    try:
        results = [MEASUREMENTS[name](Path(arguments[0]).resolve()) for name in picked]
    except (BenchFailed, subprocess.TimeoutExpired) as failure:
        print(f"bench: {failure}", file=sys.stderr)
        return 1
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
