"""Stands between a client and the broker, and holds up the commit of a transaction, or its answer."""
import contextlib
import itertools
import socket
import socketserver
import threading

# The API keys of requests.
ADD_OFFSETS, END_TRANSACTION = (key.to_bytes(2, "big") for key in (25, 26))


def read_frame(stream):
    size = stream.read(4)
    if len(size) < 4:
        raise ConnectionError
    return size + stream.read(int.from_bytes(size, "big"))


def spelled(port):
    """As the broker gives its address in answers."""
    return b"127.0.0.1" + port.to_bytes(4, "big")


class Link(socketserver.BaseRequestHandler):
    def handle(self):
        self.held_request = None
        if self.server.is_cut:
            return
        self.server.links.append(self)
        with socket.create_connection(("127.0.0.1", self.server.broker_port)) as self.broker:
            for end in (self.request, self.broker):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self.pass_answers, daemon=True).start()
            with contextlib.suppress(OSError):
                self.pass_requests()
            with contextlib.suppress(OSError):
                self.broker.shutdown(socket.SHUT_WR)

    def pass_requests(self):
        with self.request.makefile("rb") as stream:
            while frame := read_frame(stream):
                if frame[4:6] == self.server.request_key and next(self.server.commits) == self.server.commit:
                    self.held_request = frame[8:12]
                    self.server.hold("before")
                self.broker.sendall(frame)

    def pass_answers(self):
        with contextlib.suppress(OSError), self.broker.makefile("rb") as stream:
            while frame := read_frame(stream):
                if frame[4:8] == self.held_request:
                    self.server.hold("after")
                    self.server.answered.set()
                frame = frame.replace(spelled(self.server.broker_port), spelled(self.server.port))
                self.request.sendall(frame)


class CommitRelay(socketserver.ThreadingTCPServer):
    """Holds the commit with this number, "before" or "after" the broker has it, until `released` is set."""
    daemon_threads = True

    def __init__(self, broker, moment, commit, request_key=END_TRANSACTION):
        super().__init__(("127.0.0.1", 0), Link)
        self.broker_port, self.port = broker.port, self.server_address[1]
        self.address = f"127.0.0.1:{self.port}"
        self.request_key, self.links, self.is_cut = request_key, [], False
        self.moment, self.commit, self.commits = moment, commit, itertools.count(1)
        self.holding, self.released, self.answered = threading.Event(), threading.Event(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def hold(self, moment):
        if moment == self.moment:
            self.holding.set()
            self.released.wait()

    def cut(self):
        """Until `is_cut` is cleared, the broker seems to be down, but for the answer that is held."""
        self.is_cut = True
        for link in self.links:
            if not link.held_request:
                with contextlib.suppress(OSError):
                    link.request.shutdown(socket.SHUT_RDWR)

    def __exit__(self, *exception):
        self.released.set()
        self.shutdown()
        super().__exit__(*exception)
