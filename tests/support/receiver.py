"""An HTTP server on loopback that keeps the calls that it gets."""

import ssl
import subprocess
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


class Receiver(ThreadingHTTPServer):
    def __init__(self, port=0, address="127.0.0.1", certificate=None):
        """With a path as `certificate` it speaks TLS, and writes its self-signed one there."""
        super().__init__((address, port), _Handler)
        if certificate:
            self.socket = _tls(address, certificate).wrap_socket(self.socket, server_side=True)
        self.host = f"{address}:{self.server_port}"
        self.calls, self.status, self.headers = [], 204, {"Location": "/elsewhere"}
        self.dawdles = False
        """If so, an answer's headers come slowly, for five seconds in all."""
        Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def _tls(address, certificate):
    key = certificate.with_suffix(".key")
    command = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    names = ["-addext", f"subjectAltName=IP:{address}", "-keyout", key, "-out", certificate]
    subprocess.run([*command.split(), *names], check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate, key)
    return context


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        status, length = self.server.status, int(self.headers.get("content-length", 0))
        body = self.rfile.read(length)
        self.server.calls.append((self.path, dict(self.headers), body))
        self.send_response(status)
        with suppress(OSError):
            self._send_headers()

    def _send_headers(self):
        for _ in range(100 * self.server.dawdles):
            self.send_header("Wait", "on")
            self.flush_headers()
            time.sleep(0.05)
        for name, value in self.server.headers.items():
            self.send_header(name, value)
        self.end_headers()

    do_GET = do_POST  # noqa: N815

    def log_message(self, *_):
        pass
