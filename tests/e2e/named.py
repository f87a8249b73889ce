"""What the tests of named streams share: nodes, and just enough of NDN to be a client or a plain producer."""
import json
import os
import re
import socket
import socketserver
import threading
from collections import namedtuple

from support import PATIENCE_S, Cluster, wait_until

Data = namedtuple("Data", "name content_type content last_segment token")
ERROR, SEALED = 3, 9001


def variable(number):
    return bytes([number]) if number < 253 else b"\xfd" + number.to_bytes(2, "big")


def tlv(kind, value=b""):
    return variable(kind) + variable(len(value)) + value


def number_tlv(kind, number):
    return tlv(kind, number.to_bytes(next(size for size in (1, 2, 4, 8) if number < 256 ** size), "big"))


def take_variable(read):
    first = read(1)[0]
    return first if first < 253 else int.from_bytes(read(2 << first - 253), "big")


def take(read):
    kind = take_variable(read)
    return kind, read(take_variable(read))


def elements_of(value):
    rest = [value]

    def read(size):
        taken, rest[0] = rest[0][:size], rest[0][size:]
        return taken
    while rest[0]:
        yield take(read)


def name_of(*parts):
    """A text that begins with a slash is several components. Numbers are sequence numbers."""
    def encode(part):
        if isinstance(part, int):
            return number_tlv(0x3A, part)
        if isinstance(part, bytes):
            return part
        return b"".join(tlv(8, word.encode()) for word in part[1:].split("/"))
    return b"".join(map(encode, parts))


def call_name(stream, call, *rest):
    return name_of(stream, tlv(8, call.encode()), "/NFN", *rest)


def interest(name, prefix=False, token=None, lifetime_ms=60000):
    nonce, lifetime = tlv(0x0A, os.urandom(4)), number_tlv(0x0C, lifetime_ms)
    packet = tlv(5, tlv(7, name) + tlv(0x21) * prefix + nonce + lifetime)
    return tlv(0x64, tlv(0x62, token) + tlv(0x50, packet)) if token else packet


def parse_data(kind, value):
    link = dict(elements_of(value)) if kind == 0x64 else {}
    fields = dict(elements_of(next(elements_of(link[0x50]))[1] if link else value))
    meta = dict(elements_of(fields.get(0x14, b"")))
    last = int.from_bytes(next(elements_of(meta[0x1A]))[1], "big") if 0x1A in meta else None
    return Data(fields[7], int.from_bytes(meta.get(0x18, b""), "big"), fields[0x15], last, link.get(0x62))


def refusal_of(data):
    assert data.content_type == ERROR, data
    return json.loads(data.content)["code"]


class Face:
    """A connection to a node."""

    def __init__(self, address):
        host, port = address.split(":")
        self.socket = socket.create_connection((host, int(port)), PATIENCE_S)
        self.input = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *details):
        self.input.close()
        self.socket.close()

    def send(self, packets):
        self.socket.sendall(packets)

    def receive(self):
        return parse_data(*take(self.input.read))

    def ask(self, name, **options):
        self.send(interest(name, **options))
        return self.receive()


class Producer(socketserver.ThreadingTCPServer):
    """Answers the names that it has and no others, as a sensor that cannot compute would."""
    daemon_threads = True

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            while self.rfile.peek(1):
                name = dict(elements_of(take(self.rfile.read)[1]))[7]
                self.server.asked.append(name)
                if name in self.server.contents:
                    signature = tlv(0x16, number_tlv(0x1B, 200)) + tlv(0x17)
                    self.wfile.write(tlv(6, tlv(7, name) + tlv(0x15, self.server.contents[name]) + signature))

    def __init__(self, contents):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.contents, self.asked = contents, []
        self.address = f"127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *details):
        self.shutdown()
        self.server_close()


class Node:
    """The face of a `spate run` or a `spate worker`."""

    def __init__(self, spate, process):
        self.spate, self.process = spate, process
        self.address = process.wait_for(lambda: re.search(r"face is open at (\S+)\.", process.messages()),
                                        "its face was open")[1]

    def __call__(self, *words, **options):
        return self.spate(*words, "--ndn", self.address, **options)

    def get(self, name, *words):
        return [json.loads(line) for line in self("get", name, *words).stdout.splitlines()]

    def call(self, text, *words):
        return json.loads(self("call", text, *words).stdout)

    def refusal(self, *words, status=1):
        result = self(*words, status=status)
        assert result.stdout == ""
        return result.stderr

    def counters(self):
        with Face(self.address) as face:
            return json.loads(face.ask(name_of("/localhop/spate/status")).content)

    def wait_for_element(self, stream, number):
        def is_there():
            with Face(self.address) as face:
                data = face.ask(name_of(stream, number), prefix=True)
                return data.content_type != ERROR or refusal_of(data) not in ("no-route", "unreachable")
        wait_until(is_there, f"element {number} of {stream}")
        return self


def run_node(spate, topology, *words, port=0, **options):
    path = spate.write(f"named-{len(spate.processes)}.yaml", topology)
    return Node(spate, spate.start("run", path, "--ndn", f"127.0.0.1:{port}", *words, **options))


def serve(spate, topology, *words, **options):
    """The node of a topology that has finished."""
    node = run_node(spate, topology, *words, **options)
    node.process.wait_for(lambda: "are served until" in node.process.messages(), "it had finished")
    return node


def relay_node(spate, routes, **options):
    """A node with no stream of its own."""
    idle = "name: idle\noperators: {one: {use: generate, with: {count: 1, fields: {n: n}}}}\n"
    return serve(spate, idle, *(f"--ndn-route={prefix}={address}" for prefix, address in routes.items()),
                 **options)


LINE = """\
nodes: {edge: {site: track}, fog: {site: town}, cloud: {site: centre}}
links:
  - {between: [edge, fog], delay: 1ms}
  - {between: [fog, cloud], delay: 1ms}
"""


def start_node(cluster, name, *flags):
    process = cluster.start_worker(name, ("--drain-timeout", 0, "--ndn", "127.0.0.1:0", *flags))
    process.wait_for(lambda: "has joined" in process.messages(), "it joined")
    return Node(cluster.spate, process)


def start_line(spate, edge_flags=()):
    """Returns a cluster, and the nodes edge, fog and cloud, which are linked in that order."""
    cluster = Cluster(spate, flags=("--infra", spate.write("infra.yaml", LINE)))
    nodes = start_node(cluster, "edge", *edge_flags), start_node(cluster, "fog"), start_node(cluster, "cloud")
    wait_until(lambda: all(worker.get("node") for worker in cluster.json("workers")), "the nodes' reports")
    return cluster, *nodes


def track(operator, name, count, lat="46 + n * 0.001", lon="14.0", seconds="n", more="", worker=None):
    """Two operators that publish a track, which by default goes north by STEP_METRES a second."""
    place = f"\n    place: {{pin: {worker}}}" if worker else ""
    return f"""\
  {operator}:
    use: generate
    with:
      count: {count}
      fields:
        lat: {lat}
        lon: {lon}
        time: 1700000000 + {seconds}
        pulse: 100 + n{place}
  {operator}_out:
    use: publish
    from: {operator}
    with: {{name: {name}{more}}}{place}
"""


STEP_METRES = 111.19508023


def topology_of(*operators, name="tracks"):
    return f"name: {name}\noperators:\n{''.join(operators)}"
