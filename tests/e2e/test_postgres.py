"""postgres-write, with a real server."""
import contextlib
import os
import select
import signal
import socket
import socketserver
import threading
from urllib.parse import quote

import pytest

from certificates import Authority
from databases import (ENDLESS, PASSWORD, Postgres, PostgresServer, SinkCases, assert_each_once, count,
                       numbers_into, run, start, wait_for_more, write_every_type)
from support import wait_until


@pytest.fixture(scope="module")
def server():
    with contextlib.closing(PostgresServer()) as server:
        server.create()
        yield server


@pytest.fixture
def database(server):
    return Postgres(server)


def connection_of(status):
    return status["operators"]["out"].get("connection", {"state": None})


def wait_for_connection(cluster, state):
    return cluster.wait_for_status("numbers", lambda status: connection_of(status)["state"] == state, state)


class TestPostgres(SinkCases):
    pass


def test_every_type_and_null_is_stored_and_a_nul_is_rejected(spate, database):
    messages = write_every_type(spate, database).stderr
    assert database.query("SELECT i, f::text, b, s, t, j, y FROM t") == [
        (-2**63, "0.1", True, "nä世", "1969-12-31T23:59:59.999999+00:00", [1, r"\u0000"], r"\x6ec3a4e4b896"),
        (1, "-1e+308", False, "", "2024-05-01T12:00:00+00:00", "", r"\x"),
        (2, None, None, None, None, None, None),
    ]
    assert "'s' has a NUL character" in messages and "'j' has a NUL character" in messages


def test_a_table_of_ones_own_converts_values_but_never_cuts_them(spate, database):
    database.execute("""CREATE TYPE mood AS ENUM ('ok');
        CREATE TABLE "T" (id serial, n smallint, s varchar(2), m mood, at timestamp, ns bigint);
        GRANT INSERT ON "T" TO guarded; GRANT ALL ON "T_id_seq" TO guarded""")
    spate.write("in.csv", "n,s,m,at\n1,ab,ok,2020-01-01\n99999,ab,ok,\n3,abc,ok,\n4,ab,sad,\n")
    result = run(spate, f"""
operators:
  rows: {{use: read, with: {{path: in.csv, fields: {{n: int, s: string, m: string, at: time}}}}}}
  more: {{use: map, from: rows, with: {{set: {{ns: at}}}}}}
  out: {{use: postgres-write, from: more,
         with: {{{database.options}, username: guarded, password: '{PASSWORD}',
                table: public.T, on_refusal: skip}}}}
""")
    assert database.query('SELECT n, s, m, at, ns FROM "T"') == \
        [(1, "ab", "ok", "2020-01-01T00:00:00", 1577836800 * 10**9)]
    for reason in ("smallint out of range", "value too long", "invalid input value for enum"):
        assert reason in result.stderr


def test_an_outage_longer_than_all_restarts_holds_the_input_back_and_loses_nothing(coordinator, database):
    cluster = coordinator.add_workers(1)
    database.server.crash()
    cluster.submit(numbers_into(database, "rate: 5000", sink="parallelism: 1, scale: {max: 4}",
                                settings="checkpoint: 100ms\nrestart: {limit: 0}"))
    wait_for_connection(cluster, "disconnected")
    database.server.start()
    wait_for_more(database)
    wait_for_connection(cluster, "connected")

    database.server.crash()
    wait_for_connection(cluster, "disconnected")
    status = cluster.wait_for_status(
        "numbers",
        lambda now: all(each["tasks"][0]["blocked"] > 0.7 for each in now["operators"].values()) and
        "Connection refused" in connection_of(now)["reason"], "back-pressure")
    assert f"disconnected  {connection_of(status)['since']}" in cluster("status", "numbers").stdout
    database.server.start()
    wait_for_more(database)
    cluster("stop", "numbers")
    status = cluster.status("numbers")
    assert status["restarts"] == 0 and status["operators"]["out"]["metrics"]["outages"] >= 2
    assert_each_once(database, status["operators"]["rows"]["rows_out"])


def test_a_second_stop_ends_an_outage_and_the_checkpoint_keeps_the_rows(coordinator, database):
    cluster = coordinator.add_workers(1)
    topology = numbers_into(database, ENDLESS)
    cluster.submit(topology)
    wait_for_more(database)
    database.server.crash()
    wait_for_connection(cluster, "disconnected")
    for stop in [cluster.start("stop", "numbers"), cluster.start("stop", "numbers")]:
        stop.finish()
    assert cluster.events("numbers")[-1]["reason"] == "stopped without waiting for rows in flight"
    database.server.start()
    cluster.submit(topology, "--from", "numbers")
    wait_for_more(database)
    cluster("stop", "numbers")
    assert_each_once(database)


def test_upserts_keep_their_order_through_rescales_and_a_crash(coordinator, database):
    cluster = coordinator.add_workers(2)
    database.execute("""
        CREATE TABLE t (k bigint PRIMARY KEY, n bigint);
        CREATE FUNCTION rises() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN IF new.n <= old.n THEN RAISE ''out of order''; END IF; RETURN new; END';
        CREATE TRIGGER rises BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION rises()""")
    # Few groups make for few steps, each of which waits for a checkpoint on a slow machine.
    cluster.submit(numbers_into(database, "rate: 500", sink="key: [k], parallelism: 2",
                                options="mode: upsert", settings="checkpoint: 100ms\nkey_groups: 8") +
                   f"  all: {{use: postgres-write, from: rows, parallelism: 2, with: {{{database.options}, "
                   "table: every}}")
    for tasks in (4, 1, 3):
        cluster.wait_for_more_rows("numbers", "out", 100)
        cluster("scale", "numbers", "out", tasks)
        cluster("scale", "numbers", "all", tasks)
    os.kill(cluster.runner_of("numbers", "out"), signal.SIGKILL)
    cluster.wait_for_restart("numbers")
    cluster("stop", "numbers")
    status = cluster.status("numbers")
    assert status["state"] == "stopped"
    rows = status["operators"]["rows"]["rows_out"]
    assert database.query("SELECT n FROM t ORDER BY n") == [(n,) for n in range(rows - 50, rows)]
    assert database.query("SELECT count(*), count(DISTINCT n) FROM every") == [(rows, rows)]


class LossyLink(socketserver.BaseRequestHandler):
    """Breaks at a COMMIT: for the loss "commit" before the server has it, for "reply" after its answer."""

    def handle(self):
        with contextlib.suppress(OSError), socket.create_connection(self.server.target) as server:
            other_end = {self.request: server, server: self.request}
            while data := (end := select.select(list(other_end), [], [])[0][0]).recv(65536):
                if end is self.request and data.endswith(b"COMMIT\0") and self.server.losses:
                    if self.server.losses[-1] == "reply":
                        server.sendall(data)
                        server.recv(65536)
                    self.server.losses.pop()
                    if self.server.awaits_client:
                        self.request.recv(1)
                    return
                other_end[end].sendall(data)


@pytest.fixture
def link(database):
    """Comes between the sink and the server."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), LossyLink) as relay:
        relay.target, relay.daemon_threads = ("127.0.0.1", database.server.port), True
        threading.Thread(target=relay.serve_forever, args=(0.02,), daemon=True).start()
        port = relay.server_address[1]
        database.options = f"url: 'postgres://admin@127.0.0.1:{port}/postgres?sslmode=disable'"
        yield relay
        relay.shutdown()


@pytest.mark.parametrize("words", [("--dir", "state"), ()], ids=["checkpoints", "none"])
def test_a_lost_commit_or_a_lost_reply_to_it_repeats_nothing(spate, database, link, words):
    link.losses, link.awaits_client = ["reply", "commit"], False
    run(spate, numbers_into(database, "count: 5000", sink="key: [k]"), *words)
    assert link.losses == []
    assert_each_once(database, 5000)


@pytest.mark.parametrize("loss", ["commit", "reply"])
def test_a_kill_just_before_or_after_the_commit_loses_and_repeats_nothing(spate, database, link, loss):
    link.losses, link.awaits_client = [loss], True
    topology = numbers_into(database, "count: 3000, rate: 10000", sink="key: [k], parallelism: 1")
    process = start(spate, topology, "--dir", "state")
    process.wait_for(lambda: not link.losses, "it committed")
    process.crash()
    assert (count(database) > 0) == (loss == "reply")
    run(spate, topology, "--dir", "state")
    assert_each_once(database, 3000)


def test_a_server_that_says_nothing_does_not_hold_up_a_stop(coordinator, database):
    cluster = coordinator.add_workers(1)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        database.options = f"url: 'postgres://127.0.0.1:{mute.getsockname()[1]}/postgres'"
        submit = cluster.start("submit", cluster.spate.write("t.yaml", numbers_into(database)))
        with mute.accept()[0] as accepted:
            cluster("stop", "numbers")
            wait_until(lambda: not accepted.recv(100), "the connection to close")
    submit.wait()
    assert cluster.status("numbers")["state"] == "stopped"


def test_tls_checks_the_authority_and_the_name(spate, database):
    authority, port = database.server.authority, database.server.port
    stranger = Authority(spate.folder / "stranger")

    def attempt(url, options, status, **more):
        database.options = f"url: '{url}'"
        return run(spate, numbers_into(database, options=options), status=status, **more).stderr

    url = f"postgresql://client@localhost:{port}/postgres"
    identity = f"cert_file: {authority.client.cert}, key_file: {authority.client.key}"
    assert "certificate verify failed" in attempt(url, f"ca_file: {stranger.ca}, {identity}", 1)
    assert "requires a valid client certificate" in attempt(url, f"ca_file: {authority.ca}", 1)
    # The name is only compared, since `hostaddr` says where to connect.
    remote = f"host=db.invalid hostaddr=127.0.0.1 port={port} user=client dbname=postgres"
    for trusted, problem in ((stranger, "certificate verify failed"),
                             (authority, "does not match host name")):
        assert problem in attempt(remote, identity, 1, env={"SSL_CERT_FILE": str(trusted.ca)})
    assert count(database) == 0
    attempt(url, f"ca_file: {authority.ca}, {identity}", 0)
    assert_each_once(database, 10)


def test_passwords_work_and_appear_in_no_message(spate, database):
    place = f"127.0.0.1:{database.server.port}"
    spate.write("password", PASSWORD + "\n")
    for url, options, problem in [
        (f"guarded:{quote(PASSWORD, safe='')}@{place}/postgres", "", None),
        (f"guarded@{place}/postgres", "password: '${env:SECRET}'", None),
        (f"guarded:wrong@{place}/postgres", "password_file: password", None),
        (f"guarded:tr0ub4dor@{place}/postgres", "", "password authentication failed"),
        (f"guarded@{place}/postgres", "", "no password supplied"),
        (f"guarded:tr0ub4dor%zz@{place}/postgres", "", "write @ as %40"),
        (f"localhost:tr0ub4dor/3@{place}/postgres", "", "write @ as %40"),
        (f"admin:tr0ub4dor@{place}/nowhere", "", 'database "nowhere" does not exist'),
    ]:
        database.options = f"url: 'postgresql://{url}'"
        result = run(spate, numbers_into(database, options=options), "--json", status=1 if problem else 0,
                     env={"SECRET": PASSWORD})
        assert (problem or "") in result.stderr and "tr0ub4dor" not in result.stdout + result.stderr
    assert count(database) == 30


def test_a_password_can_be_renewed_and_is_in_no_status_log_or_event(spate, coordinator, database):
    cluster = coordinator.add_workers(1)
    database.execute("CREATE USER renewed PASSWORD 'tr0ub4dor-1'")
    spate.write("password", "tr0ub4dor-1\n")
    database.options = f"url: 'postgresql://renewed:tr0ub4dor-0@127.0.0.1:{database.server.port}/postgres'"
    shown = []

    def look():
        for words in (("status",), ("status", "--json"), ("logs",), ("events",), ("events", "--json")):
            shown.append(cluster(*words, "numbers").stdout)

    cluster.submit(numbers_into(database, ENDLESS, options="password_file: password"))
    wait_for_more(database)
    database.execute("ALTER USER renewed PASSWORD 'tr0ub4dor-2'")
    database.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'renewed'")
    cluster.wait_for_status("numbers", lambda now: "authentication failed" in str(connection_of(now)),
                            "denial")
    look()
    spate.write("password", "tr0ub4dor-2\n")
    wait_for_more(database)
    cluster("stop", "numbers")
    assert_each_once(database)

    result = cluster.submit(numbers_into(database, options="password: tr0ub4dor-3"), "--wait", status=1)
    assert "authentication failed" in result.stderr
    look()
    shown += [result.stdout, result.stderr, cluster.coordinator.messages(), cluster.workers["w1"].messages(),
              spate("check", "topology.yaml").stdout, spate("check", "topology.yaml", "--json").stdout]
    assert [text for text in shown if "tr0ub4dor" in text] == []
