"""`shell`, with small scripts that use components/peer.py. tests/interop has Storm's own adapters."""
import json
import os
import re
import shutil
import signal
import sys
import textwrap
from collections import Counter

import pytest

from containers import CONTAINER, container_environment
from support import ROOT, Cluster, descendants, is_running, wait_until

IMPORTS = "import json, os, subprocess, sys, time\nfrom peer import *\n"
ECHO = """
    for id, values, _ in tuples():
        emit(*values, anchors=[id])
        send("ack", id=id)
"""
BATCHING = """
    held = []
    for id, values, message in tuples():
        if message["stream"] != "__tick":
            held.append((id, values))
            continue
        for id, values in held:
            emit(*values, anchors=id, need_task_ids=False)
            send("ack", id=id)
        held = []
"""


def shell(spate, name, body, conf=(), **options):
    """Writes NAME.py, and returns an operator that runs it."""
    shutil.copy(ROOT / "tests/e2e/components/peer.py", spate.folder)
    spate.write(f"{name}.py", IMPORTS + textwrap.dedent(body))
    return {"use": "shell", "with": {"command": [sys.executable, "-S", f"{name}.py"], "files": ["peer.py"],
                                     "conf": {"notes": str(spate.folder / "notes"), **dict(conf)}, **options}}


def numbers(count=None, **options):
    return {"use": "generate",
            "with": {"fields": {"n": "n"}, **({"count": count} if count else {}), **options}}


def sink(source, name="out"):
    return {"use": "write", "from": source, "with": {"path": f"{name}.jsonl"}}


def topology(spate, checkpoint="100ms", **operators):
    return spate.write("t.json", json.dumps({"name": "t", "checkpoint": checkpoint, "operators": operators}))


def with_bolt(spate, source, body, place=(), **options):
    bolt = {**shell(spate, "bolt", body, **{"fields": {"n": "int"}, **options}),
            "from": "source", **dict(place)}
    return topology(spate, source=source, bolt=bolt, out=sink("bolt"), bad=sink("bolt.rejected", "bad"))


def rows(spate, name="out"):
    return [json.loads(line) for line in spate.read(f"{name}.jsonl").splitlines(True) if line.endswith("\n")]


def column(spate, field="n", name="out"):
    return [row[field] for row in rows(spate, name)]


def notes(spate):
    return spate.read("notes").splitlines()


# ---- Bolts ----

def test_a_bolt_keeps_the_order_of_many_pipelined_tuples(spate):
    spate("run", with_bolt(spate, numbers(3000), ECHO))
    assert column(spate) == list(range(3000))


def test_every_type_reaches_a_script_and_comes_back(spate):
    fields = {"i": "int", "f": "float", "b": "bool", "s": "string", "y": "bytes", "t": "time", "j": "json"}
    given = [{"i": 9007199254740993, "f": 0.1, "b": True, "s": "é\nend\n😀", "y": "a\udcff",
              "t": "2023-11-14T22:13:20.123456789Z", "j": {"a": [1, None]}}, dict.fromkeys(fields)]
    spate.write("in.jsonl", "".join(json.dumps(row) + "\n" for row in given))
    spate("run", with_bolt(spate, {"use": "read", "with": {"path": "in.jsonl", "fields": fields}}, ECHO,
                           fields=fields))
    assert rows(spate) == given


def test_a_bad_tuple_is_rejected_with_its_reason(spate):
    body = """
        for id, _, _ in tuples():
            for values in ([1, "a", 1], ["2", "b", 1], [2.5, "b", 1], [2 ** 63, "b", 1], [3, 4, 1], [3, "c"],
                           [4.0, "d", float("nan")], [5, "e", "1.5"], [6, None, 2.5]):
                emit(*values)
            emit(7, stream="nowhere")
            emit(8, "f", 1, task=3)
            send("ack", id=id)
    """
    spate("run", with_bolt(spate, numbers(1), body, fields={"n": "int", "s": "string", "f": "float"}))
    assert [tuple(row.values()) for row in rows(spate)] == [(1, "a", 1), (4, "d", None), (6, None, 2.5)]
    expected = ["""field 'n': "2" is not an int""", "field 'n': 2.5 is not an int",
                "field 'n': 9223372036854775808 ", "field 's': 4 is not a string",
                "it has 2 values, but stream 'default' has 3 fields", """field 'f': "1.5" is not a float""",
                "`streams` has no 'nowhere'", "it names a task, but"]
    reasons = column(spate, "reason", "bad")
    assert [reason[:len(start)] for reason, start in zip(reasons, expected, strict=True)] == expected
    assert rows(spate, "bad")[0]["raw"] == '["2", "b", 1]'
    assert rows(spate, "bad")[0]["position"].startswith("emit 2 of task")


def test_the_handshake_describes_the_topology_and_direct_emits_find_their_tasks(spate):
    body = """
        note(json.dumps(setup))
        targets = [int(task) for task, name in context["task->component"].items() if name == "second"]
        for id, values, message in tuples():
            if message["comp"] == "source":
                emit(*values, targets[values[0] % 3], stream="aimed", task=targets[values[0] % 3])
            else:
                emit(f"{message['comp']}.{message['stream']}={values[0]}")
            send("ack", id=id)
    """
    second = """
        for id, values, _ in tuples():
            emit(values[0], values[1] == context["taskid"])
            send("ack", id=id)
    """
    first = shell(spate, "first", body, conf={"size": 3, "text": "3", "list": [True, None, {"a": 1.5}]},
                  fields={"said": "string"}, streams={"aimed": {"n": "int", "task": "int"}})
    spate("run", topology(
        spate, source=numbers(30),
        words={"use": "generate", "with": {"count": 1, "fields": {"word": "'hi'"}}},
        first={**first, "from": [{"op": "source", "key": "n"}, "words"]},
        second={**shell(spate, "second", second, fields={"n": "int", "is_mine": "bool"}),
                "from": "first.aimed", "grouping": "direct", "parallelism": 3},
        out=sink("second"), said=sink("first", "said")))
    assert sorted(column(spate)) == list(range(30)) and all(column(spate, "is_mine"))
    assert column(spate, "said", "said") == ["words.default=hi"]
    [setup] = map(json.loads, notes(spate))
    assert setup["conf"] == {"topology.name": "t", "notes": str(spate.folder / "notes"), "size": 3,
                             "text": "3", "list": [True, None, {"a": 1.5}]}
    context = setup["context"]
    tasks = context.pop("task->component")
    assert tasks[str(context.pop("taskid"))] == "first" and Counter(tasks.values())["second"] == 3
    assert context == {
        "componentid": "first", "streams": ["default", "aimed"],
        "stream->outputfields": {"default": ["said"], "aimed": ["n", "task"]},
        "stream->target->grouping": {"default": {"said": {"type": "SHUFFLE"}},
                                     "aimed": {"second": {"type": "DIRECT"}}},
        "source->stream->fields": {"source": {"default": ["n"]}, "words": {"default": ["word"]}},
        "source->stream->grouping": {"source": {"default": {"type": "FIELDS", "fields": ["n"]}},
                                     "words": {"default": {"type": "SHUFFLE"}}}}
    assert not (spate.folder / setup["pidDir"]).exists()


def test_a_failed_tuple_is_retried_and_then_rejected(spate):
    body = """
        for id, [n], _ in tuples():
            note(n)
            if n == 2 or (n == 4 and first_time("four")):
                send("error", msg=f"Traceback\\nValueError: no {n}")
                send("sync")
                send("fail", id=id)
            else:
                emit(n)
                send("ack", id=id)
    """
    result = spate("run", with_bolt(spate, numbers(6), body, retries=2))
    assert sorted(column(spate)) == [0, 1, 3, 4, 5] and Counter(notes(spate))["2"] == 3
    [bad] = rows(spate, "bad")
    assert (bad["raw"], bad["reason"]) == ("[2]", "in try 3 of 3, the script failed it: ValueError: no 2")
    assert "bolt: error: ValueError: no 4" in result.stderr


def test_a_secret_that_a_script_repeats_is_hidden_in_reasons_and_in_lines_that_are_cut(spate):
    body = """
        for id, _, _ in tuples():
            for size in range(380, 1100):
                if size % 8 == 0:
                    print("x" * size + os.environ["PW"], file=sys.stderr, flush=True)
            send("error", msg="ValueError: " + os.environ["PW"])
            send("sync")
            send("fail", id=id)
    """
    path = with_bolt(spate, numbers(1), body, retries=0, conf={"password": "${env:PW}"})
    result = spate("run", path, env={"PW": "correct-horse-battery"})
    assert rows(spate, "bad")[0]["reason"].endswith("ValueError: ${env:PW}")
    assert "x${env:PW}..." in result.stderr and "corr" not in result.stderr


@pytest.mark.parametrize("death", ['os.kill(os.getpid(), 9)', 'send("fail", id=id); sys.exit(1)'])
def test_only_the_tuple_that_kills_a_script_is_rejected(spate, death):
    body = f"""
        for id, [n], _ in tuples():
            if n == 150:
                {death}
            emit(n, need_task_ids=False)
            send("ack", id=id)
    """
    spate("run", with_bolt(spate, numbers(300), body, retries=1))
    assert sorted(column(spate)) == [n for n in range(300) if n != 150]
    [bad] = rows(spate, "bad")
    assert bad["raw"] == "[150]" and ("SIGKILL" if "kill" in death else "failed it") in bad["reason"]


def test_a_script_that_hangs_is_restarted_and_its_row_replayed(spate):
    body = """
        for id, [n], _ in tuples():
            if n == 5 and first_time("hang"):
                note(os.getpid())
                time.sleep(1000)
            emit(n)
            send("ack", id=id)
    """
    result = spate("run", with_bolt(spate, numbers(10), body, timeout="1s"))
    assert sorted(column(spate)) == list(range(10)) and not rows(spate, "bad")
    assert result.stderr.count("did not answer for 1s") == 1 and not is_running(notes(spate)[0])


def test_a_slow_script_that_answers_is_left_alone(spate):
    body = """
        note("started")
        for id, [n], _ in tuples():
            for _ in range(20 if n == 1 else 1):
                time.sleep(0.1)
                send("log", msg="at work", level=1)
            emit(n)
            send("ack", id=id)
    """
    result = spate("run", with_bolt(spate, numbers(4), body, timeout="1s", ack_timeout="1s"))
    assert column(spate) == [0, 1, 2, 3] and notes(spate) == ["started"]
    assert "bolt: debug: at work" in result.stderr


def test_a_flood_on_standard_error_neither_hangs_nor_fills_the_log(spate):
    flood = '    sys.stderr.write("x" * 2 ** 20 + "\\n" + ("y" * 99 + "\\n") * 10500)'
    result = spate("run", with_bolt(spate, numbers(3), flood + ECHO))
    assert column(spate) == [0, 1, 2] and len(result.stderr) < 200_000
    left_out = sum(map(int, re.findall(r"(\d+) lines of the script were left out", result.stderr)))
    assert result.stderr.count("bolt: stderr: ") + left_out == 10501 and "xxx...\n" in result.stderr


def test_no_more_than_max_pending_tuples_wait_for_a_tick(spate):
    body = BATCHING.replace("        for id, values in held",
                            "        note(len(held))\n        for id, values in held")
    spate("run", with_bolt(spate, numbers(200), body, tick="50ms", max_pending=50))
    assert column(spate) == list(range(200)) and max(map(int, notes(spate))) == 50


@pytest.mark.parametrize("place", [{}, {"parallelism": 2}])
def test_held_tuples_keep_their_event_time_and_hold_the_watermark(spate, place):
    seconds = [*range(60), 3]
    spate.write("in.csv", "n,at\n" + "".join(f"{n},{1700000000 + n}\n" for n in seconds))
    source = {"use": "read", "with": {"path": "in.csv", "fields": {"n": "int", "at": "time"}, "rate": 150},
              "time": {"field": "at"}}
    bolt = shell(spate, "bolt", BATCHING, fields={"n": "int", "at": "time"}, tick="100ms")
    sums = {"use": "aggregate", "from": "bolt",
            "with": {"window": {"tumble": "10s"}, "compute": {"n": "sum(n)"}}}
    spate("run", topology(spate, source=source, bolt={**bolt, "from": "source", **place}, sums=sums,
                          out=sink("sums"), late=sink("sums.late", "late")))
    assert column(spate) == [sum(range(start, start + 10)) for start in range(0, 60, 10)]
    assert column(spate, name="late") == [3]


def test_a_window_closes_once_the_script_lets_go_though_no_more_rows_come(spate):
    source = shell(spate, "spout", """
        times = [1700000001, 1700000002, 1700000011]
        for command, _ in orders():
            if command == "next" and times:
                emit(times.pop(0))
    """, fields={"at": "time"})
    bolt = shell(spate, "bolt", BATCHING, fields={"at": "time"}, tick="300ms")
    counts = {"use": "aggregate", "from": "bolt",
              "with": {"window": {"tumble": "10s"}, "compute": {"n": "count()"}}}
    run = spate.start("run", topology(spate, "off", source={**source, "time": {"field": "at"}},
                                      bolt={**bolt, "from": "source"}, counts=counts, out=sink("counts")))
    assert run.wait_for(lambda: column(spate), "a window closed") == [2]


def test_a_bolt_that_never_acks_is_told_so_or_runs_without_acks(spate):
    body = """
        for _, values, _ in tuples():
            emit(*values)
    """
    result = spate("run", with_bolt(spate, numbers(100), body, ack_timeout="200ms"), status=1)
    assert "has held 100 tuples for 200ms" in result.stderr and "`acks: false`" in result.stderr
    spate("run", with_bolt(spate, numbers(100), body, acks=False))
    assert column(spate) == list(range(100))


# ---- Spouts ----

QUEUE = """
    lines = open(conf["notes"]).read().split("\\n") if os.path.exists(conf["notes"]) else []
    waiting = [n for n in range(conf["count"]) if f"ack {n}" not in lines]
    unacked = set(waiting)
    for command, id in orders():
        if command != "next":
            note(command if id is None else f"{command} {id['n']}")
        if command == "ack":
            unacked.remove(id["n"])
        elif command == "next" and waiting:
            n = waiting.pop(0)
            emit("bad" if n == 7 else n, id={"n": n})
        elif command == "next" and not unacked and conf["ends"]:
            break
"""


def queue(spate, count, ends):
    return shell(spate, "spout", QUEUE, conf={"count": count, "ends": ends}, fields={"n": "int"})


@pytest.mark.parametrize("checkpoint", ["100ms", "off"])
def test_a_spout_is_acked_and_ends_by_exiting(spate, checkpoint):
    path = topology(spate, checkpoint, source=queue(spate, 500, True), out=sink("source"))
    assert ("at-most-once" if checkpoint == "off" else "at-least-once") in spate("check", path).stdout
    spate("run", path, "--dir", "state")
    assert column(spate) == [n for n in range(500) if n != 7]
    assert notes(spate) == ["activate", *(f"ack {n}" for n in range(500))]


def test_a_spout_hears_of_the_tuples_that_a_failure_took(spate):
    bolt = shell(spate, "bolt", """
        for id, [n], _ in tuples():
            emit("last" if n == 4 else n)
            send("ack", id=id)
    """, fields={"n": "int"})
    path = topology(spate, "1h", source=queue(spate, 5, False),
                    bolt={**bolt, "from": "source", "on_reject": "fail"})
    spate("run", path, "--dir", "state", status=1)
    assert notes(spate) == ["activate", *(f"fail {n}" for n in range(5)), "deactivate"]


def test_each_task_of_a_spout_runs_the_script(spate):
    source = shell(spate, "spout", """
        mine = sorted(int(task) for task, name in context["task->component"].items() if name == "source")
        for command, _ in orders():
            if command == "next":
                emit(mine.index(context["taskid"]))
                break
    """, fields={"n": "int"})
    spate("run", topology(spate, source={**source, "parallelism": 3}, out=sink("source")))
    assert sorted(column(spate)) == [0, 1, 2]


@pytest.mark.parametrize("body, message", [
    ("sys.exit(3)", "the script exited with status 3"),
    ('send("error", msg="KeyError: 1"); sys.exit(0)', "the script exited with status 0: KeyError: 1"),
    ("time.sleep(1000)", "the script did not answer for 300ms"),
    ('print("hello"); send("sync")', "it must print to standard error, not to standard output: hello"),
    ('send("dance")', "has an unknown command")])
def test_a_broken_spout_fails_its_task(spate, body, message):
    source = shell(spate, "spout", f"for command, _ in orders():\n    if command == 'next': {body}",
                   fields={"n": "int"}, timeout="300ms")
    assert message in spate("run", topology(spate, source=source, out=sink("source")), status=1).stderr


# ---- The process ----

def test_a_script_gets_its_arguments_as_written_and_no_other_descriptor(spate):
    bolt = shell(spate, "bolt", """
    note(sys.argv[1:])
    note([number for number in range(1024) if os.path.exists(f"/proc/self/fd/{number}")])
    send("log", msg=f"the key is {conf['key']}")""" + ECHO, conf={"key": "${env:KEY}"})
    words = ["a b; touch x", "$HOME", "*", ""]
    bolt["with"]["command"] += words
    with open(spate.write("inherited", "")) as inherited:
        result = spate("run", topology(spate, source=numbers(1), bolt={**bolt, "from": "source"}),
                       pass_fds=[inherited.fileno()], env={"KEY": "open-sesame"})
    assert notes(spate) == [str(words), "[0, 1, 2]"]
    assert "the key is ${env:KEY}" in result.stderr and "open-sesame" not in result.stderr


@pytest.mark.parametrize("ending", ["kill", "terminate"])
def test_a_script_and_its_children_die_with_the_runner(spate, ending):
    body = """
        for _ in tuples():
            note(f"{os.getpid()} {subprocess.Popen(['sleep', '1000']).pid}")
            time.sleep(1000)
    """
    run = spate.start("run", with_bolt(spate, numbers(1), body, retries=0,
                                       timeout="1s" if ending == "terminate" else "1h"))
    pids = run.wait_for(lambda: notes(spate), "the script hung")[0].split()
    getattr(run, ending)()
    run.wait()
    wait_until(lambda: not any(map(is_running, pids)), "the processes to die")


@pytest.mark.parametrize("options, status, message", [
    ({"command": ["no-such-program"]}, 1, "cannot run 'no-such-program': No such file or directory; install"),
    ({"command": ["python3 bolt.py"]}, 1, "no shell reads `command`"),
    ({"command": ["./bolt.py"]}, 1, "Permission denied; name its interpreter"),
    ({"command": [sys.executable, "typo.py"]}, 1, "exited with status 2: .*typo.py"),
    ({"command": [sys.executable, "-c", "import peer, absent"]}, 1, "No module named 'absent'"),
    ({"command": ["./typo"]}, 2, "t.json:1: .*there is no program .*/typo"),
    ({"command": "python3 bolt.py"}, 2, r"'command' takes a list such as \[python3, bolt.py\], not text"),
    ({"command": []}, 2, "must name a program"),
    ({"files": ["absent"]}, 2, "there is no file or folder .*/absent to ship"),
    ({"files": ["/etc"]}, 2, "takes relative paths"),
    ({"streams": {"default": {"n": "int"}}}, 2, "describes the default stream already"),
    ({"streams": {"more": {"n": "itn"}}}, 2, "unknown type 'itn'"),
    ({"conf": {"topology.tick.tuple.freq.secs": "soon"}}, 2, "takes whole seconds")])
def test_a_mistake_is_named(spate, options, status, message):
    bolt = shell(spate, "bolt", ECHO, fields={"n": "int"})
    bolt["with"].update(options)
    result = spate("run", topology(spate, source=numbers(1), bolt={**bolt, "from": "source"}), status=status)
    assert re.search(message, result.stderr), result.stderr


def test_a_bolt_that_only_ever_crashes_fails_its_task(spate):
    body = """
        for _ in tuples():
            sys.exit(1)
    """
    result = spate("run", with_bolt(spate, numbers(1000), body, retries=0), status=1)
    assert "after 10 restarts in a row, the script exited with status 1" in result.stderr


# ---- On a cluster ----

@pytest.mark.parametrize("isolation", ["process", "container"])
def test_scripts_and_their_files_are_shipped(spate, isolation):
    environment = container_environment(sys.base_prefix) if isolation == "container" else {}
    launcher = f", launcher: [{CONTAINER}]" if environment else ""
    infrastructure = spate.write("infra.yaml", f"node_configs:\n  only: {{offers: {{isolation: {isolation}}}"
                                               f"{launcher}}}\nnodes:\n  w1: {{site: here, cores: 4}}\n")
    cluster = Cluster(spate, flags=("--infra", infrastructure))
    shutil.copy(ROOT / "tests/e2e/components/peer.py", spate.write("job/lib/deep/factor", "3").parents[1])
    spate.write("job/shared/offset", "100")
    spate.write("job/given", "20")
    spate.write("job/main/secret", "not shipped")
    spate.write("job/main/bolt.py", f"#!{sys.base_prefix}/bin/python3 -S\n" + textwrap.dedent("""
        import os, socket, sys
        sys.path.append("../lib")
        from peer import *
        factor, offset, given = (int(open(path).read()) for path in ("../lib/deep/factor", *sys.argv[1:]))
        for id, [n], _ in tuples():
            emit(n * factor + offset + given, os.path.exists("secret"), socket.gethostname() == "spate")
            send("ack", id=id)
    """)).chmod(0o755)
    path = spate.write("job/main/t.yaml", f"""
name: t
params: {{given: none}}
operators:
  source: {{use: generate, with: {{count: 2, fields: {{n: n}}}},
           place: {{require: {{isolation: {isolation}}}}}}}
  bolt:
    use: shell
    from: source
    with:
      command: [./bolt.py, ../shared/offset, "${{given}}"]
      files: [../lib, ../lib/peer.py]
      fields: {{n: int, sees_more: bool, is_contained: bool}}
  out: {{use: write, from: bolt, with: {{path: "-", format: csv}}}}
""")
    cluster.add_workers(1, env=environment)
    wait_until(lambda: cluster.json("workers")[0].get("configs"), "the worker to offer its configuration")
    result = cluster("submit", path, "-D", "given=job/given", "--wait")
    contained = json.dumps(isolation == "container")
    assert result.stdout.splitlines()[1:] == [f"120,false,{contained}", f"123,false,{contained}"]


def test_held_tuples_survive_scaling_and_a_crash(spate, coordinator):
    cluster = coordinator.add_workers(1)
    body = '    send("metrics", name="Starts.Seen"); send("metrics", name="level", params=2.5)' + BATCHING
    cluster("submit", with_bolt(spate, numbers(rate=500), body, place={"key": "n"}, tick="50ms",
                                gauges=["level"]))
    status = cluster.wait_for_status(
        "t", lambda now: now["operators"]["bolt"].get("metrics", {}).get("level"), "metrics")
    assert status["operators"]["bolt"]["metrics"] == {"starts_seen": 1, "level": 2.5}
    for tasks in (3, 2):
        cluster("scale", "t", "bolt", tasks)
    cluster.wait_for_checkpoint("t")
    os.kill(descendants(cluster.workers["w1"].pid)[0], signal.SIGKILL)
    cluster.wait_for_restart("t")
    cluster.wait_for_more_rows("t", "out", 100)
    cluster("stop", "t")
    assert sorted(column(spate)) == list(range(cluster.status("t")["operators"]["source"]["rows_out"]))


def test_a_spout_is_deactivated_while_its_topology_is_paused(spate, coordinator):
    cluster = coordinator.add_workers(1)
    cluster("submit", topology(spate, "1h", source=queue(spate, 2, False), out=sink("source")))
    cluster.wait_for_rows("t", "out", 2)
    cluster("pause", "t")
    wait_until(lambda: sorted(notes(spate)) == ["ack 0", "ack 1", "activate", "deactivate"], "the acks")
    cluster("resume", "t")
    wait_until(lambda: notes(spate)[4:] == ["activate"], "it to be activated")


def test_the_example_runs(spate):
    result = spate("run", ROOT / "conf/multilang/topology.yaml", env={"PYTHONDONTWRITEBYTECODE": "1"})
    page = (ROOT / "docs/shell.md").read_text()
    assert result.stdout == re.search(r"^```text\n(.*?)^```", page, re.MULTILINE | re.DOTALL)[1]
