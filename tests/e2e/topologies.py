"""Small topologies that several tests use."""

# Writes 0 to 999 as CSV.
NUMBERS = """\
name: numbers
params: {count: 1000, out: "-"}
operators:
  source:
    use: generate
    with: {count: "${count}", fields: {id: n}}
  out:
    use: write
    from: source
    with: {path: "${out}", format: csv}
"""

# Runs until it is stopped, as three chains.
ENDLESS = """\
name: endless
params: {out: "-"}
operators:
  source:
    use: generate
    with: {rate: 2000, fields: {id: n, bucket: n % 10}}
  counts:
    use: aggregate
    from: source
    key: [bucket]
    with: {compute: {seen: count()}}
  out:
    use: write
    from: counts
    parallelism: 1
    with: {path: "${out}", format: csv}
"""

# Sums the good rows of BAD_ROWS, which come to 3.
SUM = """\
name: sum
operators:
  values:
    use: read
    with: {path: values.jsonl, fields: {v: int}}
  total:
    use: aggregate
    from: values
    with: {compute: {total: sum(v)}, emit: end}
  out:
    use: write
    from: total
    with: {path: "-", format: csv}
"""
SUM_OR_FAIL = SUM.replace("    use: read\n", "    use: read\n    on_reject: fail\n")
BAD_ROWS = b'{"v":1}\n{"v":12x\n\xff\n{"v":2}\n'


def numbers_csv(count):
    return "id\n" + "".join(f"{number}\n" for number in range(count))


def assert_counts_are_whole(text, rows):
    """Checks the output of ENDLESS after its source has emitted `rows` rows."""
    header, *lines = text.splitlines()
    assert header == "bucket,seen"
    assert sorted(lines) == sorted(f"{n % 10},{n // 10 + 1}" for n in range(rows))


# Runs until it is stopped, as three chains. Each row shows its key's state, so a row that was lost or counted
# twice spoils all the later ones of its key.
TALLY = """\
name: tally
params: {out: tally.csv, every: 100ms, tasks: 1}
checkpoint: ${every}
operators:
  source:
    use: generate
    with: {rate: 2000, fields: {id: n, bucket: n % 101}}
  counts:
    use: aggregate
    from: source
    key: [bucket]
    parallelism: ${tasks}
    with: {compute: {seen: count(), latest: last(id)}}
  out:
    use: write
    from: counts
    parallelism: 1
    with: {path: "${out}", format: csv}
"""
TALLY_KEYS = 101


def tallied_ids(text):
    """The source's rows that the output of TALLY stems from, in its order. Each must have the right count."""
    rows = [tuple(map(int, line.split(","))) for line in text.splitlines() if line != "bucket,seen,latest"]
    assert [row for row in rows if row[:2] != (row[2] % TALLY_KEYS, row[2] // TALLY_KEYS + 1)] == []
    return [row[2] for row in rows]


def rows_emitted(status):
    """By the source of a topology that was stopped. One that began at a savepoint counts from there."""
    assert status["state"] == "stopped"
    return status["operators"]["source"]["rows_out"]


def assert_tallied_once(text, end, first=0):
    """The output of TALLY has each row from `first` up to `end`, once and in its key's order."""
    assert text.startswith("bucket,seen,latest\n") and text.count("bucket") == 1
    assert first < end
    assert sorted(tallied_ids(text), key=lambda n: n % TALLY_KEYS) == \
        sorted(range(first, end), key=lambda n: n % TALLY_KEYS)
