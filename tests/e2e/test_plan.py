"""`spate plan`: its figures, its tables and pictures, and what it says when there is no placement."""
import csv
import itertools
import json
import re
import subprocess
from xml.etree import ElementTree

import pytest
from support import ROOT, table_of

EXAMPLE = ROOT / "conf/smart-health"
SMART_HEALTH = ["plan", EXAMPLE / "topology.yaml", "--infra", EXAMPLE / "infra.yaml"]
EXPECTED = list(csv.DictReader((EXAMPLE / "expected.csv").read_text().splitlines()))
UNHURRIED = ["--time-limit", "10m"]
SVG = "{http://www.w3.org/2000/svg}"

INFRASTRUCTURE = """
link_configs:
  open: {offers: {encryption: plain}}
  sealed: {delay: 1ms}
nodes:
  ward: {site: edge, cores: 1, price: 2}
  rack: {site: cloud, cores: 8, price: 0.5, offers: {trust: high}}
links:
  - {between: [edge, cloud], delay: 4ms}
"""
TOPOLOGY = """
name: small
params: {tasks: 2, trust: high}
operators:
  numbers: {use: generate, with: {count: 10, fields: {v: n}}, place: {pin: ward, cores: 1}}
  even: {use: filter, from: numbers, with: {where: v % 2 = 0}}
  doubled:
    use: map
    from: even
    with: {set: {v: v * 2}}
    parallelism: ${tasks}
    place: {cores: 1, require: {trust: "${trust}"}}
  dropped: {use: discard, from: doubled}
  audit: {use: discard, from: numbers, link: {encryption: plain}, place: {pin: rack, deadline: 20ms}}
"""


def plan_words(spate, topology=TOPOLOGY, infrastructure=INFRASTRUCTURE):
    return ["plan", spate.write("t.yaml", topology), "--infra", spate.write("i.yaml", infrastructure)]


def svg_texts(svg):
    return [text.text for text in ElementTree.fromstring(svg).iter(f"{SVG}text")]


@pytest.mark.parametrize("row", EXPECTED, ids=lambda row: "-".join(list(row.values())[:3]))
def test_smart_health_gives_the_published_results(spate, row):
    is_possible = row["optimum"] != "infeasible"
    plan = spate.json(*SMART_HEALTH, *UNHURRIED, "--objective", row["objective"], "--budget", row["budget"],
                      "--min-satisfaction", row["min_satisfaction"], status=0 if is_possible else 3)
    assert plan["status"] == ("optimal" if is_possible else "infeasible")
    if is_possible:
        figure = plan["latency_ms" if row["objective"] == "latency" else "satisfaction"]
        assert figure == pytest.approx(float(row["optimum"]), abs=0.0006)
        assert plan["cost"] <= float(row["budget"]) + 1e-9
        assert plan["satisfaction"] >= float(row["min_satisfaction"]) - 1e-9


def test_json_lists_each_member_of_each_task(spate):
    plan = spate.json(*plan_words(spate), "-D", "tasks=3")
    assert [(task["operator"], task["task"], task["node"]) for task in plan["tasks"]] == [
        ("numbers", 0, "ward"), ("even", 0, "ward"),
        *((name, task, "rack") for task in range(3) for name in ("doubled", "dropped")), ("audit", 0, "rack")]
    assert {task["config"] for task in plan["tasks"]} == {"process"}
    assert sorted((stream["from"], stream["to"], stream["to_task"], stream["config"], stream["delay_ms"])
                  for stream in plan["streams"]) == [
        *(("even", "doubled", task, "sealed", 5) for task in range(3)), ("numbers", "audit", 0, "open", 4)]
    assert plan["sinks"] == {"dropped": 5, "audit": 4}
    assert [plan[key] for key in ("status", "cost", "latency_ms", "satisfaction", "reason")] == \
        ["optimal", 3.5, 5, 1, None]


def test_the_table(spate):
    result = spate(*plan_words(spate))
    assert table_of(result.stdout) == [
        ["The best placement of small for latency: latency 5ms, cost 3 an hour, satisfaction 1."], [""],
        ["TASK", "SITE", "NODE", "CONFIG"], ["numbers, even", "edge", "ward", "process"],
        ["doubled, dropped #0", "cloud", "rack", "process"],
        ["doubled, dropped #1", "cloud", "rack", "process"], ["audit", "cloud", "rack", "process"], [""],
        ["STREAM", "NODES", "CONFIG", "ENCRYPTED", "DELAY"],
        ["even -> doubled", "ward -> rack", "sealed", "yes", "5ms"],
        ["numbers -> audit", "ward -> rack", "open", "no", "4ms"], [""],
        ["SINK", "LATENCY", "DEADLINE"], ["dropped", "5ms", "-"], ["audit", "4ms", "20ms"]]
    assert result.stderr == ""


def test_no_placement_is_explained_and_not_drawn(spate):
    words = [*plan_words(spate), "--budget", "2.5", "--svg", "plan.svg"]
    result = spate(*words, status=3)
    assert result.stdout == "" and "infeasible: " in result.stderr and "budget" in result.stderr
    plan = spate.json(*words, status=3)
    assert plan.pop("reason") in result.stderr
    assert plan == {"status": "infeasible", "cost": None, "latency_ms": None, "satisfaction": None,
                    "sinks": {}, "tasks": [], "streams": []}
    assert not (spate.folder / "plan.svg").exists()


@pytest.mark.parametrize("more", [[], ["--sweep"]], ids=["best", "sweep"])
def test_running_out_of_time_is_not_infeasible(spate, more):
    result = spate(*SMART_HEALTH, *more, "--budget", "5", "--time-limit", "1ms", "--json", status=None)
    status = json.loads(result.stdout)["status"]
    assert (status, result.returncode) in [("optimal", 0), ("feasible", 0), ("not-found", 3)]


def test_a_flag_keeps_the_bounds_of_other_scopes(spate):
    topology = TOPOLOGY.replace('trust: "${trust}"', "trust: {high: 0.5}")
    words = ["--min-satisfaction", "0.25"]  # each of two tasks earns 0.5
    spate(*plan_words(spate, topology + "placement: {min_satisfaction: 0.9}"), *words)
    spate(*plan_words(spate, topology + "placement: {min_satisfaction: {trust: 0.9}}"), *words, status=3)


def test_what_nothing_offers_gets_a_warning(spate):
    topology = TOPOLOGY.replace("encryption: plain", "encryption: [plain, encrpyted]")
    assert spate(*plan_words(spate, topology)).stderr.replace(f"{spate.folder}/", "") == (
        "spate: warning: t.yaml:14: the stream from 'numbers' to 'audit' asks for 'encryption: encrpyted', "
        "which no link offers; did you mean 'encrypted'?\n")
    result = spate(*plan_words(spate, TOPOLOGY.replace("require: {trust", "require: {trsut")), status=3)
    assert "'doubled' asks for 'trsut', which no node offers; did you mean 'trust'?" in result.stderr


@pytest.mark.parametrize("words, message", [
    ("--objective cots", "did you mean 'cost'?"),
    ("--budget cheap", "--budget: 'cheap' is not a finite number"),
    ("--min-satisfaction 90", "--min-satisfaction: '90' is above the maximum of 1"),
    ("--json --svg -", "only one of"),
    ("--sweep --dot a.dot", "draws none"),
    ("--sweep --objective cost", "takes no --objective"),
    ("-D task=1", "did you mean 'tasks'?"),
])
def test_bad_flags_are_explained(spate, words, message):
    result = spate(*plan_words(spate), *words.split(), status=2)
    assert message in result.stderr and result.stdout == ""


def test_bad_files_are_explained(spate):
    assert "i.yaml:6: unknown key 'coers'; did you mean 'cores'?" in spate(
        *plan_words(spate, infrastructure=INFRASTRUCTURE.replace("cores: 1", "coers: 1")), status=2).stderr
    assert "absent.yaml" in spate("plan", "t.yaml", "--infra", "absent.yaml", status=2).stderr
    assert "cannot write absent/a.svg" in spate(*plan_words(spate), "--svg", "absent/a.svg", status=1).stderr


@pytest.mark.parametrize("old, new, status, message", [
    ("pin: ward", "pin: [rack,\n    wrad]", 2,
     "t.yaml:6: operator 'numbers': it is pinned to 'wrad', which is not among the nodes; "
     "did you mean 'ward'?"),
    ("pin: ward, cores: 1", "pin: ward, cores: 2", 3, "is 1, on 'ward'; see the pin at t.yaml:5"),
    ("pin: rack", "pin: ward, require: {trust: high}", 3, "('ward'); see the pin at t.yaml:14"),
    ("deadline: 20ms", "min_satisfaction: {netwrk: 1}", 2, "t.yaml:14: operator 'audit': min_satisfaction"),
    ("name: small", "name: small\nplacement: {min_satisfaction: {netwrk: 1}}", 2, "t.yaml:3: min_sat"),
])
def test_a_bad_pin_or_scope_is_given_with_its_line(spate, old, new, status, message):
    result = spate(*plan_words(spate, TOPOLOGY.replace(old, new)), status=status)
    assert message in result.stderr.replace(f"{spate.folder}/", "")


def test_the_picture_has_tasks_within_nodes_within_sites(spate):
    assert "TASK" in spate(*plan_words(spate), "--svg", "plan.svg").stdout
    svg = (spate.folder / "plan.svg").read_text()
    assert svg == spate(*plan_words(spate), "--svg", "-").stdout
    root = ElementTree.fromstring(svg)
    boxes = {rect[0].text: [int(rect.get(key)) for key in ("x", "y", "width", "height")]
             for rect in root.iter(f"{SVG}rect") if rect.get("class")}

    def holders(name):
        x, y, width, height = boxes[name]
        return {other for other, (left, top, across, down) in boxes.items()
                if left < x and top < y and x + width < left + across and y + height < top + down}

    assert holders("numbers, even") == {"ward", "edge"}
    assert holders("doubled, dropped #1") == holders("audit") == {"rack", "cloud"}
    assert sorted(path.get("class") for path in root.iter(f"{SVG}path") if path.get("class")) == \
        ["encrypted", "encrypted", "plain"]
    assert {"encrypted, 5ms", "plain, 4ms"} <= set(svg_texts(svg))


AWKWARD_NAMES = ['a"];<b>&amp;\\N\\', "</text>'é病院"]


def awkward_words(spate):
    site, config = map(json.dumps, AWKWARD_NAMES)
    infrastructure = INFRASTRUCTURE.replace("cloud", site) + f"node_configs: {{{config}: {{}}}}"
    return plan_words(spate, infrastructure=infrastructure)


def test_names_stay_text(spate):
    assert r'label="a\"];<b>&amp;amp;\\N\\";' in spate(*awkward_words(spate), "--dot", "-").stdout
    assert set(AWKWARD_NAMES) <= set(svg_texts(spate(*awkward_words(spate), "--svg", "-").stdout))


def test_graphviz_shows_names_as_they_are(spate):
    drawn = subprocess.run(["dot", "-Tsvg"], input=spate(*awkward_words(spate), "--dot", "-").stdout,
                           capture_output=True, encoding="utf-8", check=True)
    assert {*AWKWARD_NAMES, "edge", "rack", "encrypted, 5ms", "plain, 4ms"} <= set(svg_texts(drawn.stdout))


def test_a_sweep_finds_the_points_that_trying_everything_does(spate):
    # Each node's distance from the spout's in ms, its price, and its zone.
    nodes = {"n0": (0, 9, "c"), "n1": (2, 5, "b"), "n2": (3, 7, "a"), "n3": (7, 1, "c"), "n4": (11, 2, "a")}
    preferences = {"x": {"a": 1, "b": 0.8, "c": 0.5}, "y": {"a": 0.7, "b": 1, "c": 0.9}}
    infrastructure = {
        "nodes": {name: {"site": f"at-{name}", "cores": 3, "price": price, "offers": {"zone": zone}}
                  for name, (_, price, zone) in nodes.items()},
        "links": [{"between": [one, other], "delay": f"{nodes[other][0] - nodes[one][0]}ms"}
                  for one, other in itertools.combinations(nodes, 2)]}
    topology = {"placement": {"budget": 24}, "operators": {
        "s": {"use": "generate", "with": {"fields": {"v": "n"}}, "place": {"pin": "n0"}},
        "x": {"use": "filter", "from": "s", "with": {"where": "v > 0"},
              "place": {"cores": 1, "require": {"zone": preferences["x"]}}},
        "y": {"use": "discard", "from": "x", "place": {"cores": 2, "require": {"zone": preferences["y"]}}}}}
    everything = {(x[1] + 2 * y[1], x[0] + abs(x[0] - y[0]),
                   -round(preferences["x"][x[2]] * preferences["y"][y[2]], 6))
                  for x, y in itertools.product(nodes.values(), repeat=2) if x[1] + 2 * y[1] <= 24}
    front = sorted(point for point in everything if not any(
        other != point and all(theirs <= ours for theirs, ours in zip(other, point)) for other in everything))
    assert len(front) == 8

    words = [*plan_words(spate, json.dumps(topology), json.dumps(infrastructure)), "--sweep", *UNHURRIED]
    sweep = spate.json(*words)
    assert sweep["status"] == "optimal"
    assert [(round(point["cost"], 6), round(point["latency_ms"], 6), -round(point["satisfaction"], 6))
            for point in sweep["points"]] == front
    assert [row[:3] for row in table_of(spate(*words).stdout)[1:]] == \
        [[str(cost), f"{latency}ms", f"{-loss:g}"] for cost, latency, loss in front]
    assert spate.json(*words, "--budget", "2", status=3)["status"] == "infeasible"


def test_check_shows_the_requirements_and_run_ignores_them(spate):
    topology = EXAMPLE / "topology.yaml"
    assert ["src -> op3", "encryption encrypted or plain (0.5)"] in table_of(spate("check", topology).stdout)
    checked = spate.json("check", topology)
    assert checked["placement"] == {"objective": "latency", "budget": 10}
    assert checked["operators"]["sink1"]["place"] == {"cores": 1, "deadline": "10ms"}
    assert checked["operators"]["op2"]["from"][0]["link"] == {"encryption": {"encrypted": 1}}
    assert "finished" in spate("run", topology).stderr


def test_the_examples_of_the_manual_can_be_placed(spate):
    page = (ROOT / "docs/placement.md").read_text()
    topology, infrastructure = re.findall(r"^```yaml\n(.*?)^```", page, re.MULTILINE | re.DOTALL)[:2]
    plan = spate.json(*plan_words(spate, topology, infrastructure))
    assert (plan["tasks"][1]["node"], plan["tasks"][1]["config"]) == ("c1", "container")
