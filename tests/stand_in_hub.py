"""A server on loopback that answers downloads as the hub does."""

import io
import tarfile
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer


def archive(members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, str):
                entry.type, entry.linkname, content = tarfile.SYMTYPE, content, b""
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        name = next((name for name in server.files if self.path.endswith(name)), None)
        if name is None:
            return self.send_error(404)
        if name in server.sha256 and not self.path.startswith("/storage"):  # As the hub does.
            self.send_response(302)
            self.send_header("Location", f"/storage/{name}")
            self.send_header("X-Linked-ETag", f'"{server.sha256[name]}"')
            return self.end_headers()
        body, wanted = server.files[name], self.headers["Range"]
        start = int(wanted[6:-1]) if wanted else 0
        server.requests.append((name, start))
        self.send_response(206 if start else 200)
        self.send_header("ETag", f'"{hash(body)}"')
        self.send_header("Content-Length", len(body) - start)
        self.end_headers()
        with suppress(ConnectionError):  # A client that wants only the headers hangs up.
            self.wfile.write(body[start : server.cut.get(name)])

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    """It serves `files`, by the ends of their paths."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.cut, server.sha256 = {}, [], {}, {}
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()
