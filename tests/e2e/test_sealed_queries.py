"""Queries over ciphertext on real workers: who gets their constants, and what they give."""
import contextlib
import json
import os
import random
import signal
from pathlib import Path

import pytest

from support import Cluster, descendants

PROVIDER = """
  NAME_rows:
    use: read
    time: {field: at}
    with: {path: NAME.jsonl, rate: 50, fields: {id: int, at: time, ward: string, pulse: int, steps: int}}
    place: {pin: provider}
  NAME:
    use: encrypt
    from: NAME_rows
    with: {key: NAME.key, authority: authority.pub, policy: doctor, clear: [id, at],
           fields: {ward: det, pulse: ope, steps: hom}}
"""
CONSUMER = """
  open:
    use: decrypt
    from: last
    with: {key: doctor.key, providers: [a.key.pub, b.key.pub]}
    place: {pin: consumer}
  out: {use: write, from: open, with: {path: out.jsonl}}
"""
SELECTION = """
  last:  # Größe
    use: filter
    from: [a, b]
    place: {pin: cloud}
    with:
      where: |
        ward in ('', 'written-secret', '${chosen}', '${given}', '${env:WARD}')
        and pulse between ${env:LOW} and 73519046 - 73519040 and id <> 86420975
"""
TOTALS = """
  some: {use: filter, from: [a, b], place: {pin: cloud}, with: {where: pulse > -15 or ward = ''}}
  last:
    use: aggregate
    from: some
    key: ward
    with:
      window: {tumble: 2m}
      compute: {n: count(), total: sum(steps), mean: avg(steps), low: min(pulse), high: max(pulse)}
"""
WARDS = [None, "", "north", "süd", "default-secret", "defined-secret", "variable-secret"]


def topology(operators, head=""):
    providers = PROVIDER.replace("NAME", "a") + PROVIDER.replace("NAME", "b")
    return f"name: query\ncheckpoint: 100ms\nrestart: {{backoff: 1ms}}\n{head}\noperators:" + \
        providers + operators + CONSUMER


def write_rows(spate, count):
    """Returns those of both providers."""
    seeded = random.Random(count)

    def number(limit):
        return seeded.randint(-limit, limit) if seeded.random() < 0.9 else None
    rows = [{"id": n, "at": f"1970-01-01T{n // 3600:02}:{n // 60 % 60:02}:{n % 60:02}Z",
             "ward": seeded.choice(WARDS), "pulse": number(20), "steps": number(10**12)}
            for n in range(2 * count)]
    for name, own in ("a", rows[::2]), ("b", rows[1::2]):
        spate.write(f"{name}.jsonl", "".join(json.dumps(row) + "\n" for row in own))
    return rows


def finish(cluster):
    for name in "ab":
        cluster("set", "query", f"{name}_rows", "rate=10000")
    cluster("wait", "query")


def results(spate, name="out.jsonl"):
    return [json.loads(line) for line in spate.read(name).splitlines()]


def memory_of(pid):
    """What it can write to, apart from the sanitizers' vast reservations."""
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, permissions = line.split()[:2]
            start, end = (int(address, 16) for address in span.split("-"))
            if permissions.startswith("rw") and end - start < 2**27:
                with contextlib.suppress(OSError):
                    yield os.pread(memory.fileno(), end - start, start)


def texts_held(process, folder, texts):
    """Those that are in the memory of the process or its children, in its messages, or in the folder."""
    def contents():
        for pid in process.pid, *descendants(process.pid):
            yield from memory_of(pid)
        yield process.messages().encode()
        for path in folder.rglob("*"):
            with contextlib.suppress(OSError):
                yield path.read_bytes()
    return {text for content in contents() for text in texts if text.encode() in content}


@pytest.fixture
def clinic(spate):
    spate("keys", "authority", "-o", ".")
    spate("keys", "consumer", "--authority", ".", "--attributes", "doctor", "-o", "doctor.key")
    for name in "ab":
        spate("keys", "provider", name, "-o", f"{name}.key")
    cluster = Cluster(spate, trusted=["provider", "consumer"])
    cluster.start_worker("provider")
    cluster.start_worker("consumer", env={"WARD": "variable-secret", "LOW": "-12", "WORD": "'odd-secret'"})
    cluster.start_worker("cloud", env={"LOW": "0"}, snapshot_key=False)
    cluster.coordinator.wait_for(lambda: len(cluster.worker_states()) == 3, "the workers joined")
    return cluster


def test_only_the_consumer_gets_the_constants_and_reads_their_variables(spate, clinic):
    rows = write_rows(spate, 3000)
    query = topology(SELECTION, "params: {chosen: default-secret, given: }")
    clinic.submit(query, "-D", "given=defined-secret")
    clinic.wait_for_rows("query", "out", 1)
    clinic.wait_for_checkpoint("query")

    public, variable = "86420975", "variable-secret"
    written = {"written-secret", "default-secret", "defined-secret", "73519046"}
    texts = written | {public, variable}
    assert texts_held(clinic.workers["cloud"], clinic.folder / "cloud", texts) == {public}
    assert texts_held(clinic.workers["consumer"], clinic.folder / "consumer", texts) == texts
    assert texts_held(clinic.coordinator, clinic.folder / "coordinator", texts) == written | {public}

    finish(clinic)
    wards = ("", "default-secret", "defined-secret", variable)
    assert sorted(results(spate), key=lambda row: row["id"]) == \
        [row for row in rows if row["ward"] in wards and row["pulse"] in range(-12, 7)]


@pytest.mark.parametrize("variable, reason", [("UNSET", "the environment variable UNSET is not set"),
                                              ("WORD", "with the environment's values it is not one int")])
def test_a_bad_variable_fails_the_topology_and_is_not_quoted(spate, clinic, variable, reason):
    write_rows(spate, 10)
    query = '\n  last: {use: filter, from: a, with: {where: "pulse < 5 and pulse > ${env:%s}"}}' % variable
    failure = clinic.submit(topology(query + "\n  rest: {use: discard, from: b}"), "--wait", status=1).stderr
    assert f"constant 2 of filter 'last': {reason}" in failure
    assert "odd-secret" not in failure + clinic("logs", "query").stdout


def test_totals_equal_plaintext_across_a_rescale_a_policy_change_and_a_crash(spate, clinic):
    write_rows(spate, 3000)
    clinic.submit(topology(TOTALS))
    clinic.wait_for_rows("query", "last", 30)
    clinic("scale", "query", "last", 3)
    clinic("scale", "query", "some", 2)
    clinic("set", "query", "a", "policy=doctor or nurse", "--key", "a.key")
    clinic.wait_for_more_rows("query", "last", 20)
    clinic.wait_for_checkpoint("query")
    os.kill(clinic.runner_of("query", "some"), signal.SIGKILL)
    clinic.wait_for_restart("query")
    clinic("scale", "query", "last", 2)
    finish(clinic)

    source = "{use: read, time: {field: at}, with: {path: %s.jsonl, fields: " \
        "{id: int, at: time, ward: string, pulse: int, steps: int}}}"
    clear = f"operators:\n  a: {source % 'a'}\n  b: {source % 'b'}" + \
        TOTALS.replace("place: {pin: cloud}, ", "") + \
        "  out: {use: write, from: last, with: {path: clear.jsonl}}"
    spate("run", spate.write("clear.yaml", clear))
    expected = [{**row, "partial": False} for row in results(spate, "clear.jsonl")]
    assert len(expected) == 50 * len(WARDS)
    assert sorted(results(spate), key=repr) == sorted(expected, key=repr)


def test_a_query_of_sealed_files_outlasts_its_coordinator_and_takes_new_constants(spate, clinic):
    rows = write_rows(spate, 3000)
    sealing = "operators:"
    query = "name: query\ncheckpoint: 100ms\nparams: {least: }\noperators:\n"
    for name in "ab":
        sealing += PROVIDER.replace("NAME", name).replace("rate: 50, ", "") + \
            f"  {name}_file: {{use: write, from: {name}, with: {{path: {name}.sealed, format: sealed}}}}"
        query += f"  {name}_rows: {{use: read, with: {{path: {name}.sealed, format: sealed, rate: 50,\n" \
            "    fields: {id: int, pulse: ope(int)}}}\n"
    spate("run", spate.write("sealing.yaml", sealing))
    query += '  last: {use: filter, from: [a_rows, b_rows], with: {where: "pulse >= ${least}"}}' + CONSUMER

    clinic.submit(query, "-D", "least=100")
    clinic.wait_for_rows("query", "last", 1)
    clinic.coordinator.crash()
    clinic.start_coordinator()
    clinic.wait_for_more_rows("query", "last", 10)
    clinic.submit(query, "-D", "least=-3", "--replace")
    finish(clinic)
    matching = [row["id"] for row in rows if row["pulse"] in range(-3, 21)]
    assert len(results(spate)) < len(matching)
    for parity in 0, 1:
        found = [row["id"] for row in results(spate) if row["id"] % 2 == parity]
        assert found == [n for n in matching if n % 2 == parity and n >= found[0]]
