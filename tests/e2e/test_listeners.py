"""What `http-read` and `tcp-read` have in common."""
import socket
import subprocess

import pytest

from certificates import Authority
from listeners import Listener, tls_options


@pytest.mark.parametrize("use, options, message", [
    ("http-read", {"listen": "localhost"}, "not of the form HOST:PORT"),
    ("http-read", {"token": "sesame", "token_file": "token"}, "not both"),
    ("http-read", {"ca_file": "ca.pem"}, "needs TLS"),
    ("tcp-read", {"listen": 65536}, "above 65535"),
    ("tcp-read", {"cert_file": "server.pem"}, "go together"),
    ("tcp-read", {"fields": None, "whole": True}, "`whole` does not apply"),
    ("tcp-read", {"format": "sealed"}, "to an http-read")])
def test_bad_options_are_refused(spate, use, options, message):
    said = spate("check", Listener(spate, use, **options).path, status=2).stderr
    assert message in said and "t.yaml:1" in said and "sesame" not in said


@pytest.mark.parametrize("use", ["http-read", "tcp-read"])
def test_a_file_that_will_not_do_for_tls_is_named(spate, use):
    authority = Authority(spate.folder / "tls")
    subprocess.run(["openssl", "pkey", "-in", authority.server.key, "-aes128", "-passout", "pass:sesame",
                    "-out", spate.folder / "locked.key"], check=True)
    for option, path in (("cert_file", "absent"), ("key_file", authority.client.key),
                         ("key_file", "locked.key"), ("ca_file", authority.server.key)):
        said = spate("run", Listener(spate, use, **tls_options(authority, **{option: path})).path,
                     status=1).stderr
        assert f"cannot use `{option}`" in said and "listening" not in said


def test_a_port_that_is_taken_is_named(spate):
    listener = Listener(spate, "http-read")
    with socket.create_server(("127.0.0.1", listener.port)):
        assert f"cannot listen on {listener.port}: Address already in use" in \
            spate("run", listener.path, status=1).stderr


def test_two_runs_cannot_share_a_spool(spate):
    Listener(spate, "tcp-read", spool="inbox").start()
    said = spate("run", Listener(spate, "http-read", spool="inbox").path, status=1).stderr
    assert "inbox is in use by another run or operator" in said


def test_the_address_may_come_from_the_environment(spate):
    listener = Listener(spate, "tcp-read", listen="${env:ADDRESS}")
    spate("check", listener.path)
    with listener.start(env={"ADDRESS": f"localhost:{listener.port}"}).connect() as client:
        client.sendall(b'{"id":0}\n')
    assert listener.wait_for_ids(1) == [0]
    assert "whoever can reach" not in listener.run.messages()
