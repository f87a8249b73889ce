"""The word count, beside a tuned loop, and with and without checkpoints."""
import json
import statistics
import tempfile
from pathlib import Path

from support import TOPOLOGIES, BenchFailed, Run, run, verdict

ROUNDS = 7
LEAST_RATIO = 1 / 3

COST_ROUNDS = 16
MOST_COST_PERCENT = 5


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


def measure_checkpoint_cost(build: Path) -> bool:
    """Each pair of runs is side by side in time, so their ratio is steadier than either."""
    def rate(*flags: str) -> float:
        result = run(build / "spate", "run", TOPOLOGIES / "sums.yaml", "--json", *flags)
        status = json.loads(result.output)
        if (status["checkpoint_age_ms"] is None) == bool(flags):
            raise BenchFailed(f"a run with the flags {flags} ended with the status {status}")
        return float(status["operators"]["out"]["rows_in"]) / result.wall_s

    print(f"A running sum over 100,000 keys, without and with a checkpoint each second; {COST_ROUNDS} pairs")
    pairs = []
    for turn in range(COST_ROUNDS):
        with tempfile.TemporaryDirectory(prefix="spate-bench-") as folder:
            # They take turns to go first, so that a drift in the machine's speed favours neither.
            if turn % 2:
                pairs.append((rate(), rate("--dir", folder)))
            else:
                checkpointed = rate("--dir", folder)
                pairs.append((rate(), checkpointed))
    for name, rates in zip(("without", "with"), zip(*pairs)):
        print(f"  {name:10} {statistics.median(rates) / 1e6:6.1f}M rows/s"
              f" ({min(rates) / 1e6:.1f} to {max(rates) / 1e6:.1f})")
    cost = 100 * (1 - statistics.median(checkpointed / plain for plain, checkpointed in pairs))
    return verdict(f"checkpoints cost {cost:.1f}%", f"under {MOST_COST_PERCENT}%", cost < MOST_COST_PERCENT)
