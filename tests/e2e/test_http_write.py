"""`http-write` against a web server."""
import base64
import json
import os
import signal
import threading

import pytest

from certificates import Authority
from support import PATIENCE_S, wait_until
from webhooks import HANG_UP, Webhook


@pytest.fixture
def webhook(spate):
    server = Webhook(spate.reserve_port())
    yield server
    server.close()


def posting(spate, url, count=10, checkpoint="1s", source=None, tasks=1, **options):
    """Numbers from `generate` go to the URL, and rejected ones to bad.jsonl."""
    return spate.write("t.yaml", json.dumps({"name": "posting", "checkpoint": checkpoint, "operators": {
        "numbers": {"use": "generate", "parallelism": tasks,
                    "with": {"count": count, "fields": {"id": "n"}, **(source or {})}},
        "out": {"use": "http-write", "from": "numbers", "with": {"url": url, **options}},
        "bad": {"use": "write", "from": "out.rejected", "parallelism": 1, "with": {"path": "bad.jsonl"}},
    }}, default=str))


def ids(webhook):
    return [row["id"] for row in webhook.rows()]


def rejected(spate):
    return [json.loads(line) for line in spate.read("bad.jsonl").splitlines()]


with_and_without_checkpoints = pytest.mark.parametrize("flags", [(), ("--dir", "state")],
                                                       ids=["plain", "dir"])


@with_and_without_checkpoints
def test_rows_are_posted_in_order_with_the_headers(spate, webhook, flags):
    spate.write("token", "sesame\n")
    spate("run", posting(spate, webhook.start().url, 1000, "1h", rows_per_request=300, token_file="token",
                         headers={"X-Site": "north", "X-Empty": ""}), *flags)
    assert ids(webhook) == list(range(1000))
    assert len({request.key for request in webhook.requests}) == len(webhook.requests)
    assert max(request.body.count(b"\n") for request in webhook.requests) <= 300
    wanted = {"Authorization": "Bearer sesame", "X-Site": "north", "X-Empty": "",
              "Content-Type": "application/x-ndjson"}
    assert {name: webhook.requests[0].headers[name] for name in wanted} == wanted


def test_each_csv_request_has_the_header_and_keeps_to_its_size(spate, webhook):
    spate("run", posting(spate, webhook.start().url, 600, format="csv", header=True, request_size="1KiB",
                         user="ann", password="a:b"), "--dir", "state")
    bodies = [request.body for request in webhook.requests]
    assert all(body.startswith(b"id\n") and len(body) <= 1024 for body in bodies)
    assert [int(line) for body in bodies for line in body.split()[1:]] == list(range(600))
    assert webhook.requests[0].headers["Authorization"] == "Basic " + base64.b64encode(b"ann:a:b").decode()


def test_requests_go_side_by_side(spate, webhook):
    meeting = threading.Barrier(4, timeout=PATIENCE_S)
    webhook.start().answer = lambda request: 200 + meeting.wait()
    spate("run", posting(spate, webhook.url, 8, "1h", rows_per_request=1, concurrency=4), "--dir", "state")
    assert sorted(ids(webhook)) == list(range(8))
    assert webhook.requests[0].headers["Content-Type"] == "application/json"


def test_outages_are_retried_under_the_same_key(spate, webhook):
    answers = [HANG_UP, 503, 408, (429, {"Retry-After": 1}, ""), 200]
    webhook.answer = lambda request: answers.pop(0)
    run = spate.start("run", posting(spate, webhook.url, 1))
    run.wait_for(lambda: "will keep trying" in run.messages(), "the outage")
    webhook.start()
    run.finish()
    assert len(webhook.requests) == 5 and ids(webhook) == [0]
    assert webhook.requests[4].time - webhook.requests[3].time >= 1


def test_a_request_that_takes_too_long_is_sent_again_and_the_wait_can_be_ended(spate, webhook):
    done = threading.Event()
    webhook.start().answer = lambda request: done.wait(PATIENCE_S) and HANG_UP
    run = spate.start("run", posting(spate, webhook.url, 1, timeout="200ms"))
    run.wait_for(lambda: len(webhook.requests) >= 2, "a second try")
    run.terminate()
    tries = len(webhook.requests)
    run.wait_for(lambda: len(webhook.requests) >= tries + 2, "more tries while it stops")
    run.terminate()
    assert run.wait(PATIENCE_S) != 0
    done.set()
    assert ids(webhook) == [0] and "timed out" in run.messages()


@with_and_without_checkpoints
def test_refused_rows_are_rejected_also_at_the_end_of_the_input(spate, webhook, flags):
    webhook.start().answer = \
        lambda request: (422, {}, "odd\nid") if json.loads(request.body)["id"] % 2 else 200
    spate("run", posting(spate, webhook.url, 6, "1h", rows_per_request=1), *flags)
    assert [(row["raw"], row["reason"], row["position"]) for row in rejected(spate)] == [
        (f'{{"id":{id}}}', "the server answered 422: odd id", f"request {webhook.requests[id].key}:1")
        for id in (1, 3, 5)]


@pytest.mark.parametrize("status, advice", [(401, "check the token"), (403, "check the token"),
                                            (404, "check 'url'"), (307, "redirects are not followed")])
def test_an_answer_about_the_options_fails_and_loses_no_row(spate, webhook, status, advice):
    webhook.start().answer = lambda request: (status, {"Location": webhook.url + "/moved"}, "")
    path = posting(spate, webhook.url)
    assert f"answered {status}; {advice}" in spate("run", path, "--dir", "state", status=1).stderr
    webhook.answer = lambda request: 200
    spate("run", path, "--dir", "state")
    assert ids(webhook) == list(range(10)) and not rejected(spate)
    assert {request.path for request in webhook.requests} == {"/hook"}


def test_no_row_comes_under_a_second_key_after_crashes(spate, webhook):
    path = posting(spate, webhook.start().url, 3000, "50ms", {"rate": 3000}, tasks=3, rows_per_request=37,
                   concurrency=2)
    for crash_at in (3, 20, 45):
        arrived, crashed = threading.Event(), threading.Event()

        def answer(request):
            if len(webhook.requests) >= crash_at:
                arrived.set()
                crashed.wait(PATIENCE_S)
            return 200
        webhook.answer = answer
        run = spate.start("run", path, "--dir", "state")
        run.wait_for(arrived.is_set, "a request")
        run.crash()
        crashed.set()
    spate("run", path, "--dir", "state")
    assert sorted(ids(webhook)) == list(range(3000))
    assert len(webhook.requests) >= len({request.key for request in webhook.requests}) + 3


def test_a_full_outbox_asks_for_a_checkpoint(spate, webhook):
    run = spate.start("run", posting(spate, webhook.start().url, 10**9, "1h", {"rate": 2000},
                                     rows_per_request=1), "--dir", "state")
    run.wait_for(lambda: len(webhook.requests) > 300, "requests")
    run.crash()  # a stop would first send all that waits
    assert ids(webhook)[:300] == list(range(300))


def test_on_a_cluster_keys_survive_a_move_a_scale_in_and_a_crash(cluster, spate, webhook):
    path = posting(spate, webhook.start().url, 10**9, "100ms", {"rate": 500}, tasks=2, rows_per_request=7,
                   token="${env:HOME}")
    cluster("submit", path)
    wait_until(lambda: webhook.requests, "a request")
    cluster("move", "posting", "out", min(set(cluster.workers) - {cluster.worker_of("posting", "out")}))
    cluster("scale", "posting", "numbers", 1)
    assert "raise `concurrency`" in cluster("scale", "posting", "out", 2, status=2).stderr
    os.kill(cluster.runner_of("posting", "out"), signal.SIGKILL)
    cluster.wait_for_restart("posting")
    cluster.wait_for_more_rows("posting", "out", 50)
    cluster("stop", "posting")
    status = cluster.status("posting")
    assert len(set(ids(webhook))) == len(ids(webhook)) == status["operators"]["numbers"]["rows_out"]
    assert webhook.requests[0].headers["Authorization"] == f"Bearer {spate.environment['HOME']}"


def test_tls_checks_the_server_and_shows_a_certificate(spate, webhook):
    authority = Authority(spate.folder / "tls")
    webhook.start(authority.server, authority.ca)
    assert "certificate" in spate("run", posting(spate, webhook.url), status=1).stderr
    assert not webhook.requests
    spate("run", posting(spate, webhook.url, ca_file=authority.ca, cert_file=authority.client.cert,
                         key_file=authority.client.key))
    assert ids(webhook) == list(range(10))


def test_tls_refuses_a_server_of_another_name(spate, webhook):
    authority = Authority(spate.folder / "tls")
    webhook.start(authority.issue("other", "DNS:other.invalid"))
    assert "subject name" in spate("run", posting(spate, webhook.url, ca_file=authority.ca), status=1).stderr
    assert not webhook.requests


def test_secrets_are_in_no_message_even_if_the_server_quotes_them(spate, webhook):
    answers = [500, 400, 404]
    webhook.start().answer = lambda request: (answers.pop(0), {}, " ".join(
        ["quoting", request.path, request.headers["Authorization"], request.headers["X-Key"], "hunter/2"]))
    url = webhook.url.replace("//", "//ann:hunter%2F2@") + "/pathsecret?key=querysecret"
    path = posting(spate, url, 1, headers={"X-Key": "headersecret"})
    said = spate("run", path).stderr + spate.read("bad.jsonl") + spate("run", path, status=1).stderr
    said += spate("check", path).stdout
    basic = base64.b64encode(b"ann:hunter/2").decode()
    assert webhook.requests[0].headers["Authorization"] == f"Basic {basic}" and "quoting" in said
    assert not [word for word in ("hunter", "pathsecret", "querysecret", "headersecret", basic)
                if word in said]


@pytest.mark.parametrize("options, message", [
    ({"headers": {"X-A": "a\r\nX-B: b"}}, "must be one line"),
    ({"headers": {"X-A: a\r\nX-B": "b"}}, "a header's name"),
    ({"headers": {"idempotency-key": "1"}}, "sets the header 'Idempotency-Key' itself"),
    ({"headers": ["a"]}, "must be a map"),
    ({"url": "file:///nothing"}, "must start with http"),
    ({"token": "sesame", "user": "ann"}, "only one of"),
    ({"password": "sesame"}, "needs a 'user'"),
    ({"ca_file": "ca.pem"}, "https://")])
def test_bad_options_are_refused(spate, webhook, options, message):
    assert message in spate("check", posting(spate, **{"url": webhook.url, **options}), status=2).stderr


@pytest.mark.parametrize("options", [{"headers": {"X-A": "${env:TEXT}"}}, {"token": "${env:TEXT}"},
                                     {"url": "${env:URL}"}])
def test_the_environment_cannot_break_out_of_a_header(spate, webhook, options):
    path = posting(spate, **{"url": webhook.start().url, **options})
    result = spate("run", path, env={"TEXT": "a\r\nX-B: b", "URL": webhook.url + "\r\nX-B: b"}, status=None)
    assert result.returncode in (1, 2) and not webhook.requests
    assert "one line" in result.stderr or "'url' is not valid" in result.stderr
