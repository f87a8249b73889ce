"""Keeps rescaling the job's operators at random."""
import re
import threading

from tests.chaos.job import MOST_TASKS, NAME, SCALABLE

# A request outlasts the job's restarts, but not the coordinator's.
EXCUSES = re.compile(r"coordinator")


def is_in_handoff(status):
    """Between rescales, an operator's tasks have even shares of the key groups."""
    shares = ([task["key_groups"] for task in operator["tasks"]] for operator in status["operators"].values())
    return status["state"] == "running" and any(max(groups) - min(groups) > 1 for groups in shares)


class Rescaler:
    def __init__(self, cluster, random):
        self.cluster = cluster
        self.random = random
        self.is_ending = False
        self.hurry = threading.Event()  # while it is set, one rescale follows another at once

    def run(self):
        sizes = {}
        while not self.is_ending:
            operator = self.random.choice(SCALABLE)
            sizes[operator] = self.random.choice([size for size in range(1, MOST_TASKS + 1)
                                                  if size != sizes.get(operator)])
            result = self.cluster("scale", NAME, operator, sizes[operator], status=None)
            assert result.returncode == 0 or EXCUSES.search(result.stderr), result.stderr
            self.hurry.wait(self.random.uniform(0, 1))
