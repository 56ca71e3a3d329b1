"""A loopback server that stands in for those that profiles are pushed to."""
import contextlib
import http.server
import ssl
import threading

import pytest

from harness import BUILD

SECRET = "hunter2secret"
needs_curl = pytest.mark.skipif(not list(BUILD.glob("lib/profcore/output-pyroscope.*")), reason="built without libcurl")


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "*")


@contextlib.contextmanager
def receiver(accept, *script, then=200, certificate=None):
    """Answers with each status, or (status, body), of `script` in turn. None is no answer at all.
    In place of either may stand a function that chooses it by the request's body.

    `accept` decodes a request, and fails an assertion at whatever the real server would refuse.
    """
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            status = server.script.pop(0) if server.script else server.then
            status = status(body) if callable(status) else status
            status, reply = status if isinstance(status, tuple) else (status, str(self.headers).encode())
            server.attempts += 1
            if status is None:
                self.rfile.read()
                return
            try:
                upload = accept(self.path, self.headers, body)
                server.uploads += [upload] * (status == 200)
            except (AssertionError, LookupError, OSError):
                status = 422
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(reply)

        def log_message(self, *arguments):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.script, server.then, server.attempts, server.uploads = list(script), then, 0, []
        server.url = f"{'https' if certificate else 'http'}://127.0.0.1:{server.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield server
        finally:
            server.shutdown()
