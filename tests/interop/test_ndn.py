"""Named streams with NDNts and python-ndn, both unmodified.

Each client in ndn_peers/ reads a JSON request a line, and writes a reply. A request has an `action`,
a `name`, and either the `key` that must have signed the answer or the `anchor` that must have certified that.

    fetch, with `prefix` and `lifetime`   {name, type, content}
    manifest                              {latest}
    segments                              {content, count}
    any of them                           {failure: "signature" or "timeout"}
"""
import json
import math
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote, unquote

import pytest

from support import ROOT, Cluster, Process, Spate, wait_until

PEERS = Path(__file__).parent / "ndn_peers"
ERROR_CONTENT = 3
STEP_DEGREES = 0.0001
STEP_METRES = math.radians(STEP_DEGREES) * 6_371_008.8
LARGE_ELEMENT = 3

TOPOLOGY = """
name: track
checkpoint: 50ms
operators:
  points:
    use: read
    with: {path: "%s", follow: true, fields: {lat: float, lon: float, note: string}}
    place: {pin: w1}
  out: {use: publish, from: points, with: {name: /runner/ana}, place: {pin: w1}}
"""


def point(number):
    note = " ".join(map(str, range(6000))) if number == LARGE_ELEMENT else f"pöint {number}"
    return {"lat": number * STEP_DEGREES, "lon": 0, "note": note}


def call_name(call):
    return f"/runner/ana/{quote(call, safe='')}/NFN"


def face_of(process):
    found = process.wait_for(lambda: re.search(r"face is open at (\S+:\d+)", process.messages()), "its face")
    return found[1]


def start_peer(spate, *words, **options):
    peer = Process(list(map(str, words)), spate.folder / f"{len(spate.processes)}-peer", **options)
    spate.processes.append(peer)
    return peer


def lines_of(process):
    return process.output().split("\n")[:-1]


class Track:
    """/runner/ana, which w1 publishes and which grows on demand. Clients ask w2."""

    def __init__(self, spate):
        self.spate = spate
        self.cluster = Cluster(spate).add_workers(2, flags=("--drain-timeout", 0, "--ndn", "127.0.0.1:0"))
        self.faces = {name: face_of(worker) for name, worker in self.cluster.workers.items()}
        self.keys = {name: str(self.cluster.folder / name / "node.pub") for name in self.faces}
        self.keys["cluster"] = str(self.cluster.folder / "coordinator/cluster.pub")
        self.file, self.count = spate.write("points.jsonl", ""), 0
        self.cluster.submit(TOPOLOGY % self.file)
        self.grow(21)

    def grow(self, count=1):
        with self.file.open("a") as file:
            file.writelines(json.dumps(point(self.count + each)) + "\n" for each in range(count))
        self.count += count
        words = ("get", f"/runner/ana/seq={self.count - 1}", "--ndn", self.faces["w2"])
        wait_until(lambda: self.spate(*words, status=None).returncode == 0, "the new points")

    def waiting(self):
        """How many requests wait at the publisher, apart from this one."""
        status = self.spate("get", "/localhop/spate/status", "--ndn", self.faces["w1"]).stdout
        return json.loads(status)["pending"] - 1


class Client:
    def __init__(self, track, *words):
        port = track.faces["w2"].rpartition(":")[2]
        self.process = start_peer(track.spate, *words, port, stdin=subprocess.PIPE, bufsize=0)
        self.key, self.sent = track.keys["w1"], 0

    def send(self, action, name, **options):
        request = {"action": action, "name": name, **({} if "anchor" in options else {"key": self.key})}
        self.process.stdin.write(json.dumps({**request, **options}).encode() + b"\n")
        self.sent += 1

    def has_replied(self):
        return len(lines_of(self.process)) == self.sent

    def reply(self):
        self.process.wait_for(self.has_replied, "it replied")
        return json.loads(lines_of(self.process)[-1])

    def __call__(self, action, name, **options):
        self.send(action, name, **options)
        return self.reply()


@pytest.fixture(scope="module")
def track(tmp_path_factory):
    spate = Spate(tmp_path_factory.mktemp("ndn"))
    try:
        yield Track(spate)
    finally:
        spate.close()


@pytest.fixture(scope="module", params=["ndnts", "python-ndn"])
def client(request, track):
    if request.param == "ndnts":
        # Node.js looks for packages beside the script.
        (track.spate.folder / "node_modules").symlink_to(ROOT / "build/interop/ndnts/node_modules")
        script = shutil.copy(PEERS / "ndnts_client.mjs", track.spate.folder)
        client = Client(track, "node", "--experimental-global-webcrypto", script)  # as Node.js 18 needs
    else:
        client = Client(track, sys.executable, "-B", PEERS / "python_client.py")
    yield client
    client.process.stdin.close()


def value_of(reply):
    assert reply.get("type") == 0, reply
    return json.loads(reply["content"])


def test_a_client_joins_by_the_manifest(client, track):
    for _ in range(2):
        track.grow()
        latest = f"/runner/ana/seq={track.count - 1}"
        assert client("manifest", "/runner/ana") == {"latest": latest}
        assert value_of(client("fetch", latest)) == point(track.count - 1)


def probe(client):
    """The number of elements, by doubling and then halving."""
    def is_present(number):
        reply = client("fetch", f"/runner/ana/seq={number}", prefix=True, lifetime=100)
        assert reply.get("type") == 0 or reply == {"failure": "timeout"}
        return "failure" not in reply

    present, missing = 0, 1
    while is_present(missing):
        present, missing = missing, missing * 2
    while present + 1 < missing:
        middle = (present + missing) // 2
        present, missing = (middle, missing) if is_present(middle) else (present, middle)
    return missing


def test_a_client_joins_by_probing(client, track):
    # A slow answer looks like a missing element, so one round may fall short.
    wait_until(lambda: probe(client) == track.count, "probing to find the latest element")


def test_a_request_for_a_future_element_waits(client, track):
    wait_until(lambda: track.waiting() == 0, "earlier requests to expire")
    client.send("fetch", f"/runner/ana/seq={track.count}")
    wait_until(lambda: track.waiting() == 1, "the request to reach the publisher")
    assert not client.has_replied()
    track.grow()
    assert value_of(client.reply()) == point(track.count - 1)


def test_a_large_element_comes_in_segments(client):
    reply = client("segments", f"/runner/ana/seq={LARGE_ELEMENT}")
    assert reply.get("count") == 5, reply
    assert json.loads(reply["content"]) == point(LARGE_ELEMENT)


def test_a_client_gets_a_computed_result(client):
    name = call_name("distance(_,0,20)")
    exact, longer = client("fetch", name), client("fetch", name, prefix=True)
    assert value_of(exact) == value_of(longer) == pytest.approx(20 * STEP_METRES)
    assert re.fullmatch(r"/runner/ana/distance\(_,0,20\)/NFN/code-\w+", unquote(longer["name"]))
    assert client("fetch", longer["name"]) == longer


def test_a_client_joins_a_computed_stream(client, track):
    # The node that is asked derives this manifest, and so signs it.
    latest = client("manifest", call_name("distance(_,0)"), key=track.keys["w2"])["latest"]
    assert latest.endswith(f"/NFN/seq={track.count - 1}")
    assert value_of(client("fetch", latest)) == pytest.approx((track.count - 1) * STEP_METRES)


@pytest.mark.parametrize("name, code, message", [
    (call_name("distance(_,0"), "invalid", "expected , or )"),
    (call_name("average(_,pulse,2,0)"), "failed", "'pulse' is missing"),
], ids=["invalid", "failed"])
def test_an_error_is_signed_data(client, track, name, code, message):
    reply = client("fetch", name, anchor=track.keys["cluster"])
    assert reply.get("type") == ERROR_CONTENT, reply
    error = json.loads(reply["content"])
    assert error["code"] == code and message in error["error"]


def test_a_certificate_leads_to_the_key_of_the_cluster(client, track):
    assert value_of(client("fetch", "/runner/ana/seq=1", anchor=track.keys["cluster"])) == point(1)


@pytest.mark.parametrize("role, owner", [("key", "w2"), ("key", "cluster"), ("anchor", "w1")])
def test_a_wrong_key_is_noticed(client, track, role, owner):
    assert client("fetch", "/runner/ana/seq=1", **{role: track.keys[owner]}) == {"failure": "signature"}


def outside_tracks():
    """Ben keeps beside Ana for ten seconds, and then stands still."""
    return {f"/outside/{runner}/seq={second}":
            {"lat": min(second, stop) * STEP_DEGREES, "lon": 0, "time": f"2024-05-04T09:00:{second:02}Z"}
            for runner, stop in (("ana", 31), ("ben", 10)) for second in range(31)}


def test_a_node_computes_for_a_producer_that_cannot(spate):
    producer = start_peer(spate, sys.executable, "-B", PEERS / "python_producer.py",
                          spate.write("tracks.json", json.dumps(outside_tracks())))
    [port] = producer.wait_for(lambda: lines_of(producer), "it listened")
    idle = spate.write("idle.yaml", """
        name: idle
        operators: {nothing: {use: generate, with: {count: 0}}, out: {use: discard, from: nothing}}""")
    route = f"/outside=127.0.0.1:{port}"
    face = face_of(spate.start("run", idle, "--ndn", "127.0.0.1:0", "--ndn-route", route))

    # Side by side, since the node has to wait out the producer's silence.
    calls = [spate.start("call", call, "--ndn", face) for call in (
        "distance(/outside/ana, 0, 30)",
        "together(/outside/ana, /outside/ben, 8, 5)",
        "together(/outside/ana, /outside/ben, 20, 5)")]
    for call in calls:
        call.finish()
    assert [call.json() for call in calls] == [pytest.approx(30 * STEP_METRES), True, False]
    assert not [name for name in lines_of(producer) if "NFN" in name]
