"""Takes conf/surge.yaml through its load surge on a local cluster, shows it scale, and checks its totals."""
import csv
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator

TOPOLOGY = Path(__file__).resolve().parents[1] / "conf" / "surge.yaml"
ORDERS = 400 * 3 + 2400 * 10 + 200 * 7  # the phases of that file
CUSTOMERS = 200
WORKERS = 7
PATIENCE_S = 120


class DemoFailed(Exception):
    pass


class Cluster:
    def __init__(self, program: str, folder: Path) -> None:
        self.program = program
        self.key = folder / "admin.key"

    def command(self, *words: str) -> list[str]:
        return [self.program, *words, "--cluster", str(self.key)]

    def run(self, *words: str) -> str:
        result = subprocess.run(self.command(*words), capture_output=True, text=True, timeout=PATIENCE_S)
        if result.returncode:
            raise DemoFailed(f"`spate {' '.join(words)}` failed: {result.stderr.strip()}")
        return result.stdout

    def ask(self, *words: str) -> Any:
        return json.loads(self.run(*words, "--json"))


@contextmanager
def local_cluster(program: str) -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory(prefix="spate-demo-") as folder:
        words = [program, "up", "--dir", folder, "--workers", str(WORKERS)]
        private = {**os.environ, "XDG_STATE_HOME": folder}  # the user's own commands must not find it
        with subprocess.Popen(words, env=private, stderr=subprocess.PIPE, text=True) as up:
            try:
                assert up.stderr
                said = ""
                while "ready" not in (line := up.stderr.readline()).split():
                    if not line:
                        raise DemoFailed(f"the cluster did not start: {said.strip()}")
                    said += line
                yield Cluster(program, Path(folder))
            finally:
                up.terminate()
                up.communicate()


def print_row(elapsed_s: float, rate: float, tasks: list[Any], workers: list[Any]) -> None:
    lights = " ".join("#" if worker["state"] == "active" else "." for worker in workers)
    gauges = " ".join(f"[{'|' * round(task['busy'] * 8):8}]" for task in tasks)
    print(f"{elapsed_s:3.0f} s  {rate:6.0f}  {lights}  {len(tasks):5}  {gauges}", flush=True)


def watch(cluster: Cluster) -> list[str]:
    """Prints a line a second until the job ends, and returns the kinds of its scaling events."""
    print(f"{'time':>5}  rows/s  {'workers':{WORKERS * 2 - 1}}  tasks  how busy each task of `work` is")
    started = before = time.monotonic()
    rows_before = 0
    shown: list[str] = []
    while before - started < PATIENCE_S:
        time.sleep(1 - (time.monotonic() - started) % 1)
        status, now = cluster.ask("status", "surge"), time.monotonic()
        events = map(json.loads, cluster.run("events", "surge", "--json").splitlines())
        for event in [event for event in events if event["kind"] in ("scale-out", "scale-in")][len(shown):]:
            print(f"{'':7}{event['kind']} from {event['from']} to {event['to']}: {event['reason']}")
            shown.append(event["kind"])
        if status["state"] in ("finished", "failed", "stopped"):
            return shown
        work = status["operators"]["work"]
        rate = (work["rows_out"] - rows_before) / (now - before)
        print_row(now - started, rate, work["tasks"], cluster.ask("workers"))
        before, rows_before = now, work["rows_out"]
    raise DemoFailed(f"the job did not end within {PATIENCE_S} s")


def check_totals(output: str) -> None:
    rows = csv.DictReader(output.splitlines())
    found = sorted((int(row["customer"]), int(row["orders"]), int(row["id_sum"])) for row in rows)
    ids = [range(customer, ORDERS, CUSTOMERS) for customer in range(CUSTOMERS)]
    expected = [(customer, len(own), sum(own)) for customer, own in enumerate(ids)]
    if found != expected:
        wrong = sorted(set(found) ^ set(expected))[:6]
        raise DemoFailed(f"the totals are wrong: {len(found)} rows, with differences such as {wrong}")


def demonstrate(program: str) -> None:
    print(f"Starting a coordinator and {WORKERS} workers (# is active, . is inactive).")
    with local_cluster(program) as cluster:
        print("Submitting conf/surge.yaml: 400 rows a second, a surge to 2,400, then 200.\n", flush=True)
        cluster.run("submit", str(TOPOLOGY))
        kinds = watch(cluster)
        cluster.run("wait", "surge")
        check_totals(cluster.run("logs", "surge", "--rows"))
        restarts = cluster.ask("status", "surge")["restarts"]
    outs, ins = kinds.count("scale-out"), kinds.count("scale-in")
    summary = f"Steps out: {outs}. Steps back in: {ins}. Restarts: {restarts}."
    if not outs or not ins or restarts:
        raise DemoFailed(summary)
    print(f"\n{summary}")
    print(f"The totals are right: each of {ORDERS:,} orders was counted once, for {CUSTOMERS} customers.")


def main() -> int:
    # Unwinding, as on Ctrl-C, is what takes the cluster down and removes its folder.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        demonstrate(sys.argv[1])
    except (DemoFailed, subprocess.TimeoutExpired) as failure:
        print(f"The demo failed: {failure}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
