"""`http-read` with real clients."""
import http.client
import itertools
import json
import os
import resource
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from certificates import Authority
from listeners import Listener, lines_of, post, tls_client, tls_options
from support import wait_until


def status_for_head(listener, *headers):
    """Sends no body."""
    with listener.connect() as client:
        client.sendall("\r\n".join(["POST / HTTP/1.1", "Host: localhost", *headers, "", ""]).encode())
        return int(client.recv(4096).split()[1])


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_posted_rows_arrive_with_their_metadata_and_bad_ones_are_rejected(spate):
    listener = Listener(spate, "http-read", metadata={"at": "path", "key": "idempotency_key", "from": "peer",
                                                      "when": "received"}).start()
    assert f"listening on 127.0.0.1:{listener.port}" in listener.run.messages()
    assert post(listener, b'{"id":0}\r\n{"id":1x\n\xff\n{"id":1}', {"Idempotency-Key": "k"},
                path="/a%20b?c=d").status == 200
    for body in (b"", [b'{"id"', b':2}\n{"i', b'd":3}\n'], b'[{"id":4},\n {"id":5}]', b'{\n "id": 6\n}'):
        assert post(listener, body).status == 200
    rows = listener.wait_for_rows(7)
    assert [(row["id"], row["at"], row["key"]) for row in rows] == [
        (0, "/a b", "k"), (1, "/a b", "k"), *((id, "/", None) for id in range(2, 7))]
    assert rows[0]["from"].startswith("127.0.0.1:") and rows[0]["when"] > "2024"
    assert [row["position"] for row in listener.wait_for_rows(2, "bad.jsonl")] == [
        f"{rows[0]['from']}#1:{line}" for line in (2, 3)]
    with listener.connect():
        listener.stop()


def test_a_refused_or_unfinished_request_gives_no_row(spate):
    listener = Listener(spate, "http-read", request_size="1KiB").start()
    row = lines_of([9])
    assert post(listener, row, method="PUT").headers["Allow"] == "POST"
    assert post(listener, None, method="GET").status == 405
    assert post(listener, row, {"Content-Encoding": "gzip"}).status == 415
    assert post(listener, row, {"Content-Type": "multipart/form-data; boundary=x"}).status == 415
    assert status_for_head(listener, "Transfer-Encoding: gzip, chunked") == 501
    for body in (row.ljust(1025), [row.ljust(1024), b" "], row * 1_000_000):
        answer = post(listener, body)
        assert answer.status == 413 and "`request_size`" in answer.text
    assert status_for_head(listener, "Content-Length: 1025", "Expect: 100-continue") == 413
    assert status_for_head(listener, "Content-Length: 1000000000000") == 413
    assert status_for_head(listener, "X-Long: " + "x" * 33000) == 431
    for framing in (b"Content-Length: 100\r\n\r\n" + row, b"Transfer-Encoding: chunked\r\n\r\n9\r\n" + row):
        with listener.connect() as client:
            client.sendall(b"POST / HTTP/1.1\r\nHost: localhost\r\n" + framing)
            client.shutdown(socket.SHUT_WR)
            assert b" 200 " not in client.recv(4096)
    assert post(listener, lines_of([0]).ljust(1024)).status == 200
    assert post(listener, [lines_of([1]), b" " * 1015]).status == 200
    assert listener.wait_for_ids(2) == [0, 1]
    listener.wait_for_log("answered 413 to 127.0.0.1:")


def test_an_endless_body_is_cut_off_and_an_over_long_row_is_rejected(spate):
    listener = Listener(spate, "http-read", request_size="17MiB").start()
    with pytest.raises(ConnectionError):
        post(listener, itertools.repeat(b" " * (1 << 20), 200))
    listener.wait_for_log("after 64 MiB: the body is larger than `request_size`")
    assert post(listener, b'{"id":9,"x":"%s"}\n' % (b"x" * (16 << 20)) + lines_of([0])).status == 200
    assert listener.wait_for_ids(1) == [0]
    assert "longer than the limit of 16 MiB" in listener.wait_for_rows(1, "bad.jsonl")[0]["reason"]


def test_a_silent_client_gives_up_its_place(spate):
    listener = Listener(spate, "http-read", timeout="1s").start()
    with listener.connect() as client:
        client.sendall(b"POST / HT")
        assert client.recv(1) == b""


def test_a_kill_loses_no_answered_request_and_repeats_none(spate):
    listener = Listener(spate, "http-read")
    answered, unanswered, numbers, lock = [], [], itertools.count(0, 2), threading.Lock()

    def keep_posting(kill_at):
        while True:
            first = next(numbers)
            try:
                assert post(listener, lines_of([first, first + 1])).status == 200
            except (OSError, http.client.HTTPException):
                return unanswered.extend([first, first + 1])
            with lock:
                answered.extend([first, first + 1])
                if len(answered) == kill_at:
                    listener.run.kill()

    for more in (2, 300, 100):
        listener.start("--dir", "state")
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(keep_posting, [len(answered) + more] * 4))
        listener.run.wait()
    assert post(listener.start("--dir", "state"), lines_of([-1])).status == 200
    listener.run.wait_for(lambda: -1 in listener.ids(), "the last row")
    ids = listener.ids()[:-1]
    assert sorted(id for id in ids if id not in unanswered) == sorted(answered)
    assert len(set(ids)) == len(ids) and all(id ^ 1 in ids for id in ids)


def test_a_request_that_the_disk_refuses_is_not_answered_with_success(spate):
    listener = Listener(spate, "http-read").start()
    resource.prlimit(listener.run.pid, resource.RLIMIT_FSIZE, (8192, 8192))
    try:
        assert post(listener, lines_of(range(2000))).status == 503
    except ConnectionError:
        pass  # the task may end first
    listener.run.finish(1)
    assert "cannot write to the spool" in listener.run.messages()


def test_on_a_cluster_it_pushes_back_survives_a_crash_and_shows_no_secret(coordinator, spate):
    cluster = coordinator.add_workers(1, env={"TOKEN": "open-sesame"})
    listener = Listener(spate, "http-read", token="${env:TOKEN}", spool_size="4KiB")
    cluster("submit", listener.path)
    wait_until(lambda: "listening on" in cluster("logs", "inbox").stdout, "the port")
    texts = [post(listener, b"", bearer("wrong-sesame"), path="/path-sesame?query-sesame").text]

    def send(number):
        return post(listener, lines_of(range(50 * number, 50 * number + 50)), bearer("open-sesame"))

    cluster("pause", "inbox")
    taken, answer = next((number, answer) for number in range(20) if (answer := send(number)).status != 200)
    assert (answer.status, answer.headers["Retry-After"]) == (429, "1") and taken > 0
    cluster("resume", "inbox")
    wait_until(lambda: send(taken).status == 200, "room")
    cluster.wait_for_status("inbox", lambda status: status["operators"]["in"]["metrics"].get("requests") ==
                            taken + 1, "the count of requests")
    metrics = cluster.status("inbox")["operators"]["in"]["metrics"]
    assert metrics["requests_refused"] == 1 and metrics["requests_put_off"] >= 1
    wait_until(lambda: "answered 401" in cluster("logs", "inbox").stdout, "the refusal in the log")
    wait_until(lambda: send(taken + 1).status == 200, "room")
    os.kill(cluster.runner_of("inbox", "in"), signal.SIGKILL)
    cluster.wait_for_restart("inbox")
    cluster.wait_for_rows("inbox", "out", 50 * (taken + 2))
    cluster("stop", "inbox")
    assert listener.ids() == list(range(50 * (taken + 2)))
    texts += [cluster(*words).stdout for words in (("status", "inbox"), ("status", "inbox", "--json"),
                                                   ("logs", "inbox"), ("events", "inbox", "--json"))]
    texts += [process.messages() + process.output() for process in spate.processes]
    assert "sesame" not in "".join(texts)
    assert not [path for path in cluster.folder.rglob("*")
                if path.is_file() and b"sesame" in path.read_bytes()]


def test_only_the_current_token_is_taken_and_refusals_do_not_flood_the_log(spate):
    token = spate.write("token", "sesame \r\n")
    listener = Listener(spate, "http-read", token_file="token").start()
    for headers in ({}, bearer(""), bearer("sesam"), bearer("sesame2"), {"Authorization": "Basic sesame"}):
        answer = post(listener, lines_of([9]), headers)
        assert (answer.status, answer.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert post(listener, lines_of([0]), {"Authorization": "bearer  sesame"}).status == 200
    token.write_text("")
    assert post(listener, lines_of([9]), bearer("")).status == 503
    token.write_text("renewed-sesame")
    assert {post(listener, lines_of([9]), bearer("sesame")).status for _ in range(40)} == {401}
    assert post(listener, lines_of([1]), bearer("renewed-sesame")).status == 200
    assert listener.wait_for_ids(2) == [0, 1]
    listener.stop()
    assert 0 < listener.run.messages().count("answered 401") <= 20
    assert "sesame" not in listener.run.messages()


def test_tls_admits_only_certificates_of_the_authority(spate):
    authority, other = Authority(spate.folder / "tls"), Authority(spate.folder / "other")
    listener = Listener(spate, "http-read", **tls_options(authority, ca_file=authority.ca)).start()
    for identity in (None, other.client):
        assert post(listener, lines_of([9]), tls=tls_client(authority, identity)).status == 403
    with pytest.raises((ConnectionError, http.client.HTTPException)):
        post(listener, lines_of([9]))
    assert post(listener, lines_of([0]), tls=tls_client(authority, authority.client)).status == 200
    assert listener.wait_for_ids(1) == [0]


def test_http_write_feeds_it_over_tls_through_a_small_spool(spate):
    authority = Authority(spate.folder / "tls")
    listener = Listener(spate, "http-read", token="sesame", spool_size="4KiB",
                        **tls_options(authority)).start()
    spate("run", spate.write("sender.yaml", json.dumps({"name": "sender", "operators": {
        "numbers": {"use": "generate", "with": {"count": 600, "fields": {"id": "n"}}},
        "out": {"use": "http-write", "from": "numbers", "with": {
            "url": f"https://127.0.0.1:{listener.port}/", "token": "sesame",
            "ca_file": str(authority.ca)}}}})))
    assert listener.wait_for_ids(600) == list(range(600))


def test_an_empty_or_missing_token_never_leaves_the_port_open(spate):
    spate.write("empty", "\nsesame\n")
    for options, message in (({"token": "${env:TOKEN}"}, "`token` is empty"),
                             ({"token": ""}, "`token` is empty"),
                             ({"token_file": "empty"}, "is empty"), ({"token_file": "absent"}, "absent")):
        said = spate("run", Listener(spate, "http-read", **options).path, env={"TOKEN": ""}, status=1).stderr
        assert message in said and "listening" not in said and "sesame" not in said
