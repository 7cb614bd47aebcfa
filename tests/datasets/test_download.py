"""Against a server of our own on loopback."""

import hashlib
import json
import shutil

import numpy as np
import pytest
from stand_in_hub import archive, serving

BULK = np.random.default_rng(0).bytes(300_000)


@pytest.fixture
def server(amr, tmp_path, monkeypatch):
    with serving() as hub:
        hub.files = {
            "release.jsonl": b"{}",
            "clap.tar.gz": archive({"top/clap/--a.b.npz": BULK}),
            "clap_text.tar.gz": archive({"qid1.npz": b"text"}),
        }
        options = "--data-dir", tmp_path / "data", "--mirror", f"http://127.0.0.1:{hub.server_port}"
        hub.download = lambda name: amr("download", name, *options)
        yield hub


@pytest.mark.parametrize("changed", [False, True])
def test_resumes_unless_the_file_has_changed(server, tmp_path, changed):
    server.cut["clap.tar.gz"] = 100_000
    interrupted = server.download("castella")
    assert interrupted.status == 2 and "again to carry on" in interrupted.err
    expected = BULK[::-1] if changed else BULK
    if changed:
        server.files["clap.tar.gz"] = archive({"--a.b.npz": expected})
    server.requests.clear()
    server.cut.clear()
    assert server.download("castella").status == server.download("castella").status == 0
    assert server.requests == [("clap.tar.gz", 0), ("clap.tar.gz", 0 if changed else 100_000)]
    features = tmp_path / "data" / "features" / "castella"
    assert (features / "clap" / "--a.b.npz").read_bytes() == expected
    assert (features / "clap_text" / "qid1.npz").read_bytes() == b"text"


def flipped(content):
    return content[:5000] + bytes([content[5000] ^ 1]) + content[5001:]


@pytest.mark.parametrize("published", [False, True])
def test_one_flipped_bit_unpacks_nothing(server, tmp_path, published):
    whole = server.files["clap.tar.gz"]
    server.files["clap.tar.gz"] = flipped(whole)
    if published:
        server.sha256["clap.tar.gz"] = hashlib.sha256(whole).hexdigest()
    outcome, features = server.download("castella"), tmp_path / "data/features/castella"
    assert outcome.status == 2 and "damaged" in outcome.err.splitlines()[-1]
    assert [path.name for path in features.rglob("*.npz")] == ["qid1.npz"]
    if published:
        server.files["clap.tar.gz"] = whole
        assert server.download("castella").status == 0
        assert (features / "clap" / "--a.b.npz").read_bytes() == BULK


def test_a_deleted_feature_file_is_restored_and_no_other_touched(server, tmp_path):
    server.files["clap.tar.gz"] = archive({"a.npz": b"1", "b.npz": b"2"})
    assert server.download("castella").status == 0
    folder = tmp_path / "data/features/castella/clap"
    (folder / "a.npz").unlink()
    (folder / "b.npz").write_bytes(b"mine")
    server.requests.clear()
    assert "unpacked 1 feature files" in server.download("castella").err
    assert {name for name, _ in server.requests} == {"clap.tar.gz"}
    assert [path.read_bytes() for path in sorted(folder.iterdir())] == [b"1", b"mine"]


def test_what_a_killed_unpacking_left_replaces_nothing(server, tmp_path):
    server.files["clap.tar.gz"] = archive({"a.npz": b"whole"})
    folder = tmp_path / "data/features/castella"
    for place, content in [("clap", b"mine"), (".clap.tar.gz.unpacking/clap", b"wh")]:
        (folder / place).mkdir(parents=True)
        (folder / place / "a.npz").write_bytes(content)
    assert server.download("castella").status == 0
    assert (folder / "clap/a.npz").read_bytes() == b"mine"


def test_sizes_are_stated_and_room_is_checked_first(server, tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=500_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    outcome = server.download("castella")
    assert outcome.status == 2 and "clap.tar.gz is 0.3 MB" in outcome.err
    assert "0.5 MB free, and this needs 0.6 MB" in outcome.err
    assert not (tmp_path / "data" / "features").exists()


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
    packed = archive({"t/clap_text/qid0.npz": BULK})
    entry = {"key": "TUT2017.tar.gz", "checksum": f"md5:{hashlib.md5(packed).hexdigest()}"}
    listing = {"files": [entry | {"size": len(packed)}, {"key": "clotho-moment.tar.gz"}]}
    server.files["13806234"] = json.dumps(listing).encode()
    server.files["TUT2017.tar.gz/content"] = flipped(packed)
    assert "arrived damaged" in server.download("tut2017").err
    server.files["TUT2017.tar.gz/content"] = packed
    assert server.download("tut2017").status == 0
    assert (tmp_path / "data/features/tut2017/clap_text/qid0.npz").exists()
    server.files["clap_text.tar.gz"] = b"<html>"
    outcome = server.download("castella")
    assert outcome.status == 2 and "damaged" in outcome.err
