"""A proxy in front of an S3 server on loopback, which can spoil chosen requests."""

import threading
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

THROTTLE = (503, "SlowDown")
DENY = (403, "AccessDenied")
FAIL = (500, "InternalError")
CUT_SHORT = "cut short"


class S3Proxy(ThreadingHTTPServer):
    """`interfere(method, path)` gives one of the faults above, or None to pass a request on."""

    def __init__(self, upstream_port):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream_port = upstream_port
        self.interfere = None
        self.env = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.server_port}",
            "AWS_ACCESS_KEY_ID": "test-access-key",
            "AWS_SECRET_ACCESS_KEY": "test-secret-key",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        fault = self.server.interfere and self.server.interfere(self.command, self.path)
        if fault in (THROTTLE, DENY, FAIL):
            status, code = fault
            body = f"<Error><Code>{code}</Code><Message>No.</Message></Error>".encode()
            self._reply(status, [("Content-Length", len(body))], body)
            return
        with closing(HTTPConnection("127.0.0.1", self.server.upstream_port)) as upstream:
            # The Host header goes on unchanged, since it is signed.
            upstream.request(self.command, self.path, headers=dict(self.headers))
            reply = upstream.getresponse()
            body = reply.read()
        if fault == CUT_SHORT:
            body = body[: len(body) // 2]
        headers = [each for each in reply.getheaders() if each[0] != "Transfer-Encoding"]
        self._reply(reply.status, headers, body)

    def do_HEAD(self):
        self.do_GET()

    def _reply(self, status, headers, body):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)
