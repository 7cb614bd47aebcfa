"""A folder is searched whole, and what is passed over is said."""

import errno
import json
import os
import shutil
from pathlib import Path

import pytest

from amr_cli import AmrError
from amr_cli.audio.discovery import audio_files, survey


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


@pytest.fixture
def locked(monkeypatch):
    """Folders named `locked` cannot be listed, even by root."""
    iterdir = Path.iterdir

    def refusing(folder):
        if folder.name == "locked":
            raise PermissionError(errno.EACCES, "Permission denied")
        return iterdir(folder)

    monkeypatch.setattr(Path, "iterdir", refusing)


def test_links_are_followed_once_and_loops_are_not(tmp_path):
    touch(tmp_path, "top/z/a.MTS", "top/b.qta", "top/c.3ga", "card/d.ts", "beside.wav")
    touch(tmp_path, "top/._b.qta", "top/.trash/e.wav")
    links = {"top/alias": "z", "top/card": "../card", "top/up": "..", "card/back": "../top"}
    for link, target in (links | {"top/unmounted": "../gone"}).items():
        (tmp_path / link).symlink_to(target)
    listing = survey([tmp_path / "top"])
    found = [path.relative_to(tmp_path / "top").as_posix() for path in listing.files]
    assert found == ["b.qta", "c.3ga", "card/d.ts", "z/a.MTS"] and not listing.faults
    assert listing.passed_over == {"link loop": 2, "broken link": 1, "hidden": 1}


@pytest.mark.parametrize("command", [("search", "-q", "dog barking"), ("describe",), ("index",)])
def test_each_bad_entry_costs_one_line(amr, model, dog, tmp_path, locked, command):
    folder = tmp_path / "top"
    touch(tmp_path, "top/locked/a.wav", "top/empty.flac", "top/a.txt", "top/b.TXT", "none/a.jpg")
    shutil.copy(dog, folder / "z.wav")
    (folder / "loop.wav").symlink_to("loop.wav")
    os.mkfifo(folder / "pipe.wav")
    outcome = amr(*command, folder, tmp_path / "none")
    *lines, closing = (line for line in outcome.err.splitlines() if "indexed" not in line)
    for name in ("locked", "loop.wav", "pipe.wav", "empty.flac", "none: no audio files"):
        assert sum(name in line for line in lines) == 1, name
    assert outcome.status == 2 and len(lines) == 5
    assert closing == "amr: passed over 7: 2 .txt, 2 .wav, 1 unreadable folder, 1 .jpg, 1 .flac"
    files = {json.loads(line)["file"] for line in outcome.out.splitlines()}
    assert files == (set() if command == ("index",) else {str(folder / "z.wav")})


def test_training_never_goes_ahead_on_a_part(tmp_path, locked):
    touch(tmp_path, "a.wav", "locked/b.wav")
    with pytest.raises(AmrError, match="locked: Permission denied"):
        audio_files(tmp_path)
