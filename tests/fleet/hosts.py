"""Programs on hosts that are network namespaces. The test itself is on their bridge, at OWN_ADDRESS."""
from tests.chaos.network import SUBNET
from tests.e2e.support import SPATE, Process

OWN_ADDRESS = f"{SUBNET}.1"


class Hosts:
    """`network` cuts links: with hosts.network.drop("w1", ["coordinator"]): ..."""

    def __init__(self, spate, network):
        self.spate = spate
        self.network = network
        self.addresses = network.addresses

    def start(self, host, *words, env=None):
        """Starts any program there, in the test's folder. It ends with the test."""
        process = Process([*self.network.on(host), *map(str, words)],
                          self.spate.folder / f"{len(self.spate.processes)}-{host}", cwd=self.spate.folder,
                          env={**self.spate.environment, **(env or {})})
        self.spate.processes.append(process)
        return process

    def start_spate(self, host, *words, env=None):
        return self.start(host, SPATE, *words, env=env)
