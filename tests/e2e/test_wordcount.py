"""A word count of Debian's dict-gcide on three workers, against coreutils."""
import csv
import gzip
import os
import subprocess
from collections import Counter

import pytest

from support import ROOT

DICTIONARY = "/usr/share/dictd/gcide.dict.dz"


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    path = tmp_path_factory.mktemp("gcide") / "gcide.txt"
    with gzip.open(DICTIONARY) as packed:
        path.write_bytes(packed.read())
    yield path
    path.unlink()


@pytest.fixture(scope="module")
def coreutils_counts(text):
    with text.open("rb") as words:
        output = subprocess.run("tr -s '[:space:]' '\\n' | sort | uniq -c", shell=True, stdin=words,
                                check=True, stdout=subprocess.PIPE, env={**os.environ, "LC_ALL": "C"}).stdout
    return {fields[1]: int(fields[0]) for fields in map(bytes.split, output.splitlines()) if len(fields) == 2}


def count_words(cluster, text, options):
    """Runs conf/wordcount.yaml with these options for `read`, and returns its counts by the words' bytes."""
    topology = (ROOT / "conf/wordcount.yaml").read_text()
    assert "format: text" in topology
    topology = topology.replace("format: text", options).replace("parallelism: 2", "parallelism: 3")
    result = cluster.submit(topology, "--wait", "-D", f"input={text}", encoding="latin-1")

    operators = cluster.status("wordcount")["operators"]
    assert {task["worker"] for task in operators["counts"]["tasks"]} == {"w1", "w2", "w3"}
    assert operators["lines"]["rows_out"] == len(text.read_bytes().splitlines())
    assert sum(entry["rejected"] for entry in operators.values()) == 0

    header, *rows = csv.reader(result.stdout.rstrip("\n").split("\n"))
    assert header == ["word", "n"]
    counts = {word.encode("latin-1"): int(count) for word, count in rows}
    assert len(counts) == len(rows)
    return counts


def differences(found, expected):
    """A few of them, because pytest would take minutes to compare the whole dictionaries."""
    return sorted(found.items() ^ expected.items())[:10]


def test_lines_read_as_bytes_give_exactly_the_same_words(cluster, text, coreutils_counts):
    counts = count_words(cluster, text, "format: text, fields: {line: bytes}")
    assert differences(counts, coreutils_counts) == []


def test_lines_read_as_text_differ_only_by_replacement_characters(cluster, text, coreutils_counts):
    expected = Counter()
    for word, count in coreutils_counts.items():
        expected[word.decode(errors="replace").encode()] += count
    assert expected.keys() != coreutils_counts.keys(), "the dictionary no longer has bytes that are not UTF-8"
    assert differences(count_words(cluster, text, "format: text"), expected) == []
