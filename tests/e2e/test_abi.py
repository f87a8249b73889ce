"""A library that was built against an earlier spate.h keeps working, and the headers suit their compilers."""
import re
import shutil
import subprocess

import pytest

import abi
from support import BUILD, ROOT, SPATE
from topologies import ENDLESS, assert_counts_are_whole

COUNTING = ENDLESS.replace("use: aggregate", "use: ./libmine.so:count").replace(
    "    with: {compute: {seen: count()}}\n", "").replace("rate: 2000", "count: 300")
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror", "-I", ROOT / "include"]


def exported(path, *flags):
    listing = subprocess.check_output(["nm", "--defined-only", *flags, path], text=True)
    return set(re.findall(r"^\w+ [A-Za-z] (\w+)$", listing, re.MULTILINE))


def test_nothing_that_is_listed_has_changed():
    listed, present = set(abi.LISTED.read_text().splitlines()), set(abi.describe())
    assert not listed - present, "this breaks libraries that are built already, unless a descriptor only grew"
    assert not present - listed, "list the additions with: python3 tests/e2e/abi.py"


def test_the_program_and_the_harness_export_the_functions_of_the_headers():
    declared = set(abi.functions(abi.declarations()))
    assert {name for name in exported(SPATE, "-D") if re.match(r"spate_(?!operator_)", name)} == declared
    for_tests = set(re.findall(r"\b(spate_test_\w+)\(", (ROOT / "include/spate_test.h").read_text()))
    in_harness = {name for name in exported(BUILD / "lib/libspate_test.a", "-g") if name[0] != "_"}
    assert in_harness == declared | for_tests


def test_a_library_from_the_first_header_runs_with_its_shorter_descriptor(spate):
    subprocess.run(["cc", "-shared", "-fPIC", "-I", ROOT / "tests/abi/version1", "-o", "libmine.so",
                    ROOT / "tests/abi/version1/count.c"], cwd=spate.folder, check=True)
    assert_counts_are_whole(spate("run", spate.write("t.yaml", COUNTING)).stdout, 300)


@pytest.mark.parametrize("compiler, language, standard", [
    ("cc", "c", "c11"), ("cc", "c", "c17"), ("c++", "c++", "c++11"), ("c++", "c++", "c++20")])
def test_each_header_compiles_by_itself(compiler, language, standard):
    if not shutil.which(compiler):
        pytest.skip(f"there is no {compiler}")
    for header in sorted((ROOT / "include").rglob("*.h")):
        subprocess.run([compiler, f"-std={standard}", *STRICT, "-fsyntax-only", "-x", language, "-"],
                       input=f'#include "{header}"\n', text=True, check=True)


@pytest.mark.skipif(not shutil.which("c++"), reason="there is no c++")
def test_a_bolt_in_cpp_runs(spate):
    subprocess.run(["c++", "-std=c++20", "-shared", "-fPIC", "-I", ROOT / "include", "-o", "libmine.so",
                    "-xc++", ROOT / "tests/abi/version1/count.c"], cwd=spate.folder, check=True)
    assert_counts_are_whole(spate("run", spate.write("t.yaml", COUNTING)).stdout, 300)
