"""Against a server of our own on loopback."""

import io
import json
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

BULK = np.random.default_rng(0).bytes(300_000)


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
        body, wanted = server.files[name], self.headers["Range"]
        tag = f'"{hash(body)}"'
        start = int(wanted[6:-1]) if wanted and self.headers["If-Range"] == tag else 0
        server.requests.append((name, start))
        self.send_response(206 if start else 200)
        self.send_header("ETag", tag)
        self.send_header("Content-Length", len(body) - start)
        self.end_headers()
        self.wfile.write(body[start : server.cut.pop(name, None)])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(amr, tmp_path):
    with HTTPServer(("127.0.0.1", 0), Handler) as serving:
        serving.requests, serving.cut = [], {}
        serving.files = {
            "release.jsonl": b"{}",
            "clap.tar.gz": archive({"top/clap/--a.b.npz": BULK}),
            "clap_text.tar.gz": archive({"qid1.npz": b"text"}),
        }
        options = (
            "--data-dir",
            tmp_path / "data",
            "--mirror",
            f"http://127.0.0.1:{serving.server_port}",
        )
        serving.download = lambda name: amr("download", name, *options)
        threading.Thread(target=serving.serve_forever, args=[0.01]).start()
        yield serving
        serving.shutdown()


@pytest.mark.parametrize("changed", [False, True])
def test_resumes_unless_the_file_has_changed(server, tmp_path, changed):
    server.cut["clap.tar.gz"] = 100_000
    interrupted = server.download("castella")
    assert interrupted.status == 2 and "again to carry on" in interrupted.err
    expected = BULK[::-1] if changed else BULK
    if changed:
        server.files["clap.tar.gz"] = archive({"--a.b.npz": expected})
    server.requests.clear()
    assert server.download("castella").status == server.download("castella").status == 0
    assert server.requests == [("clap.tar.gz", 0 if changed else 99_999)]
    features = tmp_path / "data" / "features" / "castella"
    assert (features / "clap" / "--a.b.npz").read_bytes() == expected
    assert (features / "clap_text" / "qid1.npz").read_bytes() == b"text"


def test_no_member_escapes(server, tmp_path):
    members = {
        "../../../up.npz": b"1",
        f"{tmp_path}/root.npz": b"2",
        "link.npz": str(tmp_path),
        "x.sh": b"",
    }
    server.files["clap.tar.gz"] = archive(members)
    assert server.download("castella").status == 0
    written = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.npz")}
    names = "clap/up", "clap/root", "clap_text/qid1"
    assert written == {f"data/features/castella/{name}.npz" for name in names}


def test_zenodo_and_failures(server, tmp_path):
    assert server.download("tut2017").is_one_error("404")
    listing = {"files": [{"key": "TUT2017.tar.gz"}, {"key": "clotho-moment.tar.gz"}]}
    server.files["13806234"] = json.dumps(listing).encode()
    server.files["TUT2017.tar.gz/content"] = archive({"t/clap_text/qid0.npz": b"1"})
    assert server.download("tut2017").status == 0
    assert (tmp_path / "data/features/tut2017/clap_text/qid0.npz").exists()
    server.files["clap_text.tar.gz"] = b"<html>"
    assert server.download("castella").is_one_error("damaged")
