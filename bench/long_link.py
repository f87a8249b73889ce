"""Rows over a link with 50 ms of delay each way against the same without, and compression on a narrow one."""
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from support import PATIENCE_S, TOPOLOGIES, BenchFailed, Cluster, verdict

NAME = "long-link"
DELAY_S = 0.05
WIDE, NARROW = 37.5e6, 1.25e6  # bytes a second
WARM_UP_S, MEASURED_S = 2, 3
HUB_HOST, RELAY_HOST = "127.0.0.2", "127.0.0.3"


@dataclass
class Link:
    delay_s: float
    rate: float
    flags: tuple[str, ...] = ()


@dataclass
class Flow:
    rows_a_second: float
    latency_ms: float  # at the receiver, from a batch's arrival until it is processed


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


@contextmanager
def cluster_over(build: Path, link: Link) -> Iterator[Cluster]:
    """`edge` only dials out, to the address that `hub` advertises, so all between them passes the relay."""
    with tempfile.TemporaryDirectory(prefix="spate-bench-") as folder, ExitStack() as processes:
        def start(*words: object, ready: str = "") -> int:
            descriptor, log = tempfile.mkstemp(dir=folder)
            private = {**os.environ, "XDG_STATE_HOME": folder}
            process = subprocess.Popen(list(map(str, words)), cwd=folder, stderr=descriptor, env=private)
            processes.enter_context(process)
            processes.callback(process.terminate)
            os.close(descriptor)
            deadline = time.monotonic() + PATIENCE_S
            while ready not in Path(log).read_text():
                if process.poll() is not None or time.monotonic() > deadline:
                    raise BenchFailed(f"{words} did not start: {Path(log).read_text().strip()}")
                time.sleep(0.05)
            return process.pid

        program, port = build / "spate", free_port()
        start(sys.executable, Path(__file__).with_name("delay_relay.py"), RELAY_HOST, HUB_HOST, port,
              link.delay_s, link.rate)
        pid = start(program, "coordinator", "--dir", ".", "--listen", f"127.0.0.1:{free_port()}",
                    ready="is ready")
        cluster = Cluster(program, Path(folder, "admin.key"), pid)
        hub_flags = ("--host", HUB_HOST, "--advertise", RELAY_HOST, "--ports", f"{port}-{port}")
        for name, flags in [("hub", hub_flags), ("edge", ("--dial-only", *link.flags))]:
            cluster.run("invite", "worker", name, "-o", Path(folder, f"{name}.key"))
            start(program, "worker", "--cluster", f"{name}.key", "--dir", name, "--drain-timeout", 0, *flags,
                  ready="has joined")
        yield cluster


def measure_flow(build: Path, link: Link, per_row: str = "0s") -> Flow:
    with cluster_over(build, link) as cluster:
        cluster.run("submit", TOPOLOGIES / "long_link.yaml", "-D", f"input={build}/bench/gcide.txt",
                    "-D", f"per_row={per_row}")
        time.sleep(WARM_UP_S)
        times, rows, latencies, end_s = [], [], [], time.monotonic() + MEASURED_S
        while time.monotonic() < end_s:
            work = cluster.status(NAME)["operators"]["work"]
            times.append(time.monotonic())
            rows.append(work["rows_in"])
            latencies.append(work["tasks"][0]["latency_ms"] or 0)
            time.sleep(0.1)
    return Flow(statistics.linear_regression(times, rows).slope, statistics.median(latencies))


def compare(title: str, base: Flow, other: Flow, least: float) -> bool:
    ratio = other.rows_a_second / base.rows_a_second
    return verdict(f"{title}: {base.rows_a_second:,.0f} and {other.rows_a_second:,.0f} rows a second, "
                   f"{ratio:.2f} times as many", f"{least}", ratio >= least)


def measure_long_link(build: Path) -> bool:
    print(f"Lines of text over a link, without and with {DELAY_S * 1000:.0f} ms of delay each way")
    links = Link(0, WIDE), Link(DELAY_S, WIDE)
    near, far = (measure_flow(build, link) for link in links)
    is_met = compare("300 Mbit/s", near, far, 0.85)
    near, far = (measure_flow(build, link, "20us") for link in links)
    is_met &= compare("an overloaded receiver", near, far, 0.85)
    is_met &= verdict(f"rows wait there for {near.latency_ms:.1f} and {far.latency_ms:.1f} ms",
                      "10 ms more at most", far.latency_ms <= near.latency_ms + 10)
    plain, compressed = (measure_flow(build, Link(DELAY_S, NARROW, flags)) for flags in ((), ("--compress",)))
    return is_met & compare("10 Mbit/s with delay, without and with --compress", plain, compressed, 1.5)
