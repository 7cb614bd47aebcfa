"""Fetching weights, from a hub of our own on loopback."""

import json
import os
import subprocess
import sys
import threading
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

SHARDS = {"a": "model-1.safetensors", "b": "model-2.safetensors"}
FILES = {"config.json": b"{}", **{name: name.encode() for name in SHARDS.values()}}
FILES["model.safetensors.index.json"] = json.dumps({"weight_map": SHARDS}).encode()
FETCH = """
import sys
from amr_cli import AmrError
from amr_cli.encoders import hub
hub.TIMEOUT_SECONDS = 1
try:
    print(*sorted(path.name for path in hub.fetch(sys.argv[1]).iterdir()))
except AmrError as error:
    print(error)
"""


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        if "silent" in self.path:
            return self.server.done.wait()
        if "sharded" not in self.path and "empty" not in self.path:
            return self.send_error(403 if "refused" in self.path else 401)
        names = [] if "empty" in self.path else FILES
        listing = {"id": "our/model", "siblings": [{"rfilename": name} for name in names]}
        name = self.path.rsplit("/", 1)[1]
        body = FILES.get(name, json.dumps(listing).encode())
        self.send_response(200)
        for header in (
            ("ETag", sha1(body).hexdigest()),
            ("X-Repo-Commit", "1" * 40),
            ("Content-Length", len(body)),
        ):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body * (self.command == "GET"))

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def fetch(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.done = threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        own = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path)}
        env = {k: v for k, v in os.environ.items() if not k.startswith("HF_")} | own
        yield lambda name: subprocess.check_output(
            [sys.executable, "-c", FETCH, name], env=env, text=True, timeout=120
        )
        server.done.set()
        server.shutdown()


def test_sharded_weights(fetch):
    assert fetch("our/sharded").strip() == " ".join(sorted(FILES))


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("our/silent", "connect once"),
        ("our/refused", "refuses it"),
        ("our/mistyped", "check the name"),
        ("./no/such/folder", "no such folder"),
        ("our/empty", "has no weights"),
    ],
)
def test_each_failure_gets_its_own_advice(fetch, name, advice):
    assert advice in fetch(name)
