"""How long rows are delayed while half of 5 million keys move to a new task in another process."""
import json
import time
from pathlib import Path

from large_state import KEYS, NAME, Job
from plots import Line, Panel, Plot
from support import BenchFailed, Cluster, local_cluster, verdict

BEFORE_S = 4
AFTER_S = 5  # long enough for the first checkpoints of the new task, and for the old one to free its half

MOST_DELAY_MS = 30
MOST_DURATION_S = 5


def check_outcome(cluster: Cluster) -> None:
    status = cluster.status(NAME)
    tasks = status["operators"]["hold"]["tasks"]
    pids = {worker["name"]: worker["pid"] for worker in json.loads(cluster.run("workers", "--json"))}
    if len(tasks) != 2 or len({pids[task["worker"]] for task in tasks}) != 2:
        raise BenchFailed(f"the tasks are not in two worker processes: {tasks}")
    if min(task["state_bytes"] for task in tasks) < 0.45 * KEYS * 100:
        raise BenchFailed(f"a task lacks its half of the state: {tasks}")
    if status["checkpoint_age_ms"] > 1000 * AFTER_S:
        raise BenchFailed(f"no checkpoint has been stored since the handoff: {status}")
    print("  state:", ", ".join(f"{task['state_bytes'] / 1e6:.0f} MB on {task['worker']}" for task in tasks))


def measure_handoff(build: Path) -> bool:
    print(f"Scaling 1 to 2 at 100,000 rows a second, with {KEYS:,} keys of 100 bytes")
    with local_cluster(build) as cluster:
        job = Job(cluster, build)
        began_s = time.time()
        cluster.run("scale", NAME, "hold", "2")
        duration_s = time.time() - began_s
        time.sleep(AFTER_S)
        delays = [(sample.due_s - began_s, sample.delay_ms) for sample in job.samples(began_s - BEFORE_S)]
        check_outcome(cluster)
    if not delays or delays[-1][0] < duration_s + AFTER_S - 1:
        raise BenchFailed(f"rows were still more than a second behind {AFTER_S} s after the handoff")

    target = [(delays[0][0], MOST_DELAY_MS), (delays[-1][0], MOST_DELAY_MS)]
    lines = [Line("longest in each 10 ms", delays), Line("target", target, is_reference=True)]
    Plot("Scaling 1 to 2 with 5 million keys, at 100,000 rows a second", "Time since the command (s)",
         [Panel("Delay from when due (ms)", lines)],
         [(0, "spate scale"), (duration_s, "complete")]).save(build, "handoff")

    before_ms = max(delay for at_s, delay in delays if at_s < 0)
    longest_ms, longest_at_s = max((delay, at_s) for at_s, delay in delays if at_s >= 0)
    print(f"  longest delay in the {BEFORE_S} s before the command: {before_ms:.1f} ms")
    return (verdict(f"longest delay: {longest_ms:.1f} ms, {longest_at_s:.2f} s after the command",
                    f"{MOST_DELAY_MS} ms", longest_ms <= MOST_DELAY_MS)
            & verdict(f"the handoff took {duration_s:.2f} s", f"{MOST_DURATION_S} s",
                      duration_s <= MOST_DURATION_S))
