"""`tcp-read` with real clients."""
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

from certificates import Authority
from listeners import Listener, lines_of, tls_client, tls_options
from support import wait_until


def finish(client):
    """Returns once the server has confirmed all that was sent."""
    client.shutdown(socket.SHUT_WR)
    assert client.recv(1) == b""


def send(listener, data):
    with listener.connect() as client:
        client.sendall(data)
        finish(client)


def rejections(listener, count):
    return [(row["raw"], row["reason"]) for row in listener.wait_for_rows(count, "bad.jsonl")]


def test_lines_of_clients_do_not_mix_however_they_are_cut(spate):
    listener = Listener(spate, "tcp-read", metadata={"from": "peer", "when": "received"}).start()
    with listener.connect() as first, listener.connect() as second:
        first.sendall(b'{"id":0}\r\n{"id":')
        listener.wait_for_rows(1)
        second.sendall(b'{"id":1x\n\n{"id":1}\n{"id":3}')
        listener.wait_for_rows(2)
        first.sendall(b"2}\n")
        listener.wait_for_rows(3)
        finish(second)
        rows = listener.wait_for_rows(4)
        peers = ["%s:%d" % client.getsockname() for client in (first, second)]
        assert [(row["id"], row["from"]) for row in rows] == list(zip(range(4), peers * 2))
        assert rows[2]["when"] > "2024"
        [bad] = listener.wait_for_rows(1, "bad.jsonl")
        assert (bad["raw"], bad["position"]) == ('{"id":1x', f"{peers[1]}#2:1")
        listener.stop()
        with pytest.raises(ConnectionResetError):
            first.recv(1)


def test_over_long_and_unfinished_lines_are_rejected(spate):
    listener = Listener(spate, "tcp-read", fields=None, line_size="1KiB").start()
    send(listener, b"a" * 1024 + b"\r\n" + b"b" * 1025 + b"\n\n" + b"c" * 5_000_000 + b"\nnext\nhal")
    with listener.connect() as client:
        client.sendall(b"whole\nbro")
        listener.wait_for_rows(4)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    too_long = "the line is longer than `line_size`; only its start is shown"
    unfinished = "the connection ended before the line did"
    assert rejections(listener, 4) == [("b" * 1024, too_long), ("c" * 1024, too_long), ("hal", unfinished),
                                       ("bro", unfinished)]
    assert [row["line"] for row in listener.rows()] == ["a" * 1024, "", "next", "whole"]
    listener.wait_for_log("lost the connection from 127.0.0.1:")


def test_each_connection_has_its_own_csv_header(spate):
    listener = Listener(spate, "tcp-read", format="csv", header=True,
                        fields={"id": "int", "name": "string"}).start()
    send(listener, b'\xef\xbb\xbfid,name\r\n0,"a,b"\r\n9,"open\r\n1,c\r\n')
    send(listener, b"\nName;id\nd;2\n")
    send(listener, b"other\n9\n")
    assert listener.wait_for_rows(3) == [{"id": 0, "name": "a,b"}, {"id": 1, "name": "c"},
                                         {"id": 2, "name": "d"}]
    reasons = [reason for _, reason in rejections(listener, 2)]
    assert "quote" in reasons[0] and "'id'" in reasons[1]


def test_a_kill_loses_no_confirmed_line_and_confirms_no_other(spate):
    listener = Listener(spate, "tcp-read", checkpoint="1h").start("--dir", "state")
    with listener.connect() as unconfirmed:
        unconfirmed.sendall(lines_of([0]))
        listener.wait_for_rows(1)
        send(listener, lines_of(range(1, 5000)))
        listener.run.crash()
        with pytest.raises(ConnectionResetError):
            unconfirmed.recv(1)
    send(listener.start("--dir", "state"), lines_of([5000]))
    listener.run.wait_for(lambda: 5000 in listener.ids(), "the last row")
    assert listener.ids() == list(range(5001))


def test_a_full_spool_holds_clients_back_and_loses_nothing(spate):
    listener = Listener(spate, "tcp-read", spool_size="4KiB", connections=2).start()
    shares = [range(first, first + 1000) for first in range(0, 4000, 1000)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda share: send(listener, lines_of(share)), shares))
    ids = listener.wait_for_ids(4000)
    assert sorted(ids, key=lambda id: id // 1000) == list(range(4000))


def test_a_client_that_is_held_back_is_not_confirmed_by_a_stop(spate):
    listener = Listener(spate, "tcp-read", checkpoint="1h", spool_size="4KiB").start("--dir", "state")
    with listener.connect() as client:
        client.sendall(lines_of(range(2000)))
        client.shutdown(socket.SHUT_WR)
        listener.wait_for_rows(1)
        listener.stop()
        with pytest.raises(ConnectionResetError):
            client.recv(1)
    assert listener.ids() == list(range(len(listener.ids())))


def test_on_a_cluster_clients_beyond_the_limit_wait_and_the_status_counts_the_others(coordinator, spate):
    cluster = coordinator.add_workers(1)
    listener = Listener(spate, "tcp-read", connections=1)
    cluster("submit", listener.path)
    wait_until(lambda: "listening on" in cluster("logs", "inbox").stdout, "the port")
    with listener.connect() as first, listener.connect() as second:
        second.sendall(lines_of([1]))
        cluster.wait_for_status(
            "inbox", lambda now: now["operators"]["in"]["metrics"].get("connections") == 1, "a connection")
        first.sendall(lines_of([0]))
        finish(first)
        finish(second)
    cluster.wait_for_rows("inbox", "out", 2)
    cluster("stop", "inbox")
    assert listener.ids() == [0, 1]


def test_tls_admits_only_certificates_of_the_authority(spate):
    authority, other = Authority(spate.folder / "tls"), Authority(spate.folder / "other", "Other")
    listener = Listener(spate, "tcp-read", **tls_options(authority, ca_file=authority.ca)).start()
    for tls, reason in ((None, "wrong version number"),
                        (tls_client(authority), "did not return a certificate"),
                        (tls_client(authority, other.client), "unable to get local issuer")):
        with pytest.raises(OSError), listener.connect(tls) as client:
            client.sendall(lines_of([9]))
            while client.recv(100):
                pass
            client.sendall(lines_of([9]))
        listener.wait_for_log(reason)
    with listener.connect(tls_client(authority, authority.client)) as client:
        client.sendall(lines_of(range(5000)))
        assert client.unwrap().recv(1) == b""
    with listener.connect(tls_client(authority, authority.client)) as client:
        client.sendall(lines_of(range(5000, 50000)))
    assert listener.wait_for_ids(50000) == list(range(50000))


def test_a_handshake_has_a_time_limit(spate):
    listener = Listener(spate, "tcp-read", handshake_timeout="50ms",
                        **tls_options(Authority(spate.folder / "tls"))).start()
    with listener.connect() as client, pytest.raises(ConnectionResetError):
        client.recv(1)
    listener.wait_for_log("longer than `handshake_timeout`")
