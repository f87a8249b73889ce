"""`spate infer`. What it prints is pasted into a topology, which must then read the file."""
import gzip
import textwrap

import pytest
from test_files import objects


def read_as_inferred(spate, path, *flags):
    options = textwrap.indent(spate("infer", path, *flags).stdout, " " * 6)
    topology = ("operators:\n  out: {use: write, from: rows, with: {path: '-', format: jsonl}}\n"
                "  rows:\n    use: read\n    on_reject: fail\n    with:\n" + options)
    return objects(spate("run", spate.write("t.yaml", topology)).stdout)


@pytest.mark.parametrize("content, flags, first_row", [
    ("id,at,fare,ok,zone\n1,2024-04-03 13:05,5,yes,SoHo\n2,2024-04-04,5.5,no,\n", [],
     {"id": 1, "at": "2024-04-03T13:05:00Z", "fare": 5.0, "ok": True, "zone": "SoHo"}),
    ("Sales;;\r\n;;\r\nSold At;Postcode;Price\r\n03/04/2024;01234;1.234\r\n25/04/2024;80331;2,5\r\n", [],
     {"sold_at": "2024-04-03T00:00:00Z", "Postcode": "01234", "Price": 1234.0}),
    ('a,b\n03/04/2024,"1,234"\n03/25/2024,0.5\n', [], {"a": "2024-03-04T00:00:00Z", "b": 1234.0}),
    ("1\t2024-01-01\n2\t2024-01-02\n", [], {"column_1": 1, "column_2": "2024-01-01T00:00:00Z"}),
    ("land,2023\nfr,5\n", ["--header", "yes"], {"land": "fr", "2023": 5}),
    ("v\n1,5\n2,25\n", [], {"v": 1.5}),
    ("v,w\nNA,1\n2,NA\n", [], {"v": None, "w": 1}),
    ("ts,phone,id\n1700000000,1700000000,12345678901234567890123\n", [],
     {"ts": "2023-11-14T22:13:20Z", "phone": 1700000000, "id": "12345678901234567890123"}),
    (',"Fare ($): #1",null,A b,a_b\n0,1,2,3,4\n', [], {"Fare ($): #1": 1, "null": 2, "A b": 3, "a_b": 4}),
    ("day;price\n03/04/2024;1,234\n", ["--decimal", "comma", "--time-format", "mdy"],
     {"day": "2024-03-04T00:00:00Z", "price": 1.234}),
    ("caf\xe9,n\n\xe9,1\n".encode("cp1252"), ["--encoding", "windows-1252"], {"café": "é", "n": 1}),
    ("a,b\n1,x\n".encode("utf-16"), [], {"a": 1, "b": "x"})])
def test_csv(spate, content, flags, first_row):
    spate.write("in.csv", content)
    assert read_as_inferred(spate, "in.csv", *flags)[0] == first_row


def test_json_lines_are_known_by_their_content(spate):
    lines = ('{"n":1,"s":"12","at":"2024-01-01T00:00:00Z","tags":[1],"x":null}\n'
             '{"n":1.5,"s":"7","ok":true,"tags":"none","x":3}\n')
    spate.write("${in}.log.gz", gzip.compress(lines.encode()))
    assert spate.json("infer", "${in}.log.gz")["with"]["fields"] == {
        "n": "float", "s": "string", "at": "time", "tags": "json", "x": "int", "ok": "bool"}
    assert [row["tags"] for row in read_as_inferred(spate, "${in}.log.gz")] == [[1], "none"]


def test_prose_is_text(spate):
    assert spate.json("infer", "-", input="Well, yes.\nNo.\nPerhaps.\n")["with"] == {"path": "-"}


def test_what_is_ambiguous_stays_text_and_the_flag_is_named(spate):
    spate.write("in.csv", "day;price\n03/04/2024;1,234\n1;2;3\n04/04/2024;5\n")
    result = spate.json("infer", "in.csv")
    assert result["with"]["fields"] == {"day": "string", "price": "string"} and result["rows"] == 2
    dates, numbers, rejection = result["notes"]
    assert "'day'" in dates and "--time-format" in dates and "'price'" in numbers and "--decimal" in numbers
    assert rejection.startswith("line 3 would be rejected: the row has 3 values")


@pytest.mark.parametrize("name, content, flags, message", [
    ("in.csv", "", [], "in.csv: it has no columns"),
    ("in.json", '[\n{"v": 1}\n]\n', [], "JSON spread over many lines"),
    ("in.json", '[{"v": 1}]\n', [], "turns an array into JSON Lines"),
    ("in.xlsx", "PK\3\4", [], "spreadsheet"),
    ("in.csv", "a\n", ["--decimal", "dot"], "--decimal must be one of auto|point|comma, not 'dot'")])
def test_refusals(spate, name, content, flags, message):
    spate.write(name, content)
    assert message in spate("infer", name, *flags, status=2).stderr
