"""spate up"""
import os
import signal
from pathlib import Path

import pytest

from support import descendants, is_running, wait_until
from topologies import ENDLESS, NUMBERS, assert_counts_are_whole, numbers_csv


def start_up(spate, *words, **options):
    up = spate.start("up", *words, **options)
    up.wait_for(lambda: "is ready" in up.messages(), "it was ready")
    return up


def worker_names(spate, *words):
    return [worker["name"] for worker in spate.json("workers", *words) if worker["state"] != "lost"]


def test_commands_find_it_until_ctrl_c_stops_its_topologies_and_processes(spate):
    up = start_up(spate)
    assert worker_names(spate) == ["w1", "w2", "w3"]
    spate("submit", spate.write("t.yaml", ENDLESS), "-D", "out=counts.csv")
    output = spate.folder / "counts.csv"
    wait_until(lambda: output.exists() and output.read_text().count("\n") > 100, "some rows")
    family = descendants(up.pid)
    assert len(family) > 4

    os.killpg(up.pid, signal.SIGINT)
    up.finish()
    assert not any(map(is_running, family))
    assert "no cluster" in spate("list", status=2).stderr

    start_up(spate)
    status = spate.json("status", "endless")
    assert status["state"] == "stopped"
    assert_counts_are_whole(output.read_text(), status["operators"]["source"]["rows_out"])


def test_when_it_is_killed_its_processes_end_and_it_can_start_again(spate):
    up = start_up(spate, "--dir", "here")
    spate("submit", spate.write("t.yaml", ENDLESS))
    family = descendants(up.pid)
    up.kill()
    up.wait()
    assert "no cluster" in spate("list", status=2).stderr

    start_up(spate, "--dir", "here", "--workers", 2)
    wait_until(lambda: not any(map(is_running, family)), "the old processes to end")
    assert worker_names(spate) == ["w1", "w2"]
    assert spate("submit", spate.write("t.yaml", NUMBERS), "--wait").stdout == numbers_csv(1000)


def test_its_key_appears_only_with_the_workers(spate):
    up = spate.start("up", "--dir", "here", "--workers", 5)
    up.wait_for((spate.folder / "here/admin.key").exists, "the key")
    assert len(worker_names(spate, "--cluster", "here/admin.key")) == 5


def test_several_run_side_by_side_and_commands_take_the_newest(spate):
    start_up(spate, "--dir", "one", "--workers", 1)
    second = start_up(spate, "--dir", "two", "--workers", 2)
    assert worker_names(spate, "--cluster", "one/admin.key") == ["w1"]
    assert worker_names(spate) == ["w1", "w2"]
    assert "two/admin.key" in spate("list").stderr
    assert "already up" in spate("up", "--dir", "two", status=1).stderr
    assert worker_names(spate) == ["w1", "w2"]

    second.terminate()
    second.finish()
    assert worker_names(spate) == ["w1"]


@pytest.mark.parametrize("role", ["worker", "coordinator"])
def test_it_survives_a_worker_but_not_its_coordinator(spate, role):
    up = start_up(spate, "--workers", 1)
    family = descendants(up.pid)
    [victim] = [pid for pid in family if Path(f"/proc/{pid}/cmdline").read_text().split("\0")[1] == role]
    os.kill(victim, signal.SIGKILL)
    if role == "worker":
        up.wait_for(lambda: "worker w1 was killed" in up.messages(), "it reported the loss")
        assert spate.json("list") == []
    else:
        up.finish(1)
        assert "the coordinator was killed" in up.messages()
        assert not any(map(is_running, family))


def test_without_a_home_it_says_how_to_reach_it(spate):
    up = start_up(spate, "--dir", "here", "--workers", 1, env={"HOME": str(spate.write("a-file", ""))})
    up.wait_for(lambda: "--cluster" in up.messages(), "the advice")
    assert worker_names(spate, "--cluster", "here/admin.key") == ["w1"]
