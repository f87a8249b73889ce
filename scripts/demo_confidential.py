"""Takes conf/fitness/ through four scenarios on a local cluster, and checks what each party gets."""
import csv
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from demo_support import CONF, Cluster, DemoFailed, expect, local_cluster, main, say, wait_for

FITNESS = CONF / "fitness"
CONSUMERS = ("owner", "physician", "scientist", "insurer", "city")

Row = dict[str, str]


def reading(number: int) -> Row:
    """What the trackers measured, as conf/fitness/topology.yaml makes it."""
    return {"user": f"user{number % 60}", "district": f"district{number % 3}",
            "steps": str(500 + number % 7 * 100), "pulse": str(60 + number * 37 % 101),
            "pressure": str(980 + number * 13 % 50)}


class Application:
    def __init__(self, cluster: Cluster, folder: Path) -> None:
        self.cluster = cluster
        self.folder = folder

    def do(self, *words: str) -> None:
        shown = " ".join(f'"{word}"' if " " in word else word for word in words)
        print(f"  $ spate {shown.replace(f'{self.folder}/', '')}", flush=True)
        self.cluster.run(*words)

    def rows(self, consumer: str) -> list[Row]:
        path = self.folder / f"{consumer}.csv"
        text = path.read_text() if path.exists() else ""
        return list(csv.DictReader(text[:text.rfind("\n") + 1].splitlines()))

    def operator(self, name: str) -> Any:
        status = self.cluster.ask("status", "fitness")
        expect(status["state"] in ("running", "stopped") and not status["restarts"],
               f"the topology is {status['state']}: {status.get('error') or status.get('restart_cause')}")
        return status["operators"][name]

    def wait_for_count(self, name: str, counter: str) -> int:
        return wait_for(lambda: int(self.operator(name)["metrics"].get(counter, 0)), f"'{counter}' in {name}")

    def wait_for_event(self, kind: str, text: str = "") -> Any:
        event = wait_for(lambda: [each for each in self.cluster.events("fitness")
                                  if each["kind"] == kind and text in each["reason"]], kind)[-1]
        say(f"{kind}: {event['reason']}")
        return event

    def route_workers(self) -> list[str]:
        return sorted(task["worker"] for task in self.operator("routes")["tasks"])


def make_keys(program: str, folder: Path) -> None:
    kinds = [("authority", "-o", "."), ("provider", "trackers", "-o", "trackers.key")]
    for words in kinds + [("consumer", "--authority", ".", "--attributes", each, "-o", f"{each}.key")
                          for each in CONSUMERS]:
        subprocess.run([Path(program).resolve(), "keys", *words], cwd=folder, check=True, capture_output=True)


def show_simple_policies(application: Application) -> None:
    print("\n1. Simple policies. The public cloud runs each query on ciphertext, and each consumer gets:")
    for consumer in CONSUMERS:
        row = wait_for(lambda: application.rows(consumer), f"a row for the {consumer}")[-1]
        shown = [f"{name}={value or '(denied)'}" for name, value in row.items()
                 if name not in ("id", "at", "window_start", "window_end", "partial")]
        print(f"    {consumer:10} {' '.join(shown)}", flush=True)


def show_changing_policies(application: Application) -> None:
    print("\n2. Changing policies.\n  The provider takes the barometer away from the scientist.")
    application.do("set", "fitness", "seal", "policy.pressure=owner or physician",
                   "--key", str(application.folder / "trackers.key"))
    say(f"{application.wait_for_count('storms', 'denied')} rows could not be filtered for the scientist.")

    print("  The server raises the city's least crowd from 10 to 25 people, and then lowers it again.")
    config = application.folder / "coordinator.yaml"
    rules = config.read_text()
    config.write_text(re.sub(r"(consumers: city.*k:) 10", r"\1 25", rules))
    application.do("reload")
    say(f"{application.wait_for_count('city-access', 'withheld')} results were withheld from the city.")
    config.write_text(rules)
    application.do("reload")

    print("  The physician goes off duty, and comes back.")
    application.do("set", "fitness", "physician", "accept=provider <> 'trackers'")
    say(f"{application.wait_for_count('physician-access', 'declined')} rows were not sent to the physician.")
    application.do("set", "fitness", "physician", "accept=true")


def show_scale_out(application: Application) -> None:
    print("\n3. Scale-out. A health scare brings more readings than the one trusted server can take.")
    application.do("set", "fitness", "trackers", "rate=1800")
    refusal = application.wait_for_event("scale-refused", "min_satisfaction")
    expect(application.route_workers() == ["private"], "`routes` left the trusted server without leave")
    relaxation = re.search(r"spate (set fitness routes min_satisfaction=[\d.]*\d)", refusal["reason"])
    if not relaxation:
        raise DemoFailed("the refusal names no relaxation")
    print("  A person weighs that, and agrees.")
    application.do(*relaxation[1].split())
    application.wait_for_event("scale-out")
    say(f"`routes` runs on {', '.join(application.route_workers())}.")


def show_scale_in(application: Application) -> None:
    print("\n4. Scale-in. The scare passes.")
    application.do("set", "fitness", "trackers", "rate=150")
    wait_for(lambda: len(application.route_workers()) == 1, "one task of `routes`")
    application.wait_for_event("scale-in")
    expect(application.route_workers() == ["private"], "`routes` stayed on an untrusted worker")
    say("`routes` is back on the trusted server alone.")


def check_results(application: Application) -> None:
    sealed = application.operator("seal")["rows_out"]
    expect(application.operator("crowds")["rows_in"] == sealed, "rows were lost or repeated in scaling")
    for row in application.rows("physician"):
        truth = reading(int(row["id"]))
        expect(truth.items() <= row.items() and int(truth["pulse"]) > 150, f"the physician got {row}")
    nothing = dict.fromkeys(reading(0), "")
    for row in application.rows("scientist"):
        allowed = {**nothing, "pressure": reading(int(row["id"]))["pressure"]}
        expect(allowed.items() <= row.items(), f"the scientist got {row}")
    last_seen = int(application.rows("scientist")[-1]["id"])
    denied = application.operator("storms")["metrics"]["denied"]
    expect(last_seen < sealed - denied, "the scientist kept reading")
    for row in application.rows("insurer") + application.rows("city"):
        expect(int(row["people"]) >= 10, f"an aggregate of too few people got through: {row}")
    print(f"\nOf {sealed:,} readings none was lost, and each consumer got only what the policies allowed.")


def demonstrate(program: str, folder: Path) -> None:
    print("Making keys, and starting six trusted workers and three in a public cloud.", flush=True)
    make_keys(program, folder)
    config = shutil.copy(FITNESS / "coordinator.yaml", folder)
    flags = ("--infra", str(FITNESS / "infra.yaml"), "--config", str(config))
    with local_cluster(program, folder / "cluster", *flags) as cluster:
        cluster.run("submit", str(FITNESS / "topology.yaml"), "-D", f"dir={folder}")
        application = Application(cluster, folder)
        for scenario in (show_simple_policies, show_changing_policies, show_scale_out, show_scale_in):
            scenario(application)
        cluster.run("stop", "fitness")
        check_results(application)


if __name__ == "__main__":
    sys.exit(main(demonstrate))
