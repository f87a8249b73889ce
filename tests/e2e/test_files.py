"""The read spout and the write bolt."""
import csv
import fcntl
import gzip
import json
import os
import re
import resource
import subprocess
import time
from pathlib import Path

import pytest


def copying(read, write=None):
    """From `read` to `write`. Rejected rows go to bad.jsonl."""
    return json.dumps({"name": "copy", "operators": {
        "rows": {"use": "read", "with": read},
        "out": {"use": "write", "from": "rows", "with": write or {"path": "-", "format": "jsonl"}},
        "bad": {"use": "write", "from": "rows.rejected", "with": {"path": "bad.jsonl"}}}})


def copy(spate, read, write=None, **options):
    return spate("run", spate.write("t.yaml", copying(read, write)), **options)


def objects(text):
    return [json.loads(line) for line in text.split("\n") if line]


def rejected(spate):
    return objects((spate.folder / "bad.jsonl").read_text())


def public_data(name):
    if not os.environ.get("SPATE_TEST_DATA"):
        pytest.skip("SPATE_TEST_DATA is not set")
    return Path(os.environ["SPATE_TEST_DATA"]) / name


def test_csv_spectrum(spate):
    samples = sorted(public_data("csv-spectrum").glob("*.csv"))
    assert samples
    for sample in samples:
        expected = json.loads(sample.with_suffix(".json").read_text())
        if sample.stem.endswith("_crlf"):  # a checkout may have converted the line ends
            sample = spate.write(sample.name, re.sub(rb"\r?\n", b"\r\n", sample.read_bytes()))
        read = {"path": str(sample), "fields": dict.fromkeys(expected[0], "string")}
        assert objects(copy(spate, read).stdout) == expected, sample.name


def test_nab_taxi_counts(spate):
    sample = public_data("nab/nyc_taxi.csv")
    expected = [{"timestamp": row["timestamp"].replace(" ", "T") + "Z", "value": int(row["value"])}
                for row in csv.DictReader(sample.read_text().splitlines())]
    read = {"path": str(sample), "fields": {"timestamp": "time", "value": "int"}}
    assert objects(copy(spate, read).stdout) == expected


def test_rejected_rows_keep_their_bytes_and_place(spate):
    path = spate.write("in.jsonl", b'{"v":1}\n{"v":12x\n\xff\n{"v":2}\n')
    assert objects(copy(spate, {"path": "in.jsonl", "fields": {"v": "int"}}).stdout) == [{"v": 1}, {"v": 2}]
    first, second = rejected(spate)
    assert (first["position"], first["raw"]) == (f"{path}:2", '{"v":12x')
    assert "field 'v': '12x'" in first["reason"]
    assert (second["position"], second["raw"].encode(errors="surrogateescape")) == (f"{path}:3", b"\xff")


def test_a_tsv_file_is_divided_at_tabs_and_may_have_no_quoting(spate):
    spate.write("in.tsv", 'title\n"Heroes", live\n')
    result = copy(spate, {"path": "in.tsv", "fields": {"title": "string"}, "quotes": "none"})
    assert objects(result.stdout) == [{"title": '"Heroes", live'}]


def test_json_that_is_not_json_lines_fails(spate):
    spate.write("in.json", '[\n{"v": 1},\n{"v": 2}\n]\n')
    result = copy(spate, {"path": "in.json", "fields": {"v": "int"}}, status=1)
    assert result.stdout == "" and "in.json: it is JSON spread over many lines" in result.stderr


def test_every_digit_is_kept(spate):
    spate.write("in.jsonl", '{"k":9007199254740992}\n{"k":9007199254740993,"t":1700000000123456789}\n')
    result = copy(spate, {"path": "in.jsonl", "fields": {"k": "int", "t": "time"}}, {"path": "-"})
    assert result.stdout == "k,t\n9007199254740992,\n9007199254740993,2023-11-14T22:13:20.123456789Z\n"
    grouping = json.loads(copying({"path": "in.jsonl", "fields": {"k": "int"}}))
    grouping["operators"]["out"]["from"] = "counts"
    grouping["operators"]["counts"] = {"use": "aggregate", "from": "rows", "key": ["k"],
                                       "with": {"compute": {"n": "count()"}}}
    assert objects(spate("run", spate.write("t.yaml", json.dumps(grouping))).stdout) == [
        {"k": 9007199254740992, "n": 1}, {"k": 9007199254740993, "n": 1}]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows(spate, encoding):
    spate.write("in.csv", '"ts","v"\r\n2020-01-01T01:00:00+01:00,5\r\n'.encode(encoding))
    result = copy(spate, {"path": "in.csv", "fields": {"ts": "time", "v": "int"}})
    assert objects(result.stdout) == [{"ts": "2020-01-01T00:00:00Z", "v": 5}]
    result = copy(spate, {"path": "in.csv", "fields": {"ts": "time", "w": "int"}}, status=1)
    assert "in.csv: no column is named 'w'; the columns found in line 1 are 'ts', 'v'" in result.stderr


def test_the_options_that_rejections_name_settle_them(spate):
    spate.write("in.csv", "day;price;shop\n03/04/2024;1,234;café\n".encode("cp1252"))
    read = {"path": "in.csv", "fields": {"day": "time", "price": "float", "shop": "string"}}
    for option, value in [("time_format", "dmy"), ("decimal", "comma"), ("encoding", "windows-1252")]:
        assert copy(spate, read).stdout == ""
        assert f"`{option}" in rejected(spate)[0]["reason"]
        read[option] = value
    rows = objects(copy(spate, read).stdout)
    assert rows == [{"day": "2024-04-03T00:00:00Z", "price": 1.234, "shop": "café"}]


def test_text_is_repaired_or_kept_byte_for_byte(spate):
    content = b"\xef\xbb\xbfone\r\n\xff\n\x00\xfe\n"
    spate.write("in.txt", content)
    result = copy(spate, {"path": "in.txt"}, {"path": "out.txt"})
    assert (spate.folder / "out.txt").read_bytes() == "one\n\ufffd\n\0\ufffd\n".encode()
    assert result.stderr.count("U+FFFD") == 1
    copy(spate, {"path": "in.txt", "fields": {"line": "bytes"}}, {"path": "out.txt"})
    assert (spate.folder / "out.txt").read_bytes() == content


def test_the_files_of_a_pattern_are_read_in_name_order(spate):
    for number in reversed(range(300)):
        spate.write(f"in [old]/{number:03}.csv", f"n,x\n{number},0" if number % 2 else f"x;n\n0;{number}\n")
    spate.write("in [old]/empty.csv", "")
    (spate.folder / "in [old]/folder.csv").mkdir()
    result = copy(spate, {"path": "in [old]/*.csv", "fields": {"n": "int"}})
    assert objects(result.stdout) == [{"n": number} for number in range(300)]


def test_rows_pass_through_fifos_as_they_arrive(spate):
    for name in ("in.csv", "out.csv"):
        os.mkfifo(spate.folder / name)
    topology = copying({"path": "in.csv", "fields": {"n": "int"}}, {"path": "out.csv"})
    process = spate.start("run", spate.write("t.yaml", topology))
    with open(os.open(spate.folder / "out.csv", os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as output:
        received = bytearray()

        def has_received(text):
            received.extend(output.read() or b"")
            return received == text
        with open(os.open(spate.folder / "in.csv", os.O_RDWR), "wb", buffering=0) as pipe:
            pipe.write(b"n\n1\n2")
            process.wait_for(lambda: has_received(b"n\n1\n"), "the whole line")
            pipe.write(b"3")
        process.finish()
        assert has_received(b"n\n1\n23\n")


def test_rate_holds_rows_back(spate):
    spate.write("in.txt", "x\n" * 101)
    start = time.monotonic()
    assert len(objects(copy(spate, {"path": "in.txt", "rate": 200}).stdout)) == 101
    assert time.monotonic() - start >= 0.5


def test_files_move_between_tasks_in_mid_read(cluster):
    spate, files, rows = cluster.spate, 6, 20000
    for file in range(files):
        text = "Title\nid;note\n" + "".join(f'{file * rows + row};"a\nb"\n' for row in range(rows))
        spate.write(f"in/{file}.csv", text.encode("utf-16" if file % 2 else "utf-8-sig"))
    read = {"path": "in/*.csv", "fields": {"id": "int"}, "rate": 6000}
    cluster.submit(copying(read, {"path": "out/"}))
    for step, tasks in enumerate([6, 2, 1, 6]):
        cluster.wait_for_rows("copy", "out", 1000 * (step + 1))
        cluster("scale", "copy", "rows", tasks)
    cluster("wait", "copy")
    assert cluster.status("copy")["restarts"] == 0
    parts = [part.read_text().split() for part in (spate.folder / "out").iterdir()]
    assert sorted(int(line) for part in parts for line in part[1:]) == list(range(files * rows))
    assert rejected(spate) == []


def test_gzip_is_known_by_its_content(spate):
    content = gzip.compress(b"n\n1\n2") + gzip.compress(b"3\n")
    for name in ("in.csv.gz", "in.csv"):
        spate.write(name, content)
        assert copy(spate, {"path": name, "fields": {"n": "int"}}, {"path": "-"}).stdout == "n\n1\n23\n"
    with (spate.folder / "in.csv").open() as file:
        assert copy(spate, {"path": "-"}, {"path": "-"}, input=None, stdin=file).stdout == "line\nn\n1\n23\n"
    spate.write("in.txt.gz", content[:-3])
    result = copy(spate, {"path": "in.txt.gz"}, status=1)
    assert "in.txt.gz: it is cut short" in result.stderr and "23" not in result.stdout


@pytest.mark.parametrize("tool, extension", [("gzip", "gz"), ("zstd", "zst")])
def test_compression_agrees_with_the_usual_tools(spate, tool, extension):
    def unpack(*paths):
        return subprocess.check_output([tool, "-dc", *paths], cwd=spate.folder, text=True)
    text = "n\tv\n" + "".join(f"{number}\tsome text\n" for number in range(100000))
    subprocess.run([tool, "-k", spate.write("in.tsv", text)], check=True)
    read = {"path": f"in.tsv.{extension}", "fields": {"n": "int", "v": "string"}}
    copy(spate, read, {"path": f"out.tsv.{extension}"})
    assert unpack(f"out.tsv.{extension}") == text
    copy(spate, read, {"path": "out/", "format": "text", "compression": tool})
    assert "n\tv\n" + unpack(*sorted(spate.folder.glob(f"out/*.txt.{extension}"))) == text
    copy(spate, {"path": "-"}, {"path": f"empty.jsonl.{extension}"})
    assert unpack(f"empty.jsonl.{extension}") == ""


@pytest.mark.parametrize("read, write, message", [
    ({"path": "in.csv"}, None, "`fields: {zone: string"),
    ({"path": "-", "fields": {"n": "int"}}, None, "set `format: csv` or `format: jsonl`"),
    ({"path": "-", "delimiter": ";"}, None, "`delimiter` does not apply to the format text"),
    ({"path": "in.csv", "fields": {"n": "int"}, "delimiter": "::"}, None, "not '::'"),
    ({"path": "-", "encoding": "klingon"}, None, "unknown encoding 'klingon'"),
    ({"path": "-"}, {"path": "out.csv.xz"}, "compressed only as .gz or .zst"),
    ({"path": "-"}, {"path": "out.gz", "compression": "zstd"}, "stands for gzip"),
    ({"path": "-"}, {"path": "-", "compression": "gzip"}, "standard output is not compressed"),
    ({"path": "in.csv", "format": "text"}, {"path": "in.csv"}, "both read and overwritten"),
    ({"path": "*.csv", "format": "text"}, {"path": "out.csv"}, "both read and overwritten"),
    ({"path": "[old]/*.csv", "format": "text"}, {"path": "[old]/out.csv"}, "both read and overwritten"),
])
def test_bad_options_are_refused_before_anything_runs(spate, read, write, message):
    path = spate.write("in.csv", "n\n1\n")
    assert message in copy(spate, read, write, status=2).stderr
    assert path.read_text() == "n\n1\n"


@pytest.mark.parametrize("read, write", [
    ("data [old]/in.txt", "link/in.txt"), ("link/*.txt", "link/../data [old]/in.txt"),
    ("data [old]/*.txt", "data [old]/new.txt")])
def test_an_input_is_not_overwritten_under_another_name(spate, read, write):
    path = spate.write("data [old]/in.txt", "kept\n")
    (spate.folder / "link").symlink_to(path.parent)
    assert "both read and overwritten" in copy(spate, {"path": read}, {"path": write}, status=2).stderr
    assert path.read_text() == "kept\n"


def test_a_file_starts_afresh_with_its_header_even_without_rows(spate):
    path = spate.write("out.tsv", "from an earlier run\n" * 10)
    copy(spate, {"path": "-", "format": "jsonl", "fields": {"a": "int", "b": "int"}}, {"path": "out.tsv"})
    assert path.read_text() == "a\tb\n"


def test_a_locked_file_is_left_alone(spate):
    path = spate.write("out.csv", "in use\n")
    with path.open() as holder:
        fcntl.flock(holder, fcntl.LOCK_EX)
        assert "out.csv is locked" in copy(spate, {"path": "-"}, {"path": "out.csv"}, status=1).stderr
    assert path.read_text() == "in use\n"


def test_runs_add_parts_to_a_folder(spate):
    for text in "abc":
        copy(spate, {"path": "-"}, {"path": "out/"}, input=text)
    parts = list((spate.folder / "out").iterdir())
    assert all(re.fullmatch(r"part-\d{8}T\d{6}Z(-\d+){4}-[0-9a-f]{16}\.csv", part.name) for part in parts)
    assert sorted(part.read_text() for part in parts) == ["line\na\n", "line\nb\n", "line\nc\n"]


def test_a_full_disk_fails_the_task(spate):
    result = copy(spate, {"path": "-"}, {"path": "/dev/full"}, input="a\n", status=1)
    assert "cannot write /dev/full: No space left on device" in result.stderr


def test_a_failed_write_leaves_whole_lines(spate):
    line, limit = "x" * 98 + "\n", 1 << 20
    spate.write("in.txt", line * 30000)
    result = copy(spate, {"path": "in.txt"}, {"path": "out.txt"}, status=1,
                  preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    assert "out.txt: File too large" in result.stderr
    written = (spate.folder / "out.txt").read_text()
    assert written and written == line * (len(written) // len(line))


def test_formulas_can_be_escaped(spate):
    cells = ["=1+1", " @A1", "\t-2", "\uff1dA1", "a;=b", 'say "+"']
    spate.write("in.jsonl", "".join(json.dumps({"=s": cell, "n": -1}) + "\n" for cell in cells))
    read = {"path": "in.jsonl", "fields": {"=s": "string", "n": "int"}}
    assert copy(spate, read, {"path": "-", "escape_formulas": True}).stdout.splitlines() == [
        '"\'=s","n"', '"\'=1+1",-1', '"\' @A1",-1', '"\'\t-2",-1', '"\'\uff1dA1",-1', '"a;=b",-1',
        '"say ""+""",-1']
    assert copy(spate, read, {"path": "-"}).stdout.splitlines()[1] == "=1+1,-1"


def test_blank_rows_of_a_spreadsheet_are_no_rows(spate):
    spate.write("in.csv", "a;b\n1;x\n;\n\n2;\n;\n")
    read = {"path": "in.csv", "fields": {"a": "int", "b": "string"}}
    result = copy(spate, read)
    assert objects(result.stdout) == [{"a": 1, "b": "x"}, {"a": 2, "b": None}]
    assert result.stderr.count("`skip_empty: false`") == 1
    assert len(objects(copy(spate, {**read, "skip_empty": False}).stdout)) == 4
