"""How good `spate plan` is in a short time, beside proven bounds and round-robin."""
import hashlib
import json
import math
import random
import statistics
import tempfile
from collections import Counter
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path

from fog import Figures, Placement, Problem, evaluate, infrastructure_text, make_problem, topology_text
from support import BenchFailed, Run, run, verdict

BOUNDS = Path(__file__).resolve().with_name("placement_bounds.json")
OBJECTIVES = ("latency", "cost", "satisfaction")
SMALL, SMALL_SEEDS, SMALL_TIME_S = (20, 50), range(1, 6), 2
LARGE, LARGE_SEEDS, LARGE_TIME_S = (100, 1000), range(1, 4), 3
SPARE_TIME_S = 0.25  # for starting, reading the files and printing
MOST_GAP = 0.02
ROUND_ROBIN_ORDERS = 200
LIMITS = {"budget", "deadline", "bandwidth", "cores"}


def fingerprint(problem: Problem) -> str:
    text = repr((problem.nodes, problem.links, topology_text(problem)))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def plan(build: Path, problem: Problem, objective: str, time_s: float) -> tuple[Placement, str, Run]:
    """Returns the placement, its status and the command's times. It checks all that the command claims."""
    with tempfile.TemporaryDirectory() as folder:
        topology, infrastructure = Path(folder, "topology.yaml"), Path(folder, "infra.yaml")
        topology.write_text(topology_text(problem))
        infrastructure.write_text(infrastructure_text(problem))
        done = run(build / "spate", "plan", topology, "--infra", infrastructure, "--objective", objective,
                   "--time-limit", f"{round((time_s - SPARE_TIME_S) * 1000)}ms", "--json")
    answer = json.loads(done.output)
    placement = Placement({task["operator"]: (task["node"], task["config"]) for task in answer["tasks"]},
                          {(stream["from"], stream["to"]): stream["config"] for stream in answer["streams"]})
    figures = evaluate(problem, placement)
    if figures.broken:
        raise BenchFailed(f"the plan breaks these rules: {', '.join(sorted(figures.broken))}")
    for name in ("latency_ms", "cost", "satisfaction"):
        if not math.isclose(answer[name], getattr(figures, name), rel_tol=1e-3):
            raise BenchFailed(f"the plan's {name} is {getattr(figures, name)}, but it says {answer[name]}")
    return placement, answer["status"], done


def timing(runs: Sequence[Run]) -> str:
    slowest = max(runs, key=lambda done: done.wall_s)
    return f"in at most {slowest.wall_s:.2f} s with {slowest.cpu_s:.2f} s of CPU"


def round_robin(problem: Problem, draw: random.Random) -> Placement:
    """Deals operators to the nodes in turn. Pins hold, and each gets a lawful configuration if it can."""
    nodes = iter(draw.sample(list(problem.nodes), len(problem.operators)))
    placement = Placement({})
    for operator in problem.operators:
        node = operator.pin or next(nodes)
        machine = problem.nodes[node]
        lawful = [config for config in machine.configs if operator.satisfaction(machine, config)]
        placement.tasks[operator.name] = node, min(lawful or machine.configs, key=lambda config: (
            operator.cores_taken(machine, config), -operator.satisfaction(machine, config)))
    return placement


def print_row(label: str, results: list[Figures]) -> None:
    latency_ms, cost, satisfaction = (statistics.median(getattr(figures, name) for figures in results)
                                      for name in ("latency_ms", "cost", "satisfaction"))
    unlawful = statistics.mean("requirement" in figures.broken for figures in results)
    over = statistics.mean(bool(figures.broken & LIMITS) for figures in results)
    print(f"  {label:<22} {latency_ms:6.1f} ms, cost {cost:6.2f}, satisfaction {satisfaction:.3f}; "
          f"{unlawful:.0%} break a requirement, {over:.0%} a limit")


def compare(problems: list[Problem], planned: dict[str, list[Figures]]) -> None:
    for objective, results in planned.items():
        print_row(f"best {objective}", results)
    draw = random.Random(1)
    print_row("round-robin", [evaluate(problem, round_robin(problem, draw))
                              for problem in problems for _ in range(ROUND_ROBIN_ORDERS)])


def gap_of(figures: Figures, objective: str, bound: float) -> float:
    gap = {"latency": figures.latency_ms / bound - 1, "cost": figures.cost / bound - 1,
           "satisfaction": 1 - figures.satisfaction / bound}[objective]
    if gap < -1e-4:
        raise BenchFailed(f"a plan beats the bound of {bound} on its {objective}, so a model is wrong")
    return max(gap, 0)


def measure_small(build: Path) -> bool:
    print(f"placement of {SMALL[0]} operators on {SMALL[1]} nodes")
    problems, bounds = [make_problem(*SMALL, seed) for seed in SMALL_SEEDS], json.loads(BOUNDS.read_text())
    if any(fingerprint(problem) not in bounds for problem in problems):
        raise BenchFailed("the problems have changed: run bench/placement_bounds.py")
    planned: dict[str, list[Figures]] = {objective: [] for objective in OBJECTIVES}
    verdicts = []
    for objective, results in planned.items():
        placements, statuses, runs = zip(*(plan(build, problem, objective, SMALL_TIME_S)
                                           for problem in problems))
        results += map(evaluate, problems, placements)
        gaps = [gap_of(figures, objective, bounds[fingerprint(problem)][objective])
                for problem, figures in zip(problems, results)]
        is_met = max(gaps) <= MOST_GAP and all(done.wall_s <= SMALL_TIME_S for done in runs)
        verdicts.append(verdict(f"{objective}: {', '.join(f'{gap:.2%}' for gap in gaps)} from the bound, "
                                f"{statuses.count('optimal')} proven, {timing(runs)}",
                                f"{MOST_GAP:.0%} in {SMALL_TIME_S} s", is_met))
    compare(problems, planned)
    return all(verdicts)


def without_limits(problem: Problem) -> Problem:
    loose = deepcopy(problem)
    loose.budget, loose.min_satisfaction = math.inf, 0
    for operator in loose.operators:
        operator.deadline_ms = None
    for link in loose.links.values():
        link.bandwidth = 10**12
    return loose


def measure_large(build: Path) -> bool:
    print(f"placement of {LARGE[0]} operators on {LARGE[1]} nodes")
    problems = [make_problem(*LARGE, seed) for seed in LARGE_SEEDS]
    planned: dict[str, list[Figures]] = {objective: [] for objective in OBJECTIVES}
    runs, binding = list[Run](), Counter[str]()
    for objective, results in planned.items():
        for problem in problems:
            placement, _, done = plan(build, problem, objective, LARGE_TIME_S)
            results.append(evaluate(problem, placement))
            runs.append(done)
        heedless, _, _ = plan(build, without_limits(problems[0]), objective, LARGE_TIME_S)
        binding.update(evaluate(problems[0], heedless).broken)
    is_met = verdict(f"all feasible, {timing(runs)}", f"{LARGE_TIME_S} s",
                     all(done.wall_s <= LARGE_TIME_S for done in runs))
    print(f"  of {len(OBJECTIVES)} plans made without the limits, these many break each: "
          f"{dict(sorted(binding.items()))}")
    compare(problems, planned)
    return is_met


def measure_placement(build: Path) -> bool:
    return all([measure_small(build), measure_large(build)])
