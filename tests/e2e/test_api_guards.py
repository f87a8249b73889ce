"""Whom the HTTP API lets in, and its limits."""
import json
import select
import signal
import socket
import ssl

import pytest

from api import OPERATIONS, Api
from certificates import Authority
from support import PATIENCE_S, ROOT, Cluster, wait_until
from topologies import ENDLESS

NAMES = {"topology": "endless", "operator": "counts", "worker": "w1", "member": "w1"}
MAX_CONNECTIONS, MAX_WATCHERS, MAX_SUBMISSIONS, MAX_WAITING_CALLS = 256, 64, 4, 1000
IDLE_TIMEOUT_S = 30


def requests_of_every_operation(spate):
    """With bodies that would take effect."""
    bodies = {"members": {"name": "eve", "role": "admin"}, "backup": {"folder": str(spate.folder / "copy")},
              "topologies": {"topology": ENDLESS.replace("endless", "other")}, "scale": {"parallelism": 2},
              "move": {"worker": "w1"}, "set": {"max": "3"}, "policy": {"provider": "clinic"}}
    return [(method, path.format(**NAMES), None if method == "GET" else bodies.get(path.rpartition("/")[2]))
            for method, path in OPERATIONS]


def connect(api, text=""):
    connection = socket.create_connection((api.url.hostname, api.url.port), PATIENCE_S)
    connection.sendall(text.encode())
    return connection


def head(api, request, *more):
    return "\r\n".join([f"{request} HTTP/1.1", "Host: localhost", f"Authorization: Bearer {api.token}", *more,
                        "", ""])


def test_api_serves_strangers_nothing_and_lets_viewers_change_nothing(spate, coordinator):
    cluster = coordinator.add_workers(1)
    cluster.submit(ENDLESS)
    admin, viewer = Api(cluster), Api(cluster, key=cluster.invite("viewer", "ana"))
    lowered = Api(cluster, "--viewer")
    assert [api.get("session") for api in (admin, viewer, lowered)] == [
        {"name": "admin", "role": "admin"}, {"name": "ana", "role": "viewer"},
        {"name": "admin", "role": "viewer"}]
    role, expiry, signature, name = lowered.token.split(".")
    altered = [f"admin.{expiry}.{signature}.{name}", f"{role}.9{expiry}.{signature}.{name}",
               f"{role}.{expiry}.{signature}.ana", f"{role}.{expiry}..{name}", admin.token[:-1], "x" * 4000]
    assert {admin.with_token(token).raw("GET", "session").status for token in altered} == {401}
    strangers = [admin.with_token(None), admin.with_token(altered[0])]
    noted = len(cluster.coordinator.messages())

    for method, path, body in requests_of_every_operation(spate):
        for stranger in strangers:
            assert stranger.raw(method, path, body).status == (200 if path == "/healthz" else 401), path
        for foreign in ({"Origin": "http://other.example"}, {"Host": "other.example"}):
            assert next(iter(foreign)).lower() in \
                admin.call(method, path, body, status=403, headers=foreign).lower()
        for api in (viewer, lowered):
            if method != "GET":
                assert "permission denied" in api.call(method, path, body, status=403)
            elif not path.endswith("/wait"):
                assert api.raw(method, path, headers={"Origin": f"http://{api.url.netloc}"}).status == 200
    assert [line for line in cluster.coordinator.messages()[noted:].splitlines()
            if "checkpoint" not in line] == []
    assert not (spate.folder / "copy").exists() and cluster.worker_states() == {"w1": "active"}

    stranger = strangers[0]
    assert stranger.raw("GET", f"session?token={admin.token}",
                        headers={"Cookie": f"token={admin.token}"}).status == 401
    preflight = stranger.raw("OPTIONS", "workers", headers={"Origin": "http://other.example"})
    assert preflight.status == 403 and "Access-Control" not in str(preflight.headers)
    assert stranger.raw("GET", "/api/v1/nothing").status == 401
    for path in ("/openapi.json", "/../http/openapi.json", "/admin.key", "/%2e%2e/admin.key"):
        assert stranger.raw("GET", path).status == 404
    assert stranger.raw("GET", "/", headers={"Host": "other.example"}).status == 403
    files = {f"/{file.name}": file for file in (ROOT / "coordinator/dashboard").iterdir()}
    for path, file in {"/": files["/index.html"], **files}.items():
        answer = stranger.raw("GET", path)
        assert answer.body == file.read_bytes()
        assert answer.headers["Content-Type"] != "application/octet-stream"
        policy = answer.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy

    # Those who wait are limited, make room when they leave, and are sent away when they are revoked.
    def watch():
        return viewer.send("GET", "topologies/endless/wait")
    watchers = {(watcher := watch()).sock: watcher for _ in range(MAX_WATCHERS + 1)}
    [refused] = select.select(watchers, [], [], PATIENCE_S)[0]
    assert viewer.receive(watchers.pop(refused)).status == 429
    watchers.popitem()[1].close()
    wait_until(lambda: viewer.raw("GET", "topologies/endless/logs?cursor=0&follow=1").status == 200, "room")
    admin.call("DELETE", "members/ana")
    assert {viewer.receive(watcher).status for watcher in watchers.values()} == {401}
    left = admin.send("GET", "topologies/endless/wait")
    admin.get("session")
    cluster.coordinator.terminate()
    cluster.coordinator.finish()
    left.close()
    assert signature not in cluster.coordinator.messages()


def test_api_tokens_outlast_a_restart_but_not_their_time_or_their_member(spate, coordinator):
    admin, brief = Api(coordinator), Api(coordinator, "--expires", "1s")
    address = coordinator("dashboard").stdout
    assert address.startswith(f"http://127.0.0.1:{admin.url.port}/#token=admin.")
    key = spate.write("ana.key", json.dumps(admin.post("members", {"name": "ana", "role": "viewer"})))
    viewer = admin.with_token(coordinator("dashboard", "--token", key=key).stdout.strip())
    assert "only an admin" in coordinator("dashboard", "--expires", "8d", key=key, status=1).stderr
    assert "permission denied" in \
        coordinator("dashboard", key=coordinator.invite("worker", "w1"), status=1).stderr
    scraper = admin.with_token(admin.post("tokens", {"viewer": True, "expires": "365d"})["token"])
    assert Api(Cluster(spate, "other")).with_token(admin.token).raw("GET", "session").status == 401

    coordinator.coordinator.crash()
    coordinator.start_coordinator()
    assert [api.get("session")["role"] for api in (admin, viewer, scraper)] == ["admin", "viewer", "viewer"]
    coordinator("revoke", "ana")
    assert "revoked" in viewer.get("session", status=401)
    public_key = json.loads(coordinator.admin_key.read_text())["coordinator_key"]
    invited = admin.post("members", {"name": "ana", "role": "viewer", "public_key": public_key})
    assert invited["public_key"] == public_key and "secret_key" not in invited
    assert "revoked" in viewer.get("session", status=401)
    wait_until(lambda: b"expired" in brief.raw("GET", "session").body, "the token's end")


def test_api_limits_bodies_and_connections(coordinator):
    api = Api(coordinator)
    assert "limit of 1MiB" in api.post("tokens", b" " * (2 ** 20 - 1) + b"{}", status=413)
    assert "limit of 1MiB" in api.post("tokens", iter([b" " * 2 ** 19] * 3), status=413)
    api.post("tokens", b" " * (2 ** 20 - 2) + b"{}")
    with connect(api, head(api, "POST /api/v1/topologies", f"Content-Length: {2 ** 26 + 1}")) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"
    with pytest.raises(ConnectionError):
        api.with_token(None).post("topologies", iter([b" " * 2 ** 20] * 256))
    assert api.raw("GET", "session", headers={"Padding": "x" * 2 ** 15}).status == 431

    announcement = head(api, "POST /api/v1/topologies", "Content-Length: 9", "Expect: 100-continue")
    submissions = []
    for status in [b"100"] * MAX_SUBMISSIONS + [b"429"]:
        submissions.append(connect(api, announcement))
        assert submissions[-1].recv(12) == b"HTTP/1.1 " + status
    for connection in submissions:
        connection.close()

    crowd = []
    for _ in range(MAX_CONNECTIONS):
        crowd.append(connect(api, head(api, "GET /healthz")))
        assert crowd[-1].recv(12) == b"HTTP/1.1 200"
    late = api.send("GET", "/healthz")
    assert coordinator.json("workers") == []
    assert select.select([late.sock], [], [], 0)[0] == []
    coordinator.coordinator.send_signal(signal.SIGSTOP)  # so that it finds them all gone at once
    for connection in crowd:
        connection.close()
    coordinator.coordinator.send_signal(signal.SIGCONT)
    late.sock.settimeout(IDLE_TIMEOUT_S / 2)  # that timer would wake the server in any case
    assert api.receive(late).status == 200


def test_watchers_that_hang_up_do_not_use_up_their_members_requests(cluster):
    cluster.submit(ENDLESS)
    api = Api(cluster)
    for _ in range(MAX_WAITING_CALLS // MAX_WATCHERS + 1):
        watchers = [api.send("GET", "topologies/endless/wait") for _ in range(MAX_WATCHERS + 1)]
        assert select.select([watcher.sock for watcher in watchers], [], [], PATIENCE_S)[0], "one is too many"
        for watcher in watchers:
            watcher.close()
        wait_until(lambda: api.raw("GET", "topologies/endless/logs?cursor=0&follow=1").status != 429, "room")
    cluster("stop", "endless")


def test_api_takes_tls_and_its_address_from_the_configuration(spate):
    authority, port = Authority(spate.folder / "tls"), spate.reserve_port()
    spate.write("tls/c.yaml", f"http: {port}\nhttp_cert: server.pem\nhttp_key: server.key\n"
                              "http_name: [localhost, hub.example]\n")
    cluster = Cluster(spate, flags=("--config", "tls/c.yaml"))
    api = Api(cluster, tls=ssl.create_default_context(cafile=authority.ca))
    assert api.url[:2] == ("https", f"localhost:{port}")
    assert api.get("workers", headers={"Host": "hub.example", "Origin": "https://hub.example"}) == []
    api.post("tokens", b" " * 10 ** 6 + b"{}")
    api.tls = None
    with pytest.raises(ConnectionError):
        api.get("workers")

    spate.write("bad.yaml", "dir: d\nhttp_name: https://hub.example\n")
    for words, status, message in [
        (f"--http 127.0.0.1:{port}", 1, f"cannot serve HTTP on 127.0.0.1:{port}: Address already in use"),
        ("--http nonsense", 2, "'nonsense' is not of the form HOST:PORT"),
        ("--http-cert tls/server.pem", 2, "needs both"),
        ("--http-cert tls/server.pem --http-key absent.key", 2, "absent.key"),
        ("--http-cert tls/server.pem --http-key tls/client.key", 2, "cannot serve TLS: tls/server.pem must"),
        ("--config bad.yaml", 2, "bad.yaml:2: 'https://hub.example' is not a host's name"),
    ]:
        result = spate("coordinator", "--dir", "d", "--listen", "127.0.0.1:0", *words.split(), status=status)
        assert message in result.stderr
    assert not (spate.folder / "d/admin.key").exists()
    assert "serves no HTTP" in Cluster(spate, "mute", flags=("--http", "off"))("dashboard", status=1).stderr
