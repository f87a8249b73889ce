"""A small S3 server that checks signatures, lists a few keys a page, and fails on request."""
import hashlib
import hmac
import re
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, unquote
from xml.sax.saxutils import escape

BUCKET = "state"
REGION = "eu-test-1"
KEY_ID, SECRET = "TESTKEYID", "test/secret+key"
TOKEN = "test+session/token="
PAGE_KEYS = 7


def authorization(method, path, query, headers):
    """Signature Version 4. `path` and `query` are in canonical form, and `headers` are those to sign."""
    names = sorted(headers)
    request = "\n".join([method, path, query, *(f"{name}:{headers[name]}" for name in names), "",
                         ";".join(names), headers["x-amz-content-sha256"]])
    scope = [headers["x-amz-date"][:8], REGION, "s3", "aws4_request"]
    text = "\n".join(["AWS4-HMAC-SHA256", headers["x-amz-date"], "/".join(scope),
                      hashlib.sha256(request.encode()).hexdigest()])
    key = f"AWS4{SECRET}".encode()
    for part in [*scope, text]:
        key = hmac.digest(key, part.encode(), "sha256")
    return (f"AWS4-HMAC-SHA256 Credential={KEY_ID}/{'/'.join(scope)}, SignedHeaders={';'.join(names)}, "
            f"Signature={key.hex()}")


def refusal(status, code):
    return status, f"<Error><Code>{code}</Code><Message>the token was {TOKEN}</Message></Error>".encode()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def is_signed(self, path, query, body):
        names = re.search("SignedHeaders=([^,]*)", self.headers["authorization"])[1].split(";")
        signed = {name: self.headers[name] for name in names}
        canonical = "&".join(f"{name}={quote(value, safe='')}" for name, value in sorted(query.items()))
        return (self.headers["authorization"] == authorization(self.command, quote(path), canonical, signed)
                and signed["x-amz-content-sha256"] == hashlib.sha256(body).hexdigest()
                and signed["x-amz-security-token"] == TOKEN)

    def answer(self):
        body = self.rfile.read(int(self.headers["content-length"] or 0))
        path, _, query = self.path.partition("?")
        path, query = unquote(path), dict(parse_qsl(query, keep_blank_values=True))
        _, bucket, key = path.split("/", 2)
        if not self.is_signed(path, query, body):
            return refusal(403, "SignatureDoesNotMatch")
        if bucket != BUCKET:
            return refusal(404, "NoSuchBucket")
        if fault := self.server.fault(self.command, key):
            return fault
        with self.server.lock:
            return self.server.serve(self.command, key, query, self.headers["x-amz-copy-source"], body)

    def do_GET(self):
        status, body = self.answer()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_PUT = do_DELETE = do_GET


class MockStore(ThreadingHTTPServer):
    """`fault` gets each request's method and key. It may block, and may return the answer to give instead."""
    request_queue_size = 64

    def __init__(self, identity=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if identity:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*identity)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.objects = {}
        self.lock = threading.Lock()
        self.heal()
        self.place = f"s3://{BUCKET}/some & place"
        self.environment = {
            "AWS_ENDPOINT_URL": f"{'https' if identity else 'http'}://127.0.0.1:{self.server_port}",
            "AWS_REGION": REGION, "AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_SESSION_TOKEN": TOKEN}
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def handle_error(self, request, address):
        """Clients are killed on purpose."""

    def heal(self):
        self.fault = lambda method, key: None

    def files(self):
        with self.lock:
            return dict(self.objects)

    def serve(self, method, key, query, source, body):
        if "list-type" in query:
            return 200, self.page(query["prefix"], query.get("continuation-token", "+&")[2:]).encode()
        if method == "DELETE":
            self.objects.pop(key, None)
            return 204, b""
        if method == "PUT" and not source:
            self.objects[key] = body
            return 200, b""
        content = self.objects.get(unquote(source).removeprefix(f"/{BUCKET}/") if source else key)
        if content is None:
            return refusal(404, "NoSuchKey")
        if not source:
            return 200, content
        self.objects[key] = content
        return 200, b"<CopyObjectResult></CopyObjectResult>"

    def page(self, prefix, after):
        names = {prefix + "".join(key[len(prefix):].partition("/")[:2])
                 for key in self.objects if key.startswith(prefix)}
        rest = sorted(name for name in names if name > after)
        parts = [f"<CommonPrefixes><Prefix>{escape(name)}</Prefix></CommonPrefixes>" if name.endswith("/")
                 else f"<Contents><Key>{escape(name)}</Key><Size>{len(self.objects[name])}</Size></Contents>"
                 for name in rest[:PAGE_KEYS]]
        if len(rest) > PAGE_KEYS:
            token = escape("+&" + rest[PAGE_KEYS - 1])
            parts += ["<IsTruncated>true</IsTruncated>",
                      f"<NextContinuationToken>{token}</NextContinuationToken>"]
        return f"<ListBucketResult>{''.join(parts)}</ListBucketResult>"
