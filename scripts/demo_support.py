"""What the demos share: a cluster on this machine, checks, and ending cleanly."""
import json
import os
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Callable, Iterator, TypeVar

CONF = Path(__file__).resolve().parents[1] / "conf"
PATIENCE_S = 120

Found = TypeVar("Found")


class DemoFailed(Exception):
    pass


def wait_for(look: Callable[[], Found], what: str) -> Found:
    deadline = time.monotonic() + PATIENCE_S
    while not (found := look()):
        if time.monotonic() > deadline:
            raise DemoFailed(f"gave up waiting for {what}")
        time.sleep(0.1)
    return found


def expect(holds: bool, problem: str) -> None:
    if not holds:
        raise DemoFailed(problem)


def say(text: str) -> None:
    print(textwrap.fill(text, 110, initial_indent="    ", subsequent_indent="      "), flush=True)


class Cluster:
    def __init__(self, program: str, folder: Path) -> None:
        self.program = program
        self.key = folder / "admin.key"

    def command(self, *words: str) -> list[str]:
        return [self.program, *words, "--cluster", str(self.key)]

    def run(self, *words: str) -> str:
        result = subprocess.run(self.command(*words), capture_output=True, text=True, timeout=PATIENCE_S)
        if result.returncode:
            raise DemoFailed(f"`spate {' '.join(words)}` failed: {result.stderr.strip()}")
        return result.stdout

    def ask(self, *words: str) -> Any:
        return json.loads(self.run(*words, "--json"))

    def events(self, name: str) -> list[Any]:
        return [json.loads(line) for line in self.run("events", name, "--json").splitlines()]


@contextmanager
def local_cluster(program: str, folder: Path, *flags: str) -> Iterator[Cluster]:
    words = [program, "up", "--dir", str(folder), *flags]
    private = {**os.environ, "XDG_STATE_HOME": str(folder)}  # the user's own commands must not find it
    with subprocess.Popen(words, env=private, stderr=subprocess.PIPE, text=True) as up:
        try:
            assert up.stderr
            said = ""
            while "ready" not in (line := up.stderr.readline()).split():
                if not line:
                    raise DemoFailed(f"the cluster did not start: {said.strip()}")
                said += line
            yield Cluster(program, folder)
        finally:
            up.terminate()
            up.communicate()


def main(demonstrate: Callable[[str, Path], None]) -> int:
    """Calls it with the program and an empty folder."""
    # Unwinding, as on Ctrl-C, is what takes the cluster down and removes its folder.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        with tempfile.TemporaryDirectory(prefix="spate-demo-") as folder:
            demonstrate(sys.argv[1], Path(folder))
    except (DemoFailed, subprocess.TimeoutExpired) as failure:
        print(f"The demo failed: {failure}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
