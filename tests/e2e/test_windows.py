"""Windows over real data."""
import collections
import csv
import json

from test_files import objects, public_data


def taxi_windows(spate, **windows):
    """Sums the sample through each window in turn."""
    read = {"path": str(public_data("nab/nyc_taxi.csv")), "fields": {"timestamp": "time", "value": "int"}}
    operators = {"rides": {"use": "read", "with": read, "time": {"field": "timestamp"}}}
    for name, window in windows.items():
        operators[name] = {"use": "aggregate", "from": list(operators)[-1],
                           "with": {"window": window, "compute": {"value": "sum(value)"}}}
    operators["out"] = {"use": "write", "from": list(operators)[-1], "with": {"path": "-", "format": "jsonl"}}
    return objects(spate("run", spate.write("t.yaml", json.dumps({"operators": operators}))).stdout)


def test_daily_taxi_sums(spate):
    days = taxi_windows(spate, daily={"tumble": "1d"})
    assert len(days) == 215
    assert sum(day["value"] for day in days) == 156_219_716

    expected = collections.Counter()
    for row in csv.DictReader(public_data("nab/nyc_taxi.csv").read_text().splitlines()):
        expected[row["timestamp"][:10] + "T00:00:00Z"] += int(row["value"])
    assert [(day["window_start"], day["value"]) for day in days] == sorted(expected.items())


def test_days_made_of_hours_are_the_same_days(spate):
    by_hours = taxi_windows(spate, hourly={"tumble": "1h"}, daily={"tumble": "1d"})
    assert len(by_hours) == 215
    assert by_hours == taxi_windows(spate, daily={"tumble": "1d"})
