"""A topology that listens on loopback and writes what it gets to files."""
import http.client
import json
import socket
import ssl
from collections import namedtuple
from contextlib import closing

from support import PATIENCE_S

Answer = namedtuple("Answer", "status headers text")


class Listener:
    """Rows go to out.jsonl, and rejected ones to bad.jsonl. `source` and `sink` add to the operators."""

    def __init__(self, spate, use, checkpoint="100ms", source=None, sink=None, **options):
        self.spate = spate
        self.port = spate.reserve_port()
        options = {"listen": self.port, "fields": {"id": "int"}, **options}
        self.path = spate.write("t.yaml", json.dumps({"name": "inbox", "operators": {
            "in": {"use": use, "with": {name: value for name, value in options.items() if value is not None},
                   **(source or {})},
            "out": {"use": "write", "from": "in", "with": {"path": "out.jsonl"}, **(sink or {})},
            "bad": {"use": "write", "from": "in.rejected", "with": {"path": "bad.jsonl"}},
        }, "checkpoint": checkpoint}, default=str))

    def start(self, *flags, **options):
        self.run = self.spate.start("run", self.path, *flags, **options)
        self.wait_for_log("listening on")
        return self

    def stop(self):
        self.run.terminate()
        self.run.finish()

    def wait_for_log(self, text):
        self.run.wait_for(lambda: text in self.run.messages(), f"it said '{text}'")

    def connect(self, tls=None):
        client = socket.create_connection(("127.0.0.1", self.port), PATIENCE_S)
        return tls.wrap_socket(client, server_hostname="localhost") if tls else client

    def rows(self, name="out.jsonl"):
        return [json.loads(line) for line in self.spate.read(name).split("\n")[:-1]]

    def ids(self):
        return [row["id"] for row in self.rows()]

    def wait_for_rows(self, count, name="out.jsonl"):
        self.run.wait_for(lambda: self.spate.read(name).count("\n") >= count, f"{count} rows in {name}")
        return self.rows(name)

    def wait_for_ids(self, count):
        return [row["id"] for row in self.wait_for_rows(count)]


def post(listener, body, headers=None, method="POST", path="/", tls=None):
    """A body that is a list is sent in chunks."""
    with closing(http.client.HTTPConnection("127.0.0.1", listener.port)) as client:
        client.sock = listener.connect(tls)
        client.request(method, path, body, headers or {})
        response = client.getresponse()
        return Answer(response.status, response.headers, response.read().decode())


def lines_of(ids):
    return b"".join(b'{"id":%d}\n' % id for id in ids)


def tls_client(authority, identity=None):
    context = ssl.create_default_context(cafile=authority.ca)
    if identity:
        context.load_cert_chain(*identity)
    return context


def tls_options(authority, **more):
    return {"cert_file": authority.server.cert, "key_file": authority.server.key, **more}
