"""What real tasks measure, as `spate status` shows it."""
from support import table_of, wait_until

SKEWED = """\
name: skewed
operators:
  source:
    use: generate
    with: {rate: 2000, fields: {user: "if(n % 10 = 0, cast(n as string), 'bot\\e[2J\\x9b')"}}
  work: {use: delay, from: source, key: user, parallelism: 2, with: {per_row: 100us}}
"""


def test_status_names_the_hot_key_and_its_task_through_a_rescale(cluster):
    def hot_operator():
        work = cluster.status("skewed")["operators"]["work"]
        shares = [key["share"] for key in work["hot_keys"]]
        return work if len(shares) == 1 and 0.85 < shares[0] < 0.95 else None

    cluster.submit(SKEWED)
    wait_until(hot_operator, "a hot key")
    cluster("scale", "skewed", "work", 3)
    work = wait_until(hot_operator, "the hot key after the rescale")
    [hot] = work["hot_keys"]
    task = max(work["tasks"], key=lambda task: task["rate"])
    assert (hot["key"], hot["task"], hot["worker"]) == ("bot\x1b[2J\x9b", task["id"], task["worker"])
    assert task["cpu"] > 0 and task["latency_ms"] >= 0.1

    rows = table_of(cluster("status", "skewed").stdout)
    assert rows[-2] == ["OPERATOR", "TASK", "WORKER", "SHARE", "HOT KEY"]
    assert rows[-1][:3] + rows[-1][4:] == ["work", str(task["id"]), task["worker"], r"bot\x1b[2J\u009b"]


def test_status_shows_the_graph_and_which_edge_holds_rows_back(coordinator):
    def edge_to(name, status):
        return next(edge for edge in status["edges"] if edge["to"] == name)

    def is_steady(status):
        rates = [*status["summary"].values(), edge_to("slow", status)["rate"], edge_to("odd", status)["rate"]]
        return all(0.9 < rate / expected < 1.1 for rate, expected in zip(rates, [200, 100, 100, 200]))

    cluster = coordinator.add_workers(1)
    cluster.submit("""
name: forked
operators:
  source: {use: generate, with: {rate: 200}}
  odd: {use: filter, from: source, with: {where: n % 2 = 1}}
  slow: {use: delay, from: odd, key: n, with: {per_row: 2ms}}
  quick: {use: discard, from: odd, grouping: all}
  bad: {use: discard, from: odd.rejected, grouping: global}
""")
    status = cluster.wait_for_status("forked", is_steady, "steady rates")
    assert sorted(list(edge.values())[:5] for edge in status["edges"]) == [
        ["odd", "default", "quick", "all", False], ["odd", "default", "slow", "key", False],
        ["odd", "rejected", "bad", "global", False], ["source", "default", "odd", "shuffle", True]]
    operators = status["operators"]
    assert {name: operator["kind"] for name, operator in operators.items()} == {
        "source": "spout", "odd": "bolt", "slow": "bolt", "quick": "sink", "bad": "sink"}
    assert operators["quick"]["fields"] == operators["odd"]["fields"] == [
        {"name": "n", "type": "int", "scheme": None}]
    assert (operators["odd"]["rate_in"], operators["odd"]["rate_out"]) == (
        edge_to("odd", status)["rate"], edge_to("slow", status)["rate"])
    assert (edge_to("bad", status)["rate"], status["progress"]) == (0, None)
    latency = list(operators["slow"]["tasks"][0]["latency"].values())
    assert 2 <= latency[0] and latency == sorted(latency)

    cluster("set", "forked", "source", "rate=100000")
    status = cluster.wait_for_status("forked", lambda now: edge_to("slow", now)["blocked"] > 0.6 and
                                     edge_to("quick", now)["blocked"] < 0.2, "one blocked edge")
    assert (operators["source"]["live"], status["operators"]["source"]["live"]) == (
        {"rate": "200"}, {"rate": "100000"})
    cluster("scale", "forked", "slow", 2)
    tasks = cluster.status("forked")["operators"]["slow"]["tasks"]
    assert all(task["tuples"]["commands"] for task in tasks)
