"""Breaks each handoff rule in turn, in a copy of its file, and expects the simulator to fail."""
import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rules import MUTATIONS

CASE = "random_scenarios_lose_nothing_and_keep_order_and_time"


def simulate(program, seeds):
    """Returns None if it passes, and else what it said."""
    environment = dict(os.environ, CK_RUN_CASE=CASE, SPATE_SEED="1", SPATE_SEEDS=str(seeds),
                       CK_TIMEOUT_MULTIPLIER="5")
    result = subprocess.run([program], env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                            text=True, errors="replace")
    return result.stdout if result.returncode else None


def apply(mutation):
    """The mutated source, or None unless the text occurs exactly once. Spacing does not count."""
    pattern = r"\s+".join(map(re.escape, mutation.old.split()))
    source, count = re.subn(pattern, lambda _: mutation.new, Path(mutation.path).read_text())
    return source if count == 1 else None


def judge(mutation, options):
    """Returns the seed that caught it, or None, and a remark."""
    source = apply(mutation)
    if source is None:
        return None, f"no longer applies to {mutation.path}"
    with tempfile.TemporaryDirectory(prefix="spate-mutant-") as folder:
        copy, compiled, program = (f"{folder}/mutant{ending}" for ending in (".c", ".o", ""))
        Path(copy).write_text(source)
        link = [*shlex.split(options.link), compiled, "-o", program, *shlex.split(options.libraries)]
        for command in ([*shlex.split(options.compile), "-c", "-o", compiled, copy], link):
            if subprocess.run(command).returncode:
                return None, "does not build"
        found = re.search(r"seed (\d+):.*", simulate(program, options.seeds) or "")
    if not found:
        return None, f"survived {options.seeds} seeds"
    if "timeout expired" in found[0]:  # as it also would on a slow machine
        return None, f"ran out of time at seed {found[1]}"
    return int(found[1]), re.sub(rf"0:E(:{CASE})+:0:", "", found[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("original", "compile", "link", "libraries"):
        parser.add_argument(f"--{name}", required=True)
    parser.add_argument("--only", default="", help="picks the rules whose name contains this")
    parser.add_argument("--seeds", type=int, default=5000, help="the most that one mutation gets")
    options = parser.parse_args()
    chosen = [mutation for mutation in MUTATIONS if options.only in mutation.rule]
    if not chosen:
        return f"no rule matches '{options.only}'"

    seeds = []
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for mutation, (seed, remark) in zip(chosen, pool.map(lambda each: judge(each, options), chosen)):
            print(f"{'caught' if seed else 'MISSED'}  {mutation.rule}: {remark}", flush=True)
            seeds.append(seed)
    if None in seeds:
        return f"{seeds.count(None)} of {len(seeds)} mutations were missed"
    failure = simulate(options.original, max(seeds))
    if failure:
        return f"the simulator also fails without a mutation:\n{failure}"
    print(f"All {len(seeds)} mutations were caught within {max(seeds)} seeds.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
