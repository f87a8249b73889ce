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
