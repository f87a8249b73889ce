"""Memory under back-pressure, and the CPU of an idle cluster."""
import time
from pathlib import Path

from support import TOPOLOGIES, WORKERS, BenchFailed, Cluster, local_cluster, verdict

PRESSURE_S = 10
IDLE_S = 10
MOST_RESIDENT_MB = 64
MOST_IDLE_PERCENT = 1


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
