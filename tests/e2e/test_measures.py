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
