"""Asks about the two live tracks of conf/runners/ from two hops away, and checks every answer."""
import json
import math
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

from demo_support import CONF, PATIENCE_S, Cluster, expect, local_cluster, main, say, wait_for

RUNNERS = CONF / "runners"
WORKERS = ("edge", "fog", "cloud")
EARTH_RADIUS_M = 6_371_008.8
AS_COACH = ("--identity", "coach.key")

# As conf/runners/topology.yaml has Ana run.
START = {"lat": 47.56, "lon": 7.59}
METRES_A_SECOND = math.radians(0.00004) * math.cos(math.radians(START["lat"])) * EARTH_RADIUS_M


class Client:
    """Asks the cloud's node, and takes only what a node of the cluster has signed."""

    def __init__(self, cluster: Cluster, folder: Path) -> None:
        self.program = Path(cluster.program).resolve()
        self.folder = folder
        self.faces = {worker["name"]: worker["node"]["address"] for worker in cluster.ask("workers")}

    def run(self, *words: str, at: str = "cloud") -> subprocess.CompletedProcess[str]:
        flags = ("--ndn", self.faces[at], "--trust", "cluster/coordinator/cluster.pub")
        return subprocess.run([self.program, *words, *flags], cwd=self.folder, capture_output=True, text=True,
                              timeout=PATIENCE_S)

    def values(self, *words: str, at: str = "cloud") -> list[Any]:
        result = self.run(*words, at=at)
        expect(result.returncode == 0, f"`spate {shlex.join(words)}` failed: {result.stderr.strip()}")
        return [json.loads(line) for line in result.stdout.splitlines()]

    def show(self, *words: str) -> list[Any]:
        print(f"  $ spate {shlex.join(words)}", flush=True)
        values = self.values(*words)
        for value in values:
            say(json.dumps(value))
        return values

    def show_refusal(self, *words: str) -> None:
        print(f"  $ spate {shlex.join(words)}", flush=True)
        result = self.run(*words)
        say(result.stderr.strip())
        expect(result.returncode != 0 and not result.stdout and "private" in result.stderr,
               f"a stranger was not refused: {result.stdout}")

    def counters(self, worker: str) -> Any:
        return self.values("get", "/localhop/spate/status", at=worker)[0]


def show_public_form(client: Client) -> None:
    print("\n1. Ana's track is private, but anyone may follow it as moved to start at (0, 0).")
    points = client.show("get", "origin(/runner/ana)", "--follow", "--count", "3")
    expect(len(points) == 3, f"three points were asked for, and {len(points)} came")
    for second, point in enumerate(points):
        metres = math.radians(math.hypot(point["lat"], point["lon"])) * EARTH_RADIUS_M
        expect(abs(metres - second * METRES_A_SECOND) < 0.001, f"point {second} is {metres} m from (0, 0)")


def show_distance(client: Client) -> None:
    print("\n2. Her distance so far is computed at the edge. Asked again, it comes from the cloud's cache.")
    client.values("get", "origin(/runner/ana)", "--follow", "--from", "30", "--count", "1")
    [manifest] = client.show("call", "origin(/runner/ana)")
    call = f"distance(origin(/runner/ana), 0, {manifest['latest']})"
    [metres] = client.show("call", call)
    expect(abs(metres - manifest["latest"] * METRES_A_SECOND) < 0.001, f"she has not run {metres} m")
    before = client.counters("edge")["computations"], client.counters("cloud")["hits"]
    expect(client.show("call", call) == [metres], "the same name gave another value")
    expect(client.counters("edge")["computations"] == before[0], "the edge computed it again")
    expect(client.counters("cloud")["hits"] > before[1], "the cloud did not answer from its cache")


def show_privacy(client: Client) -> None:
    print("\n3. A stranger gets neither her position nor `together`, which would give it away.")
    client.show_refusal("get", "/runner/ana/seq=0")
    client.show_refusal("call", "together(/runner/ana, /runner/ben, 30, 10)")
    print("  Her coach is a listed reader. A call about a moment that is still to come waits for it.")
    [start] = client.show("get", "/runner/ana/seq=0", *AS_COACH)
    expect(START.items() <= start.items(), f"she did not start at {start}")
    for second, truth in ((30, True), (120, False)):
        answer = client.show("call", f"together(/runner/ana, /runner/ben, {second}, 10)", *AS_COACH)
        expect(answer == [truth], f"at second {second}, `together` gave {answer}")


def show_mobile_code(client: Client, cluster: Cluster) -> None:
    print("\n4. A function in Lua is published once, and then runs next to the data, in a sandbox.")
    print("  $ spate function publish /fn/pace conf/runners/pace.lua", flush=True)
    cluster.run("function", "publish", "/fn/pace", str(RUNNERS / "pace.lua"))
    [pace] = client.show("call", "/fn/pace(origin(/runner/ana), 0, 120)")
    minutes, seconds = divmod(round(1000 / METRES_A_SECOND), 60)
    expect(pace == f"{minutes}:{seconds:02}", f"her pace is not {pace}")


def show_counters(client: Client) -> None:
    print(f"\n5. What each node did.\n    {'':6}{'hits':>6}{'misses':>8}{'computations':>14}")
    counters = {worker: client.counters(worker) for worker in WORKERS}
    for worker, counted in counters.items():
        print(f"    {worker:6}{counted['hits']:6}{counted['misses']:8}{counted['computations']:14}")
        expect((counted["computations"] > 0) == (worker == "edge"), "only the edge should have computed")
    expect(counters["fog"]["interests_out"] > 0, "the requests did not pass through the fog")
    print("\nEvery answer was right, and every function ran at the edge, next to the tracks.")


def demonstrate(program: str, folder: Path) -> None:
    print("Starting the workers edge, fog and cloud. Two runners publish at the edge; we ask at the cloud.",
          flush=True)
    subprocess.run([program, "keys", "identity", "-o", folder / "coach.key"], check=True, capture_output=True)
    flags = ("--ndn", "--infra", str(RUNNERS / "infra.yaml"))
    with local_cluster(program, folder / "cluster", *flags) as cluster:
        cluster.run("submit", str(RUNNERS / "topology.yaml"), "-D", f"dir={folder}")
        client = Client(cluster, folder)
        for runner in ("ana", "ben"):
            wait_for(lambda: client.run("get", f"/runner/{runner}/32=metadata").returncode == 0, "the tracks")
        show_public_form(client)
        show_distance(client)
        show_privacy(client)
        show_mobile_code(client, cluster)
        show_counters(client)


if __name__ == "__main__":
    sys.exit(main(demonstrate))
