"""spate set, and the coordinator's configuration file."""
import pytest

from support import ROOT, Cluster

TOPOLOGY = """
name: t
operators:
  rows: {use: generate, with: {rate: 0.001}}
  work: {use: filter, from: rows, with: {where: n >= 0}, scale: {max: 3, in: {busy: 0.25}}}
  out: {use: write, from: work, with: {path: out.csv}}
"""
BUILT_IN = {"min": 1, "max": 8, "out": {"busy": 0.8}, "in": {"busy": 0.3}, "for": "5s", "cooldown": "15s",
            "target": 0.7, "catch_up": "30s"}


def scale_of(cluster, operator):
    return cluster.status("t")["operators"][operator]["scale"]


def policy_events(cluster):
    return [(event["operator"], event["reason"]) for event in cluster.events("t")
            if event["kind"] == "policy"]


def test_settings_outlast_the_coordinator_and_a_runner_but_not_a_new_version(coordinator):
    cluster = coordinator.add_workers(1)
    cluster.submit(TOPOLOGY)
    original = scale_of(cluster, "work")
    assert scale_of(cluster, "rows") is None
    assert cluster("set", "t", "rows", "rate=2000").stdout == "rate: 0.001 -> 2000\n"
    cluster.wait_for_more_rows("t", "out")
    answer = cluster.json("set", "t", "work", "scale.max=4", "out.latency=1s")
    assert answer["changes"] == [{"key": "max", "from": "3", "to": "4"},
                                 {"key": "out.latency", "from": "off", "to": "1s"}]
    assert answer["scale"] == {**original, "max": 4, "out": {"busy": 0.8, "latency": "1s"}}
    assert "Nothing changed" in cluster("set", "t", "work", "max=4").stderr
    assert policy_events(cluster) == [("rows", "rate 0.001 -> 2000, by `spate set`"),
                                      ("work", "max 3 -> 4, out.latency off -> 1s, by `spate set`")]

    cluster.coordinator.crash()
    cluster.start_coordinator()
    assert scale_of(cluster, "work") == answer["scale"]
    cluster.workers["w1"].crash()
    cluster.start_worker("w1")
    cluster.wait_for_restart("t")
    cluster.wait_for_more_rows("t", "out", 1000)

    cluster.submit(TOPOLOGY, "--replace")
    assert scale_of(cluster, "work") == original
    assert cluster("set", "t", "rows", "with.rate=2000").stdout == "rate: 0.001 -> 2000\n"
    cluster.wait_for_more_rows("t", "out")


def test_scaling_turns_on_and_off_and_a_refusal_changes_nothing(coordinator):
    cluster = coordinator.add_workers(1)
    cluster.submit(TOPOLOGY)
    assert cluster.json("set", "t", "rows", "scale=auto")["scale"] == BUILT_IN == scale_of(cluster, "rows")
    before = scale_of(cluster, "work")
    assert cluster.json("set", "t", "work", "scale=off")["scale"] is scale_of(cluster, "work") is None
    assert cluster.json("set", "t", "work", "scale=auto")["scale"] == before
    events = policy_events(cluster)
    for words, message in [
            ("rows rate=5 min=9 max=2", "'min' (9) is above 'max' (2)"),
            ("rows max=2 rate=fast", "rate: 'fast'"),
            ("rows rate=0", "below the minimum"),
            ("rows rate=1 with.rate=2", "'rate' is given twice"),
            ("rows rat=5", "did you mean 'rate'?"),
            ("rows count=5", "no key 'count' that can change"),
            ("work scale.out.bussy=0.5", "did you mean 'out.busy'?"),
            ("work out.busy=0.2", "'in' (busy 0.25) must be below 'out' (busy 0.2)"),
            ("work max=257", "above the limit of 256"),
            ("work max", "expected KEY=VALUE"),
            ("work", "set needs KEY=VALUE"),
            ("wok max=2", "did you mean 'work'?"),
            ("out scale=auto", "runs as one task")]:
        assert message in cluster("set", "t", *words.split(), status=2).stderr
    viewer = cluster.invite("viewer", "vi")
    assert "change settings" in cluster("set", "t", "work", "max=2", key=viewer, status=1).stderr
    assert (scale_of(cluster, "rows"), scale_of(cluster, "work")) == (BUILT_IN, before)
    assert policy_events(cluster) == events
    assert cluster("set", "t", "rows", "rate=1").stdout == "rate: 0.001 -> 1\n"


def test_the_file_gives_defaults_and_may_change_under_a_running_topology(spate):
    config = spate.write("c.yaml", "dir: unused\nlisten: 127.0.0.1:1\nscale: {for: 1s, out: {busy: 60%}}\n")
    cluster = Cluster(spate, flags=("--config", config)).add_workers(1)
    assert not (spate.folder / "unused").exists()
    cluster.submit(TOPOLOGY)
    assert scale_of(cluster, "work") == {**BUILT_IN, "max": 3, "for": "1s", "out": {"busy": 0.6},
                                         "in": {"busy": 0.25}, "target": 0.53}
    cluster.coordinator.end()
    config.write_text("scale: {out: {busy: 0.2}}\n")
    cluster.start_coordinator()
    assert scale_of(cluster, "work")["out"] == {"busy": 0.8}
    [(_, reason)] = cluster.coordinator.wait_for(lambda: policy_events(cluster), "an event")
    assert "without the cluster's defaults" in reason


def test_the_file_alone_starts_a_coordinator_with_paths_from_its_folder(spate):
    address = f"127.0.0.1:{spate.reserve_port()}"
    process = spate.start("coordinator", "--config", spate.write("etc/c.yaml", f"dir: d\nlisten: {address}"))
    process.wait_for(lambda: f"is ready at {address}" in process.messages(), "it was ready")
    assert spate.json("workers", "--cluster", "etc/d/admin.key") == []


@pytest.mark.parametrize("config, expected", [(ROOT / "conf/coordinator.yaml", BUILT_IN),
                                              ("c.yaml", {**BUILT_IN, "cooldown": "1m"})])
def test_up_passes_the_file_on(spate, config, expected):
    spate.write("c.yaml", "scale: {cooldown: 1m}")
    up = spate.start("up", "--workers", 1, "--config", config)
    up.wait_for(lambda: "is ready" in up.messages(), "it was ready")
    spate("submit", spate.write("t.yaml", TOPOLOGY))
    assert spate.json("set", "t", "rows", "scale=auto")["scale"] == expected


@pytest.mark.parametrize("text, message", [
    ("dir: d\nlisen: x", "c.yaml:2: unknown key 'lisen'; did you mean 'listen'?"),
    ("dir: d\nlisten: nonsense", "c.yaml:2: "),
    ("advertise: 0.0.0.0", "c.yaml:1: cannot advertise"),
    ("worker_timeout: 1s", "c.yaml:1: worker_timeout: '1s' is below the minimum of 2s"),
    ("scale: auto", "c.yaml:1: 'scale' takes a map"),
    ("scale:\n  out: {rate: 5}\n  in:\n    rate: 5", "c.yaml:4: the threshold 'in' (rate 5) must be below"),
    ("- dir", "c.yaml:1: expected a map"),
    (None, "c.yaml"),
])
def test_a_bad_file_is_refused_before_anything_starts(spate, text, message):
    if text:
        spate.write("c.yaml", text)
    for command in ("coordinator", "up"):
        assert message in spate(command, "--dir", "d", "--config", "c.yaml", status=2).stderr
    assert not (spate.folder / "d").exists()
