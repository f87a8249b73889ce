"""What conf/launchers/container.sh lets a runner see, with a shell in the runner's place."""
import os
import subprocess

import pytest

from containers import CONTAINER, container_environment, namespaces_of


@pytest.fixture
def inside(spate):
    """Runs a script in a container, from the test's folder, and returns all that it prints."""
    spate.write("site/keys/w1.key", "the key")
    spate.write("site/w1/checkpoints/2/other", "another topology's state")
    spate.write("site/w1/shipped-libraries/1/0.so", "library")
    (spate.folder / "site/w1/checkpoints/1").mkdir()

    def run(script, read=(), write=()):
        def lines(*names):
            return "\n".join(f"{spate.folder}/{name}" for name in names)
        environment = {**os.environ, **container_environment(), "LC_ALL": "C",
                       "SPATE_PROGRAM": "/usr/bin/env",
                       "SPATE_READ_PATHS": lines(*read), "SPATE_WRITE_PATHS": lines(*write),
                       "SPATE_PRIVATE_PATHS": lines("site/keys/w1.key", "site/w1"),
                       "SPATE_LIBRARY_FOLDER": lines("site/w1/shipped-libraries/1"),
                       "SPATE_COPY_FOLDER": lines("site/w1/checkpoints/1")}
        return subprocess.run([CONTAINER, "env", "-C", spate.folder, "sh", "-c", script], env=environment,
                              text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout
    return run


def test_a_container_has_its_own_namespaces_and_no_privileges(inside):
    theirs = inside("for kind in pid ipc uts mnt; do readlink /proc/self/ns/$kind; done").split()
    assert len(theirs) == 4 and not set(theirs) & set(namespaces_of("self").values())
    assert inside("grep CapEff /proc/self/status") == "CapEff:\t0000000000000000\n"
    assert inside("for path in / /usr /etc /tmp; do test -w $path && echo $path; done") == "/tmp\n"


def test_a_container_sees_only_the_declared_paths(spate, inside):
    for name in ("data/in put.csv", "data/other.csv", "out/read.csv", "elsewhere/linked.csv", "conf/x"):
        spate.write(name, f"{name}\n")
    (spate.folder / "out/link.csv").symlink_to(spate.folder / "elsewhere/linked.csv")
    paths = {"read": ["conf/../data/in put.csv", "out/read.csv", "out/link.csv"], "write": ["out"]}
    assert inside("find . -type f | sort", **paths).splitlines() == [
        "./data/in put.csv", "./elsewhere/linked.csv", "./out/read.csv", "./site/w1/shipped-libraries/1/0.so"]
    assert inside("cat conf/../data/in* out/link.csv", **paths) == "data/in put.csv\nelsewhere/linked.csv\n"
    refusals = inside("echo new | tee data/in* out/read.csv out/new.csv site/w1/checkpoints/1/copy", **paths)
    assert refusals.count("Read-only file system") == 2
    assert spate.read("out/new.csv") == spate.read("site/w1/checkpoints/1/copy") == "new\n"


@pytest.mark.parametrize("use", ["read", "write"])
@pytest.mark.parametrize("folder", ["site", "alias"])
def test_a_declared_folder_never_shows_the_workers_key_or_state(spate, inside, use, folder):
    (spate.folder / "alias").symlink_to("site")
    spate.write("site/rows.csv", "rows\n")
    script = f"for at in {folder} site; do cat $at/*.csv $at/keys/* $at/w1/*/2/*; done; mv site/keys site/x"
    seen = inside(script, **{use: [folder]})
    assert seen.count("rows\n") == 2 and "the key" not in seen and "topology's state" not in seen
    assert spate.read("site/keys/w1.key") == "the key"


def test_a_topology_that_declares_the_key_is_refused(inside):
    assert inside("cat site/keys/*", read=["site/keys/w1.key"]).endswith("w1.key is private to the worker\n")
