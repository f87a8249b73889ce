"""The `lua` bolt. tests/engine/sandbox has the language and the sandbox."""
import json
import os
import re
import signal

import pytest

from containers import CONTAINER, container_environment
from support import ROOT, Cluster, descendants, wait_until


def numbers(count=None, **options):
    return {"use": "generate",
            "with": {"fields": {"n": "n"}, **({"count": count} if count else {}), **options}}


def sink(source, name):
    return {"use": "write", "from": source, "with": {"path": f"{name}.jsonl"}}


def topology(spate, source, after=None, **options):
    operators = {"source": source, "bolt": {"use": "lua", "from": "source", "with": options},
                 **(after or {"out": sink("bolt", "out"), "bad": sink("bolt.rejected", "bad")})}
    return spate.write("t.json", json.dumps({"name": "t", "operators": operators}))


def reading(spate, given, fields):
    spate.write("in.jsonl", "".join(json.dumps(row) + "\n" for row in given))
    return {"use": "read", "with": {"path": "in.jsonl", "fields": fields}}


def rows(spate, name="out"):
    return [json.loads(line) for line in spate.read(f"{name}.jsonl").splitlines()]


def reasons(spate):
    return {json.loads(row["raw"])["n"]: row["reason"] for row in rows(spate, "bad")}


def test_the_example_on_lua_runs(spate):
    example = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/lua.md").read_text(), re.DOTALL)[1]
    spate("run", spate.write("t.yaml", example))
    assert rows(spate, "squares") == [{"n": 1, "square": 1}, {"n": 3, "square": 9}]


def test_a_function_returns_a_row_or_a_list_or_nothing(spate):
    spate("run", topology(spate, numbers(3000), fields={"n": "int", "word": "string"}, code="""
        return function(row)
            if row.n % 3 == 1 then return {n = row.n, word = "w" .. row.n, ignored = true} end
            if row.n % 3 == 2 then return {row, {}} end
        end"""))
    assert rows(spate) == [row for n in range(1, 3000, 3) for row in (
        {"n": n, "word": f"w{n}"}, {"n": n + 1, "word": None}, {"n": None, "word": None})]


def test_every_type_reaches_lua_and_comes_back(spate):
    fields = {"i": "int", "f": "float", "b": "bool", "s": "string", "y": "bytes", "t": "time", "j": "json"}
    given = [{"i": 9007199254740993, "f": 3, "b": True, "s": "é\n😀", "y": "a\udcff",
              "t": "2023-11-14T22:13:20.123456789Z", "j": {"a": [None, 1], "b": {}}}, dict.fromkeys(fields)]
    spate("run", topology(spate, reading(spate, given, fields), code=r"""
        return function(row)
            assert(not row.i or math.type(row.f) == "float" and row.y == "a\xff")
            return row
        end"""))
    assert rows(spate) == given


def test_errors_and_limits_reject_their_rows_and_no_others(spate):
    spate.write("f.lua", r"""return function(row)
        if row.n == 5 then error("five") end
        if row.n == 6 then return {{s = "fine"}, {s = "\xff"}} end
        if row.n == 7 then return 7 end
        while row.n == 300 or row.n == 301 do end
        if row.n == 1500 then pcall(string.rep, "x", 1 << 30) end
        if row.n == 1999 then row.s = ("x"):rep(2000) end
        return row
    end""")
    spate("run", topology(spate, numbers(2000), file="f.lua", fields={"n": "int", "s": "string"},
                          cpu_limit="100ms", output_limit="1KiB"))
    misfit = "what the code returned does not fit: "
    assert reasons(spate) == {
        5: "f.lua:2: five", 6: misfit + "field 's' is not UTF-8",
        7: misfit + "7 is not a row, which is a table with names as keys",
        300: "f.lua: passed its CPU limit of 100ms", 301: "f.lua: passed its CPU limit of 100ms",
        1500: "f.lua: passed its memory limit of 256MiB", 1999: "f.lua: passed its output limit of 1KiB"}
    rejected = reasons(spate)
    assert [row["n"] for row in rows(spate)] == [n for n in range(2000) if n not in rejected]


def test_rows_keep_the_event_time_of_their_input(spate):
    given = [{"t": f"2024-01-01T00:0{minute}:00Z"} for minute in (0, 0, 1)]
    counts = {"use": "aggregate", "from": "bolt",
              "with": {"window": {"tumble": "1m"}, "compute": {"rows": "count()"}}}
    source = {**reading(spate, given, {"t": "time"}), "time": {"field": "t"}}
    spate("run", topology(spate, source, fields={"n": "int"}, code="return function() return {{}, {}} end",
                          after={"counts": counts, "out": sink("counts", "out")}))
    assert [(row["window_start"], row["rows"]) for row in rows(spate)] == [
        (given[0]["t"], 4), (given[2]["t"], 2)]


@pytest.mark.parametrize("options, message", [
    ({"file": "f.lua"}, "t.json:1: operator 'bolt': f.lua:2: unexpected symbol near '='"),
    ({"code": "function f() end"}, "code: the code must end with `return function(...) ... end`"),
    ({"file": "missing.lua"}, "missing.lua to ship"),
    ({}, "lua needs either 'code' or 'file'"),
])
def test_check_refuses_bad_lua(spate, options, message):
    spate.write("f.lua", "return function(row)\n  = 1\nend")
    assert message in spate("check", topology(spate, numbers(1), **options), status=2).stderr


def test_lua_neither_takes_nor_makes_sealed_rows(spate):
    code, fields = "return function(row) return row end", {"n": "det(int)"}
    sealed = {"use": "read", "with": {"path": "in.sealed", "fields": fields}}
    assert "`decrypt` them first" in spate("check", topology(spate, sealed, code=code), status=2).stderr
    making = topology(spate, numbers(1), code=code, fields=fields)
    assert "put `encrypt` after it" in spate("check", making, status=2).stderr


def test_a_failure_elsewhere_does_not_wait_for_a_runaway(spate):
    failing = {"use": "lua", "from": "slow", "on_reject": "fail",
               "with": {"code": "return function(row) if row.n > 1 then error('enough') end end"}}
    path = topology(spate, numbers(1), code="return function() while true do end end", cpu_limit="1h",
                    after={"slow": numbers(rate=10), "failing": failing})
    assert "code:1: enough" in spate("run", path, status=1).stderr


def test_a_killed_sandbox_costs_no_row(spate):
    run = spate.start("run", topology(spate, numbers(rate=500), code="return function(row) return row end"))
    run.wait_for(lambda: spate.read("out.jsonl") and len(descendants(run.pid)) == 1,
                 "rows came, and the sandbox that checked the code was gone")
    [child] = descendants(run.pid)
    os.kill(child, signal.SIGKILL)
    run.wait_for(lambda: set(descendants(run.pid)) - {child}, "a new sandbox started")
    run.terminate()
    run.finish()
    seen = [row["n"] for row in rows(spate)]
    assert seen == list(range(len(seen))) and not rows(spate, "bad")


def test_a_file_is_shipped_into_a_container(spate):
    environment = container_environment()
    infrastructure = spate.write("infra.yaml", "node_configs:\n  only: {offers: {isolation: container}, "
                                 f"launcher: [{CONTAINER}]}}\nnodes:\n  w1: {{site: here, cores: 4}}\n")
    cluster = Cluster(spate, flags=("--infra", infrastructure)).add_workers(1, env=environment)
    wait_until(lambda: cluster.json("workers")[0].get("configs"), "the worker to offer its configuration")
    spate.write("f.lua", "return function(row) return {n = row.n * 7} end")
    path = topology(spate, numbers(3), file="f.lua", after={"out": sink("bolt", "out")})
    cluster("submit", path, "--wait")
    assert rows(spate) == [{"n": 0}, {"n": 7}, {"n": 14}]
