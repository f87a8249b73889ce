"""What following the daily cycle of New York's taxi rides costs, beside an oracle that knows the load."""
import csv
import os
import statistics
from pathlib import Path

from elastic import Phase, Record, Stage, load_panel, over_time, replay
from plots import Line, Panel, Plot, Points
from support import BenchFailed, verdict

DATA = "nab/nyc_taxi.csv"
DAYS = 2
READINGS_A_DAY = 48
DAY_S = 90
COST_US = 4000
PEAK_TASKS = 10
TARGET_BUSY = 0.7  # the default
TIMING = {"for": "500ms", "cooldown": "1500ms", "catch_up": "3s"}  # a tenth of the defaults

MOST_RATIO = 1.3
MOST_DELAY_S = 3  # `catch_up`; without this bound, too few tasks would pass


def read_phases(path: Path) -> list[Phase]:
    with path.open(newline="") as file:
        try:
            rides = [int(row["value"]) for row in csv.DictReader(file)][:DAYS * READINGS_A_DAY]
        except (KeyError, TypeError, ValueError) as error:
            raise BenchFailed(f"{path} needs a column 'value' of whole numbers: {error!r}") from error
    if len(rides) < DAYS * READINGS_A_DAY or min(rides) <= 0:
        raise BenchFailed(f"{path} must begin with {DAYS * READINGS_A_DAY} values above zero")
    peak_rate = PEAK_TASKS * TARGET_BUSY * 1e6 / COST_US
    return [Phase(round(peak_rate * count / max(rides)), DAY_S / READINGS_A_DAY) for count in rides]


def task_seconds(tasks: Points) -> float:
    """The first count holds from the start, and the last until the end."""
    times = [0, *(at_s for at_s, _ in tasks[1:]), DAYS * DAY_S]
    return sum(count * (end_s - start_s) for (_, count), start_s, end_s in zip(tasks, times, times[1:]))


def plot(phases: list[Phase], record: Record, used: Points, oracle: Points) -> Plot:
    tasks = Panel("Tasks", [Line("Spate", used, is_stepped=True),
                            Line("oracle", oracle, is_stepped=True, is_reference=True)], is_count=True)
    return Plot("Two days of New York's taxi rides as load", f"Time (s); a day takes {DAY_S} s",
                [load_panel(phases), tasks, record.backlog_panel(), record.delay_panel()],
                [(half * DAY_S / 2, "noon" if half % 2 else "midnight") for half in range(1, 2 * DAYS)])


def measure_daily_cycle(build: Path) -> bool:
    print(f"{DAYS} days of taxi rides in {DAYS * DAY_S} s, into a stage of {COST_US / 1000:g} ms a row")
    folder = os.environ.get("SPATE_TEST_DATA")
    if not folder or not Path(folder, DATA).is_file():
        print(f"  SKIPPED: set SPATE_TEST_DATA to a folder that has {DATA}; see docs/performance.md")
        return True
    phases = read_phases(Path(folder, DATA))
    stage = Stage("work", COST_US, is_keyed=True)
    needed = [stage.tasks_for(phase.rate, TARGET_BUSY) for phase in phases]
    stage.first_tasks = needed[0]
    record = replay(build, phases, [stage], TIMING)
    used, oracle = record.tasks_of(stage), over_time(phases, needed)
    record.save_events(build, "daily-cycle")
    plot(phases, record, used, oracle).save(build, "daily-cycle")

    delays = [delay_s for _, delay_s in record.delays]
    ratio = task_seconds(used) / task_seconds(oracle)
    print(f"  task-seconds: Spate {task_seconds(used):.0f}, the oracle {task_seconds(oracle):.0f},"
          f" and {max(needed) * DAYS * DAY_S} for the peak's {max(needed)} tasks throughout")
    print(f"  {sum(event.is_rescale() for event in record.events)} rescales;"
          f" a backlog of at most {max(moment.backlog for moment in record.moments):,} rows")
    return (verdict(f"{ratio:.2f} times the oracle's task-seconds", f"{MOST_RATIO}", ratio <= MOST_RATIO)
            & verdict(f"longest delay {max(delays):.2f} s, median {1000 * statistics.median(delays):.0f} ms",
                      f"{MOST_DELAY_S} s", max(delays) <= MOST_DELAY_S))
