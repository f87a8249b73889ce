"""The memory limit."""
import json
import os

import pytest

from support import BUILD, SANITIZED

# A sanitizer keeps freed memory, and adds its own.
LIMIT = "600MiB" if SANITIZED else "64MiB"


def chain_around(use):
    return json.dumps({"name": "hog", "memory": LIMIT, "operators": {
        "numbers": {"use": "generate", "with": {"rate": 5000}},
        "before": {"use": "filter", "from": "numbers", "with": {"where": "n >= 0"}},
        "culprit": {"use": f"{BUILD}/tests/libraries/leaks.so:{use}", "from": "before"},
        "after": {"use": "delay", "from": "culprit", "with": {"per_row": "50us"}},
        "out": {"use": "discard", "from": "after"}}})


def counting(keys, rows):
    return json.dumps({"name": "hog", "memory": LIMIT, "operators": {
        "numbers": {"use": "generate",
                    "with": {"count": rows, "fields": {"many": f"n % {keys}", "few": "n % 9"}}},
        **{name: {"use": "aggregate", "from": "numbers", "key": key, "parallelism": 2,
                  "with": {"emit": "end", "compute": {f"rows{i}": "count()" for i in range(16)}}}
           for name, key in [("modest", "few"), ("culprit", "many")]},
        "out": {"use": "discard", "from": ["modest", "culprit"]}}})


@pytest.mark.parametrize("use", ["leak", "runaway"])
def test_an_operator_that_leaks_is_named_among_its_chain(spate, use):
    message = spate("run", spate.write("t.yaml", chain_around(use)), status=1).stderr
    assert "over its memory limit" in message and "operator 'culprit' was taking the most" in message


@pytest.mark.skipif(os.environ.get("SPATE_SANITIZE") == "thread",
                    reason="ThreadSanitizer's shadow of the state outweighs the state")
def test_the_operator_with_the_state_is_named(spate):
    message = spate("run", spate.write("t.yaml", counting(keys=20_000_000, rows=20_000_000)), status=1).stderr
    assert "over its memory limit" in message and "operator 'culprit' has" in message


def test_many_rows_with_little_state_stay_within_the_limit(spate):
    spate("run", spate.write("t.yaml", counting(keys=1000, rows=3_000_000)))


@pytest.mark.parametrize("use", ["leak", "runaway"])
def test_on_a_cluster_it_fails_without_a_restart_and_spares_the_worker(coordinator, use):
    cluster = coordinator.add_workers(1)
    message = cluster.submit(chain_around(use), "--wait", status=1).stderr
    assert "over its memory limit" in message and "operator 'culprit'" in message
    status = cluster.status("hog")
    assert (status["state"], status["restarts"]) == ("failed", 0)
    cluster.submit(counting(keys=10, rows=100).replace("hog", "next"), "--wait")
