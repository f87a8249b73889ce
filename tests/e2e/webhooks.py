"""A web server on loopback that records what is posted to it."""
import json
import ssl
import threading
import time
from collections import namedtuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

Request = namedtuple("Request", "path headers key body time")
HANG_UP = object()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        size = int(self.headers["Content-Length"])
        body = self.rfile.read(size)
        if len(body) < size:
            return
        request = Request(self.path, self.headers, self.headers["Idempotency-Key"], body, time.monotonic())
        self.server.requests.append(request)
        answer = self.server.answer(request)
        if answer is HANG_UP:
            self.close_connection = True
            return
        status, headers, text = answer if isinstance(answer, tuple) else (answer, {}, "")
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(text.encode())}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


class Webhook(ThreadingHTTPServer):
    """`answer(request)` gives a status, (status, headers, text) or HANG_UP. It listens after `start`."""

    request_queue_size = 128

    def __init__(self, port):
        super().__init__(("127.0.0.1", port), Handler, bind_and_activate=False)
        self.port = port
        self.url = f"http://127.0.0.1:{port}/hook"
        self.requests = []
        self.answer = lambda request: 200
        self.thread = None

    def start(self, identity=None, client_authority=None):
        self.server_bind()
        self.server_activate()
        if identity:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*identity)
            if client_authority:
                context.load_verify_locations(client_authority)
                context.verify_mode = ssl.CERT_REQUIRED
            self.socket = context.wrap_socket(self.socket, server_side=True)
            self.url = self.url.replace("http:", "https:")
        self.thread = threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True)
        self.thread.start()
        return self

    def close(self):
        if self.thread:
            self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients are killed on purpose."""

    def rows(self):
        """The rows of JSON Lines as a server sees them that heeds the keys, each of which has one body."""
        bodies = {}
        for request in list(self.requests):
            assert bodies.setdefault(request.key, request.body) == request.body
        return [json.loads(line) for body in bodies.values() for line in body.splitlines()]
