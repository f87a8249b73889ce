"""Runs the real program: single commands, and clusters of processes on loopback.

Everything here waits on a condition with a deadline, and every process that it starts ends with the test.
"""
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SPATE_BUILD", ROOT / "build"))
SPATE = BUILD / "spate"
SANITIZED = bool(os.environ.get("SPATE_SANITIZE"))

# Long, because it is only reached when something is wrong.
PATIENCE_S = 120 if SANITIZED else 60
SANITIZER_REPORTS = ("ERROR: AddressSanitizer", "ERROR: LeakSanitizer", "WARNING: ThreadSanitizer",
                     ": runtime error: ")


def wait_until(condition, what, timeout=PATIENCE_S):
    """Returns the first true result of `condition()`. Most conditions start a process, so a long wait asks
    less often, and leaves the cores to what it waits for."""
    started = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - started
        assert waited < timeout, f"gave up waiting for {what}"
        time.sleep(min(0.02 + waited / 10, 0.15))
    return result


def table_of(text):
    return [re.split(r"  +", line.strip()) for line in text.splitlines()]


def process_fields(pid):
    """The fields of /proc/PID/stat from the state on, or None if the process has gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
    except (FileNotFoundError, ProcessLookupError):
        return None


def is_running(pid):
    fields = process_fields(pid)
    return fields is not None and fields[0] != "Z"


def descendants(pid):
    parents = {int(entry): int(fields[1]) for entry in os.listdir("/proc")
               if entry.isdigit() and (fields := process_fields(entry))}
    found = [pid]
    for parent in found:
        found += [child for child in parents if parents[child] == parent]
    return found[1:]


def assert_no_sanitizer_report(text):
    assert not any(report in text for report in SANITIZER_REPORTS), text


class Process(subprocess.Popen):
    """A command in the background. Its output goes to files, so it never blocks on a pipe."""

    def __init__(self, words, stem, **options):
        self.stdout_path, self.stderr_path = Path(f"{stem}.out"), Path(f"{stem}.err")
        with self.stdout_path.open("wb") as stdout, self.stderr_path.open("wb") as stderr:
            defaults = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr}
            super().__init__(words, start_new_session=True, **{**defaults, **options})

    def output(self):
        return self.stdout_path.read_text(errors="replace")

    def messages(self):
        return self.stderr_path.read_text(errors="replace")

    def json(self):
        return json.loads(self.output())

    def crash(self):
        self.kill()
        self.wait()

    def wait_for(self, condition, what):
        """As wait_until, but fails at once if this process ends first."""
        def check():
            ended = self.poll() is not None
            result = condition()
            assert result or not ended, f"{self.args} ended before {what}:\n{self.messages()}"
            return result
        return wait_until(check, what)

    def finish(self, status=0):
        assert self.wait(PATIENCE_S) == status, self.messages()

    def end(self):
        """Asks it to end, which lets the sanitizers look for leaks, then kills whatever is left."""
        if self.poll() is not None:
            return
        family = descendants(self.pid)
        # In this order, since a SIGCONT cancels the stop that LeakSanitizer waits for as the process exits.
        self.send_signal(signal.SIGCONT)
        self.terminate()
        try:
            self.wait(15)
        finally:
            self.kill()
            self.wait()
            for pid in filter(is_running, family):
                try:
                    os.kill(pid, signal.SIGKILL)
                except ProcessLookupError:
                    pass


class Spate:
    """The program as a user with a folder and a home of their own sees it."""

    def __init__(self, folder):
        self.folder = folder
        self.processes = []
        self.reservations = []
        self.environment = {name: value for name, value in os.environ.items()
                            if not name.startswith(("SPATE_", "XDG_"))}
        self.environment["HOME"] = str(folder / "home")
        (folder / "home").mkdir()

    def __call__(self, *words, status=0, env=None, **options):
        """Runs a command to its end and checks its exit status, unless `status` is None."""
        defaults = {"cwd": self.folder, "capture_output": True, "encoding": "utf-8", "errors": "replace",
                    "timeout": PATIENCE_S, "input": ""}
        result = subprocess.run([SPATE, *map(str, words)], env={**self.environment, **(env or {})},
                                **{**defaults, **options})
        assert_no_sanitizer_report(result.stderr)
        assert status in (None, result.returncode), f"{words} exited {result.returncode}:\n{result.stderr}"
        return result

    def json(self, *words, **options):
        return json.loads(self(*words, "--json", **options).stdout)

    def start(self, *words, env=None, **options):
        process = Process([SPATE, *map(str, words)], self.folder / f"{len(self.processes)}-{words[0]}",
                          cwd=self.folder, env={**self.environment, **(env or {})}, **options)
        self.processes.append(process)
        return process

    def snapshot_key(self):
        path = self.folder / "home/snapshot.key"
        if not path.exists():
            self("keys", "snapshot", "-o", path)
        return path

    def reserve_port(self):
        """A loopback port that no other test is given, and that a server with SO_REUSEADDR can listen on."""
        reservation = socket.socket()
        self.reservations.append(reservation)
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        return reservation.getsockname()[1]

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def read(self, name):
        """The file's text, which is empty until it exists."""
        path = self.folder / name
        return path.read_text() if path.exists() else ""

    def compile(self, name, *macros):
        """Builds libraries/NAME.c into libNAME.so in the folder."""
        path = self.folder / f"lib{name}.so"
        subprocess.run(["cc", "-shared", "-fPIC", "-I", ROOT / "include", *(f"-D{macro}" for macro in macros),
                        "-o", path, ROOT / f"tests/e2e/libraries/{name}.c"], check=True)
        return path

    def close(self):
        stuck = []
        for process in reversed(self.processes):
            try:
                process.end()
            except subprocess.TimeoutExpired:
                stuck.append(process.args)
            print(f"---- {process.args[1:]}\n{process.messages()[-4000:]}")  # pytest shows it on failure
        for reservation in self.reservations:
            reservation.close()
        assert not stuck, "these ignored SIGTERM"
        for process in self.processes:
            assert_no_sanitizer_report(process.messages())
        for log in self.folder.glob("*/*/protected.log"):
            assert_no_sanitizer_report(log.read_text(errors="replace"))


class Cluster:
    """A coordinator and its workers. Calling it runs a command with the admin's key.

    `trusted` names the workers that may hold keys: Cluster(spate, trusted=["w1"]).add_workers(3)
    """

    def __init__(self, spate, name="cluster", identity=None, flags=(), trusted=()):
        self.spate = spate
        self.folder = spate.folder / name
        self.admin_key = self.folder / "coordinator" / "admin.key"
        self.address = f"127.0.0.1:{spate.reserve_port()}"
        self.workers = {}
        self.trusted = trusted
        self.flags = (*flags, *(f"--trust={worker}" for worker in trusted))
        if identity:
            self.admin_key.parent.mkdir(parents=True)
            shutil.copy(identity, self.admin_key.parent)
        self.start_coordinator()

    def start_coordinator(self, folder=None):
        self.coordinator = self.spate.start("coordinator", "--dir", folder or self.admin_key.parent,
                                            "--listen", self.address, *self.flags)
        self.coordinator.wait_for(lambda: "is ready" in self.coordinator.messages(), "it was ready")

    def __call__(self, *words, key=None, **options):
        return self.spate(*words, "--cluster", key or self.admin_key, **options)

    def json(self, *words, **options):
        return json.loads(self(*words, "--json", **options).stdout)

    def start(self, *words, **options):
        return self.spate.start(*words, "--cluster", self.admin_key, **options)

    def invite(self, role, name):
        key = self.folder / f"{name}.key"
        self("invite", role, name, "-o", key)
        return key

    def start_worker(self, name, flags=("--drain-timeout", 0), snapshot_key=True, **options):
        """Starts a worker, inviting it the first time, and does not wait for it to join. With the default
        flags it hands nothing off when the test ends. By default even an untrusted one gets the test's
        snapshot key, so that only the coordinator keeps protected tasks from it."""
        if snapshot_key and "--snapshot-key" not in flags:
            flags = (*flags, "--snapshot-key", self.spate.snapshot_key())
        key = self.folder / f"{name}.key"
        if not key.exists():
            self.invite("worker", name)
        self.workers[name] = self.spate.start("worker", "--cluster", key, "--dir", self.folder / name,
                                              *flags, **options)
        return self.workers[name]

    def add_workers(self, count, **options):
        """Starts workers named w1, w2... and waits until they have joined."""
        names = [f"w{len(self.workers) + number}" for number in range(1, count + 1)]
        for name in names:
            self.start_worker(name, **options)
        for name in names:
            self.workers[name].wait_for(lambda: self.worker_states().get(name, "lost") != "lost", "it joined")
        return self

    def worker_states(self):
        return {worker["name"]: worker["state"] for worker in self.json("workers")}

    def pids(self):
        """The coordinator, the workers and their runners."""
        leaders = [self.coordinator.pid, *(worker.pid for worker in self.workers.values())]
        return leaders + [pid for leader in leaders for pid in descendants(leader)]

    def worker_of(self, name, operator):
        """The name of the worker that has the operator's first task."""
        return self.status(name)["operators"][operator]["tasks"][0]["worker"]

    def runner_of(self, name, operator):
        """The pid of that worker's only runner."""
        [pid] = descendants(self.workers[self.worker_of(name, operator)].pid)
        return pid

    def submit(self, topology, *words, **options):
        """Submits a topology given as YAML text."""
        return self("submit", self.spate.write("topology.yaml", topology), *words, **options)

    def status(self, name):
        return self.json("status", name)

    def events(self, name):
        return [json.loads(line) for line in self("events", name, "--json").stdout.splitlines()]

    def wait_for_status(self, name, condition, what):
        """Returns the first status that meets `condition`. The topology must not end before then."""
        def check():
            status = self.status(name)
            met = condition(status)
            assert met or status["state"] not in ("failed", "finished", "stopped"), f"no {what}: {status}"
            return met and status
        return wait_until(check, what)

    def wait_for_rows(self, name, operator, rows):
        return self.wait_for_status(name, lambda status: status["operators"][operator]["rows_in"] >= rows,
                                    f"{rows} rows into {operator}")

    def wait_for_more_rows(self, name, operator, rows=300):
        return self.wait_for_rows(name, operator, self.status(name)["operators"][operator]["rows_in"] + rows)

    def wait_for_checkpoint(self, name):
        """Until one that began after this call is stored."""
        since = time.monotonic()

        def is_fresh():
            waited_ms = (time.monotonic() - since) * 1000
            age_ms = self.status(name)["checkpoint_age_ms"]
            return age_ms is not None and age_ms < waited_ms
        wait_until(is_fresh, "a checkpoint")

    def wait_for_restart(self, name, restarts=1):
        return self.wait_for_status(
            name, lambda now: now["restarts"] >= restarts and now["state"] == "running", "a restart")
