"""What a consumer can read as its provider, the server and it itself change their policies."""
import csv
import os
import signal
from pathlib import Path

from support import wait_until

VITALS = """
name: vitals
params: {out: out.csv, consumer: doctor, trusted: clinic}
checkpoint: 1h
restart: {backoff: 1ms}
operators:
  rows:
    use: generate
    with: {rate: 500, splits: 1, fields: {id: n, ward: "concat('ward-', n % 3)", steps: n}}
  seal:
    use: encrypt
    from: rows
    with: {key: clinic.key, authority: authority.pub, policy: doctor, fields: {ward: det, steps: hom},
           clear: [id]}
  open:
    use: decrypt
    from: seal
    with: {key: "${consumer}.key", providers: ["${trusted}.key.pub"]}
  out: {use: write, from: open, with: {path: "${out}"}}
"""
FINITE = VITALS.replace("rate: 500", "count: 50").replace('path: "${out}"', "path: '-', format: csv")


def rows_of(text):
    """The complete lines only, since the file may be growing."""
    return list(csv.DictReader(text[:text.rfind("\n") + 1].splitlines()))


def is_readable(row):
    return bool(row["ward"] or row["steps"])


def wait_for_row(spate, name, least_id):
    def rows_so_far():
        rows = rows_of(spate.read(name))
        return rows and int(rows[-1]["id"]) >= least_id and rows
    return wait_until(rows_so_far, f"row {least_id} in {name}")


def count(status, operator, name):
    return status["operators"][operator]["metrics"].get(name, 0)


def test_only_a_consumer_with_the_attributes_reads_and_only_from_a_known_signer(spate, keys):
    spate.write("vitals.yaml", FINITE)
    assert rows_of(spate("run", "vitals.yaml").stdout)[7] == {"id": "7", "ward": "ward-1", "steps": "7"}

    denied = spate("run", "vitals.yaml", "-D", "consumer=clerk")
    assert [is_readable(row) for row in rows_of(denied.stdout)] == [False] * 50
    assert denied.stderr.count("'ward' comes out null where provider 'clinic'") == 1

    refused = spate("run", "vitals.yaml", "-D", "trusted=impostor")
    assert rows_of(refused.stdout) == []
    assert "rejected" in refused.stderr


def test_a_revoked_consumer_reads_nothing_after_a_crash_or_from_an_older_savepoint(spate, clinic):
    clinic.submit(VITALS)
    assert all(map(is_readable, wait_for_row(spate, "out.csv", 20)))
    savepoint = Path(clinic("savepoint", "vitals").stdout.rstrip("\n"))
    saved = len(rows_of(spate.read("out.csv")))
    clinic.wait_for_more_rows("vitals", "out", 200)
    readable = len(rows_of(spate.read("out.csv")))

    clinic("set", "vitals", "seal", "policy=surgeon", "--key", "clinic.key")
    status = clinic.wait_for_status("vitals", lambda now: count(now, "open", "denied") > 0, "a denial")
    os.kill(clinic.runner_of("vitals", "seal"), signal.SIGKILL)
    clinic.wait_for_restart("vitals")
    wait_for_row(spate, "out.csv", status["operators"]["out"]["rows_in"] + 300)
    clinic("stop", "vitals")
    # The rows since the savepoint were sealed again, so even those that it had read are closed to it now.
    rows = rows_of(spate.read("out.csv"))
    assert is_readable(rows[0]) and saved + 50 < readable < len(rows)
    assert not any(map(is_readable, rows[saved + 50:]))

    clinic.submit(VITALS, "--from", savepoint, "-D", "out=again.csv")
    rows = wait_for_row(spate, "again.csv", readable)
    assert 0 < int(rows[0]["id"]) < readable
    assert not any(map(is_readable, rows))


def test_the_server_and_the_consumer_change_their_policies_live(spate, clinic):
    def wait_until_all_are(counter):
        """Returns how many rows have been sent, once that has stood still over 200 more."""
        def later(status):
            least = count(status, "open-access", counter) + 200
            return clinic.wait_for_status("vitals", lambda now: count(now, "open-access", counter) >= least,
                                          f"rows that are {counter}")
        first = later(clinic.status("vitals"))
        sent = first["operators"]["open-access"]["rows_out"]
        assert later(first)["operators"]["open-access"]["rows_out"] == sent

    spate.write("access.yaml", "access: [{provider: clinic, consumers: insurer}]\n")
    clinic("reload")
    clinic.submit(VITALS)
    wait_until_all_are("withheld")
    assert rows_of(spate.read("out.csv")) == []

    spate.write("access.yaml", "access: [{provider: clinic, stream: seal, consumers: doctor}]\n")
    clinic("reload")
    assert all(map(is_readable, wait_for_row(spate, "out.csv", 0)))

    clinic("set", "vitals", "open", "accept=provider <> 'clinic'")
    wait_until_all_are("declined")
    clinic("set", "vitals", "open", "accept=stream = 'seal'")
    clinic.wait_for_more_rows("vitals", "out", 50)

    spate.write("access.yaml",
                "access: [{provider: clinic, consumers: doctor, min_distinct: {field: ward, k: 2}}]\n")
    clinic("reload")
    wait_until_all_are("withheld")
    assert "'open'" in clinic("logs", "vitals").stdout


def last_policies(cluster):
    """What a topology that has just started seals under, as a change that changes nothing else shows it."""
    cluster.wait_for_more_rows("vitals", "out", 1)
    changes = cluster.json("set", "vitals", "seal", "policy=x", "policy.steps=x", "--key", "clinic.key")
    stream, steps = (change["from"] for change in changes["changes"][:2])
    cluster("set", "vitals", "seal", f"policy={stream}", f"policy.steps={steps}", "--key", "clinic.key")
    return stream, steps


def test_live_policies_outlast_the_coordinator_and_all_edits_but_their_own(spate, clinic):
    topology = VITALS.replace("steps: hom", "steps: {scheme: hom, policy: doctor or insurer}")
    clinic.submit(topology)
    clinic.wait_for_rows("vitals", "out", 1)
    clinic("set", "vitals", "seal", "policy=surgeon", "policy.steps=auditor", "--key", "clinic.key")
    clinic.coordinator.crash()
    clinic.start_coordinator()
    assert last_policies(clinic) == ("surgeon", "auditor")

    clinic.submit(topology.replace("ward: det", "ward: rnd"), "--replace")
    assert last_policies(clinic) == ("surgeon", "auditor")

    clinic("stop", "vitals")
    clinic.submit(topology.replace("doctor or insurer", "insurer"), "-D", "out=again.csv")
    assert last_policies(clinic) == ("surgeon", "insurer")


def test_only_the_providers_key_changes_its_policy(spate, clinic):
    clinic.submit(VITALS)
    clinic.wait_for_rows("vitals", "out", 1)
    change = ("set", "vitals", "seal", "policy=clerk")
    assert "add --key FILE" in clinic(*change, status=2).stderr
    assert "seals with another key" in clinic(*change, "--key", "impostor.key", status=2).stderr
    assert "no field 'id'" in clinic(*change, "policy.id=x", "--key", "clinic.key", status=2).stderr
    assert not [event for event in clinic.events("vitals") if event["kind"] == "policy"]

    clinic(*change, "--key", "clinic.key")
    clinic("stop", "vitals")
    rotated = VITALS.replace("key: clinic.key", "key: impostor.key")
    said = clinic.submit(rotated, "--wait", "-D", "out=again.csv", status=1).stderr
    assert "were changed under another key of provider 'clinic'" in said
    clinic.submit(rotated.replace("policy: doctor", "policy: clerk"), "-D", "out=third.csv",
                  "-D", "trusted=impostor", "-D", "consumer=clerk")
    assert all(map(is_readable, wait_for_row(spate, "third.csv", 0)))
