"""What earlier builds have stored still opens whole. tests/samples/ has a folder for each set of formats."""
import json
import shutil
from contextlib import closing

import pytest

from api import Api
from databases import Sqlite
from support import ROOT, Cluster, wait_until
from webhooks import Webhook

SAMPLES = ROOT / "tests/samples"
KEY = "a key that is too long to be inline"
EXPECTED = {f"{KEY}, {key}": [30, sum(range(key, 3000, 100)), f"{2900 + key:05}"]
            for key in range(100)}


def each_sample(part):
    """A set has only the parts whose formats were new in it."""
    samples = sorted(path.parent for path in SAMPLES.glob(f"[0-9]*/{part}"))
    assert samples
    return pytest.mark.parametrize("sample", samples, ids=lambda path: path.name)


def quick(spate):
    return {"SAMPLE_DELAY": "0s", "SAMPLE_COPY": str(spate.folder / "copy.txt")}


def check_side_branches(spate, status):
    assert status["operators"]["right"]["rows_out"] == 200
    labels = spate.read("copy.txt").split()
    assert int(labels[0]) > 0 and labels == [f"{n:05}" for n in range(int(labels[0]), 3000)]


def totals(text):
    return {row.pop("name"): list(row.values()) for row in map(json.loads, text.splitlines())}


def start_on_copy(spate, sample):
    shutil.copytree(sample / "coordinator", spate.folder / "cluster/coordinator")
    cluster = Cluster(spate)
    key = {**json.loads((sample / "w1.key").read_text()), "address": cluster.address}
    spate.write("cluster/w1.key", json.dumps(key)).chmod(0o600)
    return cluster.add_workers(1, env=quick(spate))


@each_sample("coordinator")
def test_a_coordinator_takes_up_its_topology(spate, sample):
    cluster = start_on_copy(spate, sample)
    assert cluster.json("wait", "sample")["operators"]["totals"]["rows_in"] == 3000
    check_side_branches(spate, cluster.status("sample"))
    assert totals(cluster("logs", "sample", "--rows").stdout) == EXPECTED
    api = Api(cluster)
    first_ms = api.get("topologies/sample/history")["first_ms"]
    assert api.get(f"topologies/sample/frame?at={first_ms}")["status"]["name"] == "sample"
    assert first_ms < (spate.folder / "home").stat().st_ctime * 1000  # from the sample, and not from this run
    assert any("from its checkpoint" in event["reason"] for event in cluster.events("sample"))


@each_sample("coordinator")
def test_a_savepoint_starts_a_topology(spate, coordinator, sample):
    cluster = coordinator.add_workers(2, env=quick(spate))
    [savepoint] = (sample / "coordinator/savepoints").iterdir()
    copy = shutil.copytree(savepoint, spate.folder / "savepoint")
    topology = (SAMPLES / "topology.yaml").read_text()
    assert totals(cluster.submit(topology, "--from", copy, "--wait").stdout) == EXPECTED
    assert cluster.status("sample")["operators"]["totals"]["rows_in"] <= 2700
    check_side_branches(spate, cluster.status("sample"))


@each_sample("run")
def test_a_run_goes_on(spate, sample):
    shutil.copytree(sample / "run", spate.folder / "run")
    words = ("run", SAMPLES / "topology.yaml", "--dir", "run")
    renamed = spate.write("renamed.yaml", (SAMPLES / "topology.yaml").read_text().replace("totals", "other"))
    refusal = spate("run", renamed, "--dir", "run", env=quick(spate), status=2).stderr
    assert "the saved state of 'totals'" in refusal
    result = spate(*words, "--status-file", "status.json", env=quick(spate))
    assert totals(result.stdout) == EXPECTED
    assert "lacks the rows from before" in result.stderr  # which only the sink's note can tell
    check_side_branches(spate, json.loads(spate.read("status.json")))


@each_sample("database")
def test_a_database_sink_writes_the_rows_that_waited(spate, sample):
    shutil.copytree(sample / "database/run", spate.folder / "run")
    database = Sqlite(spate.folder / "out.db")
    database.execute((sample / "database/out.sql").read_text())
    result = spate("run", shutil.copy(SAMPLES / "database.yaml", spate.folder), "--dir", "run",
                   env={"SAMPLE_RATE": "100000"})
    assert database.query("SELECT * FROM t ORDER BY n") == \
        [(n, n / 2, n % 2 == 0, None if n == 7 else str(n)) for n in range(300)]
    assert "may lack" not in result.stderr


@each_sample("spool")
def test_a_spool_and_a_waiting_request_give_their_rows(spate, sample):
    shutil.copytree(sample / "spool/run", spate.folder / "run")
    with closing(Webhook(spate.reserve_port()).start()) as webhook:
        run = spate.start("run", shutil.copy(SAMPLES / "spool.yaml", spate.folder), "--dir", "run",
                          env={"SAMPLE_PORT": str(spate.reserve_port()), "SAMPLE_URL": webhook.url})
        run.wait_for(lambda: len(webhook.rows()) >= 5, "every row")
        run.terminate()
        run.finish()
    assert [(row["id"], row["from"][:10], row["at"] > "2024") for row in webhook.rows()] == \
        [(id, "127.0.0.1:", True) for id in range(5)]
    assert webhook.requests[0].key == (sample / "spool/key").read_text().strip()
    assert "the line is longer than `line_size`" in run.messages()


@each_sample("confidential")
def test_a_confidential_run_goes_on(spate, sample):
    shutil.copytree(sample / "confidential", spate.folder, dirs_exist_ok=True)
    result = spate("run", shutil.copy(SAMPLES / "confidential.yaml", spate.folder), "--dir", "run",
                   env=quick(spate))
    assert sorted(line.split() for line in result.stdout.splitlines()) == [
        ["0", "p0", "597", "59700", "300", "false"], ["1", "p1", "598", "59900", "500", "false"],
        ["2", "p2", "599", "60100", "700", "false"], ["600"]]
    assert spate.read("copy.txt") == ""  # its rows came before the checkpoint


@each_sample("confidential")
def test_a_sealed_file_opens_with_a_new_key_of_its_authority(spate, sample):
    shutil.copytree(sample / "confidential", spate.folder, dirs_exist_ok=True)
    spate("keys", "consumer", "--authority", "keys", "--attributes", "doctor", "-o", "doctor.key")
    result = spate("run", spate.write("open.yaml", """
operators:
  rows: {use: read, with: {path: few.sealed, fields: {id: int, name: rnd(string), ward: det(int),
                                                      pulse: ope(int), steps: hom(int), cost: paillier(int)}}}
  open: {use: decrypt, from: rows, with: {key: doctor.key, providers: [keys/clinic.key.pub]}}
  out: {use: write, from: open, with: {path: "-", header: false}}
"""))
    assert result.stdout == "0,p0,0,0,0,0\n1,p1,1,1,1,\n"


@each_sample("named")
def test_a_function_runs_and_a_lost_stream_keeps_its_numbers(spate, sample):
    shutil.copytree(sample / "named/coordinator", spate.folder / "cluster/coordinator")
    cluster = Cluster(spate)
    cluster.start_worker("w2", flags=("--ndn", "127.0.0.1:0"))

    def nodes():
        return [worker["node"] for worker in cluster.json("workers") if "node" in worker]
    [node] = wait_until(nodes, "its face")
    cluster.submit((SAMPLES / "named.yaml").read_text(), "--wait")
    wait_until(lambda: [stream for stream in nodes()[0]["streams"] if stream["next"] >= 10], "later numbers")
    trusted = sample / "named/coordinator/cluster.pub"
    answer = spate("call", "/fn/answer(/sample/ids)", "--ndn", node["address"], "--trust", trusted)
    assert answer.stdout == "42\n"
