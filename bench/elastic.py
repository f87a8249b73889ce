"""Runs a line of `delay` stages that scale by themselves under a scripted load, and records what happens."""
import json
import math
import time
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from plots import Line, Panel, Points
from support import BenchFailed, local_cluster, read_delays

NAME = "elastic"
POLL_S = 0.25
MOST_TASKS = 32  # far more than any stage needs, so that the limit hides no overshoot
LINGER_S = 5  # for the last rows to arrive


@dataclass
class Phase:
    rate: int
    seconds: float


@dataclass
class Stage:
    name: str
    cost_us: int
    is_keyed: bool
    first_tasks: int = 1

    def tasks_for(self, rate: int, busy: float) -> int:
        """The fewest that are at most that busy."""
        return math.ceil(round(rate * self.cost_us / 1e6 / busy, 9))


@dataclass
class Moment:
    at_s: float
    tasks: dict[str, int]
    backlog: int
    blocked: float  # the spout's share of time


@dataclass
class Event:
    at_s: float
    kind: str
    operator: str | None
    tasks: tuple[int | None, int | None]  # before and after
    reason: str

    def is_rescale(self) -> bool:
        return self.kind in ("scale-out", "scale-in")

    def __str__(self) -> str:
        change = " {} to {}".format(*self.tasks) if self.is_rescale() else ""
        return f"{self.at_s:6.1f} s {self.kind} {self.operator or ''}{change}: {self.reason}"


@dataclass
class Record:
    """Times count from when the first row was due."""
    moments: list[Moment]
    events: list[Event]
    delays: Points  # the longest in each 10 ms, in seconds

    def at(self, at_s: float) -> Moment:
        return [moment for moment in self.moments if moment.at_s <= at_s][-1]

    def tasks_of(self, stage: Stage) -> Points:
        return [(moment.at_s, moment.tasks[stage.name]) for moment in self.moments]

    def backlog_panel(self) -> Panel:
        return Panel("Backlog (rows)", [Line("", [(each.at_s, each.backlog) for each in self.moments])])

    def delay_panel(self) -> Panel:
        longest: dict[float, float] = {}
        for at_s, delay_s in self.delays:
            slot = at_s // POLL_S * POLL_S
            longest[slot] = max(longest.get(slot, 0), delay_s)
        return Panel("Longest delay (s)", [Line("", list(longest.items()))])

    def save_events(self, build: Path, name: str) -> None:
        path = build / "bench" / f"{name}-events.txt"
        path.write_text("".join(f"{event}\n" for event in self.events))
        print(f"  events: {path}")


def over_time(phases: list[Phase], values: list[int]) -> Points:
    """For a stepped line with one value in each phase."""
    starts = [sum(phase.seconds for phase in phases[:count]) for count in range(len(phases) + 1)]
    return list(zip(starts, [*values, values[-1]]))


def load_panel(phases: list[Phase]) -> Panel:
    rates = over_time(phases, [phase.rate for phase in phases])
    return Panel("Load (rows/s)", [Line("", rates, is_stepped=True)])


def topology(phases: list[Phase], stages: list[Stage], timing: dict[str, str], meter: dict[str, Any]) -> Any:
    script = [{"rate": phase.rate, "for": f"{round(phase.seconds * 1000)}ms"} for phase in phases]
    script.append({"rate": phases[-1].rate, "for": "1h"})  # it must not end while it is watched
    operators: dict[str, Any] = {
        "rows": {"use": "generate", "with": {"phases": script, "fields": {"id": "n", "due": "due"}}}}
    source = "rows"
    for stage in stages:
        operators[stage.name] = {"use": "delay", "from": source, "with": {"per_row": f"{stage.cost_us}us"},
                                 "parallelism": stage.first_tasks, "scale": {"max": MOST_TASKS, **timing},
                                 **({"key": ["id"]} if stage.is_keyed else {})}
        source = stage.name
    operators["meter"] = {**meter, "from": source, "parallelism": 1}
    return {"name": NAME, "operators": operators}


def replay(build: Path, phases: list[Phase], stages: list[Stage], timing: dict[str, str]) -> Record:
    """`timing` has the keys of `scale` that differ from their defaults."""
    duration_s = sum(phase.seconds for phase in phases)
    with local_cluster(build) as cluster:
        log, path = cluster.key.parent / "delays.txt", cluster.key.parent / "topology.json"
        meter = {"use": f"{build / 'bench' / 'operators.so'}:meter", "with": {"log": str(log)}}
        path.write_text(json.dumps(topology(phases, stages, timing, meter)))
        cluster.run("submit", path)
        polls, until_s = [], time.time() + duration_s + LINGER_S
        while time.time() < until_s:
            polls.append((time.time(), cluster.status(NAME)["operators"]))
            time.sleep(POLL_S)
        events = [json.loads(line) for line in cluster.run("events", NAME, "--json").splitlines()]
        samples = read_delays(log)

    arrived, due = polls[-1][1]["meter"]["rows_in"], sum(phase.rate * phase.seconds for phase in phases)
    if arrived < due:
        raise BenchFailed(f"only {arrived:,} of {due:,.0f} rows had arrived {LINGER_S} s after the end")
    began_s = samples[0].due_s
    return Record(
        [Moment(at_s - began_s, {stage.name: operators[stage.name]["parallelism"] for stage in stages},
                operators["rows"]["backlog"], operators["rows"]["tasks"][0]["blocked"])
         for at_s, operators in polls if at_s - began_s <= duration_s],
        [Event(datetime.fromisoformat(event["time"]).timestamp() - began_s, event["kind"], event["operator"],
               (event["from"], event["to"]), event["reason"])
         for event in events if event["kind"] != "checkpoint"],
        [(sample.due_s - began_s, sample.delay_ms / 1000)
         for sample in samples if sample.due_s - began_s <= duration_s])
