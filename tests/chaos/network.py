"""Hosts that are network namespaces on one bridge, and ways to cut the links between them.

The bridge is in a private namespace with no route out, so the machine's own network is never touched.
"""
import contextlib
import itertools
import json
import os
import socket
import subprocess
import sys

# With a process namespace too, the kernel ends whatever is left when the test ends, however it ends.
UNSHARE = ["unshare", "--user", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
PROBE = "ip link add name a type bridge && ip link add name b type veth && nft add table bridge c"
SUBNET = "192.0.2"
ESTABLISHED = "01"


def isolate():
    """Runs this program again as the first process of new namespaces, and returns only there."""
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    if os.environ.pop("CHAOS_ISOLATED", None):
        return
    probe = subprocess.run([*UNSHARE, "sh", "-c", PROBE], capture_output=True, text=True)
    if probe.returncode != 0:
        sys.exit("The chaos test needs user, network and process namespaces, with bridges, veth and "
                 f"nftables, which this system does not allow:\n{probe.stderr.strip()}")
    os.environ["CHAOS_ISOLATED"] = "1"
    os.execvp(UNSHARE[0], [*UNSHARE, sys.executable, *sys.orig_argv[1:]])


def run(*words, script=None):
    result = subprocess.run(words, input=script, capture_output=True, text=True)
    assert result.returncode == 0, f"{words} failed: {result.stderr}"
    return result.stdout


class Network:
    """This process is on the bridge too, and no cut comes between it and a host."""

    def __init__(self, folder, hosts):
        self.addresses = {host: f"{SUBNET}.{number}" for number, host in enumerate(hosts, 2)}
        self.handles = {host: folder / f"{host}.net" for host in hosts}
        self.table_numbers = itertools.count()
        run("ip", "-batch", "-", script=f"link add name switch type bridge\nlink set switch up\n"
                                        f"address add {SUBNET}.1/24 dev switch\nlink set lo up\n")
        for host, handle in self.handles.items():
            handle.touch()
            run("unshare", f"--net={handle}", "true")
            run("ip", "link", "add", "name", f"to-{host}", "master", "switch", "up", "type", "veth",
                "peer", "name", "eth0", "netns", handle)
            run(*self.on(host), "ip", "-batch", "-",
                script=f"address add {self.addresses[host]}/24 dev eth0\nlink set eth0 up\nlink set lo up\n")

    def close(self):
        for handle in self.handles.values():
            run("umount", handle)
        run("ip", "link", "delete", "switch")

    def on(self, host):
        """The words that run a command on the host."""
        return ["nsenter", f"--net={self.handles[host]}"]

    def peers(self, host):
        """The other hosts to which this one has a connection."""
        rows = [line.split() for line in run(*self.on(host), "cat", "/proc/net/tcp").splitlines()[1:]]
        remote = {socket.inet_ntoa(int(row[2][:8], 16).to_bytes(4, sys.byteorder))
                  for row in rows if row[3] == ESTABLISHED}
        return [other for other, address in self.addresses.items() if other != host and address in remote]

    def drop(self, host, others):
        """Silently loses all packets between the host and the others."""
        near, far = self.addresses[host], self._set(others)
        return self._filter([], "bridge", "forward", [f"ip saddr {near} ip daddr {far} counter drop",
                                                      f"ip saddr {far} ip daddr {near} counter drop"])

    def reset(self, host, others):
        """Has the host answer the others with resets, which end their connections and refuse new ones."""
        return self._filter(self.on(host), "ip", "input", [
            "tcp flags rst accept",
            f"ip saddr {self._set(others)} ip protocol tcp counter reject with tcp reset"])

    def _set(self, hosts):
        return "{ " + ", ".join(self.addresses[host] for host in hosts) + " }"

    @contextlib.contextmanager
    def _filter(self, place, family, hook, rules):
        """Yields a function that counts the packets caught. Each cut has a table, so cuts can overlap."""
        table = f"{family} cut{next(self.table_numbers)}"

        def caught():
            items = json.loads(run(*place, "nft", "--json", f"list table {table}"))["nftables"]
            return sum(part["counter"]["packets"] for item in items
                       for part in item.get("rule", {}).get("expr", []) if "counter" in part)

        lines = [f"table {table} {{", "chain cut {", f"type filter hook {hook} priority 0", *rules, "}", "}"]
        run(*place, "nft", "\n".join(lines))
        try:
            yield caught
        finally:
            run(*place, "nft", f"delete table {table}")
