"""Databases for the sinks to write to, and the cases that both sinks must pass."""
import contextlib
import json
import os
import pwd
import shutil
import signal
import socket
import sqlite3
import subprocess
import tempfile
from pathlib import Path

from certificates import Authority
from support import PATIENCE_S, wait_until

PASSWORD = "tr0ub4dor/@3"
ACCESS = """local all all trust
hostssl all client 127.0.0.1/32 cert
host all guarded,renewed 127.0.0.1/32 scram-sha-256
host all all 127.0.0.1/32 trust
"""


class PostgresServer:
    """Debian's server on loopback. It refuses to be root, so then it runs as nobody.

    The user `admin` needs no password, `guarded` has PASSWORD, and `client` needs a certificate. A test
    may create `renewed`, which needs a password too.
    """

    def __init__(self):
        found = Path("/usr/lib/postgresql").glob("*/bin/initdb")
        self.programs = max(found, key=lambda path: float(path.parts[-3])).parent
        self.folder = Path(tempfile.mkdtemp(prefix="spate-postgres-"))
        self.authority = Authority(self.folder / "tls")
        self.reservation = socket.socket()
        self.reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.reservation.bind(("127.0.0.1", 0))
        self.port = self.reservation.getsockname()[1]
        self.process = None
        self.as_owner = {"cwd": self.folder, "env": {"LC_ALL": "C"}}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self.as_owner.update(user=nobody.pw_uid, group=nobody.pw_gid, extra_groups=[])
            for path in (self.folder, self.authority.folder, self.authority.server.key):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)

    def create(self):
        subprocess.run([self.programs / "initdb", "--no-sync", "-U", "admin", "-E", "UTF8", "data"],
                       check=True, capture_output=True, **self.as_owner)
        (self.folder / "data/pg_hba.conf").write_text(ACCESS)
        self.start()
        self.psql(f"CREATE USER guarded PASSWORD '{PASSWORD}'; CREATE USER client")

    def start(self):
        if self.process:
            return
        settings = {"port": self.port, "listen_addresses": "127.0.0.1", "fsync": "off",
                    "unix_socket_directories": self.folder, "TimeZone": "Asia/Tokyo",
                    "ssl": "on", "ssl_ca_file": self.authority.ca,
                    "ssl_cert_file": self.authority.server.cert, "ssl_key_file": self.authority.server.key}
        flags = [f"--{name}={value}" for name, value in settings.items()]
        self.process = subprocess.Popen([self.programs / "postgres", "-D", "data", *flags], **self.as_owner)

        def is_ready():
            assert self.process.poll() is None, "PostgreSQL has ended"
            return subprocess.run([self.programs / "pg_isready", "-q", *self.address()]).returncode == 0
        wait_until(is_ready, "PostgreSQL")

    def crash(self):
        """Its immediate shutdown, after which it recovers from its log."""
        if self.process:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait(PATIENCE_S)
        self.process = None

    def close(self):
        self.crash()
        self.reservation.close()
        shutil.rmtree(self.folder)

    def address(self):
        return ["-h", self.folder, "-p", str(self.port), "-U", "admin", "-d", "postgres"]

    def psql(self, sql):
        result = subprocess.run([self.programs / "psql", "-XAtq", *self.address(), "-c", sql],
                                encoding="utf-8", capture_output=True,
                                env={"PGTZ": "UTC", "PGCLIENTENCODING": "UTF8"})
        assert result.returncode == 0, result.stderr
        return result.stdout


class Postgres:
    """The server's database, emptied."""
    use = "postgres-write"

    def __init__(self, server):
        self.server = server
        server.start()
        self.execute = server.psql
        self.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public; GRANT ALL ON SCHEMA public TO public")
        self.options = f"url: 'postgresql://admin@127.0.0.1:{server.port}/postgres'"

    def query(self, sql):
        lines = self.execute(f"SELECT row_to_json(found) FROM ({sql}) AS found").splitlines()
        return [json.loads(line, object_pairs_hook=lambda pairs: tuple(value for _, value in pairs))
                for line in lines]

    def has_table(self, name):
        return self.query(f"SELECT 1 FROM pg_tables WHERE tablename = '{name}'") != []


class Sqlite:
    use = "sqlite-write"

    def __init__(self, path):
        self.path = path
        self.options = f"path: '{path}'"

    def connect(self):
        return contextlib.closing(sqlite3.connect(self.path, timeout=PATIENCE_S, isolation_level=None))

    def execute(self, sql):
        with self.connect() as connection:
            connection.executescript(sql)

    def query(self, sql):
        with self.connect() as connection:
            return connection.execute(sql).fetchall()

    def has_table(self, name):
        return self.path.exists() and self.query(f"SELECT 1 FROM sqlite_master WHERE name = '{name}'") != []


def numbers_into(database, source="count: 10", sink="", options="", settings="checkpoint: 100ms",
                 fields="n: n, k: n % 50"):
    """A topology that writes the table t."""
    return f"""
name: numbers
{settings}
operators:
  rows: {{use: generate, with: {{{source}, fields: {{{fields}}}}}}}
  out: {{use: {database.use}, from: rows, with: {{{database.options}, table: t, {options}}}, {sink}}}
"""


def count(database):
    return database.query("SELECT count(*) FROM t")[0][0] if database.has_table("t") else 0


def wait_for_more(database):
    """Until a commit that comes after this call."""
    before = count(database)
    wait_until(lambda: count(database) > before, "more rows in the table")


def assert_each_once(database, rows=None):
    """The table has n = 0, 1, ... with no gap and no repeat."""
    [(total, distinct, highest)] = database.query("SELECT count(*), count(DISTINCT n), max(n) FROM t")
    assert total == distinct == highest + 1 == (rows or total)


def run(spate, topology, *words, **options):
    return spate("run", spate.write("t.yaml", topology), *words, **options)


def start(spate, topology, *words, **options):
    return spate.start("run", spate.write("t.yaml", topology), *words, **options)


ENDLESS = "rate: 2000"
UPSERT = {"sink": "key: [k]", "options": "mode: upsert"}


class SinkCases:
    """A subclass in each sink's test file gives them the fixture `database`."""

    def test_crashes_lose_and_repeat_nothing(self, spate, database):
        topology = numbers_into(database, ENDLESS, sink="key: [k]")
        for _ in range(3):
            process = start(spate, topology, "--dir", "state")
            wait_for_more(database)
            process.crash()
        process = start(spate, topology, "--dir", "state")
        wait_for_more(database)
        process.terminate()
        process.finish()
        assert_each_once(database)
        assert "may lack" not in process.messages()

    def test_a_fresh_start_adds_to_the_table(self, spate, database):
        for words in ((), ("--dir", "one"), ("--dir", "one"), ("--dir", "two")):
            run(spate, numbers_into(database, "count: 10000"), *words)
        assert database.query("SELECT count(*), count(DISTINCT n) FROM t") == [(30000, 10000)]

    def test_without_checkpoints_an_endless_stream_is_written_as_it_comes(self, spate, database):
        for settings, words in (("checkpoint: 1h", ()), ("checkpoint: off", ("--dir", "state"))):
            database.execute("DROP TABLE IF EXISTS t")
            process = start(spate, numbers_into(database, ENDLESS, settings=settings), *words)
            wait_for_more(database)
            process.terminate()
            process.finish()
            assert_each_once(database)
        assert "at-least-once" in spate("check", "t.yaml").stdout

    def test_an_old_copy_of_a_checkpoint_is_kept_out(self, spate, database):
        topology = numbers_into(database, ENDLESS)
        for attempt in range(2):
            process = start(spate, topology, "--dir", "state")
            wait_for_more(database)
            process.terminate()
            process.finish()
            if attempt == 0:
                shutil.copytree(spate.folder / "state", spate.folder / "copy")
        assert "a later attempt of this run has written" in \
            run(spate, topology, "--dir", "copy", status=1).stderr
        assert_each_once(database)

    def test_a_replacement_with_another_field_goes_on_exactly(self, coordinator, database):
        cluster = coordinator.add_workers(1)
        database.execute("CREATE TABLE t (n bigint, k bigint, twice bigint)")
        cluster.submit(numbers_into(database, ENDLESS))
        wait_for_more(database)
        cluster.submit(numbers_into(database, ENDLESS, fields="n: n, k: n % 50, twice: n * 2"), "--replace")
        wait_until(lambda: database.query("SELECT n FROM t WHERE twice = n * 2 LIMIT 1"), "the new field")
        cluster("stop", "numbers")
        assert_each_once(database)

    def test_an_upsert_keeps_the_last_row_of_each_key(self, spate, database):
        run(spate, numbers_into(database, "count: 20000", **UPSERT), "--dir", "state")
        assert database.query("SELECT k, n FROM t ORDER BY k") == [(k, 19950 + k) for k in range(50)]
        result = run(spate, numbers_into(database, "count: 3", fields="k: 'nullif(n, 1) + 48'", **UPSERT))
        assert "'k' is null, and part of the key" in result.stderr
        assert database.query("SELECT k, n FROM t WHERE k > 47 ORDER BY k") == \
            [(48, 19998), (49, 19999), (50, None)]

    def test_an_upsert_needs_a_key(self, spate, database):
        assert "add `key: [FIELD]`" in \
            run(spate, numbers_into(database, options="mode: upsert"), status=2).stderr

    def test_names_and_values_are_never_taken_for_sql(self, spate, database):
        name, value = 'a"); DROP TABLE t; --', "'); DROP TABLE t; -- \\ $1 ? %s"
        database.execute("CREATE TABLE t (n bigint)")
        spate.write("in.jsonl", json.dumps({name: value, "select": 1}) + "\n")
        run(spate, f"""
operators:
  rows: {{use: read, with: {{path: in.jsonl, fields: {{'{name}': string, select: int}}}}}}
  out: {{use: {database.use}, from: rows, key: [select],
         with: {{{database.options}, table: 'My "t"', mode: upsert}}}}
""")
        assert database.query('SELECT "a""); DROP TABLE t; --", "select" FROM "My ""t"""') == [(value, 1)]
        assert database.has_table("t")

    def test_a_table_that_does_not_fit_is_named_with_the_cause(self, spate, database):
        for columns, changes, message in [
            ("n bigint, kk bigint", {}, 'table "t" has no column for the field \'k\'; it has "n", "kk"'),
            ("n bigint, k bigint, z text NOT NULL", {}, 'column "z" of table "t" needs a value'),
            ("n bigint, k real", {"fields": "n: n, k: now()"}, "which cannot hold a field of type time"),
            ("n bigint, k bigint", UPSERT, 'table "t" needs a primary key or a unique index on ("k")'),
        ]:
            database.execute(f"DROP TABLE IF EXISTS t; CREATE TABLE t ({columns})")
            assert message in run(spate, numbers_into(database, **changes), status=1).stderr
            assert count(database) == 0

    def test_a_refused_row_fails_the_topology_until_it_may_be_skipped(self, spate, database):
        database.execute("CREATE TABLE t (n bigint CHECK (n % 1000 <> 7), k bigint)")
        settings = "checkpoint: 1h"
        result = run(spate, numbers_into(database, "count: 9000", settings=settings), "--dir", "state",
                     status=1)
        assert 'table "t" refused the row {"n":7,"k":7}' in result.stderr
        assert "on_refusal: skip" in result.stderr and count(database) == 0
        result = run(spate,
                     numbers_into(database, "count: 9000", options="on_refusal: skip", settings=settings),
                     "--dir", "state")
        assert "skipped 9 rows that the database refused" in result.stderr
        assert database.query("SELECT count(*), count(DISTINCT n) FROM t") == [(8991, 8991)]


def write_every_type(spate, database):
    """Into the table t: a row of extremes, one of empty values, one of nulls, and one with a NUL."""
    spate.write("in.jsonl", """\
{"i":-9223372036854775808,"f":0.1,"b":true,"s":"n\u00e4\u4e16","t":"1969-12-31T23:59:59.999999999Z","j":[1,"\\\\u0000"]}
{"i":1,"f":-1e308,"b":false,"s":"","t":"2024-05-01T12:00:00Z","j":""}
{"i":2}
{"i":3,"s":"a\\u0000b"}
{"i":4,"j":["\\u0000"]}
""")
    return run(spate, f"""
operators:
  rows: {{use: read, with: {{path: in.jsonl,
                           fields: {{i: int, f: float, b: bool, s: string, t: time, j: json}}}}}}
  more: {{use: map, from: rows, with: {{set: {{y: cast(s as bytes)}}}}}}
  out: {{use: {database.use}, from: more, with: {{{database.options}, table: t}}}}
""", "--dir", "state")
