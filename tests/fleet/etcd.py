"""A real etcd with its usual timing, and its own client to look into it."""
import base64
import json
import subprocess
from collections import namedtuple

from tests.e2e.support import PATIENCE_S, Process, wait_until

PREFIX = "/spate/"

# A deletion has the value None.
Change = namedtuple("Change", "revision key value")


class Etcd:
    """A member on each of the hosts that are named, or else one on loopback."""

    def __init__(self, spate, hosts=None, names=("etcd",), scheme="http", flags=(), client_flags=()):
        self.spate = spate
        self.places = {name: hosts.network.on(name) if hosts else [] for name in names}
        self.addresses = {name: hosts.addresses[name] if hosts else "127.0.0.1" for name in names}
        self.endpoints = {name: f"{scheme}://{address}:2379" for name, address in self.addresses.items()}
        self.urls = ",".join(self.endpoints.values())
        self.flags, self.client_flags = flags, list(client_flags)
        self.members = {}
        for name in names:
            self.start(name)

    def start(self, name):
        peers = {member: f"http://{address}:2380" for member, address in self.addresses.items()}
        endpoint = self.endpoints[name]
        words = ["etcd", "--name", name, "--data-dir", f"{name}.etcd", "--logger=zap", "--log-level=error",
                 "--listen-client-urls", endpoint, "--advertise-client-urls", endpoint,
                 "--listen-peer-urls", peers[name], "--initial-advertise-peer-urls", peers[name],
                 "--initial-cluster", ",".join(map("=".join, peers.items())), *self.flags]
        process = Process([*self.places[name], *map(str, words)], self.spate.folder / f"{name}-server",
                          cwd=self.spate.folder, env=self.spate.environment)
        process.end = process.crash  # the last members would wait for a quorum
        self.spate.processes.append(process)
        self.members[name] = process

    def words(self, *words, urls=None):
        return ["etcdctl", "--endpoints", urls or self.urls, "--write-out", "json",
                *map(str, [*self.client_flags, *words])]

    def ask(self, *words, urls=None):
        """What etcdctl prints, or None if it fails."""
        result = subprocess.run(self.words(*words, urls=urls), capture_output=True, text=True,
                                timeout=PATIENCE_S, env=self.spate.environment)
        return result.stdout if result.returncode == 0 else None

    def __call__(self, *words):
        return json.loads(wait_until(lambda: self.ask(*words), f"etcdctl {words}"))

    def wait(self):
        self("get", "any")
        return self

    def entry(self, key):
        return self("get", PREFIX + key).get("kvs", [None])[0]

    def leader(self):
        """The name of the member that leads etcd itself."""
        def find():
            for name, url in self.endpoints.items():
                for member in json.loads(self.ask("endpoint", "status", urls=url) or "[]"):
                    if member["Status"].get("leader") == member["Status"]["header"]["member_id"]:
                        return name
        return wait_until(find, "a leader of etcd")

    def history(self):
        """Every change of the cluster's keys so far."""
        last = self("put", PREFIX + "end-of-history", "x")["header"]["revision"]
        watch = Process(self.words("watch", "--prefix", PREFIX, "--rev", 1), self.spate.folder / "history",
                        env=self.spate.environment)

        def read():
            lines = watch.output().split("\n")[:-1]
            events = [event for line in lines for event in json.loads(line)["Events"]]
            return events if events and events[-1]["kv"]["mod_revision"] >= last else None
        try:
            events = watch.wait_for(read, "the history")
        finally:
            watch.crash()
        return [Change(event["kv"]["mod_revision"],
                       base64.b64decode(event["kv"]["key"]).decode()[len(PREFIX):],
                       None if event.get("type") else base64.b64decode(event["kv"].get("value", "")))
                for event in events]
