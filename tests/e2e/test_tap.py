"""Samples of running operators, as `spate tap` shows them."""
import json
import os
import re
import signal

from support import wait_until

PIPED = """
name: piped
checkpoint: 1h
operators:
  lines: {use: read, with: {path: in.fifo, format: csv, fields: {n: int, note: string}}}
  work: {use: map, from: lines, key: n, parallelism: 2, with: {keep: [n, note]}}
  out: {use: discard, from: work}
"""
SEALED = """
name: vitals
checkpoint: 200ms
operators:
  rows:
    use: generate
    with:
      rate: 50
      splits: 1
      fields: {id: n, ward: "concat('ward-', n % 2)", name: "'Zebulon'", steps: n, at: "cast(n as time)"}
    time: {field: at}
  seal:
    use: encrypt
    from: rows
    with:
      key: clinic.key
      authority: authority.pub
      policy: doctor
      fields: {ward: det, name: rnd, steps: {scheme: hom, policy: doctor or insurer}}
      clear: [id, at]
  kept: {use: discard, from: seal, parallelism: 1}
  open:
    use: decrypt
    from: seal
    with: {key: doctor.key, providers: [clinic.key.pub], accept: stream = 'seal'}
  out: {use: discard, from: open}
"""


def start_tap(cluster, *words):
    tap = cluster.start("tap", *words)
    tap.wait_for(lambda: "A sample of" in tap.messages(), "it had begun")
    return tap


def samples_in(text, kind=None):
    samples = [json.loads(line) for line in text[:text.rfind("\n") + 1].splitlines()]
    return [sample for sample in samples if kind in (None, sample["kind"])]


def rows_in(text, kind="row"):
    return [{value["name"]: value["text"] for value in sample["values"]} for sample in samples_in(text, kind)]


def left_out(text):
    return sum(sample["rows"] for sample in samples_in(text, "left-out"))


def test_a_tap_shows_every_row_of_a_slow_stream_and_counts_what_it_leaves_out(cluster, spate):
    def feed(numbers):
        fifo.write("".join(f"{n},x\n" for n in numbers))
        fifo.flush()
        cluster.wait_for_rows("piped", "out", numbers.stop)

    os.mkfifo(spate.folder / "in.fifo")
    with open(os.open(spate.folder / "in.fifo", os.O_RDWR), "w") as fifo:
        cluster.submit(PIPED)
        fifo.write("n,note\n")
        work, sink = (start_tap(cluster, "piped", name, "--json") for name in ("work", "out"))
        first = start_tap(cluster, "piped", "lines", "--rows", "-n", 2)
        cluster("pause", "piped")  # which reaches the runners after the leases
        cluster("resume", "piped")
        feed(range(100))
        cluster("scale", "piped", "work", 4)
        feed(range(100, 200))
        work.wait_for(lambda: len(rows_in(work.output())) >= 200, "all rows")
        assert sorted(int(row["n"]) for row in rows_in(work.output())) == list(range(200))
        assert len({sample["task"] for sample in samples_in(work.output(), "row")}) == 4
        assert samples_in(work.output(), "barrier") and not left_out(work.output())
        first.finish()
        assert re.fullmatch(r"(\S+  task 0  n=[01] note=x\n){2}", first.output())
        text = start_tap(cluster, "piped", "lines")
        feed(range(200, 50_000))

    for tap in (work, sink):
        tap.finish()
        shown = len(rows_in(tap.output()))
        assert shown < 10_000 and shown + left_out(tap.output()) == 50_000
        assert f"Showed {shown:,} rows and left out {50_000 - shown:,}. The topology has ended." \
            in tap.messages()
    text.finish()
    assert re.search(r"^\.\.\. [\d,]+ rows left out$", text.messages(), re.MULTILINE)
    assert "'piped' has ended" in cluster("tap", "piped", "work", status=1).stderr
    assert "did you mean 'work'" in cluster("tap", "piped", "wokr", status=2).stderr


def test_rejected_rows_are_kept_unasked_and_secrets_are_hidden(coordinator, spate):
    cluster = coordinator.add_workers(1, env={"TOKEN": "hunter2-hunter2"})
    bad_lines = [b"hunter2-hunter2\n", b"\xff\x00" + "é".encode() * 400 + b"\n"]
    spate.write("in.csv", b"n\n1\n" + b"".join(bad_lines) + b"2\n" * 1000)
    cluster.submit("""
name: dirty
operators:
  lines: {use: read, with: {path: in.csv, fields: {n: int}}}
  odd: {use: filter, from: lines, with: {where: "cast(concat('x', n) as int) > 0"}}
  ticks: {use: generate, with: {rate: 20, fields: {header: "'Bearer ${env:TOKEN}'", none: "nullif(n, n)"}}}
""")
    viewer = cluster.invite("viewer", "ana")
    assert rows_in(cluster("tap", "dirty", "ticks", "--json", "-n", 1, key=viewer).stdout) == [
        {"header": "Bearer ${env:TOKEN}", "none": None}]
    assert cluster("tap", "dirty", "ticks", "--rows", "-n", 1).stdout.endswith(
        ' header="Bearer ${env:TOKEN}" none=null\n')

    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        cluster.start("tap", "dirty", "ticks", stdout=closed).finish()

    cluster("stop", "dirty")
    secret, long = rows_in(cluster("tap", "dirty", "lines", "--rejected", "--json").stdout, "rejected")
    assert (secret["raw"], secret["position"][-8:]) == ("${env:TOKEN}", "in.csv:3")
    assert "hunter2" not in secret["reason"] and "is not an int" in secret["reason"]
    assert long["raw"] == r"\xff\x00" + "é" * 252 + "…"
    many = cluster("tap", "dirty", "odd", "--rejected", "--json").stdout
    assert [row["raw"] for row in rows_in(many, "rejected")][-1] == '{"n":2}'
    assert (len(samples_in(many, "rejected")), left_out(many)) == (100, 901)


def test_a_tap_goes_on_through_restarts_and_says_so(coordinator):
    def wait_for_row_after(gaps):
        pattern = f"(gap.*){{{gaps}}}row"
        tap.wait_for(lambda: re.search(pattern, " ".join(each["kind"] for each in samples_in(tap.output()))),
                     f"a row after {gaps} gaps")

    cluster = coordinator.add_workers(1)
    cluster.submit("name: ticks\nrestart: {backoff: 1ms}\noperators: {n: {use: generate, with: {rate: 50}}}")
    tap = start_tap(cluster, "ticks", "n", "--json")
    wait_for_row_after(0)
    os.kill(cluster.runner_of("ticks", "n"), signal.SIGKILL)
    wait_for_row_after(1)
    cluster.coordinator.crash()
    cluster.start_coordinator()
    wait_for_row_after(2)


def test_rejected_rows_and_hot_keys_show_no_ciphertext_and_no_secret(spate, clinic):
    clinic.submit(SEALED.replace("rate: 50", "rate: 2000") + """
  picky: {use: filter, from: seal, key: ward, with: {where: "cast(concat('x', id) as int) > 0"}}
  homes: {use: generate, with: {rate: 2000, fields: {home: "'${env:HOME}'"}}}
  visits: {use: discard, from: homes, key: home}
""")
    operators = clinic.wait_for_status(
        "vitals", lambda now: all(now["operators"][name]["hot_keys"] for name in ("picky", "visits")),
        "hot keys")["operators"]
    assert re.fullmatch("encrypted:[0-9a-f]{8}", operators["picky"]["hot_keys"][0]["key"])
    assert operators["visits"]["hot_keys"][0]["key"] == "${env:HOME}"
    [row] = rows_in(clinic("tap", "vitals", "picky", "--rejected", "--json", "-n", 1).stdout, "rejected")
    assert json.loads(row["raw"])["name"] == "(encrypted)"
    assert '"ward":"(encrypted)"' in clinic("logs", "vitals").stdout


def test_ciphertext_punctuations_and_policies_are_shown_but_no_plaintext(spate, clinic):
    def policies():
        return {name: [tuple(policy.values()) for policy in operator["policies"]]
                for name, operator in clinic.status("vitals")["operators"].items() if "policies" in operator}

    def has_all_kinds(version):
        later = tap.output().partition(f"version {version}")[2].partition("\n")[2]
        return len(rows_in(later)) >= 4 and samples_in(later, "watermark") and samples_in(later, "barrier")

    clinic.submit(SEALED)
    clinic.wait_for_rows("vitals", "out", 1)
    tap = start_tap(clinic, "vitals", "seal", "--json")
    tap.wait_for(lambda: has_all_kinds(1), "all kinds of tuple")
    punctuation, first, *_ = (sample for sample in samples_in(tap.output())
                              if sample["kind"] in ("row", "punctuation"))
    rows = rows_in(tap.output())[:4]
    assert punctuation["text"] == f"{rows[0]['sealed_by']} is provider clinic, stream seal, version 1; " \
        "ward (det), name (rnd) for doctor; steps (hom) for doctor or insurer"
    schemes = {"id": None, "ward": "det", "name": "rnd", "steps": "hom", "at": None, "sealed_by": None}
    assert {value["name"]: value["scheme"] for value in first["values"]} == schemes
    assert first["event_time"] == rows[0]["at"]
    assert all(re.fullmatch("[0-9a-f]{12}", row[name]) for row in rows for name in ("ward", "name", "steps"))
    assert [len({row[name] for row in rows}) for name in ("ward", "name")] == [2, 4]
    clinic("set", "vitals", "rows", "rate=150")
    assert re.search(r"-- punctuation .*version 1.*\n(.*--.*\n)*.* ward=det:\w{12} ",
                     clinic("tap", "vitals", "kept", "-n", 1).stdout)

    for words in (["rows"], ["open"], ["out"], ["rows", "--rejected"], ["seal", "--rejected"]):
        refused = clinic("tap", "vitals", *words, status=1)
        assert "are withheld: the operator is protected" in refused.stderr and not refused.stdout

    seal = clinic.status("vitals")["operators"]["seal"]
    assert {field["name"]: field["scheme"] for field in seal["fields"]} == schemes
    assert {"name": "steps", "type": "int", "scheme": "hom"} in seal["fields"]
    [task] = seal["tasks"]
    count = task["values"]["det"]
    assert count and task["values"] == {"plain": 2 * count, "rnd": count, "det": count, "ope": 0,
                                        "hom": count, "paillier": 0}
    assert task["tuples"]["punctuations"] == 1 and task["tuples"]["watermarks"] and task["tuples"]["barriers"]
    assert policies()["open"] == [("consumer", "accept", "stream = 'seal'")]

    clinic("set", "vitals", "seal", "policy=surgeon", "--key", "clinic.key")
    clinic("set", "vitals", "open", "accept=true")
    spate.write("access.yaml", "access: [{provider: clinic, stream: seal, consumers: doctor, "
                               "min_distinct: {field: ward, k: 2}}]\n")
    clinic("reload")
    gate = [("server", "clinic, stream seal", "doctor; only aggregates of at least 2 distinct ward"),
            ("consumer", "accept", "true")]
    assert policies() == {"open": gate, "open-access": gate, "seal": [
        ("provider", "clinic, version 2", "surgeon"),
        ("provider", "clinic, version 2, field steps", "doctor or insurer")]}
    wait_until(lambda: has_all_kinds(2), "rows under the new policy")
    tap.wait_for(lambda: tap.output().count("version 2") >= 2, "the punctuation again")
    assert "Zebulon" not in tap.output() and "ward-" not in tap.output()
