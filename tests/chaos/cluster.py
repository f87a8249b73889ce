"""A coordinator and its workers, each on a host of its own."""
import itertools
import json
import threading

from tests.e2e.support import SPATE, Process, descendants, is_running, wait_until

COORDINATOR = "coordinator"
WORKERS = ["w1", "w2", "w3"]
HOSTS = [COORDINATOR, *WORKERS]
WORKER_TIMEOUT_S = 2


class Cluster:
    """Calling it runs a command with the admin's key."""

    def __init__(self, spate, network):
        self.spate = spate
        self.network = network
        self.admin_key = spate.folder / COORDINATOR / "admin.key"
        self.daemons = {}
        self.log_numbers = itertools.count()
        self.claims = set()
        self.claims_lock = threading.Lock()
        (spate.folder / "logs").mkdir()
        self.start(COORDINATOR).wait_for(self.admin_key.exists, "the admin key")
        for worker in WORKERS:
            self("invite", "worker", worker, "-o", f"{worker}.key")
            self.start(worker)
        wait_until(self.has_all_workers, "the workers to join")

    def __call__(self, *words, **options):
        return self.spate(*words, "--cluster", self.admin_key, **options)

    def start(self, host):
        if host == COORDINATOR:
            words = ["coordinator", "--listen", f"{self.network.addresses[host]}:7627",
                     "--worker-timeout", f"{WORKER_TIMEOUT_S}s"]
        else:
            words = ["worker", "--cluster", f"{host}.key"]
        process = Process([*self.network.on(host), SPATE, *words, "--dir", host],
                          self.spate.folder / "logs" / f"{next(self.log_numbers):03}-{host}",
                          cwd=self.spate.folder, env=self.spate.environment)
        self.spate.processes.append(process)
        self.daemons[host] = process
        return process

    def ask(self, *words):
        """The answer as JSON, or None while the coordinator cannot give one."""
        result = self(*words, "--json", status=None)
        return json.loads(result.stdout) if result.returncode == 0 else None

    def has_all_workers(self):
        return sum(worker["state"] != "lost" for worker in self.ask("workers") or []) == len(WORKERS)

    def runners(self, worker):
        return [pid for pid in descendants(self.daemons[worker].pid) if is_running(pid)]

    def claim(self, host):
        """Keeps two faults from signalling one host's processes at once. False if another has it."""
        with self.claims_lock:
            was_free = host not in self.claims
            self.claims.add(host)
            return was_free

    def release(self, host):
        self.claims.remove(host)

    def assert_alive(self):
        for host, process in self.daemons.items():
            assert process.poll() is None, f"{host} exited {process.returncode}:\n{process.messages()}"

    def stop(self):
        for host in reversed(HOSTS):
            self.daemons[host].terminate()
            self.daemons[host].finish()
