"""Proves how good the placements of the `placement` measurement can be, and rewrites placement_bounds.json.

It shares nothing with the scheduler: the model is written here, and HiGHS, from python3-scipy, solves it.
Equal machines pool their cores, which can only make the bound better than the optimum.
"""
import json
import math
from collections import Counter, defaultdict
from collections.abc import Hashable

from scipy.optimize import Bounds, LinearConstraint, milp  # type: ignore[import]
from scipy.sparse import dok_array  # type: ignore[import]

from fog import LINK_CONFIGS, Operator, Problem, make_problem
from placement import BOUNDS, OBJECTIVES, SMALL, SMALL_SEEDS, fingerprint

TIME_LIMIT_S = 600
GAP = 0.001

Sum = dict[Hashable, float]  # a factor for each variable


class Program:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.binaries: set[Hashable] = set()
        self.rows: list[tuple[Sum, float, float]] = []
        self.cost: Sum = {}
        self.penalty: Sum = {}
        self.cores: dict[Hashable, Sum] = defaultdict(dict)
        self.traffic: dict[tuple[str, str], Sum] = defaultdict(dict)
        self.in_site: dict[str, dict[str, Sum]] = defaultdict(lambda: defaultdict(dict))
        for operator in problem.operators:
            response = self.add_task(operator)
            for source in operator.inputs:
                times: Sum = {("time", source.name): 1, ("time", operator.name): -1}
                self.rows.append((times | response | self.add_stream(source, operator), -math.inf, 0))
            self.rows.append(({("time", operator.name): 1}, 0, operator.deadline_ms or math.inf))
            self.rows.append(({("time", operator.name): 1, "latency": -1}, -math.inf, 0))
        self.rows += [(self.cores[machine], 0, machine.cores * count)
                      for machine, count in Counter(problem.nodes.values()).items()]
        self.rows += [(sent, 0, problem.links[way].bandwidth / 1e6) for way, sent in self.traffic.items()]
        self.rows += [(self.cost, 0, problem.budget), (self.penalty, 0, -math.log(problem.min_satisfaction))]

    def add_task(self, operator: Operator) -> Sum:
        """Returns its response time."""
        nodes, response = self.problem.nodes, dict[Hashable, float]()
        for machine in [nodes[operator.pin]] if operator.pin else dict.fromkeys(nodes.values()):
            for config in machine.configs:
                response_ms = operator.response_ms(machine, config)
                if not operator.satisfaction(machine, config) or response_ms == math.inf:
                    continue
                choice = operator.name, machine, config
                self.binaries.add(choice)
                response[choice] = response_ms
                self.cores[machine][choice] = operator.cores_taken(machine, config)
                self.cost[choice] = operator.cores_taken(machine, config) * machine.price
                self.penalty[choice] = -math.log(operator.satisfaction(machine, config))
                self.in_site[operator.name][machine.site][choice] = -1
        self.rows.append((dict.fromkeys(response, 1), 1, 1))
        return response

    def add_stream(self, source: Operator, operator: Operator) -> Sum:
        """Returns its delay."""
        leaving = {site: dict(there) for site, there in self.in_site[source.name].items()}
        arriving = {site: dict(there) for site, there in self.in_site[operator.name].items()}
        delay: Sum = {}
        for config in filter(operator.link_satisfaction, LINK_CONFIGS):
            is_used = source.name, operator.name, config
            self.binaries.add(is_used)
            self.penalty[is_used] = -math.log(operator.link_satisfaction(config))
            routes: Sum = {is_used: -1}
            for way, link in self.problem.links.items():
                if way[0] in leaving and way[1] in arriving and source.traffic(config) <= link.bandwidth:
                    route = is_used, way
                    routes[route] = leaving[way[0]][route] = arriving[way[1]][route] = 1
                    delay[route] = link.delay_ms
                    self.traffic[way][route] = source.traffic(config) / 1e6
                    self.cost[route] = link.price * source.traffic(config) / 1e6
            self.rows.append((routes, 0, 0))
        self.rows += [(balance, 0, 0) for balance in (*leaving.values(), *arriving.values())]
        return delay

    def least(self, objective: Sum) -> float:
        variables = dict.fromkeys(variable for terms, _, _ in self.rows for variable in terms)
        columns = {variable: column for column, variable in enumerate(variables)}
        matrix = dok_array((len(self.rows), len(columns)))
        for row, (terms, _, _) in enumerate(self.rows):
            for variable, factor in terms.items():
                matrix[row, columns[variable]] = factor
        _, least, most = zip(*self.rows)
        result = milp([objective.get(variable, 0) for variable in columns],
                      constraints=LinearConstraint(matrix, least, most),
                      integrality=[variable in self.binaries for variable in columns],
                      bounds=Bounds(0, [1 if name in self.binaries else math.inf for name in columns]),
                      options={"time_limit": TIME_LIMIT_S, "mip_rel_gap": GAP})
        return float(result.mip_dual_bound)

    def bound(self, objective: str) -> float:
        if objective == "satisfaction":
            return math.exp(-self.least(self.penalty))
        return self.least(self.cost if objective == "cost" else {"latency": 1})


def main() -> None:
    bounds = {}
    for seed in SMALL_SEEDS:
        problem = make_problem(*SMALL, seed)
        program = Program(problem)
        found = {objective: round(program.bound(objective), 6) for objective in OBJECTIVES}
        bounds[fingerprint(problem)] = found
        print(f"seed {seed}: {found}", flush=True)
    BOUNDS.write_text(json.dumps(bounds, indent=2) + "\n")


if __name__ == "__main__":
    main()
