"""A relay that all connections between a test's runners pass through. It can watch, cut and change them."""
import contextlib
import os
import select
import socket
import socketserver
import threading

from support import wait_until

RUNNERS_HOST = "127.0.0.2"
HANDSHAKE_BYTES = 2000  # at most; a cut that early loses no frame


class Link(socketserver.BaseRequestHandler):
    """One connection. libraries/detour.c says what its source address means."""

    def handle(self):
        source = socket.inet_aton(self.client_address[0])
        self.worker = self.server.workers[source[1] // 2 - 1]
        self.is_ipv6 = bool(source[1] % 2)
        self.port = int.from_bytes(source[2:], "big")
        self.sent = b""
        self.server.links.append(self)
        host = "::1" if self.is_ipv6 else RUNNERS_HOST
        with contextlib.suppress(OSError), socket.create_connection((host, self.port)) as runner:
            self.forward({self.request: runner, runner: self.request})

    def forward(self, other_end):
        while True:
            for end in select.select(list(other_end), [], [])[0]:
                data = end.recv(65536)
                has_frames = end is self.request and len(self.sent) > HANDSHAKE_BYTES
                if not data or (has_frames and self.server.cut_wanted.acquire(blocking=False)):
                    return
                if end is self.request:
                    self.sent += data
                    data = self.server.tamper(data)
                other_end[end].sendall(data)


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, library):
        super().__init__(("127.0.0.1", 0), Link)
        self.library = library
        self.workers = []
        self.links = []
        self.cut_wanted = threading.Semaphore(0)
        self.replacements = []

    def add_workers(self, cluster, names, env=None, **options):
        for name in names:
            self.workers.append(name)
            environment = {"LD_PRELOAD": str(self.library), "RELAY_PORT": str(self.server_address[1]),
                           "RELAY_TAG": str(len(self.workers)), **(env or {}),
                           "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}
            cluster.start_worker(name, flags=("--drain-timeout", 0, "--host", RUNNERS_HOST), env=environment,
                                 **options)
        wait_until(lambda: set(names) <= set(cluster.worker_states()), "the workers to join")

    def cut(self):
        """Drops the next bytes that a runner sends, and closes their connection."""
        self.cut_wanted.release()

    def replace_once(self, old, new):
        self.replacements.append((old, new))

    def tamper(self, data):
        if self.replacements and self.replacements[0][0] in data:
            return data.replace(*self.replacements.pop(), 1)
        return data
