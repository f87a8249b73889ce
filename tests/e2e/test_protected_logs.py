"""What protected operators say stays on their worker, and the coordinator is told where."""
import re
import stat
from pathlib import Path

import pytest

from support import Cluster

NAME = "Zebulon-Quackenbush"
TOPOLOGY = """
name: names
params: {consumer: doctor}
operators:
  names: {use: read, with: {path: names.csv, fields: {name: string}}}
  middle: {from: names, MIDDLE}
  seal:
    use: encrypt
    from: middle
    with: {key: clinic.key, authority: authority.pub, policy: doctor, fields: {name: det}}
  open: {use: decrypt, from: seal, with: {key: "${consumer}.key", providers: [clinic.key.pub]}}
  count: {use: aggregate, from: seal, with: {emit: end, compute: {rows: count()}}}
  out: {use: write, from: count, with: {path: "-", format: csv}}
"""
CHATTY = TOPOLOGY.replace("MIDDLE", "use: ./libchatty.so:chat")
FAILING = TOPOLOGY.replace("MIDDLE", 'use: filter, with: {where: "cast(name as int) > 0"}, on_reject: fail')
SLOW = TOPOLOGY.replace("MIDDLE", "use: map, with: {keep: [name]}").replace(
    "names.csv", "names.csv, rate: 0.01")


@pytest.fixture(autouse=True)
def inputs(spate):
    spate("keys", "authority", "-o", ".")
    spate("keys", "provider", "clinic", "-o", "clinic.key")
    for role in ("doctor", "clerk"):
        spate("keys", "consumer", "--authority", ".", "--attributes", role, "-o", f"{role}.key")
    spate.write("names.csv", "name\n" + f"{NAME}\n" * 7)


@pytest.fixture
def cluster(spate):
    return Cluster(spate, trusted=["w1"]).add_workers(1)


def private_log(cluster):
    return cluster.folder / "w1/protected.log"


def assert_coordinator_lacks_name(cluster):
    stored = [path.read_bytes() for path in cluster.admin_key.parent.glob("spate.db*")]
    assert stored and not any(NAME.encode() in content for content in stored)


def test_what_a_library_prints_is_counted_and_kept_while_warnings_and_other_rows_pass(spate, cluster):
    spate.compile("chatty")
    assert cluster.submit(CHATTY, "--wait", "-D", "consumer=clerk").stdout == "rows\n7\n"
    log = cluster("logs", "names").stdout
    kept = private_log(cluster).read_text()
    assert "open: denied: 'name' comes out null" in log
    lines = len(kept.splitlines())
    place = f"{private_log(cluster)} on worker 'w1'"
    assert f"{lines} messages that may quote protected rows are in {place}" in log
    assert [kept.count(f"{verb} {NAME}") for verb in ("printed", "logged", "unfinished")] == [7, 7, 7]
    assert stat.S_IMODE(private_log(cluster).stat().st_mode) == 0o600
    assert_coordinator_lacks_name(cluster)


def test_the_reason_for_a_failure_stays_on_the_worker_unless_it_comes_before_any_row(spate, cluster):
    said = cluster.submit(FAILING, "--wait", status=1).stderr
    assert "operator 'middle' failed; the reason may quote protected rows" in said
    assert str(private_log(cluster)) in said
    assert re.search(f"names: operator 'middle': .*{NAME}", private_log(cluster).read_text())
    assert_coordinator_lacks_name(cluster)

    said = cluster.submit(SLOW, "-D", "consumer=clinic", status=1).stderr
    assert "where a consumer's key is needed" in said
    assert NAME in spate("run", spate.write("failing.yaml", FAILING), status=1).stderr


def test_a_full_private_log_gives_way_and_one_that_cannot_be_written_leaks_nothing(cluster):
    private_log(cluster).write_bytes(b"\n" * (16 << 20))
    cluster.submit(FAILING, "--wait", status=1)
    assert private_log(cluster).stat().st_size < 1000
    assert Path(f"{private_log(cluster)}.1").stat().st_size == 16 << 20

    private_log(cluster).unlink()
    private_log(cluster).mkdir()
    cluster.submit(FAILING, "--wait", status=1)
    private_log(cluster).rmdir()
    assert "messages are lost" in cluster("logs", "names").stdout
    assert_coordinator_lacks_name(cluster)


def test_a_protected_runner_cannot_dump_core(cluster):
    cluster.submit(SLOW)
    limits = Path(f"/proc/{cluster.runner_of('names', 'seal')}/limits").read_text()
    assert re.search(r"Max core file size +0 +0 ", limits)
