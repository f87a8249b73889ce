"""Memory under back-pressure, the memory of an idle worker, and the CPU of an idle cluster."""
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

from support import TOPOLOGIES, WORKERS, BenchFailed, Cluster, local_cluster, run, verdict

PRESSURE_S = 10
IDLE_S = 10
MOST_RESIDENT_MB = 64
MOST_WORKER_MB = 15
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


def copy_with_libraries(program: Path, folder: Path) -> Path:
    """No other process maps the copies, so none takes a share of their pages."""
    folder.mkdir()
    for library in re.findall(r"=> (/\S+)", run("ldd", program).output):
        shutil.copy(library, folder)
    return Path(shutil.copy(program, folder))


def proportional_mb(pid: int, private_folder: Path) -> float:
    if f"{private_folder}/libc.so" not in Path(f"/proc/{pid}/maps").read_text():
        raise BenchFailed(f"the {command_of(pid)} does not use the copies of its libraries")
    rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return int(rollup.partition("Pss:")[2].split()[0]) * 1024 / 1e6


def idle_sizes_mb(cluster: Cluster, *flags: str) -> dict[str, float]:
    """Of a worker that has all the tasks of an idle topology, and of its runner."""
    folder = cluster.key.parent
    program = copy_with_libraries(cluster.program, folder / "copies")
    for number in range(1, WORKERS + 1):
        cluster.run("drain", f"w{number}")
    cluster.run("invite", "worker", "lone", "-o", folder / "lone.key")
    words = [str(program), "worker", f"--cluster={folder}/lone.key", f"--dir={folder}/lone", *flags]
    with subprocess.Popen([*words, "--drain-timeout=0"], stderr=subprocess.PIPE, text=True,
                          env={**os.environ, "LD_LIBRARY_PATH": str(program.parent)}) as worker:
        try:
            if not any("has joined" in line for line in worker.stderr or ()):
                raise BenchFailed("the worker did not join")
            cluster.run("submit", TOPOLOGIES / "quiet.yaml")
            time.sleep(IDLE_S)
            cluster.status("quiet")
            family = Cluster(program, cluster.key, worker.pid).pids()
            return {command_of(pid): proportional_mb(pid, program.parent) for pid in family}
        finally:
            worker.terminate()


def measure_worker(build: Path, *flags: str) -> float:
    with local_cluster(build) as cluster:
        sizes = idle_sizes_mb(cluster, *flags)
    if "runner" not in sizes:
        raise BenchFailed("the worker has no runner")
    print("  " + ", ".join(f"{command} {size:.1f} MB" for command, size in sizes.items()))
    return sum(sizes.values())


def measure_footprint(build: Path) -> bool:
    print(f"Proportional set size after {IDLE_S} s of idling, with private copies of spate and its libraries")
    plain = measure_worker(build)
    is_met = verdict(f"together {plain:.1f} MB", f"under {MOST_WORKER_MB} MB", plain < MOST_WORKER_MB)
    print(f"  together {measure_worker(build, '--ndn=127.0.0.1:0'):.1f} MB with --ndn, which has no target")
    return is_met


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
