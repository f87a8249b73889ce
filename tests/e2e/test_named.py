"""Named streams on single nodes, and on nodes that are joined by --ndn-route."""
import itertools
import json
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from named import (SEALED, STEP_METRES, Face, Producer, call_name, interest, name_of, number_tlv, refusal_of,
                   relay_node, run_node, serve, tlv, topology_of, track)
from support import ROOT, wait_until

ANA = topology_of(track("ana", "/runner/ana", 100))
PIPED = """\
name: piped
operators:
  lines: {use: read, with: {path: "-", format: jsonl, fields: {lat: float, lon: float, time: int}}}
  out: {use: publish, from: lines, with: {name: /runner/live}}
"""


def start_piped(spate, topology=PIPED):
    node = run_node(spate, topology, stdin=subprocess.PIPE)

    def publish(*seconds):
        for second in seconds:
            point = {"lat": 46 + second * 0.001, "lon": 14, "time": 1700000000 + second}
            node.process.stdin.write(json.dumps(point).encode() + b"\n")
        node.process.stdin.flush()
    return node, publish


def test_get_prints_elements_and_the_manifest(spate):
    node = serve(spate, topology_of(track("ana", "/runner/ana", 100, more=", retain: 10")))
    assert [row["pulse"] for row in node.get("/runner/ana")] == list(range(190, 200))
    assert node.get("/runner/ana", "--from", "latest") == node.get("/runner/ana/seq=99")
    assert [row["pulse"] for row in node.get("/runner/ana", "--from", 95, "-n", 2)] == [195, 196]
    assert node.get("/runner/ana", "--join", "probe") == node.get("/runner/ana")
    [manifest] = node.get("/runner/ana/32=metadata")
    assert manifest.items() >= {"oldest": 90, "latest": 99, "private": False}.items()
    assert manifest["schema"] == {"lat": "float", "lon": "float", "time": "int", "pulse": "int"}
    assert manifest["start_time"] and manifest["interval"] >= 0
    assert "element 5 of /runner/ana is gone; the oldest is 90" in node.refusal("get", "/runner/ana/seq=5")
    assert node.get("origin(/runner/ana)")[0]["lat"] == pytest.approx(0.09), "element 0 is kept for origin"
    assert "element 1 of /runner/ana is gone" in node.refusal("get", "distance(/runner/ana, 0)")
    assert "knows of no stream /runner/bob" in node.refusal("get", "/runner/bob")
    node.process.terminate()
    node.process.finish()
    assert "cannot reach the node at" in node.refusal("get", "/runner/ana")


@pytest.mark.parametrize("file, count, metres", [("around-visnjan-with-car", 104, 2733.243),
                                                 ("cerknicko-jezero", 296, 4575.019),
                                                 ("Mojstrovka", 184, 2697.627)])
def test_distance_of_real_tracks_is_the_same_after_origin(spate, file, count, metres):
    if not os.environ.get("SPATE_TEST_DATA"):
        pytest.skip("SPATE_TEST_DATA is not set")
    path = Path(os.environ["SPATE_TEST_DATA"]) / f"gpx/{file}.gpx"
    node = serve(spate, topology_of(f"  points: {{use: read, with: {{path: '{path}'}}}}\n",
                                    "  out: {use: publish, from: points, with: {name: /track}}\n"))
    assert node.call(f"distance(/track, 0, {count - 1})") == pytest.approx(metres, abs=0.01)
    assert node.call(f"distance(origin(/track), 0, {count - 1})") == pytest.approx(metres, abs=0.01)
    moved = node.get("origin(/track)")
    assert (len(moved), moved[0]["lat"], moved[0]["lon"]) == (count, 0, 0)


def test_functions_nest_and_are_streams(spate):
    gaps = track("gaps", "/gaps", 10, lat="case when n in (0, 4) then null else 46 + n * 0.001 end")
    node = serve(spate, ANA + gaps)
    assert node.get("average(/runner/ana, pulse, 30)") == [{"pulse": mean} for mean in (114.5, 144.5, 174.5)]
    assert node.get("distance(/runner/ana, 97)") == pytest.approx([0, STEP_METRES, 2 * STEP_METRES])
    assert node.call("average(distance(origin(/runner/ana), 0), value, 3, 1)") == \
        {"value": pytest.approx(4 * STEP_METRES)}
    assert node.call("average(/runner/ana, 'pulse', 30)") == \
        {"name": 'average(/runner/ana,"pulse",30)', "oldest": 0, "latest": 2}
    assert node.get("/runner/ana/origin(_)/NFN/seq=2") == node.get("origin(/runner/ana, 2)")
    assert set(node.call("origin(/runner/ana, 2)")) == {"lat", "lon", "time"}
    assert node.call("distance(/gaps, 0, 9)") == pytest.approx(8 * STEP_METRES)
    assert [row["lat"] for row in node.get("origin(/gaps)", "-n", 3)] == [None, 0, pytest.approx(0.001)]

    assert "in element 0 of /runner/ana, 'puls' is missing" in node.refusal(
        "call", "average(/runner/ana, puls, 2, 0)")
    assert "is before `from`" in node.refusal("call", "distance(/runner/ana, 5, 4)")
    assert "did you mean 'distance'" in node.refusal("call", "distanse(/runner/ana, 0, 1)", status=2)
    assert "may not be published yet" in node.refusal("call", "distance(/runner/ana, 0, 100)", "--timeout",
                                                      "100ms")


def test_together_searches_by_time(spate):
    # Ben has a point every 4 s and is beside Ana until second 40, when he turns off. Cy starts late.
    ben = track("ben", "/ben", 30, lat="46 + n * 0.004", lon="case when n > 10 then 15.0 else 14.0 end",
                seconds="4 * n")
    cy = track("cy", "/cy", 5, lat="46.0", seconds="60 + n")
    node = serve(spate, ANA + ben + cy)
    near = node.get(f"together(/runner/ana, /ben, *, {1.5 * STEP_METRES})", "-n", 48)
    assert near == [second <= 41 and second % 4 != 2 for second in range(48)]
    assert node.call("together(/runner/ana, /cy, 0, 1)") is False, "its nearest point is a minute later"
    assert node.call("together(/runner/ana, /cy, 0, 1, 60)") is True


def test_requests_for_the_future_wait_and_share_one_computation(spate):
    node, publish = start_piped(spate, PIPED + track("ana", "/runner/ana", 100))
    publish(0, 1)
    node.wait_for_element("/runner/live", 1).wait_for_element("/runner/ana", 99)
    follower = spate.start("get", "distance(/runner/live, 0)", "--follow", "--from", 1, "-n", 40, "--ndn",
                           node.address)
    follower.wait_for(follower.output, "the first distance")
    with Face(node.address) as face:
        name = call_name("/runner/ana", "together(_,/runner/live,30,1)")
        face.send(b"".join(interest(name, token=bytes([token + 1])) for token in range(100)))
        assert face.ask(name_of("/runner/ana", 0)).token is None, "the other runner has not come that far"
        publish(*range(2, 41))
        answers = [face.receive() for _ in range(100)]
    assert {answer.content for answer in answers} == {b"true"}
    assert len({answer.token for answer in answers}) == 100
    follower.finish()
    distances = [float(line) for line in follower.output().split()]
    assert distances == pytest.approx([n * STEP_METRES for n in range(1, 41)])
    assert node.counters()["computations"] == 1 + 40


def test_calls_that_wait_for_the_same_start_get_their_own_points(spate):
    node, publish = start_piped(spate)
    wait_until(lambda: node("get", "/runner/live/32=metadata", status=None).returncode == 0, "the stream")
    with Face(node.address) as face:
        for n in (1, 2):
            face.send(interest(call_name("/runner/live", "origin(_)", n), token=bytes([n])))
        wait_until(lambda: node.counters()["computing"] == 2, "both calls")
        publish(0, 1, 2)
        answers = face.receive(), face.receive()
    assert {answer.token[0]: json.loads(answer.content)["lat"] for answer in answers} == \
        pytest.approx({1: 0.001, 2: 0.002})


def test_a_later_segment_does_not_answer_for_the_first(spate):
    name = name_of("/long", 0)
    with Producer({name + number_tlv(0x32, 2): b"third"}) as producer:
        node = relay_node(spate, {"/": producer.address})
        with Face(node.address) as face:
            face.send(interest(name, prefix=True, token=b"whole"))
            assert face.ask(name + number_tlv(0x32, 2), token=b"part").token == b"part"
            assert node.counters()["pending"] == 1 + 1


def test_probing_joins_many_rows_within_45_requests(spate):
    node = serve(spate, topology_of("  numbers: {use: generate, with: {count: 1000000, fields: {n: n}}}\n",
                                    "  out: {use: publish, from: numbers, with: {name: /numbers}}\n"))
    assert node.get("/numbers", "--join", "probe", "--from", "latest") == [{"n": 999999}]
    assert node.counters()["interests_in"] - 1 <= 45


def test_names_on_the_wire(spate):
    node = serve(spate, ANA + """\
  long: {use: generate, with: {count: 3, fields: {text: "repeat('x', 8000 + n * n * 300000)"}}}
  long_out: {use: publish, from: long, with: {name: /long}}
""")
    assert "an element at most 1048576" in node.process.messages()
    assert [len(row["text"]) for row in node.get("/long")] == [8000, 308000]
    with Face(node.address) as face:
        assert len(face.ask(name_of("/long", 0)).content) == 8011
        assert refusal_of(face.ask(name_of("/long", 1))) == "invalid"
        first = face.ask(name_of("/long", 1), prefix=True)
        assert (first.name, first.last_segment) == (name_of("/long", 1, number_tlv(0x32, 0)), 44)
        assert face.ask(name_of("/runner/ana"), prefix=True).name == name_of("/runner/ana", 99)

        name = call_name("/runner/ana", "distance(_, 0, 1)")
        exact, extended = face.ask(name), face.ask(name, prefix=True)
        assert exact.name == name and extended.name.startswith(name + b"\x08\x15code-")
        assert exact.content == extended.content == face.ask(extended.name).content
        assert face.ask(call_name("/runner/ana", "distance(/runner/ana,0,1)")).content == exact.content
        assert refusal_of(face.ask(name + tlv(8, b"code-0123456789abcdef"))) == "no-code"
        assert refusal_of(face.ask(call_name("/runner/ana", "distance(_,0"))) == "invalid"
        face.send(tlv(5, tlv(7, b"\x08\x09short")) + tlv(0x64))
        assert face.ask(name).content == exact.content, "a bad packet is only dropped"
        face.send(b"GET / HTTP/1.1\r\n\r\n")
        assert face.input.read() == b""
    assert node.counters()["computations"] == 1


def test_tables_are_bounded_and_others_are_still_served(spate):
    node = serve(spate, topology_of(track("ana", "/runner/ana", 2000)), "--ndn-store", "32KiB")
    assert len(node.get("/runner/ana")) == 2000
    assert 0 < node.counters()["stored_bytes"] <= 32 << 10
    with Face(node.address) as face:
        face.send(b"".join(interest(name_of("/runner/ana", 2000 + n)) for n in range(16385)))
        assert refusal_of(face.receive()) == "busy"
        assert node.counters()["pending"] == 16384 + 1
        assert node.call("distance(/runner/ana, 0, 0)") == 0
    wait_until(lambda: node.counters()["pending"] == 1, "the requests of a closed connection to go")
    host, port = node.address.split(":")
    idlers = [socket.create_connection((host, port)) for _ in range(520)]
    assert node.counters()["faces"] == 512
    for idler in idlers:
        idler.close()


def test_a_private_stream_is_for_its_readers_and_public_functions(spate):
    for name in ("ana", "eve"):
        spate("keys", "identity", "-o", f"{name}.key")
    private = track("ana", "/ana", 20, more=", readers: [ana.key.pub], public: [origin]")
    source = serve(spate, topology_of(private, track("eve", "/eve", 20)))
    node = relay_node(spate, {"/": source.address})
    ana, eve = ("--identity", "ana.key"), ("--identity", "eve.key")

    assert node.get("/ana", *ana) == node.get("/eve")
    assert node.call("together(/ana, /eve, 3, 1)", *ana) is True
    assert node.call("distance(origin(/ana), 0, 19)") == pytest.approx(
        node.call("distance(/ana, 0, 19)", *ana))
    # What the reader has had computed and cached must not help others.
    assert "--identity" in node.refusal("get", "/ana")
    assert "the key of /ana is only for its readers, and this identity is not one" in node.refusal(
        "get", "/ana", *eve)
    for call in ("together(/ana, /eve, 3, 1)", "together(/eve, /ana, 3, 1)", "distance(/ana, 0, 19)",
                 "origin(average(/ana, lat, 1), 0)"):
        assert "/ana is private" in node.refusal("call", call)
        assert "this identity is not one" in node.refusal("call", call, *eve)
    with Face(node.address) as face:
        sealed = face.ask(name_of("/ana", 0))
        assert sealed.content_type == SEALED and b"lat" not in sealed.content
        assert refusal_of(face.ask(name_of("/ana", tlv(0x20, b"key")))) == "private"


def test_numbers_go_on_and_the_key_changes_with_the_readers(spate):
    for name in ("ana", "ben"):
        spate("keys", "identity", "-o", f"{name}.key")

    def publish(name, readers):
        shutil.rmtree(spate.folder / "data/checkpoints", ignore_errors=True)
        node = serve(spate, topology_of(track("t", "/t", 3, more=f", readers: [{readers}]"), name=name),
                     "--dir", "data")
        with Face(node.address) as face:
            return node, face.ask(name_of("/t", 0)).content[:16]
    node, first_key = publish("first", "ana.key.pub, ben.key.pub")
    assert len(node.get("/t", "--identity", "ben.key", "--trust", "data/node.pub")) == 3
    assert "not signed by a trusted key" in node.refusal("get", "/t", "--trust", "ben.key.pub")
    node.process.end()
    node, second_key = publish("second", "ana.key.pub")
    assert [row["pulse"] for row in node.get("/t", "--identity", "ana.key")] == [100, 101, 102] * 2
    assert second_key != first_key
    assert "this identity is not one" in node.refusal("get", "/t", "--identity", "ben.key")


def test_a_stored_stream_and_the_notes_on_it_still_open(spate):
    shutil.copytree(ROOT / "tests/samples/2/ledger", spate.folder, dirs_exist_ok=True)
    shutil.copy(ROOT / "tests/samples/ledger.yaml", spate.folder)
    node = serve(spate, spate.read("ledger.yaml"), "--dir", "run", "-D", "rate=1000000")
    assert "Going on from the checkpoint" in node.process.messages()
    assert node.get("/sample", "--identity", "reader.key") == [{"n": n} for n in range(1000)]


def test_a_node_computes_for_a_producer_that_cannot(spate):
    def point(n):
        return json.dumps({"lat": 46 + n * 0.001, "lon": 14, "time": 1700000000 + n}, indent=1).encode()
    contents = {name_of("/watch", n): point(n) for n in range(7)}
    with Producer({**contents, name_of("/watch", 7): b"not JSON"}) as watch:
        last = relay_node(spate, {"/watch": watch.address})
        first = relay_node(spate, {"/": last.address})
        assert first.call("distance(/watch, 0, 6)") == pytest.approx(6 * STEP_METRES)
        assert (first.counters()["computations"], last.counters()["computations"]) == (0, 1)
        assert [watch.asked.count(name) for name in contents] == [1] * 7
        assert "is not JSON" in first.refusal("call", "distance(/watch, 0, 7)")
        assert first.call("together(/watch, /watch, 3, 0)") is True


def test_a_loop_of_routes_is_refused(spate):
    port = spate.reserve_port()
    one = relay_node(spate, {"/": f"127.0.0.1:{port}"})
    relay_node(spate, {"/": one.address}, port=port)
    assert "the routes form a loop" in one.refusal("get", "/nowhere/seq=0")


def test_subscribe_reads_plain_and_computed_streams(spate):
    node, publish = start_piped(spate)
    publish(0, 1, 2)
    node.wait_for_element("/runner/live", 2)
    topology = spate.write("reader.yaml", f"""\
name: reader
params: {{name: /runner/live, from: start}}
operators:
  points:
    use: subscribe
    with:
      name: ${{name}}
      from: ${{from}}
      ndn: {node.address}
      count: 3
      fields: {{value: float}}
      metadata: {{n: seq}}
  out: {{use: write, from: points, with: {{path: "-", format: jsonl}}}}
""")
    late = spate.start("run", topology, "-D", "name=distance(/runner/live, 0)", "-D", "from=latest")
    late.wait_for(late.output, "the latest element")
    publish(3, 4)
    late.finish()
    assert list(map(json.loads, late.output().splitlines())) == \
        [{"value": pytest.approx(n * STEP_METRES), "n": n} for n in (2, 3, 4)]
    spate.write("reader.yaml", topology.read_text().replace("value: float", "time: int"))
    rows = map(json.loads, spate("run", topology, "-D", "from=1").stdout.splitlines())
    assert list(rows) == [{"time": 1700000000 + n, "n": n} for n in (1, 2, 3)]


def test_subscribe_remembers_where_it_joined_before_any_element_came(spate):
    node, publish = start_piped(spate)
    topology = spate.write("reader.yaml", f"""\
name: reader
operators:
  points: {{use: subscribe, with: {{name: /runner/live, from: latest, ndn: {node.address}, count: 3}}}}
  out: {{use: write, from: points, with: {{path: out.txt, format: text}}}}
""")
    wait_until(lambda: node("get", "/runner/live/32=metadata", status=None).returncode == 0, "the stream")
    earlier_count = node.counters()["interests_in"]
    reader = spate.start("run", topology, "--dir", "reader")
    polls = itertools.count(1)
    reader.wait_for(lambda: node.counters()["interests_in"] - next(polls) >= earlier_count + 2,
                    "it had asked for the manifest and an element")
    reader.end()
    publish(0, 1, 2)
    node.wait_for_element("/runner/live", 2)
    spate("run", topology, "--dir", "reader")
    assert [json.loads(line)["time"] % 10 for line in spate.read("out.txt").splitlines()] == [0, 1, 2]


@pytest.mark.parametrize("options, message", [
    ("name: runner", "must begin with /"),
    ("name: /a/seq=1", "plain components"),
    ("name: /spate/x", "'spate' is reserved"),
    ("name: /a, public: [origin]", "`public` needs `readers`"),
    ("name: /a, readers: []", "list 1 to 1024 files"),
    ("name: /a, readers: [none.pub]", "there is no file"),
    ("name: /a, readers: [me.key]", "it is the secret one"),
    ("name: /a, readers: [me.key.pub], public: [orgin]", "'orgin' is not origin"),
])
def test_check_names_what_is_wrong_with_publish(spate, options, message):
    spate("keys", "identity", "-o", "me.key")
    spate.write("t.yaml", topology_of("  one: {use: generate, with: {count: 1, fields: {n: n}}}\n",
                                      f"  out: {{use: publish, from: one, with: {{{options}}}}}\n"))
    problem = spate("check", "t.yaml", status=2).stderr
    assert "t.yaml:4" in problem and message in problem


def test_the_face_is_off_by_default(spate):
    assert "nobody can ask for /runner/ana" in spate("run", spate.write("t.yaml", ANA)).stderr
    assert "needs a face" in spate("run", "t.yaml", "--ndn-route", "/a=127.0.0.1:1", status=2).stderr
    assert "PREFIX=HOST:PORT" in spate("run", "t.yaml", "--ndn", "127.0.0.1:0", "--ndn-route", "/a",
                                       status=2).stderr
