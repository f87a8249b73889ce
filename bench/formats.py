"""How fast one core reads CSV and JSON Lines."""
import csv
import io
import json
import random
import statistics
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

from support import TOPOLOGIES, BenchFailed, run, verdict

ROUNDS = 7
DISTINCT_RIDES = 50_000
COPIES = 40
LEAST_MB_PER_S = {"csv": 400, "jsonl": 300}

ZONES = ["Midtown Center", "Upper East Side South", "JFK Airport", "SoHo", "Times Sq/Theatre District",
         "East Village", "Penn Station/Madison Sq West", "Astoria", "LaGuardia Airport", "Murray Hill",
         "Lincoln Square East", "Union Sq", "Williamsburg, North Side", "Harlem, Central", "Café District",
         "Clinton East", "Gramercy", "Battery Park City", "Flatiron", "West Chelsea/Hudson Yards"]
NOTES = ['Asked for "the quick way"', "Luggage, two pieces", "Flat rate"]

Ride = dict[str, str | int | float | bool | None]


def draw_rides() -> list[Ride]:
    """The fields of topologies/rides.yaml."""
    draw = random.Random(1)
    rides: list[Ride] = []
    for number in range(DISTINCT_RIDES):
        start = datetime(2024, 1, 1) + timedelta(seconds=number * 600 + draw.randrange(600))
        miles = round(draw.lognormvariate(0.7, 0.9), 2)
        end = start + timedelta(seconds=int(miles * 200) + draw.randrange(60, 600))
        fare = round(3 + 3.5 * miles + draw.random() * 4, 1)
        payment = draw.choices(["card", "cash", "no charge"], [75, 22, 3])[0]
        rides.append({
            "id": 41_000_000 + number,
            "pickup_at": f"{start.isoformat()}Z",
            "dropoff_at": f"{end.isoformat()}Z",
            "passengers": draw.choices([1, 2, 3, 4, None], [70, 15, 6, 4, 5])[0],
            "miles": miles,
            "pickup_zone": draw.choice(ZONES),
            "dropoff_zone": draw.choice(ZONES),
            "latitude": round(draw.gauss(40.75, 0.04), 6),
            "longitude": round(draw.gauss(-73.97, 0.04), 6),
            "payment": payment,
            "fare": fare,
            "tip": round(fare * draw.uniform(0.1, 0.3), 2) if payment == "card" else 0.0,
            "shared": draw.random() < 0.1,
            "note": draw.choice(NOTES) if draw.random() < 0.05 else None})
    return rides


def write_files(folder: Path, rides: list[Ride]) -> None:
    rows = io.StringIO()
    csv.writer(rows, lineterminator="\n").writerows(ride.values() for ride in rides)
    objects = "".join(json.dumps(ride, separators=(",", ":"), ensure_ascii=False) + "\n" for ride in rides)
    for name, header, body in [("csv", ",".join(rides[0]) + "\n", rows.getvalue()), ("jsonl", "", objects)]:
        with (folder / f"rides.{name}").open("wb") as file:
            file.writelines([header.encode()] + [body.encode()] * COPIES)


def check_every_value(build: Path, path: Path, rides: list[Ride]) -> None:
    output = path.with_name("checked.jsonl")
    run(build / "spate", "run", TOPOLOGIES / "rides_checked.yaml", "-D", f"input={path}",
        "-D", f"output={output}")
    with output.open("rb") as file:
        lines = [file.readline() for _ in rides]
        for line, ride in zip(lines, rides):
            if not line or json.loads(line) != ride:
                raise BenchFailed(f"{path.name} has {ride}, and Spate read {line!r}")
        first = b"".join(lines)
        if any(file.read(len(first)) != first for _ in range(COPIES - 1)) or file.read(1):
            raise BenchFailed(f"a later copy of the rides in {path.name} was not read as the first was")
    output.unlink()


def time_reading(build: Path, path: Path) -> float:
    result = run(build / "spate", "run", TOPOLOGIES / "rides.yaml", "-D", f"input={path}", "--json")
    discarded = json.loads(result.output)["operators"]["out"]["rows_in"]
    if discarded != DISTINCT_RIDES * COPIES:
        raise BenchFailed(f"a timed run read {discarded} rows of {path.name}")
    return path.stat().st_size / result.cpu_s / 1e6


def measure_formats(build: Path) -> bool:
    rides, results = draw_rides(), []
    print(f"Reading {DISTINCT_RIDES * COPIES:,} taxi rides of {len(rides[0])} fields;"
          f" median of {ROUNDS} runs, per second of CPU")
    with tempfile.TemporaryDirectory(prefix="spate-bench-") as folder:
        write_files(Path(folder), rides)
        for name, least in LEAST_MB_PER_S.items():
            path = Path(folder, f"rides.{name}")
            check_every_value(build, path, rides)
            rates = [time_reading(build, path) for _ in range(ROUNDS)]
            rate, megabytes = statistics.median(rates), path.stat().st_size / 1e6
            figure = f"{name}, {megabytes:.0f} MB: {rate:.0f} MB/s ({min(rates):.0f} to {max(rates):.0f})"
            results.append(verdict(figure, f"{least} MB/s", rate >= least))
    return all(results)
