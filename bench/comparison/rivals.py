"""The tuned loops, Flink and Storm as contenders."""
import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from comparison.method import FEW_ROUNDS, ROUNDS, Contender, Outcome, Settings
from support import LONG_PATIENCE_S, run, run_with_usage

LOOP = "C loop"


def loop(build: Path, program: str, *arguments: str | Path) -> Contender:
    def run_loop(flags: list[str], _: Settings) -> Outcome:
        figures, output = run_with_usage(build, build / "bench" / program, *arguments, *flags)
        answer = json.loads(output)
        return Outcome(figures, answer["rows"], answer["checksum"])

    return Contender(LOOP, partial(run_loop, []), partial(run_loop, ["check"]))


def last_line(output: str) -> Any:
    return json.loads(output.splitlines()[-1])


@dataclass
class Peer:
    name: str
    rounds: int

    def command(self, build: Path, job: str, keys: Settings) -> list[str]:
        arguments = build / "bench" / "peers" / f"{self.name.lower()}.args"
        return ["java", f"@{arguments}", job, *(f"{key}={value}" for key, value in keys.items())]

    def ask(self, build: Path, job: str, keys: Settings) -> Any:
        return last_line(run(*self.command(build, job, keys)).output)

    def variants(self, build: Path, job: str) -> list[str]:
        return list(self.ask(build, "variants", {"job": job})["variants"])

    def contender(self, build: Path, job: str, keys: Settings) -> Contender:
        """It reports its own time, which leaves out the JVM's start. CPU time and memory include that."""
        def run_job(check: str, settings: Settings, patience_s: float = LONG_PATIENCE_S) -> Outcome:
            command = self.command(build, job, keys | settings | {"check": check})
            figures, output = run_with_usage(build, *command, patience_s=patience_s)
            answer = last_line(output)
            figures |= {"process_s": figures["seconds"], "seconds": answer["seconds"]}
            return Outcome(figures, answer["rows"], answer["checksum"])

        choices: list[Settings] = [{"variant": variant, "parallelism": parallelism}
                                   for variant in self.variants(build, job) for parallelism in (2, 1)]
        timed = partial(run_job, "false")
        return Contender(self.name, timed, partial(run_job, "true"), choices, self.rounds, run_within=timed,
                         is_large=True)


FLINK = Peer("Flink", ROUNDS)
STORM = Peer("Storm", FEW_ROUNDS)  # it is slow, and no target depends on it
PEERS = (FLINK, STORM)
