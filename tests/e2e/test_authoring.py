"""From `spate new` to a running operator, with a checkout's build and with an installed Spate."""
import collections
import os
import re
import subprocess

import pytest

import support
from support import BUILD, ROOT, Cluster


def run(spate, *words, status=0):
    environment = {name: value for name, value in spate.environment.items()
                   if name not in ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "PKG_CONFIG_PATH")}
    result = subprocess.run(words, cwd=spate.folder, env=environment, text=True, stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT)
    assert result.returncode == status, result.stdout
    return result.stdout


def make_spate(spate, *words):
    """`-o all` keeps it from building anything while other tests run."""
    run(spate, "make", "-C", ROOT, "-o", "all", f"BUILD={BUILD}", *words)


def assert_counts_have_no_gaps(csv, rows):
    seen = collections.defaultdict(list)
    for word, count in re.findall(r"^(\w+),(\d+)$", csv, re.MULTILINE):
        seen[word].append(int(count))
    assert sum(map(len, seen.values())) == rows
    assert all(sorted(counts) == list(range(1, len(counts) + 1)) for counts in seen.values())
    return seen


def test_an_installed_spate_starts_a_bolt_whose_state_survives_rescaling(spate, monkeypatch):
    prefix = spate.folder / "my tools"
    make_spate(spate, "install", f"PREFIX={prefix}")
    monkeypatch.setattr(support, "SPATE", prefix / "bin/spate")
    spate("new", "bolt", "x")
    assert str(ROOT) not in run(spate, "make", "-C", "x") + spate.read("x/Makefile")
    assert "All tests passed" in run(spate, "make", "-C", "x", "test")

    cluster = Cluster(spate).add_workers(2)
    assert_counts_have_no_gaps(cluster("submit", "x/topology.yaml", "--wait").stdout, 10)

    cluster("submit", "x/topology.yaml", "-D", "count=100000000")
    for tasks in (3, 2):
        cluster.wait_for_more_rows("x", "out")
        cluster("scale", "x", "counts", tasks)
    cluster.wait_for_more_rows("x", "out")
    operators = cluster.json("stop", "x")["operators"]
    seen = assert_counts_have_no_gaps(cluster("logs", "x", "--rows").stdout, operators["words"]["rows_out"])
    assert operators["counts"]["metrics"] == {"words": len(seen)}
    assert re.search(rf"^counts +words +{len(seen)}$", cluster("status", "x").stdout, re.MULTILINE)


def test_installing_stays_within_destdir_and_uninstalling_leaves_no_file(spate):
    places = [f"DESTDIR={spate.folder / 'stage'}", f"PREFIX={spate.folder / 'prefix'}"]
    staged = spate.folder / "stage" / (spate.folder / "prefix").relative_to("/")
    make_spate(spate, "install", *places)
    assert not (spate.folder / "prefix").exists()
    assert os.access(staged / "bin/spate", os.X_OK)
    version = run(spate, "pkg-config", "--modversion", staged / "lib/pkgconfig/spate.pc")
    assert f"spate {version}" == spate("--version").stdout
    make_spate(spate, "uninstall", *places)
    assert [path for path in staged.rglob("*") if path.is_file()] == []


@pytest.mark.parametrize("kind, name", [("bolt", "count"), ("spout", "test"), ("spout", "null")])
def test_a_new_operator_builds_passes_its_test_and_runs(spate, kind, name):
    spate("new", kind, name)
    assert "All tests passed" in run(spate, "make", "-C", name, "all", "test", "CFLAGS=-Wall -Wextra -Werror")
    assert len(spate("run", f"{name}/topology.yaml").stdout.splitlines()) == 11


def test_the_test_of_a_broken_operator_fails_and_says_where(spate):
    spate("new", "bolt", "x")
    spate.write("x/x.c", spate.read("x/x.c").replace("OUT_SEEN, state->seen", "OUT_SEEN, 1"))
    assert re.search(r'x_test.c:\d+: expected {word: ebb, seen: 2}, but got {"word":"ebb","seen":1}',
                     run(spate, "make", "-C", "x", "test", status=2))


@pytest.mark.parametrize("name", ["", "my-bolt", "9lives", "a/b", "..", "é", "a b", "x" * 65])
def test_an_odd_name_is_refused(spate, name):
    assert "cannot name an operator" in spate("new", "bolt", name, status=2).stderr
    assert [path.name for path in spate.folder.iterdir()] == ["home"]


def test_an_existing_folder_and_an_unknown_kind_are_refused(spate):
    spate.write("x/x.c", "mine")
    assert "'x' exists already" in spate("new", "bolt", "x", status=2).stderr
    assert spate.read("x/x.c") == "mine"
    assert "not 'sink'" in spate("new", "sink", "y", status=2).stderr


def test_the_code_of_the_guide_compiles_and_passes_its_tests(spate):
    guide = (ROOT / "docs/writing-operators.md").read_text()
    blocks = re.findall(r"^```c\n(.*?)^```", guide, re.MULTILINE | re.DOTALL)
    sources = [spate.write(re.match(r"/\* (\w+\.c) \*/", block)[1], block) for block in blocks]
    flags = run(spate, "pkg-config", "--cflags", "--libs", BUILD / "lib/pkgconfig/spate-test.pc").split()
    run(spate, "cc", "-std=c11", "-Wall", "-Wextra", "-Werror", "-o", "guide", *sources, *flags)
    run(spate, "./guide")

    run(spate, "cc", "-shared", "-fPIC", "-I", ROOT / "include", "-o", "libcount.so", "count.c")
    spate.write("words.txt", "ebb\nflow\nebb\n")
    topology = spate.write("t.yaml", re.search(r"^```yaml\n(.*?)^```", guide, re.MULTILINE | re.DOTALL)[1])
    assert spate("run", topology).stdout == "word,n\nebb,1\nflow,1\nebb,2\n"


def test_a_library_that_emits_bad_text_fails_with_a_message(spate):
    spate("new", "bolt", "x")
    spate.write("x/x.c", spate.read("x/x.c").replace("spate_get_string(in, IN_WORD)", r'spate_text("\xff")'))
    run(spate, "make", "-C", "x")
    assert "'word' that it emitted is not valid UTF-8" in spate("run", "x/topology.yaml", status=1).stderr
