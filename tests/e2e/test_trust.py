"""Placement by an infrastructure file on real workers: where tasks may go, and what is offered."""
import json

from support import Cluster, wait_until

INFRA = """\
node_configs:
  shared: {offers: {isolation: process, tenancy: shared}}
  whole: {offers: {isolation: process, tenancy: dedicated}, exclusive: true}
link_configs:
  encrypted: {overhead: 1.1}
  plain: {offers: {encryption: plain}}
nodes:
  open: {cores: 8, price: 1}
  t1: {cores: 2, price: 2, offers: {trust: high}}
  t2: {cores: 2, price: 3, offers: {trust: high}}
  t3: {cores: 2, price: 4, offers: {trust: high}}
"""

KEYS = 7
SECRET = f"""\
name: secret
checkpoint: 100ms
placement: {{objective: cost}}
operators:
  source:
    use: generate
    with:
      rate: 1000
      fields: {{id: n, bucket: n % {KEYS}}}
    place: {{pin: open}}
  counts:
    use: aggregate
    from: source
    key: [bucket]
    with:
      compute:
        seen: count()
        latest: last(id)
    link: {{encryption: plain}}
    place: {{cores: 1, require: {{trust: high}}}}
  out:
    use: write
    from: counts
    with: {{path: counts.jsonl}}
    place: {{pin: open}}
"""


def ticking(name, keys):
    source = "use: generate, with: {rate: 100, fields: {id: n}}"
    return f"name: {name}\noperators:\n  source: {{{source}, {keys}}}\n"


def start(spate, infra, *names):
    cluster = Cluster(spate, flags=("--infra", spate.write("infra.yaml", infra), "--worker-timeout", "2s"))
    for name in names:
        cluster.start_worker(name)
    wait_until(lambda: len(cluster.worker_states()) == len(names), "the workers to join")
    return cluster


def seats_of(cluster, name, operator):
    return [(task["worker"], task["config"]) for task in cluster.status(name)["operators"][operator]["tasks"]]


def stop_and_check_counts(cluster):
    cluster.wait_for_more_rows("secret", "out", 100)
    emitted = cluster.json("stop", "secret")["operators"]["source"]["rows_out"]
    rows = map(json.loads, cluster.spate.read("counts.jsonl").splitlines())
    assert sorted((row["latest"], row["seen"]) for row in rows) == \
        [(n, n // KEYS + 1) for n in range(emitted)]


def test_the_tasks_of_a_trusted_worker_go_only_to_another_trusted_one(spate):
    cluster = start(spate, INFRA, "open", "t1", "t2", "stranger")
    cluster.submit(SECRET)
    assert seats_of(cluster, "secret", "counts") == [("t1", "shared")]
    assert "'counts' may not run on open" in cluster("move", "secret", "counts", "open", status=3).stderr
    cluster.wait_for_checkpoint("secret")

    cluster.workers["t1"].crash()
    cluster.wait_for_status("secret", lambda status: status["state"] == "running" and
                            status["operators"]["counts"]["tasks"][0]["worker"] != "t1", "a recovery")
    assert seats_of(cluster, "secret", "counts") == [("t2", "shared")]
    cluster.wait_for_more_rows("secret", "out", 100)

    cluster.workers["t2"].crash()
    reason = "no worker that 'counts' may run on can take it: t1 is lost; t2 is lost; t3 has not joined"
    cluster.wait_for_status("secret", lambda status: status.get("waiting_for") == reason, "its waiting")
    assert reason in [event["reason"] for event in cluster.events("secret") if event["kind"] == "wait"]

    cluster.start_worker("t3")
    cluster.wait_for_restart("secret")
    assert seats_of(cluster, "secret", "counts") == [("t3", "shared")]
    stop_and_check_counts(cluster)


def test_seats_and_routes_outlast_the_coordinator_unless_its_file_changes(spate):
    cluster = start(spate, INFRA, "open", "t1", "t2")
    cluster.submit(SECRET)
    before = cluster.status("secret")
    assert [stream["config"] for stream in before["streams"]] == ["plain", "encrypted"]
    assert "t1 as shared" in cluster("status", "secret").stdout
    cluster.coordinator.crash()
    cluster.start_coordinator()
    after = cluster.status("secret")
    assert (after["streams"], after["placement"]["cost"]) == (before["streams"], 2)
    cluster("scale", "secret", "counts", 3)
    assert seats_of(cluster, "secret", "counts") == [("t1", "shared"), ("t1", "shared"), ("t2", "shared")]
    cluster("move", "secret", "counts", "open", status=3)
    assert [event["kind"] for event in cluster.events("secret")].count("scale-refused") == 1  # for all three
    cluster("scale", "secret", "counts", 2)
    assert cluster.status("secret")["restarts"] == 0

    cluster.coordinator.crash()
    spate.write("infra.yaml", INFRA.replace("price: 2, offers: {trust: high}", "price: 2"))
    cluster.start_coordinator()
    status = cluster.wait_for_restart("secret")
    assert "the infrastructure has changed: 'counts' may not run on t1" in status["restart_cause"]
    assert seats_of(cluster, "secret", "counts") == [("t2", "shared")] * 2
    stop_and_check_counts(cluster)


def test_an_exclusive_node_takes_no_task_of_another_topology(spate):
    cluster = start(spate, INFRA, "open", "t1")
    cluster.submit(ticking("alone", "place: {require: {trust: high, tenancy: dedicated}}"))
    assert seats_of(cluster, "alone", "source") == [("t1", "whole")]
    cluster.submit(ticking("crowd", "parallelism: 3"))
    assert seats_of(cluster, "crowd", "source") == [("open", "shared")] * 3
    assert "t1 is held exclusively" in cluster("drain", "open", status=3).stderr
    late = cluster.submit(ticking("late", "place: {pin: t1}"), status=3)
    assert f"t1 is held exclusively by 'alone'; see the pin at {spate.folder}/topology.yaml:3" in late.stderr
    assert "topology.yaml:3: operator 'source': it is pinned to 'opne'" in \
        cluster.submit(ticking("late", "place: {pin: opne}"), status=2).stderr
    cluster.submit(ticking("alone", "place: {pin: t1, require: {tenancy: dedicated}}"), "--replace")
    cluster.submit(ticking("alone", "place: {pin: open, require: {tenancy: dedicated}}"), "--replace",
                   status=3)
    assert seats_of(cluster, "alone", "source") == [("t1", "whole")]
    cluster("stop", "alone")
    cluster("drain", "open")
    assert seats_of(cluster, "crowd", "source") == [("t1", "shared")] * 3


def test_a_worker_whose_launcher_fails_does_not_offer_the_configuration(spate):
    launcher = '#!/bin/sh\n[ -z "$BROKEN" ] || { echo "no box here" >&2; exit 1; }\nexec "$@"\n'
    spate.write("box.sh", launcher).chmod(0o755)
    cluster = start(spate, """\
node_configs:
  process: {offers: {isolation: process}}
  box: {offers: {isolation: container}, launcher: [./box.sh]}
nodes: {broken: {}, sound: {}}
""", "stranger")
    cluster.start_worker("broken", env={"BROKEN": "yes"})
    boxed = ticking("boxed", "place: {require: {isolation: container}}")
    wait_until(lambda: "broken" in cluster.worker_states(), "it to join")
    assert "broken cannot provide 'box'" in cluster.submit(boxed, status=3).stderr
    broken, stranger = cluster.json("workers")
    assert broken["configs"] == ["process"] and "no box here" in broken["withheld"]["box"]
    assert stranger["configs"] == [] and "not in the infrastructure file" in stranger["problem"]
    assert "not box: " in cluster("workers").stdout

    cluster.start_worker("sound")
    wait_until(lambda: "sound" in cluster.worker_states(), "it to join")
    cluster.submit(boxed)
    assert seats_of(cluster, "boxed", "source") == [("sound", "box")]


def test_up_starts_a_worker_for_each_node_or_those_named(spate):
    spate.write("infra.yaml", INFRA)
    assert "has no node 'nine'" in spate("up", "--infra", "infra.yaml", "--node", "nine", status=2).stderr
    assert "bad.yaml:1" in spate("coordinator", "--dir", "c", "--infra", spate.write("bad.yaml", "nodez: {}"),
                                 status=2).stderr
    config = spate.write("conf/c.yaml", "infra: ../infra.yaml")
    for words, names in [(("--config", config), ["open", "t1", "t2", "t3"]),
                         (("--infra", "infra.yaml", "--node", "t2"), ["t2"])]:
        up = spate.start("up", *words)
        up.wait_for(lambda: "is ready" in up.messages(), "it was ready")
        assert [(worker["name"], worker["configs"]) for worker in spate.json("workers")] == \
            [(name, ["shared", "whole"]) for name in names]
        up.end()
