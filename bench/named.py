"""How fast a node answers for named streams: from its cache, by signing, across a hop, and by computing."""
import json
import math
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support import PATIENCE_S, TOPOLOGIES, BenchFailed, Run, local_cluster, run, verdict

ROUNDS = 5
POINTS = 1_000_000
CACHED_ELEMENTS = 10_000
FRESH_ELEMENTS = 20_000  # in each round
WINDOW = 256
LEAST_CACHED_PER_S = 100_000
STEP_METRES = math.radians(0.000001) * 6_371_008.8  # of topologies/track.yaml


def await_true(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            raise BenchFailed(f"gave up waiting for {what}")
        time.sleep(0.05)


@dataclass
class Node:
    build: Path
    face: str
    pid: int

    def ask(self, *words: str) -> Run:
        return run(self.build / "spate", *words, "--ndn", self.face)

    def counter(self, name: str) -> int:
        return int(json.loads(self.ask("get", "/localhop/spate/status").output)[name])

    def await_element(self, number: int) -> None:
        words = [str(self.build / "spate"), "get", f"/track/seq={number}", "--ndn", self.face]
        await_true(lambda: subprocess.run(words, capture_output=True).returncode == 0, "the track")

    def cpu_s(self) -> float:
        threads = Path(f"/proc/{self.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


@contextmanager
def node_on_one_core(build: Path, folder: Path, core: int) -> Iterator[Node]:
    log = folder / "node.log"
    words = ["taskset", "--cpu-list", str(core), str(build / "spate"), "run", str(TOPOLOGIES / "track.yaml"),
             "-D", f"count={POINTS + ROUNDS}", "--dir", str(folder / "node"), "--ndn", "127.0.0.1:0"]
    with log.open("w") as messages, subprocess.Popen(words, stdout=messages, stderr=messages) as process:
        try:
            await_true(lambda: "is open" in log.read_text() or process.poll() is not None, "the node")
            face = re.search(r"face is open at (\S+:\d+)", log.read_text())
            if not face:
                raise BenchFailed(f"the node did not start: {log.read_text().strip()}")
            node = Node(build, face[1], process.pid)
            node.await_element(POINTS + ROUNDS - 1)
            yield node
        finally:
            process.terminate()


def time_rounds(title: str, count: int, nodes: list[Node], one_round: Callable[[int], Run]) -> float:
    """Prints and returns the median rate by the clock. Each round does `count` things."""
    by_clock, by_cpu = [], []
    for number in range(ROUNDS):
        before = sum(node.cpu_s() for node in nodes)
        by_clock.append(count / one_round(number).wall_s)
        by_cpu.append(count / (sum(node.cpu_s() for node in nodes) - before))
    rate = statistics.median(by_clock)
    print(f"  {title}: {rate:,.0f} a second ({min(by_clock):,.0f} to {max(by_clock):,.0f});"
          f" {statistics.median(by_cpu):,.0f} a second of the nodes' CPU", flush=True)
    return rate


@dataclass
class Load:
    """Runs named_load.c on another core than the node's."""
    node: Node
    key: Path
    core: int

    def run(self, first: int, distinct: int, requests: int, window: int, hits: int) -> Run:
        before = self.node.counter("hits")
        result = run("taskset", "--cpu-list", str(self.core), self.node.build / "bench/named_load",
                     self.node.face, self.key, "/track", *map(str, (first, distinct, requests, window)))
        if (counted := self.node.counter("hits") - before) != hits:
            raise BenchFailed(f"{counted} requests were answered from the cache, not {hits}")
        return result

    def time_cached(self, requests: int, window: int) -> float:
        return time_rounds(f"Cached requests, {window} in flight", requests, [self.node],
                           lambda _: self.run(0, CACHED_ELEMENTS, requests, window, hits=requests))

    def time_uncached(self) -> None:
        def one_round(number: int) -> Run:
            return self.run((number + 1) * FRESH_ELEMENTS, FRESH_ELEMENTS, FRESH_ELEMENTS, WINDOW, hits=0)
        time_rounds("Elements that are read and signed", FRESH_ELEMENTS, [self.node], one_round)


def time_distance(node: Node) -> None:
    def one_round(first: int) -> Run:
        """From another point each time, so that no earlier sum can be extended."""
        result = node.ask("call", f"distance(/track, {first}, {first + POINTS - 1})")
        if not math.isclose(float(result.output), (POINTS - 1) * STEP_METRES, rel_tol=1e-6):
            raise BenchFailed(f"the track is not {result.output.strip()} m long")
        return result
    time_rounds(f"Points of a `distance` over {POINTS:,}", POINTS, [node], one_round)


def measure_one_node(build: Path) -> bool:
    cores = sorted(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory(prefix="spate-bench-") as folder, \
            node_on_one_core(build, Path(folder), cores[0]) as node:
        load = Load(node, Path(folder, "node/node.pub"), cores[-1])
        load.run(0, CACHED_ELEMENTS, CACHED_ELEMENTS, WINDOW, hits=0)
        rate = load.time_cached(2_000_000, WINDOW)
        load.time_cached(20_000, 1)
        load.time_uncached()
        time_distance(node)
    return verdict(f"{rate:,.0f} cached requests a second", f"{LEAST_CACHED_PER_S:,}",
                   rate >= LEAST_CACHED_PER_S)


def time_get(title: str, path: list[Node], first: int) -> None:
    def one_round(number: int) -> Run:
        start = first + number * FRESH_ELEMENTS
        result = path[0].ask("get", "/track", "--from", str(start), "--count", str(FRESH_ELEMENTS))
        numbers = [json.loads(line)["id"] for line in result.output.splitlines()]
        if numbers != list(range(start, start + FRESH_ELEMENTS)):
            raise BenchFailed(f"`spate get` did not give the elements from {start} on, in order")
        return result
    time_rounds(title, FRESH_ELEMENTS, path, one_round)


def measure_cluster(build: Path) -> None:
    def node_of(worker: Any) -> Node:
        return Node(build, worker["node"]["address"], worker["pid"])

    each = ROUNDS * FRESH_ELEMENTS
    with local_cluster(build, "--ndn") as cluster:
        cluster.run("submit", TOPOLOGIES / "track.yaml", "-D", f"count={2 * each + 1}", "--wait")
        workers = json.loads(cluster.run("workers", "--json"))
        workers.sort(key=lambda worker: not worker["node"]["streams"])
        publisher, other = node_of(workers[0]), node_of(workers[1])
        other.await_element(2 * each)
        time_get("Elements by `spate get`, at the publisher", [publisher], 0)
        if publisher.counter("data_in") >= each:
            raise BenchFailed("the node that was asked directly is not the publisher")
        time_get("Elements by `spate get`, one hop away", [other, publisher], each)


def measure_named(build: Path) -> bool:
    print(f"Named streams; medians of {ROUNDS} runs", flush=True)
    is_met = measure_one_node(build)
    measure_cluster(build)
    return is_met
