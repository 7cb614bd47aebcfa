"""The commands in docs/walkthroughs.md, as they are written there."""

import csv
import io
import json
import re
import shlex
import shutil
import subprocess

import numpy as np
import pytest
from helpers import RATE, ROOT, write_jsonl, write_wav
from stand_in_hub import archive, serving

from amr_cli.audio.reading import exact_duration, read_mono

pytestmark = pytest.mark.bundled_model


@pytest.fixture
def walk(amr, model, tmp_path, monkeypatch):
    """Runs one section's commands. `added` has more arguments for some, by the command's name."""
    monkeypatch.chdir(tmp_path)

    def call(heading, **added):
        sections = (ROOT / "docs" / "walkthroughs.md").read_text().split("\n## ")
        (section,) = (text for text in sections if text.startswith(heading))
        script = "".join(re.findall(r"```sh\n(.*?)```", section, re.S)).replace("\\\n", "")
        for _, name, *arguments in map(shlex.split, script.splitlines()):
            outcome = amr(name, *arguments, *added.get(name, ()))
            assert outcome.status == ("um" in arguments), (name, arguments, outcome.err)

    return call


def test_a_podcast(walk, shared, talk, ffmpeg, tmp_path):
    with (shared / "soundbank" / "clips.csv").open() as table:
        cough = next(row["path"] for row in csv.DictReader(table) if row["label"] == "coughing")
    samples, cough = (
        read_mono(talk, RATE)[: 10 * RATE],
        read_mono(shared / "soundbank" / cough, RATE),
    )
    write_wav(tmp_path / "episode.wav", np.concatenate([samples, 0.3 * cough, samples]))
    subprocess.check_call([ffmpeg, "-v", "error", "-i", "episode.wav", "episode.mp3"])
    walk("Clean up a podcast")
    names = "episode.mp3", "clean.flac", "tight.flac", "final.mp3"
    whole, clean, tight, final = (exact_duration(tmp_path / name) for name in names)
    assert 18 < clean < whole - 0.5 and 3 < tight < clean - 10 and abs(final - tight) < 0.1
    assert "R1,coughing" in (tmp_path / "regions.csv").read_text()


def test_a_season(walk, dog, tmp_path):
    (tmp_path / "season").mkdir()
    for name in ("20240501_223000", "20240502_120000"):
        shutil.copy(dog, tmp_path / "season" / f"{name}.WAV")
    (tmp_path / "checked").mkdir()
    write_wav(tmp_path / "checked" / "a.wav", read_mono(dog, RATE)[RATE:])
    (tmp_path / "checked" / "a.txt").write_text("7\t12\tspecies\n")
    marks = "file,start,end,verdict\nseason/20240502_120000.WAV,8,13,right\n"
    (tmp_path / "marks.csv").write_text(marks)
    walk("Log a noise")
    for name in ("days.csv", "calls.csv"):
        rows = csv.DictReader((tmp_path / name).read_text("utf-8-sig").splitlines())
        assert [(row["day"], row["moments"]) for row in rows] == [
            ("2024-05-01", "1"),
            ("2024-05-02", "1"),
        ]
    assert "22:30:0" in (page := (tmp_path / "log.html").read_text()) and "12:00:0" not in page


def test_a_submission(walk, tmp_path):
    def packed(**arrays):
        np.savez(file := io.BytesIO(), **arrays)
        return file.getvalue()

    rng = np.random.default_rng(0)
    lines = [{"qid": n, "query": "a dog", "vid": f"v{n}", "duration": 20} for n in range(6)]
    features = {
        "clap": {f"v{n}.npz": packed(features=rng.normal(size=(20, 8))) for n in range(6)},
        "clap_text": {
            f"qid{n}.npz": packed(last_hidden_state=rng.normal(size=(3, 8))) for n in range(6)
        },
    }
    write_jsonl(tmp_path / "blind" / "queries.jsonl", lines[4:])
    for name, files in features.items():
        (folder := tmp_path / "blind" / "features" / "castella" / name).mkdir(parents=True)
        for file, contents in files.items():
            (folder / file).write_bytes(contents)
    with serving() as server:
        server.files = {f"{name}.tar.gz": archive(files) for name, files in features.items()}
        for number, split in enumerate(["train", "val", "test"]):
            own = (line | {"relevant_windows": [[3, 9]]} for line in lines[2 * number :][:2])
            server.files[f"{split}_release.jsonl"] = "\n".join(map(json.dumps, own)).encode()
        mirror = "--mirror", f"http://127.0.0.1:{server.server_port}"
        walk(
            "Enter DCASE",
            download=mirror,
            train=("--set", "schedule.epochs=1", "--set", "schedule.validations=1"),
        )
    submitted = list(map(json.loads, (tmp_path / "submission.jsonl").read_text().splitlines()))
    assert [line["qid"] for line in submitted] == [4, 5]
    assert all(len(span) == 2 for line in submitted for span in line["pred_relevant_windows"])
