"""Takes conf/surge.yaml through its load surge on a local cluster, shows it scale, and checks its totals."""
import csv
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from demo_support import CONF, PATIENCE_S, Cluster, DemoFailed, local_cluster, main

TOPOLOGY = CONF / "surge.yaml"
ORDERS = 400 * 3 + 2400 * 10 + 200 * 7  # the phases of that file
CUSTOMERS = 200
WORKERS = 7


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
        events = cluster.events("surge")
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


def stay_up(cluster: Cluster, address: str) -> None:
    cluster.run("submit", str(CONF / "shop.yaml"))
    print("\nThe cluster stays up until Ctrl-C. In the dashboard, play `surge` back, or choose `shop` and")
    print(f"raise its input rate: {address}", flush=True)
    with suppress(KeyboardInterrupt):
        signal.pause()


def check_outcome(cluster: Cluster, kinds: list[str]) -> None:
    check_totals(cluster.run("logs", "surge", "--rows"))
    restarts = cluster.ask("status", "surge")["restarts"]
    outs, ins = kinds.count("scale-out"), kinds.count("scale-in")
    summary = f"Steps out: {outs}. Steps back in: {ins}. Restarts: {restarts}."
    if not outs or not ins or restarts:
        raise DemoFailed(summary)
    print(f"\n{summary}")
    print(f"The totals are right: each of {ORDERS:,} orders was counted once, for {CUSTOMERS} customers.")


def demonstrate(program: str, folder: Path) -> None:
    print(f"Starting a coordinator and {WORKERS} workers (# is active, . is inactive).")
    with local_cluster(program, folder, "--workers", str(WORKERS)) as cluster:
        address = cluster.ask("dashboard")["url"]
        print(f"The dashboard is at {address}")
        print("Submitting conf/surge.yaml: 400 rows a second, a surge to 2,400, then 200.\n", flush=True)
        cluster.run("submit", str(TOPOLOGY))
        kinds = watch(cluster)
        cluster.run("wait", "surge")
        check_outcome(cluster, kinds)
        if sys.stdin.isatty() and sys.stdout.isatty():
            stay_up(cluster, address)


if __name__ == "__main__":
    sys.exit(main(demonstrate))
