"""The examples in conf/ give the right answers. Those of Nexmark are SQLite's, over the generator's rows."""
import csv
import io
import sqlite3
from collections import Counter
from datetime import datetime, timedelta, timezone

import pytest

from support import BUILD, ROOT, Spate

KINDS = ("person", "auction", "bid")
EVENTS = 20_000
SPACING = "4ms"
EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)

# Times are in microseconds.
QUERIES = {
    "q0": "select * from bid",
    "q1": "select auction, bidder, 0.908 * price, date_time, extra from bid",
    "q2": "select auction, price from bid where auction % 123 = 0",
    "q3": """select name, city, state, auction.id from auction join person on seller = person.id
             where category = 10 and state in ('OR', 'ID', 'CA')""",
    "q5": """with step(n) as (values (1), (2), (3), (4), (5)),
             counted as (select (date_time / 2000000 + n) * 2000000 as closes, auction, count(*) as bids
                         from bid, step group by 1, 2)
             select closes, auction, bids
             from (select *, max(bids) over (partition by closes) as most from counted)
             where bids = most""",
    "q7": """select auction, bidder, price, date_time, extra
             from (select *, max(price) over (partition by date_time / 10000000) as highest from bid)
             where price = highest""",
    "q8": """select distinct person.id, name, person.date_time / 10000000 * 10000000 from person join auction
             on seller = person.id and person.date_time / 10000000 = auction.date_time / 10000000""",
    "q11": """with marked as (select *, coalesce(date_time - lag(date_time) over own >= 10000000, 1) as begins
                              from bid window own as (partition by bidder order by date_time)),
              numbered as (select *, sum(begins) over (partition by bidder order by date_time) as session
                           from marked)
              select bidder, min(date_time), max(date_time) + 10000000, count(*) from numbered
              group by bidder, session""",
}


def typed(cell):
    if cell.endswith("Z") and cell[0].isdigit():
        return (datetime.fromisoformat(cell) - EPOCH) // timedelta(microseconds=1)
    if cell.replace(".", "").isdigit():
        return float(cell) if "." in cell else int(cell)
    return cell


def table(text):
    header, *rows = csv.reader(io.StringIO(text))
    return header, [tuple(map(typed, row)) for row in rows]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    spate = Spate(tmp_path_factory.mktemp("site"))
    database = sqlite3.connect(":memory:")
    for kind in KINDS:
        dump = spate.write("dump.yaml", f"""
            operators:
              events: {{use: nexmark, with: {{kind: {kind}, count: {EVENTS}, spacing: {SPACING}}}}}
              out: {{use: write, from: events, with: {{path: "-", format: csv}}}}""")
        header, rows = table(spate("run", dump).stdout)
        database.execute(f"create table {kind} ({', '.join(header)})")
        database.executemany(f"insert into {kind} values ({', '.join('?' * len(header))})", rows)
    yield database
    database.close()


def test_the_events_have_the_benchmarks_proportions_and_skew(site):
    def one(query):
        return site.execute(query).fetchone()[0]

    assert [one(f"select count(*) from {kind}") for kind in KINDS] == [400, 1200, 18400]
    assert one("select avg(auction % 100 = 0) from bid") == pytest.approx(0.5, abs=0.02)
    assert one("select avg(bidder % 100 = 1) from bid") == pytest.approx(0.75, abs=0.02)
    assert one("select avg(seller % 100 = 0) from auction") == pytest.approx(0.75, abs=0.04)
    assert one("select avg(4 * 8 + length(extra)) from bid") == pytest.approx(100, abs=1)
    assert one("select avg(price < 100000) from bid") == pytest.approx(0.5, abs=0.02)
    assert one("select min(expires - date_time) from auction") > 0


@pytest.mark.parametrize("tasks", [1, 3])
@pytest.mark.parametrize("query", sorted(path.stem for path in ROOT.glob("conf/nexmark/*.yaml")))
def test_nexmark_agrees_with_sqlite(spate, site, query, tasks):
    result = spate("run", ROOT / f"conf/nexmark/{query}.yaml", "-D", f"count={EVENTS}",
                   "-D", f"spacing={SPACING}", "-D", f"tasks={tasks}")
    expected = site.execute(QUERIES[query]).fetchall()
    assert len(expected) >= 8
    assert Counter(table(result.stdout)[1]) == Counter(expected)


@pytest.mark.parametrize("query", QUERIES)
def test_nexmark_prints_a_screenful_as_it_is(spate, query):
    assert 5 <= len(table(spate("run", ROOT / f"conf/nexmark/{query}.yaml").stdout)[1]) <= 25


def test_trending_ranks_each_window(spate):
    example = ROOT / "conf/trending.yaml"
    dump = spate.write("dump.yaml", example.read_text().replace("from: shown", "from: mentions"))
    mentions = table(spate("run", dump).stdout)[1]
    expected = []
    for end in range(mentions[0][0] + 10_000_000, mentions[-1][0] + 30_000_001, 10_000_000):
        counts = Counter(topic for at, topic in mentions if end - 30_000_000 <= at < end)
        best = sorted(counts, key=lambda topic: (-counts[topic], topic))[:3]
        expected += [(end, rank, topic, counts[topic]) for rank, topic in enumerate(best, 1)]
    assert table(spate("run", example).stdout)[1] == expected


def test_health_reports_the_two_patients(spate):
    library = [] if BUILD == ROOT / "build" else ["-D", f"library={BUILD}/conf/health/monitor.so"]
    lines = spate("run", ROOT / "conf/health/topology.yaml", *library).stdout.splitlines()
    assert sorted(line.rpartition(",")[0] for line in lines[1:]) == [
        "2024-05-01T08:02:00Z,7,high", "2024-05-01T08:03:00Z,7,normal",
        "2024-05-01T08:05:29Z,13,silent", "2024-05-01T08:06:40Z,13,normal"]
