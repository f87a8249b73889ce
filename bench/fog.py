"""Seeded placement problems on edge, fog and cloud sites, and a placement's figures, worked out afresh."""
import json
import math
import random
from collections import Counter
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

Requirements = dict[str, dict[str, float]]
Offers = dict[str, str]

NODE_CONFIGS: dict[str, dict[str, Any]] = {
    f"{isolation}-{tenancy}": {"offers": {"isolation": isolation, "tenancy": tenancy}, "speed": speed,
                               "exclusive": tenancy == "dedicated"}
    for isolation, speed in (("process", 1), ("container", 0.95), ("vm", 0.9))
    for tenancy in ("shared", "dedicated")
}
LINK_CONFIGS: dict[str, dict[str, Any]] = {
    "encrypted": {"offers": {"encryption": "encrypted"}, "overhead": 1.1},
    "plain": {"offers": {"encryption": "plain"}, "overhead": 1},
}
TIERS: dict[str, dict[str, Any]] = {
    "edge": {"cores": (2, 4), "price": (0.6, 1.3), "speed": (0.6, 0.8), "access_ms": 1,
             "configs": ["process-shared", "container-shared"]},
    "fog": {"cores": (4, 8), "price": (0.15, 0.4), "speed": (0.8, 1.0), "access_ms": 0.5,
            "configs": list(NODE_CONFIGS)},
    "cloud": {"cores": (16, 32), "price": (0.04, 0.08), "speed": (1.0, 1.3), "access_ms": 5,
              "configs": list(NODE_CONFIGS)},
}
# For each number of nodes: each tier's sites, and the nodes in each of them.
LAYOUTS = {50: {"edge": (4, 3), "fog": (3, 6), "cloud": (2, 10)},
           1000: {"edge": (40, 5), "fog": (15, 20), "cloud": (5, 100)}}


@dataclass(frozen=True)
class Machine:
    site: str
    cores: int
    price: float
    speed: float
    trust: str
    configs: tuple[str, ...]


@dataclass
class Link:
    delay_ms: float = 0
    price: float = 0
    bandwidth: float = math.inf  # bytes a second


@dataclass
class Operator:
    name: str
    inputs: list["Operator"]
    rows_in: float
    cores: int = 1
    capacity: float | None = None
    selectivity: float = 1
    row_bytes: int = 100
    pin: str | None = None
    deadline_ms: float | None = None
    require: Requirements = field(default_factory=dict)
    link: Requirements = field(default_factory=dict)

    def traffic(self, config: str) -> float:
        return self.rows_in * self.selectivity * self.row_bytes * float(LINK_CONFIGS[config]["overhead"])

    def satisfaction(self, machine: Machine, config: str) -> float:
        return preference(self.require, {"trust": machine.trust, **NODE_CONFIGS[config]["offers"]})

    def link_satisfaction(self, config: str) -> float:
        return preference(self.link or {"encryption": {"encrypted": 1}}, LINK_CONFIGS[config]["offers"])

    def response_ms(self, machine: Machine, config: str) -> float:
        if self.capacity is None:
            return 0
        spare = self.capacity * machine.speed * float(NODE_CONFIGS[config]["speed"]) - self.rows_in
        return 1000 / spare if spare > 0 else math.inf

    def cores_taken(self, machine: Machine, config: str) -> int:
        return machine.cores if NODE_CONFIGS[config]["exclusive"] else self.cores


@dataclass
class Problem:
    nodes: dict[str, Machine]
    links: dict[tuple[str, str], Link]  # both ways round
    operators: list[Operator]
    budget: float = math.inf
    min_satisfaction: float = 0


@dataclass
class Placement:
    tasks: dict[str, tuple[str, str]]  # each operator's node and configuration
    streams: dict[tuple[str, str], str] = field(default_factory=dict)  # encrypted unless listed


@dataclass
class Figures:
    cost: float = 0
    satisfaction: float = 1
    times_ms: dict[str, float] = field(default_factory=dict)
    traffic: dict[tuple[str, str], float] = field(default_factory=dict)
    broken: set[str] = field(default_factory=set)

    @property
    def latency_ms(self) -> float:
        return max(self.times_ms.values())


def preference(requirements: Requirements, offers: Offers) -> float:
    return math.prod(values.get(offers[objective], 0) for objective, values in requirements.items())


def evaluate(problem: Problem, placement: Placement) -> Figures:
    figures = Figures()
    cores: Counter[str] = Counter()
    for operator in problem.operators:
        node, config = placement.tasks[operator.name]
        machine, arrival_ms = problem.nodes[node], 0.0
        cores[node] += operator.cores_taken(machine, config)
        figures.cost += machine.price * operator.cores_taken(machine, config)
        figures.satisfaction *= operator.satisfaction(machine, config)
        if config not in machine.configs or operator.pin not in (None, node):
            figures.broken.add("requirement")
        for source in operator.inputs:
            way = problem.nodes[placement.tasks[source.name][0]].site, machine.site
            link = problem.links[way]
            link_config = placement.streams.get((source.name, operator.name), "encrypted")
            figures.traffic[way] = figures.traffic.get(way, 0) + source.traffic(link_config)
            figures.cost += link.price * source.traffic(link_config) / 1e6
            figures.satisfaction *= operator.link_satisfaction(link_config)
            arrival_ms = max(arrival_ms, figures.times_ms[source.name] + link.delay_ms)
        figures.times_ms[operator.name] = arrival_ms + operator.response_ms(machine, config)
    sinks = [operator for operator in problem.operators if operator.deadline_ms]
    usage: dict[str, list[tuple[float, float]]] = {
        "cores": [(taken, problem.nodes[node].cores) for node, taken in cores.items()],
        "bandwidth": [(sent, problem.links[way].bandwidth) for way, sent in figures.traffic.items()],
        "deadline": [(figures.times_ms[sink.name], sink.deadline_ms or math.inf) for sink in sinks],
        "budget": [(figures.cost, problem.budget)],
        "satisfaction": [(problem.min_satisfaction, figures.satisfaction)],
    }
    figures.broken |= {rule for rule, pairs in usage.items()
                       if any(used > most * (1 + 1e-6) for used, most in pairs)}
    if not figures.satisfaction:
        figures.broken.add("requirement")
    return figures


def make_infrastructure(draw: random.Random, node_count: int) -> Problem:
    """Sites are points on a map, and each has two kinds of machine."""
    problem = Problem({}, {}, [])
    places = {}
    for name, (site_count, size) in LAYOUTS[node_count].items():
        tier = TIERS[name]
        for number in range(site_count):
            site = f"{name}{number}"
            places[site] = draw.uniform(0, 8), draw.uniform(0, 8), tier["access_ms"]
            problem.links[site, site] = Link()
            trust = "high" if name != "edge" and number % 2 == 0 else "low"
            kinds = [Machine(site, cores, round(draw.uniform(*tier["price"]), 3),
                             round(draw.uniform(*tier["speed"]), 2), trust, tuple(tier["configs"]))
                     for cores in tier["cores"]]
            problem.nodes |= {f"{site}-{index}": kinds[index % 2] for index in range(size)}
    for one, other in combinations(places, 2):
        delay_ms = math.dist(places[one][:2], places[other][:2]) + places[one][2] + places[other][2]
        price = draw.uniform(0.5, 2) if other.startswith("cloud") else draw.uniform(0.1, 0.5)
        bandwidth = draw.randrange(100, 400) * 1000 * (1 if one.startswith("edge") else 2)
        link = Link(round(delay_ms, 1), round(price, 2), bandwidth)
        problem.links[one, other] = problem.links[other, one] = link
    return problem


def make_bolt(draw: random.Random, name: str, inputs: list[Operator]) -> Operator:
    rows_in = sum(source.rows_in * source.selectivity for source in inputs)
    bolt = Operator(name, inputs, rows_in, cores=draw.choice((1, 1, 2)),
                    capacity=round(rows_in * draw.uniform(2, 4)) + 1000,
                    selectivity=draw.choice((0.5, 0.8, 1, 1)), row_bytes=draw.choice((50, 100, 200)))
    wishes: list[tuple[float, Requirements]] = [
        (0.4, {"isolation": {"vm": 1, "container": draw.choice((0.9, 0.95, 1))}}),
        (0.3, {"tenancy": {"dedicated": 1, "shared": draw.choice((0.8, 0.9, 0.95))}}),
        (0.1, {"tenancy": {"dedicated": 1}}),
        (0.2, {"trust": {"high": 1, "low": draw.choice((0.7, 0.9))}}),
        (0.1, {"trust": {"high": 1}}),
    ]
    for chance, wish in wishes:
        if draw.random() < chance:
            bolt.require |= wish
    if draw.random() < 0.5:
        bolt.link = {"encryption": {"encrypted": 1, "plain": draw.choice((0.9, 0.98))}}
    return bolt


def add_operators(draw: random.Random, problem: Problem, count: int) -> None:
    """Spouts pinned at the edge, bolts that fork and join, and a sink at every loose end."""
    operators = problem.operators
    edge = [node for node in problem.nodes if node.startswith("edge")]
    for index, node in enumerate(draw.sample(edge, 1 + count // 10)):
        operators.append(Operator(f"spout{index}", [], draw.randrange(500, 2000, 100), pin=node))
    ends = list(operators)
    while len(operators) + len(ends) < count:
        shape = draw.random()
        if shape < 0.2 and len(operators) + len(ends) + 2 <= count:
            inputs = [draw.choice(operators)]
        else:
            inputs = ends[:2 if shape > 0.8 and len(ends) > 2 else 1]
        operators.append(make_bolt(draw, f"bolt{len(operators)}", inputs))
        ends = [end for end in ends if all(end is not source for source in inputs)] + [operators[-1]]
    operators += [Operator(f"sink{index}", [end], end.rows_in * end.selectivity)
                  for index, end in enumerate(ends)]


def place_sensibly(problem: Problem) -> Placement:
    """Each operator in turn takes the lawful place with the best blend of delay, cost and satisfaction."""
    placement = Placement({})
    free = {node: machine.cores for node, machine in problem.nodes.items()}
    for operator in problem.operators:
        sources = [(source, problem.nodes[placement.tasks[source.name][0]].site)
                   for source in operator.inputs]
        scored = []
        for node in [operator.pin] if operator.pin else problem.nodes:
            machine = problem.nodes[node]
            links = [(source, problem.links[site, machine.site]) for source, site in sources]
            delay_ms = max((link.delay_ms for _, link in links), default=0)
            cost = sum(link.price * source.traffic("encrypted") / 1e6 for source, link in links)
            for config in machine.configs:
                cores = operator.cores_taken(machine, config)
                satisfaction = operator.satisfaction(machine, config)
                if cores <= free[node] and satisfaction:
                    time_ms = delay_ms + operator.response_ms(machine, config)
                    blend = time_ms / 10 + cost + cores * machine.price
                    scored.append((blend - 3 * math.log(satisfaction), node, config, cores))
        _, node, config, cores = min(scored)
        placement.tasks[operator.name] = node, config
        free[node] -= cores
    return placement


def make_problem(operator_count: int, node_count: int, seed: int) -> Problem:
    """Every limit is within 5% of what one sensible placement needs, so it is tight, yet can be met."""
    draw = random.Random(seed)
    problem = make_infrastructure(draw, node_count)
    add_operators(draw, problem, operator_count)
    witness = evaluate(problem, place_sensibly(problem))
    problem.budget = round(witness.cost * 1.05, 2)
    problem.min_satisfaction = float(f"{witness.satisfaction * 0.96:.3g}")
    for operator in problem.operators:
        if operator.name.startswith("sink"):
            operator.deadline_ms = math.ceil(witness.times_ms[operator.name] * 1040) / 1000
    for way, sent in witness.traffic.items():
        problem.links[way].bandwidth = max(problem.links[way].bandwidth, math.ceil(sent * 1.05))
    return problem


def infrastructure_text(problem: Problem) -> str:
    lines = [f"node_configs: {json.dumps(NODE_CONFIGS)}", f"link_configs: {json.dumps(LINK_CONFIGS)}"]
    lines.append("nodes:")
    for node, machine in problem.nodes.items():
        entry = {"site": machine.site, "cores": machine.cores, "price": machine.price, "speed": machine.speed,
                 "offers": {"trust": machine.trust}, "configs": machine.configs}
        lines.append(f"  {node}: {json.dumps(entry)}")
    lines.append("links:")
    lines += [f"  - {{between: [{one}, {other}], delay: {round(link.delay_ms * 1000)}us, "
              f"price: {link.price}, bandwidth: {link.bandwidth}B}}"
              for (one, other), link in problem.links.items() if one < other]
    return "\n".join(lines) + "\n"


def operator_entry(operator: Operator) -> dict[str, Any]:
    place: dict[str, Any] = {"cores": operator.cores, "row_bytes": operator.row_bytes}
    if not operator.inputs:
        return {"use": "generate", "with": {"fields": {"number": "n"}},
                "place": place | {"pin": operator.pin, "rate": operator.rows_in}}
    entry = {"from": [source.name for source in operator.inputs], "place": place}
    if operator.capacity is None:
        place |= {"deadline": f"{round(operator.deadline_ms * 1000)}us"} if operator.deadline_ms else {}
        return {"use": "discard", **entry}
    place |= {"capacity": operator.capacity, "selectivity": operator.selectivity}
    place |= {"require": operator.require} if operator.require else {}
    link = {"link": operator.link} if operator.link else {}
    return {"use": "filter", "with": {"where": "number > 0"}, **entry, **link}


def topology_text(problem: Problem) -> str:
    goal = {"min_satisfaction": problem.min_satisfaction}
    goal |= {"budget": problem.budget} if problem.budget < math.inf else {}
    lines = ["name: fog", f"placement: {json.dumps(goal)}", "operators:"]
    lines += [f"  {operator.name}: {json.dumps(operator_entry(operator))}" for operator in problem.operators]
    return "\n".join(lines) + "\n"
