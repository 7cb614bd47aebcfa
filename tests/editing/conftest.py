import json
import shlex
import subprocess

import pytest


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def ff(ffmpeg):
    return lambda line: subprocess.check_call([ffmpeg, "-v", "error", "-y", *shlex.split(line)])


@pytest.fixture
def probe(ffmpeg):
    """What ffprobe says of a file: its `format`, `streams`, `chapters` and first `frames`."""

    def call(name):
        shown = "-show_format -show_streams -show_chapters -show_frames -read_intervals %+#20"
        line = ["ffprobe", "-v", "error", "-of", "json", *shown.split(), name]
        return json.loads(subprocess.check_output(line))

    return call
