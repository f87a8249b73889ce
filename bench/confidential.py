"""What encryption costs a provider, a worker and a consumer, and how long a policy change takes."""
import json
import statistics
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from plots import save_bars
from support import BenchFailed, local_cluster, run, verdict

TWEETS = 1_000_000
REPLAYS = 20
USERS = 100_000
TOPICS = 1000
ROUNDS = 5
CHANGES = 10

LEAST_SHARE = 0.6
LEAST_VALUES_A_SECOND = {"rnd": 20e6, "det": 20e6, "hom": 20e6, "ope": 3e6}
MOST_CHANGE_MS = 100

Operators = dict[str, Any]

TWEET = {"id": "n", "user": f"concat('user', uniform(1, {USERS}))",
         "topic": f"concat('topic', zipf({TOPICS}))", "followers": "uniform(0, 999999)",
         "likes": "uniform(0, 999)", "text": "repeat('some text ', uniform(2, 14))"}
SCHEMES = {"user": "det", "topic": "det", "followers": "ope", "likes": "hom", "text": "rnd", "note": "rnd",
           "least": {"scheme": "ope", "domain": "followers"},
           "most": {"scheme": "ope", "domain": "followers"}}


@dataclass
class Query:
    name: str
    operator: dict[str, Any]
    table_rows: int = 0
    table_fields: dict[str, str] = field(default_factory=dict)


QUERIES = [
    Query("select (det)", {"use": "filter", "with": {"where": "topic = 'topic2'"}}),
    Query("range (ope)", {"use": "filter", "with": {"where": "followers >= 900000"}}),
    Query("count (det)", {"use": "aggregate", "key": "topic",
                          "with": {"emit": "end", "compute": {"tweets": "count()"}}}),
    Query("sum (hom)", {"use": "aggregate", "key": "topic",
                        "with": {"emit": "end", "compute": {"total": "sum(likes)"}}}),
    Query("equi-join (det)", {"use": "join", "key": "user", "with": {"table": "table"}},
          USERS // 10, {"user": "concat('user', n + 1)", "note": "concat('list ', n % 7)"}),
    Query("range join (ope)", {"use": "join", "key": "topic",
                               "with": {"table": "table",
                                        "where": "followers >= least and followers < most"}},
          TOPICS, {"topic": "concat('topic', n + 1)", "least": "uniform(0, 899999)",
                   "most": "least + 100000"}),
]


def make_keys(build: Path, folder: Path) -> None:
    keys = (build / "spate", "keys")
    run(*keys, "authority", "-o", folder)
    run(*keys, "provider", "network", "-o", folder / "provider.key")
    run(*keys, "consumer", "--authority", folder, "--attributes", "analyst", "-o", folder / "consumer.key")


def source(name: str, options: dict[str, Any], is_sealed: bool) -> Operators:
    if not is_sealed:
        return {name: {"use": "generate", "with": options}}
    sealing = {"key": "provider.key", "authority": "authority.pub", "policy": "analyst",
               "fields": {each: SCHEMES[each] for each in options["fields"] if each in SCHEMES},
               "clear": [each for each in options["fields"] if each not in SCHEMES]}
    return {f"plain-{name}": {"use": "generate", "with": options},
            name: {"use": "encrypt", "from": f"plain-{name}", "with": sealing}}


def consumer(of: str) -> dict[str, Any]:
    return {"use": "decrypt", "from": of, "with": {"key": "consumer.key", "providers": ["provider.key.pub"]}}


def write_topology(folder: Path, operators: Operators) -> Path:
    path = folder / "tweets.yaml"
    path.write_text(json.dumps({"name": "tweets", "operators": operators}, indent=1))
    return path


def operators_of(query: Query, is_sealed: bool) -> Operators:
    """`parallelism` gives the replay and the consumer threads of their own, as they have when sealed."""
    operators = source("tweets", {"count": TWEETS, "fields": TWEET}, is_sealed)
    operators["replay"] = {"use": "replay", "from": "tweets", "parallelism": 1, "with": {"times": REPLAYS}}
    operators["query"] = {**query.operator, "from": ["replay", "table"] if query.table_rows else "replay"}
    if query.table_rows:
        operators |= source("table", {"count": query.table_rows, "fields": query.table_fields}, is_sealed)
    if is_sealed:
        return operators | {"open": consumer("query"), "out": {"use": "tally", "from": "open"}}
    return operators | {"out": {"use": "tally", "from": "query", "parallelism": 1}}


def measure_query(build: Path, folder: Path, query: Query) -> tuple[float, float, float]:
    """Returns millions of rows a second, plain and sealed, and the share that is kept."""
    def once(is_sealed: bool) -> Any:
        path = write_topology(folder, operators_of(query, is_sealed))
        return json.loads(run(build / "bench" / "spate_replay", "run", path).output)

    pairs = [(once(False), once(True)) for _ in range(ROUNDS)]
    for plain, sealed in pairs:
        differs = any(plain[each] != sealed[each] for each in ("rows", "results", "checksum"))
        if differs or not plain["results"]:
            raise BenchFailed(f"{query.name} gave {plain} in the clear, and {sealed} encrypted")

    def rate(side: int, whose: str) -> float:
        return float(statistics.median(pair[side]["rows"] / pair[side][whose] for pair in pairs)) / 1e6

    share = statistics.median(plain["worker_s"] / sealed["worker_s"] for plain, sealed in pairs)
    print(f"  {query.name:18} {rate(0, 'worker_s'):9.1f} {rate(1, 'worker_s'):9.1f} {share:6.0%}"
          f" {rate(1, 'consumer_s'):9.1f} {pairs[0][0]['results']:10,}")
    return rate(0, "worker_s"), rate(1, "worker_s"), share


def measure_queries(build: Path, folder: Path) -> bool:
    print(f"Queries over {TWEETS * REPLAYS:,} tweets, in millions a CPU second; median of {ROUNDS} pairs")
    print(f"  {'':18} {'plaintext':>9} {'encrypted':>9} {'kept':>6} {'consumer':>9} {'results':>10}")
    plain, sealed, shares = zip(*(measure_query(build, folder, query) for query in QUERIES))
    save_bars(build, "confidential", "What an untrusted worker gets through", "Million rows a CPU second",
              [query.name for query in QUERIES], {"plaintext": plain, "encrypted": sealed})
    return all([verdict(f"{query.name} keeps {share:.0%}", f"{LEAST_SHARE:.0%}", share >= LEAST_SHARE)
                for query, share in zip(QUERIES, shares)])


def measure_schemes(build: Path) -> bool:
    """Long text is shown, but the target counts values, not bytes."""
    print("Values that one core encrypts and decrypts in a second")
    is_met = True
    for trial in map(json.loads, run(build / "bench" / "cipher_rates").output.splitlines()):
        values = f"text of {trial['text_bytes']} bytes" if trial["text_bytes"] else "ints"
        figure = f"{trial['scheme']:8} {values:16} {trial['encrypted']:13,} and {trial['decrypted']:11,}"
        least = LEAST_VALUES_A_SECOND.get(trial["scheme"])
        if least and trial["text_bytes"] <= 16:
            is_met &= verdict(figure, f"{least / 1e6:.0f}M encrypted", trial["encrypted"] >= least)
        else:
            print(f"  {figure}")
    return is_met


def measure_policy_change(build: Path, folder: Path) -> bool:
    print(f"`spate set` of a policy, on a cluster that carries 100,000 tweets a second; {CHANGES} changes")
    operators = source("seal", {"rate": 100_000, "fields": TWEET}, is_sealed=True)
    operators |= {"open": consumer("seal"), "out": {"use": "discard", "from": "open"}}
    with local_cluster(build) as cluster:
        cluster.run("submit", write_topology(folder, operators))
        times_ms = []
        for change in range(CHANGES):
            cluster.await_more_rows("tweets", "out")
            done = run(cluster.program, "set", "tweets", "seal", f"policy=analyst or team{change}",
                       "--key", folder / "provider.key", "--cluster", cluster.key)
            times_ms.append(1000 * done.wall_s)
        cluster.await_more_rows("tweets", "out")
    return verdict(f"a change takes {statistics.median(times_ms):.0f} ms, and at most {max(times_ms):.0f} ms",
                   f"{MOST_CHANGE_MS} ms", max(times_ms) < MOST_CHANGE_MS)


def measure_confidential(build: Path) -> bool:
    with tempfile.TemporaryDirectory(prefix="spate-bench-") as name:
        folder = Path(name)
        make_keys(build, folder)
        return measure_schemes(build) & measure_policy_change(build, folder) & measure_queries(build, folder)
