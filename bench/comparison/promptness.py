"""The jobs that are measured in milliseconds: the latency of rows, and the time to the first of them."""
import subprocess
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

from comparison.method import FEW_ROUNDS, Comparison, Contender, Outcome, Settings
from comparison.rivals import PEERS, Peer
from comparison.spate import Topology, library, run_on_two_workers
from support import PATIENCE_S, TOPOLOGIES, BenchFailed, spread, verdict

RATE = 100_000
WARM_UP_S = 2  # the peers take longer, for their compiler
MEASURED_S = 5
PERCENTILES = ("p50", "p99", "max")
MOST_P99_MS = 1

WORD = "spate"
MOST_START_MS = 30


def check_measured(name: str, rows: int) -> None:
    if abs(rows - RATE * MEASURED_S) > RATE * MEASURED_S / 100:
        raise BenchFailed(f"{name} measured the latency of {rows} rows, and not of {RATE * MEASURED_S}")


def spate_latency(build: Path, settings: Settings) -> Outcome:
    params: Settings = {"count": RATE * (WARM_UP_S + MEASURED_S), "warm_up": f"{WARM_UP_S}s",
                        "library": library(build)}
    with Topology(TOPOLOGIES / "latency.yaml", params).arguments(settings) as arguments:
        _, status = run_on_two_workers(build, arguments)
    metrics = status["operators"]["out"]["metrics"]
    check_measured("Spate", metrics["rows"])
    return Outcome({f"{name}_ms": metrics[f"{name}_ns"] / 1e6 for name in PERCENTILES})


def peer_latency(build: Path, peer: Peer, settings: Settings) -> Outcome:
    answer = peer.ask(build, "latency", settings | {"seconds": MEASURED_S})
    check_measured(peer.name, answer["rows"])
    return Outcome({f"{name}_ms": answer[f"{name}_ms"] for name in PERCENTILES})


def one_task(build: Path, peer: Peer, job: str) -> list[Settings]:
    return [{"variant": peer.variants(build, job)[0], "parallelism": 1}]


def latency_contenders(build: Path) -> list[Contender]:
    return [Contender("Spate", partial(spate_latency, build)),
            *(Contender(peer.name, partial(peer_latency, build, peer),
                        choices=one_task(build, peer, "latency"), rounds=FEW_ROUNDS, is_large=True)
              for peer in PEERS)]


def report_latency(comparison: Comparison) -> bool:
    for name, result in comparison.results.items():
        print(f"  {name:6}", ", ".join(f"{each} {spread(result.values(f'{each}_ms'), 'ms')}"
                                       for each in PERCENTILES))
    p99_ms = comparison.results["Spate"].median("p99_ms")
    return verdict(f"Spate: p99 of {p99_ms:.2f} ms", f"under {MOST_P99_MS} ms", p99_ms < MOST_P99_MS)


def time_first_row(command: list[str]) -> Outcome:
    with tempfile.TemporaryFile("w+") as messages:
        started = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=messages, text=True) as process:
            watchdog = threading.Timer(PATIENCE_S, process.kill)
            watchdog.start()
            row = next(iter(process.stdout or ()), "")
            start_ms = (time.perf_counter() - started) * 1000
            process.communicate()
            watchdog.cancel()
        if process.returncode or WORD not in row:
            messages.seek(0)
            raise BenchFailed(f"`{' '.join(command)}` began with {row!r}, and said: {messages.read()}")
    return Outcome({"start_ms": start_ms})


def spate_start(build: Path, text: Path, settings: Settings) -> Outcome:
    topology = Topology(TOPOLOGIES / "words.yaml", {"input": str(text)})
    sink = {"use": "write", "with": {"path": "-", "format": "jsonl"}}  # CSV would begin with its header
    with (topology.arguments(settings, sink) as arguments,
          tempfile.TemporaryDirectory(prefix="spate-bench-") as folder):
        return time_first_row([str(build / "spate"), "run", *arguments, "--dir", folder])


def peer_start(build: Path, text: Path, peer: Peer, settings: Settings) -> Outcome:
    return time_first_row(peer.command(build, "start", settings | {"input": str(text)}))


def start_contenders(build: Path) -> list[Contender]:
    text = build / "bench" / "tiny.txt"
    text.write_text(f"{WORD} {WORD}\n")
    return [Contender("Spate", partial(spate_start, build, text)),
            *(Contender(peer.name, partial(peer_start, build, text, peer),
                        choices=one_task(build, peer, "start"), rounds=peer.rounds, is_large=True)
              for peer in PEERS)]


def report_start(comparison: Comparison) -> bool:
    for name, result in comparison.results.items():
        print(f"  {name:6} {spread(result.values('start_ms'), 'ms')}")
    start_ms = comparison.results["Spate"].median("start_ms")
    return verdict(f"Spate: {start_ms:.1f} ms", f"{MOST_START_MS} ms", start_ms <= MOST_START_MS)
