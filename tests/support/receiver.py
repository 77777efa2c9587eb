"""An HTTP server on loopback that keeps the calls that it gets."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


class Receiver(ThreadingHTTPServer):
    def __init__(self, port=0, address="127.0.0.1"):
        super().__init__((address, port), _Handler)
        self.host = f"{address}:{self.server_port}"
        self.calls, self.status, self.headers = [], 204, {"Location": "/elsewhere"}
        Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        status, length = self.server.status, int(self.headers.get("content-length", 0))
        body = self.rfile.read(length)
        self.server.calls.append((self.path, dict(self.headers), body))
        self.send_response(status)
        for name, value in self.server.headers.items():
            self.send_header(name, value)
        self.end_headers()

    do_GET = do_POST  # noqa: N815

    def log_message(self, *_):
        pass
