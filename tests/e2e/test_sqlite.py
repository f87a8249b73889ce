"""sqlite-write."""
import pytest

from databases import (ENDLESS, SinkCases, Sqlite, assert_each_once, numbers_into, run, start,
                       wait_for_more, write_every_type)


@pytest.fixture
def database(spate):
    return Sqlite(spate.folder / "out.db")


class TestSqlite(SinkCases):
    pass


def test_every_type_and_null_is_stored(spate, database):
    write_every_type(spate, database)
    assert database.query("SELECT * FROM t") == [
        (-2**63, 0.1, 1, "nä世", "1969-12-31T23:59:59.999999999Z", r'[1,"\\u0000"]', "nä世".encode()),
        (1, -1e308, 0, "", "2024-05-01T12:00:00Z", '""', b""),
        (2, None, None, None, None, None, None),
        (3, None, None, "a\0b", None, None, b"a\0b"),
        (4, None, None, None, None, r'["\u0000"]', None),
    ]


def test_a_table_of_ones_own_is_matched_in_any_case_and_order(spate, database):
    database.execute("CREATE TABLE t (id INTEGER PRIMARY KEY NOT NULL, AT INT, note NOT NULL DEFAULT 'x', N)")
    run(spate, numbers_into(database, "count: 1", fields="n: n, at: \"cast('2020-01-01' as time)\""))
    assert database.query("SELECT * FROM t") == [(1, 1577836800 * 10**9, "x", 0)]


@pytest.mark.parametrize("type", ["STRING", "DECIMAL(5)"])
def test_a_column_that_would_turn_text_into_a_number_is_refused(spate, database, type):
    database.execute(f"CREATE TABLE t (k {type})")
    path = spate.write("t.yaml", numbers_into(database, "count: 1", fields="k: \"'007'\""))
    assert type in spate("run", path, status=1).stderr
    assert database.query("SELECT * FROM t") == []


def test_another_writer_is_waited_for(spate, database):
    process = start(spate, numbers_into(database, ENDLESS), "--dir", "state")
    wait_for_more(database)
    with database.connect() as other:
        other.execute("BEGIN IMMEDIATE")
        process.wait_for(lambda: "database is locked" in process.messages(), "it told of the lock")
    wait_for_more(database)
    process.terminate()
    process.finish()
    assert_each_once(database)


def test_a_file_that_is_no_database_is_left_alone(spate, database):
    text = "a,b\n" * 100
    database.path.write_text(text)
    assert "out.db: file is not a database" in run(spate, numbers_into(database), status=1).stderr
    assert database.path.read_text() == text


def test_rows_never_go_to_a_file_that_was_removed(spate, database):
    topology = numbers_into(database, ENDLESS)
    process = start(spate, topology, "--dir", "state")
    wait_for_more(database)
    for path in spate.folder.glob("out.db*"):
        path.unlink()
    process.finish(status=1)
    assert "out.db was moved or removed" in process.messages()
    process = start(spate, topology, "--dir", "state")
    process.wait_for(lambda: 'table "t" may lack them' in process.messages(), "it warned")
