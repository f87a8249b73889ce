"""How a job of three stages settles after its load grows eightfold, and after it falls back."""
import re
from pathlib import Path

from elastic import Phase, Record, Stage, load_panel, over_time, replay
from plots import Line, Panel, Plot
from support import BenchFailed, verdict

LOW_RATE = 250
HIGH_RATE = 8 * LOW_RATE
RISE_S, FALL_S, END_S = 5, 60, 90
PHASES = [Phase(LOW_RATE, RISE_S), Phase(HIGH_RATE, FALL_S - RISE_S), Phase(LOW_RATE, END_S - FALL_S)]
STAGES = [Stage("light", 1000, is_keyed=False), Stage("heavy", 2600, is_keyed=True),
          Stage("medium", 1800, is_keyed=True)]
OUT_BUSY = 0.8  # the default threshold
QUIET_S = 12  # longer than any `for` here, so that a decision that was brewing would show
DEEP_BACKLOG = 5 * HIGH_RATE

MOST_DECISIONS = 2
MOST_TASKS_OFF = 1


def decisions(record: Record, since_s: float, until_s: float) -> dict[int, float]:
    """When each first took effect, by its number."""
    times: dict[int, float] = {}
    for event in record.events:
        if event.is_rescale() and since_s <= event.at_s < until_s:
            match = re.match(r"decision (\d+): ", event.reason)
            if not match:
                raise BenchFailed(f"this rescale names no decision: {event}")
            times.setdefault(int(match[1]), event.at_s)
    return times


def judge(record: Record, what: str, rate: int, since_s: float, until_s: float) -> bool:
    count = len(decisions(record, since_s, until_s))
    last_s = max((event.at_s for event in record.events
                  if event.is_rescale() and since_s <= event.at_s < until_s), default=since_s)
    end = record.at(until_s)
    found = [end.tasks[stage.name] for stage in STAGES]
    least = [stage.tasks_for(rate, OUT_BUSY) for stage in STAGES]
    return (verdict(f"{what}: {count} decisions", f"at most {MOST_DECISIONS}", count <= MOST_DECISIONS)
            & verdict(f"{what}: {found} tasks", f"each within {MOST_TASKS_OFF} of {least}",
                      all(abs(has - needs) <= MOST_TASKS_OFF for has, needs in zip(found, least)))
            & verdict(f"{what}: settled after {last_s - since_s:.1f} s, and {end.backlog} rows wait",
                      f"no change for {QUIET_S} s, and under a second's rows",
                      last_s <= until_s - QUIET_S and end.backlog < rate))


def plot(record: Record, title: str) -> Plot:
    def panel(stage: Stage) -> Panel:
        least = over_time(PHASES, [stage.tasks_for(phase.rate, OUT_BUSY) for phase in PHASES])
        return Panel(f"Tasks at\n{stage.cost_us / 1000:g} ms a row",
                     [Line("Spate", record.tasks_of(stage), is_stepped=True),
                      Line("least that suffices", least, is_stepped=True, is_reference=True)], is_count=True)

    return Plot(title, "Time (s)", [load_panel(PHASES), *map(panel, STAGES), record.backlog_panel()],
                [(at_s, f"decision {number}") for number, at_s in decisions(record, 0, END_S).items()])


def check_back_pressure(record: Record) -> None:
    first_s = min(decisions(record, RISE_S, FALL_S).values(), default=FALL_S)
    moment = record.at(first_s - 1)
    if moment.backlog < DEEP_BACKLOG or moment.blocked < 0.9:
        raise BenchFailed(f"the job was not under full back-pressure before the first decision: {moment}")
    print(f"  before the first decision, the spout was blocked for {moment.blocked:.0%} of its time,"
          f" and {moment.backlog:,} rows behind")


def measure_variant(build: Path, name: str, title: str, sustain: str) -> tuple[Record, bool]:
    print(f"{title}: {LOW_RATE} to {HIGH_RATE:,} rows a second and back, with `for: {sustain}`")
    record = replay(build, PHASES, STAGES, {"for": sustain, "cooldown": "3s"})
    record.save_events(build, name)
    plot(record, title).save(build, name)
    return record, (judge(record, "up", HIGH_RATE, RISE_S, FALL_S)
                    & judge(record, "down", LOW_RATE, FALL_S, END_S))


def measure_step(build: Path) -> bool:
    _, is_prompt_met = measure_variant(build, "step", "An eightfold step in load", "1s")
    record, is_late_met = measure_variant(build, "step-back-pressure",
                                          "An eightfold step, decided under full back-pressure", "10s")
    check_back_pressure(record)
    return is_prompt_met and is_late_met
