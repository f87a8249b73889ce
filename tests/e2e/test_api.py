"""What the HTTP API does for those whom it lets in."""
import json
import os
import re
import subprocess
from pathlib import Path

from api import DESCRIPTION, Api
from support import ROOT, wait_until
from test_access import VITALS
from topologies import ENDLESS, NUMBERS

MINE = """\
name: mine
operators:
  source: {use: generate, with: {rate: 500, fields: {bucket: n % 3}}}
  counts: {use: "./libmine.so:count", from: source, key: [bucket]}
  out: {use: write, from: counts, with: {path: "-", format: csv}}
"""


def actions(submitted):
    return {fate["operator"]: fate["action"] for fate in submitted["operators"]}


def test_api_steers_a_topology_from_its_submission_to_its_end(spate, coordinator):
    cluster = coordinator.add_workers(2)
    api, job = Api(cluster), "topologies/endless"
    assert api.get("openapi.json") == DESCRIPTION
    submission = {"topology": ENDLESS, "params": {"out": "counts.csv"}, "folder": str(spate.folder)}
    assert api.post("topologies", submission) == {"name": "endless", "operators": []}
    assert "already running" in api.post("topologies", submission, status=409)
    waiting = api.send("GET", f"{job}/wait")
    assert api.get("topologies") == cluster.json("list")
    wait_until(lambda: api.get(f"{job}/operators/counts/samples")["samples"], "samples")

    api.post(f"{job}/operators/counts/scale", {"parallelism": 2})
    api.post(f"{job}/operators/counts/move", {"worker": "w2"})
    assert [task["worker"] for task in api.get(job)["operators"]["counts"]["tasks"]] == ["w2", "w2"]
    api.post("workers/w1/drain", {"undo": True})
    assert "w9" in api.post("workers/w9/drain", status=400)
    changed = api.post(f"{job}/operators/source/set", {"rate": "900"})
    assert [(change["key"], change["to"]) for change in changed["changes"]] == [("rate", "900")]
    api.post(f"{job}/pause")
    assert cluster.status("endless")["state"] == "paused"
    assert api.get(f"{job}/events") == cluster.events("endless")
    api.post(f"{job}/resume", {"accept_loss": False})
    savepoint = api.post(f"{job}/savepoint")
    assert Path(savepoint["path"]).is_dir()

    renamed = {**submission, "topology": ENDLESS.replace("counts:", "sums:").replace(": counts", ": sums"),
               "replace": True, "dry_run": True}
    refusal = api.raw("POST", "topologies", renamed)
    assert refusal.status == 400 and "counts" in json.loads(refusal.body)["error"]
    assert actions(json.loads(refusal.body))["counts"] == "refuse"
    assert actions(api.post("topologies", {**renamed, "drop": ["counts"]}))["counts"] == "drop"

    assert api.post(f"{job}/stop")["state"] == "stopped"
    assert json.loads(api.receive(waiting).body) == api.get(job) == cluster.status("endless")
    assert spate.read("counts.csv").startswith("bucket,seen\n")
    assert "is not running" in api.post(f"{job}/pause", status=409)
    assert actions(api.post("topologies", {**submission, "from": savepoint["name"]}))["counts"] == "keep"
    api.post("workers/w2/drain")
    assert {worker["name"]: worker["state"] for worker in api.get("workers")} == \
        {"w1": "active", "w2": "draining"}


def test_api_takes_libraries_only_in_a_package_and_loads_none(spate, coordinator, library):
    api = Api(coordinator.add_workers(1))
    here = {"folder": str(spate.folder)}
    assert re.match(r"topology:4: .*libmine.so; send what `spate pack` prints",
                    api.post("topologies", {"topology": MINE, **here}, status=400))
    script = spate.write("bolt.py", "")
    with_script = NUMBERS + f"  more: {{use: shell, from: source, with: {{command: [./{script.name}]}}}}\n"
    assert "there is no program" in api.post("topologies", {"topology": with_script, **here}, status=400)

    package = spate("pack", spate.write("mine.yaml", MINE)).stdout
    library.unlink()
    api.post("topologies", package)
    assert "libmine" not in Path(f"/proc/{coordinator.coordinator.pid}/maps").read_text()
    page = {"cursor": 0, "lines": []}
    while {"stream": "rows", "text": "2,1"} not in page["lines"]:
        page = api.get(f"topologies/mine/logs?follow=true&cursor={page['cursor']}")
        assert page["lines"]

    api.post("topologies", {"topology": NUMBERS, "params": {"count": "40000"}})
    assert api.get("topologies/numbers/wait")["state"] == "finished"
    first, latest = api.get("topologies/numbers/logs?cursor=0"), api.get("topologies/numbers/logs")
    assert first["lines"][0]["text"] == "id"
    assert latest["lines"][-1]["text"] == "39999" and latest["ended"] and latest["skipped_bytes"] == 0
    assert 1000 < len(latest["lines"]) < len(first["lines"])


def test_api_explains_bad_input(coordinator):
    api = Api(coordinator)
    scale = "topologies/x/operators/y/scale"
    for method, path, body, status, message in [
        ("GET", "topologies/x", None, 404, "no topology is named 'x'"),
        ("GET", "topologies/%FF/history", None, 404, "no topology is named '\ufffd'"),
        ("GET", "topologies/x/frame?at=1", None, 404, "no topology is named 'x'"),
        ("POST", scale, {"parallelism": 1}, 404, "no topology is named 'x'"),
        ("GET", "topologies/x/history?form=1", None, 400, "unknown parameter 'form'; did you mean 'from'?"),
        ("GET", "topologies/x/history?points=0", None, 400, "'points' takes a whole number from 1 to 2000"),
        ("GET", "topologies/x/frame?at=99999999999999999999", None, 400, "'at' takes a whole number"),
        ("GET", "topologies/x/frame?at=1&at=2", None, 400, "a parameter twice"),
        ("GET", "topologies/x/frame?at=%0", None, 400, "not properly escaped"),
        ("GET", "topologies/x/logs?follow=yes", None, 400, "'follow' takes true or false"),
        ("GET", "nothing", None, 404, "no such path"),
        ("PUT", "topologies", None, 405, "only GET, POST"),
        ("POST", scale, None, 400, "needs 'parallelism'"),
        ("POST", scale + "?parallelism=2", None, 400, "in a JSON body"),
        ("POST", scale, {"parallelism": "2"}, 400, "'parallelism' takes a whole number"),
        ("POST", scale, b'{"parallelism":\n 2x}', 400, "not JSON: line 2, column 3"),
        ("POST", scale, b"[2]", 400, "must be a JSON object"),
        ("POST", "tokens", {"expires": "soon"}, 400, "'expires': 'soon'"),
        ("POST", "tokens", {"expires": "0"}, 400, "lasts from 1s"),
        ("POST", "topologies/x/operators/y/set", {"max": 4}, 400, "'max' takes a string"),
        ("POST", "topologies/x/operators/y/set", {}, 400, "must name what to set"),
        ("POST", "topologies/x/operators/y/set", {"policy": "a"}, 400, "provider's signature"),
        ("POST", "members", {"name": "a/b", "role": "viewer"}, 400, "cannot name a member"),
        ("POST", "members", {"name": "a", "role": "viewer", "public_key": "x"}, 400, "not a CURVE key"),
        ("DELETE", "members/admin", None, 400, "the last admin"),
        ("POST", "backup", {"folder": "here"}, 400, "absolute path"),
        ("POST", "topologies", {}, 400, "give either"),
        ("POST", "topologies", {"package": "?"}, 400, "not base64"),
        ("POST", "topologies", {"package": "CAE="}, 400, "not one that this release's `spate pack` made"),
        ("POST", "topologies", {"topology": NUMBERS, "params": {"count": 1}}, 400, "an object of strings"),
        ("POST", "topologies", {"topology": NUMBERS, "drop": ["out"]}, 400, "'drop' needs saved state"),
        ("POST", "topologies", {"topology": NUMBERS, "folder": "."}, 400, "absolute path"),
        ("POST", "topologies", {"topology": NUMBERS.replace("generate", "genrate")}, 400, "topology:5: "),
    ]:
        assert message in api.call(method, path, body, status=status)


def test_api_changes_policies_and_keeps_a_backup(spate, clinic):
    api, job = Api(clinic), "topologies/vitals"
    api.post("topologies", spate("pack", spate.write("vitals.yaml", VITALS)).stdout)
    clinic.wait_for_rows("vitals", "out", 1)
    assert api.post(f"{job}/operators/seal/policy", {"provider": "clinic"})["sealed_fields"] == \
        ["ward", "steps"]
    signed = clinic("set", "vitals", "seal", "policy=surgeon", "--key", "clinic.key", "--sign-only").stdout

    def changes():
        return [event["reason"] for event in api.get(f"{job}/events") if event["kind"] == "policy"]
    assert "not signed" in api.post(f"{job}/operators/seal/policy", {"provider": "clinic", "change": "AAAA"},
                                    status=400)
    assert changes() == []
    api.post(f"{job}/operators/seal/policy", signed)
    api.post(f"{job}/operators/open/set", {"accept": "provider = 'clinic'"})
    wait_until(lambda: api.get(job)["operators"]["open"]["metrics"].get("denied"), "a denial")
    spate.write("access.yaml", "access: [{provider: clinic, consumers: nurse}]\n")
    api.post("reload")
    assert changes() == ["provider clinic begins version 2: surgeon",
                         "the consumer now accepts rows where provider = 'clinic'",
                         "the server's access rules have changed"]
    assert 'spate_operator_own_total{topology="vitals",operator="open",metric="denied"} ' in \
        api.raw("GET", "/metrics").body.decode()

    api.post("backup", {"folder": str(spate.folder / "copy")})
    assert (spate.folder / "copy/spate.db").exists()


def test_api_history_rewinds_to_before_a_rescale_and_outlasts_a_crash(coordinator):
    cluster = coordinator.add_workers(1)
    cluster.submit(ENDLESS, "-D", f"out={os.devnull}")
    api, job = Api(cluster), "topologies/endless"

    def first_point(parallelism):
        return next((point for point in api.get(f"{job}/history")["points"]
                     if point["operators"]["counts"]["parallelism"] == parallelism), None)
    before = wait_until(lambda: first_point(1), "a frame")
    cluster("scale", "endless", "counts", 2)
    after = wait_until(lambda: first_point(2), "a frame with two tasks")
    assert after["rate_in"] > 0 and after["operators"]["counts"]["rate"] > 0

    cluster.coordinator.crash()
    cluster.start_coordinator()
    for at_ms, tasks in ((after["time_ms"] - 1, 1), (after["time_ms"], 2)):
        frame = api.get(f"{job}/frame?at={at_ms}")
        assert len(frame["status"]["operators"]["counts"]["tasks"]) == tasks
        assert [worker["tasks"] for worker in frame["workers"]] == [tasks + 2]
    assert "does not go back" in api.get(f"{job}/frame?at={before['time_ms'] - 1}", status=404)
    assert api.get(f"{job}/history?from={after['time_ms']}&to={after['time_ms']}")["points"] == [after]
    assert api.get(f"{job}/frame")["time_ms"] > after["time_ms"]

    cluster.coordinator.crash()
    for path in cluster.admin_key.parent.glob("history.db*"):
        path.write_text("damaged " * 1000)
    cluster.start_coordinator()
    assert "history will be kept in memory only" in cluster.coordinator.messages()
    assert wait_until(lambda: api.get(f"{job}/history")["first_ms"], "a new frame") > after["time_ms"]


def test_api_metrics_pass_promtool(spate, coordinator):
    cluster = coordinator.add_workers(1)
    spate.compile("gauged")
    cluster.submit(NUMBERS, "--wait")
    cluster.submit(MINE.replace("libmine.so:count", "libgauged.so:gauged"))
    api = Api(cluster, "--viewer", "--expires", "365d")
    cluster.wait_for_rows("mine", "out", 10)
    cluster("pause", "mine")

    def counts_now():
        operators = cluster.status("mine")["operators"]
        return operators["source"]["rows_out"], operators["counts"]["rows_in"]

    def scrape_between_equal_counts():
        """A task's last report can come after the answer to `pause`."""
        before, scraped = counts_now(), api.raw("GET", "/metrics")
        return before[0] == before[1] and counts_now() == before and (before[1], scraped)
    rows, answer = wait_until(scrape_between_equal_counts, "counts that stand still")
    assert answer.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    checked = subprocess.run(["promtool", "check", "metrics"], input=answer.body, capture_output=True)
    assert (checked.returncode, checked.stderr) == (0, b"")
    lines = answer.body.decode().splitlines()
    samples = [line.rpartition(" ") for line in lines if not line.startswith("#")]
    values = {name: float(value) for name, _, value in samples}
    assert len(values) == len(samples)
    counts = 'topology="mine",operator="counts"'
    assert values.items() >= {
        'spate_topology_state{topology="numbers",state="finished"}': 1,
        'spate_topology_state{topology="mine",state="paused"}': 1,
        'spate_topology_state{topology="mine",state="running"}': 0,
        f"spate_operator_rows_in_total{{{counts}}}": rows,
        f'spate_operator_own_total{{{counts},metric="seen_count"}}': rows,
        f'spate_operator_own_level{{{counts},metric="wait_ms"}}': 2.5,
        'spate_worker_state{worker="w1",state="active"}': 1,
    }.items()
    families = {line.split()[2] for line in lines if line.startswith("# TYPE")}
    unsampled = families - {name.partition("{")[0] for name in values}
    assert {name for name in unsampled if "_node_" not in name} == {"spate_operator_connection_state"}
    assert families == set(re.findall(r"`(spate_\w+)`", (ROOT / "docs/api.md").read_text()))
