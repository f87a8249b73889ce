"""Windows over real data, and from one run to the next."""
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


def test_an_open_window_waits_for_the_next_run_and_refuses_another_length(spate):
    def topology(length, rate):
        return spate.write("t.yaml", json.dumps({"name": "open", "operators": {
            "rows": {"use": "generate", "time": {"field": "at"},
                     "with": {"count": 10000, "rate": rate, "fields": {"at": "from_epoch(n)"}}},
            "seen": {"use": "write", "from": "rows", "with": {"path": "-"}},
            "counts": {"use": "aggregate", "from": "rows",
                       "with": {"window": {"tumble": length}, "compute": {"c": "count()"}}},
            "out": {"use": "write", "from": "counts", "with": {"path": "out.jsonl"}}}}))

    run = spate.start("run", topology("1d", 50), "--dir", "state")
    run.wait_for(lambda: "00:00:02Z" in run.output(), "some rows")
    run.terminate()
    run.wait()
    assert spate.read("out.jsonl") == ""

    refusal = spate("run", topology("2d", 10**6), "--dir", "state", status=2).stderr
    assert "windows of 1d" in refusal and "windows of 2d" in refusal

    rest = spate("run", topology("1d", 10**6), "--dir", "state").stdout
    assert "1970-01-01T00:00:02Z" not in rest
    assert [window["c"] for window in objects(spate.read("out.jsonl"))] == [10000]
