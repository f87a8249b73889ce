"""Keys and protected plaintext stay on trusted workers, and ciphertext goes where its provider allows."""
import csv
import json

import pytest

from support import Cluster, wait_until

WARDS = """
name: wards
params: {rows: 300, rate: 1000000, out: out.csv}
restart: {backoff: 1ms}
operators:
  rows:
    use: generate
    with: {count: "${rows}", rate: "${rate}", splits: 3, fields: {ward: n % 3, steps: n}}
  seal:
    use: encrypt
    from: rows
    with:
      {key: clinic.key, authority: authority.pub, policy: doctor, fields: {ward: det, steps: hom}, RANKING}
  work: {use: map, from: seal, with: {keep: [ward, steps]}, PLACE}
  open: {use: decrypt, from: work, with: {key: doctor.key, providers: [clinic.key.pub]}}
  out: {use: write, from: open, with: {path: "${out}"}}
"""
ENDLESS = ("-D", "rows=1000000000", "-D", "rate=200")
RANKED = "require: {trust: {trusted: 1, untrusted: 0.5}}"
INFRA = """
nodes:
  w1: {cores: 4, price: 9, offers: {trust: trusted}}
  w2: {cores: 4, price: 1, offers: {trust: untrusted}}
  w3: {cores: 4, price: 2}
"""


def wards(ranking="", place=""):
    return WARDS.replace("RANKING", ranking).replace("PLACE", place)


@pytest.fixture(autouse=True)
def keys(spate):
    spate("keys", "authority", "-o", ".")
    spate("keys", "provider", "clinic", "-o", "clinic.key")
    spate("keys", "consumer", "--authority", ".", "--attributes", "doctor", "-o", "doctor.key")
    spate.write("infra.yaml", INFRA)


def workers_of(cluster, operator):
    return sorted(task["worker"] for task in cluster.status("wards")["operators"][operator]["tasks"])


def assert_output_is_whole(spate):
    rows = csv.DictReader(spate.read("out.csv").splitlines())
    assert sorted((int(row["steps"]), int(row["ward"])) for row in rows) == [(n, n % 3) for n in range(300)]


def test_plan_keeps_keys_on_trusted_nodes_and_ciphertext_where_its_provider_allows(spate):
    def plan(topology, *words, **options):
        return spate("plan", spate.write("t.yaml", topology), "--infra", "infra.yaml", *words, **options)

    def seats(topology, *words):
        tasks = json.loads(plan(topology, *words, "--json").stdout)["tasks"]
        return {task["operator"]: (task["node"], task["trust"], task["protected"]) for task in tasks}

    cheap = seats(wards(place="place: {cores: 1}"), "--objective", "cost")
    assert cheap.pop("work") == cheap.pop("open-access") == ("w2", "untrusted", False)
    assert cheap == dict.fromkeys(("rows", "seal", "open", "out"), ("w1", "trusted", True))
    assert seats(wards(RANKED))["work"] == ("w1", "trusted", False)
    assert seats(wards(RANKED, "place: {pin: w3}"))["work"] == ("w3", "untrusted", False)
    assert "trusted, as it must be" in plan(wards()).stdout
    assert "trust: trusted" in plan(wards("require: {trust: trusted}", "place: {pin: w3}"), status=3).stderr

    spate.write("infra.yaml", "nodes: {w1: {}}\n")
    assert "trust one with `offers: {trust: trusted}`" in plan(wards(), status=3).stderr


def test_no_command_puts_a_protected_operator_on_an_untrusted_worker(spate):
    cluster = Cluster(spate, trusted=["w1"]).add_workers(2)
    assert [worker["trusted"] for worker in cluster.json("workers")] == [True, False]
    assert "coordinator's logs" in cluster.submit(wards(), "-D", "out=-", status=2).stderr
    cluster.submit(wards(), *ENDLESS)
    assert workers_of(cluster, "work") == ["w2"]

    cluster("scale", "wards", "seal", 3)
    assert workers_of(cluster, "seal") == ["w1"] * 3
    assert "not trusted" in cluster("move", "wards", "seal", "w2", status=3).stderr
    assert "only a trusted worker will do" in cluster("drain", "w1", status=3).stderr
    cluster.wait_for_more_rows("wards", "out", 20)
    assert workers_of(cluster, "seal") == ["w1"] * 3


def test_recovery_waits_for_a_trusted_worker(spate):
    cluster = Cluster(spate, trusted=["w1", "w3"]).add_workers(2)
    provider = wards().partition("  open:")[0]
    cluster.submit(provider, *ENDLESS)
    cluster.workers["w1"].end()
    reason = cluster.wait_for_status("wards", lambda now: now.get("waiting_for"), "a wait")["waiting_for"]
    assert "w3 has not joined" in reason and "only a trusted worker will do" in reason

    cluster.add_workers(1)
    cluster.wait_for_restart("wards")
    assert workers_of(cluster, "seal") == ["w3"]


def test_a_coordinator_that_withdraws_its_trust_takes_the_tasks_away(spate):
    cluster = Cluster(spate, trusted=["w1"]).add_workers(2)
    cluster.submit(wards().partition("  open:")[0], *ENDLESS)
    cluster.coordinator.end()
    cluster.flags = ("--trust", "w2")
    cluster.start_coordinator()
    cluster.wait_for_restart("wards")
    assert workers_of(cluster, "seal") == ["w2"]


def test_only_the_administrator_makes_a_worker_trusted(spate):
    assert "file says which" in spate("coordinator", "--dir", "other", "--listen", "127.0.0.1:0", "--infra",
                                      "infra.yaml", "--trust", "w2", status=2).stderr
    cluster = Cluster(spate, flags=("--infra", "infra.yaml"))
    key = cluster.invite("worker", "w2")
    renamed = key.read_text().replace('"w2"', '"w1"')
    assert renamed != key.read_text()
    key.write_text(renamed)
    cluster.start_worker("w2")
    wait_until(cluster.worker_states, "it to join")
    assert [(worker["name"], worker["trusted"]) for worker in cluster.json("workers")] == [("w2", False)]
    assert "w1 has not joined" in cluster.submit(wards(), status=3).stderr


def test_a_cluster_that_trusts_nobody_says_what_to_do(spate):
    refusal = Cluster(spate).add_workers(1).submit(wards(), status=3).stderr
    assert "spate coordinator --trust WORKER" in refusal


@pytest.mark.parametrize("infra", [None, "nodes: {a: {}, b: {}}", INFRA], ids=["no file", "silent", "stated"])
def test_up_runs_a_confidential_topology(spate, infra):
    up = spate.start("up", *(("--infra", spate.write("infra.yaml", infra)) if infra else ("--workers", 2)))
    up.wait_for(lambda: "is ready" in up.messages(), "it was ready")
    trusted = [worker["trusted"] for worker in spate.json("workers")]
    assert trusted == ([True, False, False] if infra == INFRA else [True, True])
    spate("submit", spate.write("t.yaml", wards(RANKED)), "--wait")
    assert_output_is_whole(spate)


def test_run_needs_no_word_on_trust(spate):
    spate("run", spate.write("t.yaml", wards(RANKED)))
    assert_output_is_whole(spate)


def refusals(cluster):
    return [event["reason"] for event in cluster.events("wards") if event["kind"] == "scale-refused"]


def test_scale_out_keeps_min_satisfaction_until_a_person_relaxes_it(spate):
    cluster = Cluster(spate, flags=("--infra", "infra.yaml")).add_workers(3)
    cluster.submit(wards(RANKED, "place: {cores: 3, min_satisfaction: 1}"), *ENDLESS)
    cluster("scale", "wards", "work", 2, status=3)
    assert workers_of(cluster, "work") == ["w1"]
    [reason] = refusals(cluster)
    assert "`spate set wards work min_satisfaction=0.5` would add 2 workers (w2, w3)" in reason
    assert "they would learn of ward (det): " in reason and "of steps (hom): " in reason

    assert cluster("set", "wards", "work", "min_satisfaction=0.5").stdout == "min_satisfaction: 1 -> 0.5\n"
    cluster.coordinator.crash()
    cluster.start_coordinator()
    wait_until(lambda: list(cluster.worker_states().values()).count("lost") == 0, "the workers to rejoin")
    cluster("scale", "wards", "work", 3, status=3)
    assert workers_of(cluster, "work") in (["w1", "w2"], ["w1", "w3"])
    assert "min_satisfaction=0.25` would add 1 worker" in refusals(cluster)[-1]
    status = cluster.wait_for_more_rows("wards", "out", 20)
    assert (status["restarts"], status["placement"]["status"]) == (0, "feasible")
