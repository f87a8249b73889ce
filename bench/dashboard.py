"""What an open dashboard costs a job that keeps both cores busy."""
import http.client
import json
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from footprint import command_of, cpu_ns
from support import PATIENCE_S, TOPOLOGIES, WORKERS, BenchFailed, Cluster, local_cluster, verdict

PAIRS = 40
ROWS = 60_000_000
MOST_COST_PERCENT = 2
LIVE_S, SELDOM_TURNS = 1, 5  # as in coordinator/dashboard/poll.js


class Page:
    """Asks what the page does while it shows the samples of the busiest operator."""

    def __init__(self, access: Any) -> None:
        self.connection = http.client.HTTPConnection(urlsplit(access["url"]).netloc, timeout=PATIENCE_S)
        self.headers = {"Authorization": f"Bearer {access['token']}"}
        self.closed = threading.Event()

    def get(self, path: str) -> Any:
        self.connection.request("GET", f"/api/v1/topologies{path}", headers=self.headers)
        response = self.connection.getresponse()
        answer = json.load(response)
        if response.status != 200:
            raise BenchFailed(f"GET {path} gave {response.status}: {answer['error']}")
        return answer

    def poll(self) -> None:
        turn, newest_ms, cursor, samples = 0, 0, "", 0
        while turn == 0 or not self.closed.wait(LIVE_S):
            if turn % SELDOM_TURNS == 0:
                self.get("")
                self.get("/sums/events")
            self.get("/sums/frame")
            newest_ms = self.get(f"/sums/history?from={newest_ms + 1}")["last_ms"] or 0
            answer = self.get(f"/sums/operators/sums/samples?cursor={cursor}")
            turn, cursor, samples = turn + 1, answer["cursor"], samples + len(answer["samples"])
        self.connection.close()
        if samples == 0:
            raise BenchFailed("the job ended before the page got a sample")


def run_job(cluster: Cluster, page: Page | None) -> tuple[float, float]:
    """Returns rows a second, and the share of a core that the coordinator took."""
    coordinator = [pid for pid in cluster.pids()[:2 + WORKERS] if command_of(pid) == "coordinator"]
    cpu_before_ns, started = cpu_ns(coordinator), time.perf_counter()
    cluster.run("submit", TOPOLOGIES / "sums.yaml", "-D", f"count={ROWS}")
    with ThreadPoolExecutor() as pool:
        polling = pool.submit(page.poll) if page else None
        try:
            status = json.loads(cluster.run("wait", "sums", "--json"))
            wall_s = time.perf_counter() - started
        finally:
            if page:
                page.closed.set()
        if polling:
            polling.result()
    if status["restarts"] or status["operators"]["out"]["rows_in"] != ROWS:
        raise BenchFailed(f"the job ended with the status {status}")
    return ROWS / wall_s, (cpu_ns(coordinator) - cpu_before_ns) / 1e9 / wall_s


def measure_dashboard(build: Path) -> bool:
    print(f"A running sum on {WORKERS} workers, without and with a page that shows samples; {PAIRS} pairs")
    runs: dict[bool, list[tuple[float, float]]] = {False: [], True: []}
    with local_cluster(build) as cluster:
        access = json.loads(cluster.run("dashboard", "--viewer", "--json"))
        for turn in range(PAIRS):
            # They take turns to go first, so that a drift in the machine's speed favours neither.
            for is_open in (False, True) if turn % 2 else (True, False):
                runs[is_open].append(run_job(cluster, Page(access) if is_open else None))
    for name, results in zip(("without", "with"), runs.values()):
        rates, shares = zip(*results)
        print(f"  {name:10} {statistics.median(rates) / 1e6:6.1f}M rows/s ({min(rates) / 1e6:.1f} to"
              f" {max(rates) / 1e6:.1f}); the coordinator takes {statistics.median(shares):.2%} of a core")
    costs = [100 * (1 - watched / alone) for (alone, _), (watched, _) in zip(runs[False], runs[True])]
    cost, margin = statistics.median(costs), 1.253 * statistics.stdev(costs) / PAIRS ** 0.5
    return verdict(f"the page costs {cost:.1f}%, with a standard error of {margin:.1f}",
                   f"under {MOST_COST_PERCENT}%", cost < MOST_COST_PERCENT)
