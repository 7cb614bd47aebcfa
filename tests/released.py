"""What a release stores, written by its own code: python tests/released.py COMMIT VERSION

Each archive in tests/project/releases holds tiny models, runs, an index and marks, with what the
release answered on them. Its audio is left out, since `write_inputs` makes the same again.
"""

import io
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from helpers import (
    RATE,
    ROOT,
    command,
    hum,
    kill_amr_when,
    need,
    noise,
    warble,
    write_jsonl,
    write_tiny_ast,
    write_tiny_encoders,
    write_wav,
)

ARCHIVES = ROOT / "tests" / "project" / "releases"
COMMITS = {"0.1.0": "34b6078", "0.2.0": "009b06e", "0.3.0": "7bd4a3b"}
TINY_RECIPE = """
encoders = { audio.source = "encoders/audio", text.source = "encoders/text" }
mixtures = { hours = 0.05, validation_hours = 0.02, seconds = 20 }
network = { alignment_width = 16, width = 16, dilations = [1], detr = { slots = 2 } }
schedule = { steps = 40, batch_size = 2, validations = 2, learning_rate = 0.01 }
"""
REAL_ENCODERS_RECIPE = """
mixtures = { hours = 0.05, validation_hours = 0.02, seconds = 20 }
network = { alignment_width = 16, width = 16, dilations = [1], detr = { slots = 2 } }
schedule = { steps = 40, batch_size = 2, validations = 2 }
"""
LEXICON_RECIPE = """
extends = "small"
vocabulary = "sounds.toml"
encoders = { audio.source = "encoders/audio", text.source = "encoders/text" }
mixtures = { hours = 0.15, validation_hours = 0.04, seconds = 20 }
network = { alignment_width = 16, width = 16, dilations = [1, 2] }
pretraining = { steps = 120, batch_size = 16 }
schedule = { steps = 120, batch_size = 4, validations = 1 }
"""
VOCABULARY = """
hum = { labels = ["hum"], captions = ["a low hum", "a low tone"] }
beep = { labels = ["beep"], captions = ["a beep", "a high tone"] }
"""
ON_CLIPS = "train", "real.toml", "--clips=new", "--engine=torch", "--out=on-clips"
ON_ANNOTATIONS = (
    *("train", "tiny.toml", "--annotations=labelled/all.jsonl", "--audio-dir=labelled"),
    *("--engine=torch", "--out=on-annotations"),
)
WITH_A_TEACHER = (
    *("train", "--labels=labelled", "--teacher=tagger", "--engine=torch", "--out=with-a-teacher"),
    *("--set=pretraining.steps=4", "--set=schedule.steps=40", "--set=schedule.batch_size=2"),
    *("--set=network.width=16", "--set=network.alignment_width=16"),
    *(f"--set=encoders.{side}.source=encoders/{side}" for side in ("audio", "text")),
)
SEARCH = "search", "labelled/9.wav", "zorblax call", "--no-cache"
BEST_SPAN = *SEARCH, "--min-confidence=0"
INDEXED = "20240501_053000.wav", "gone.wav", os.fsdecode(b"caf\xe9.wav")
INDEX_SEARCHES = [
    ("search", "--index=index", "hum", "--clock"),
    ("search", "--index=index", "a low hum", "--like=marks.csv"),
]
WRITE_MARKS = """
from pathlib import Path
from amr_cli.search.marks import *
marks = [Mark(Path("sounds/gone.wav").absolute(), 9, 11, True, q) for q in ("", "a low hum")]
if "write_marks" in globals():
    write_marks(Path("marks.csv"), marks)
else:
    from amr_cli.review.marks_file import MarksFile
    for mark in marks:
        MarksFile(Path("marks.csv")).add(mark, needs_recording=False)
"""


def write_inputs(folder):
    (folder / "tiny.toml").write_text(TINY_RECIPE)
    (folder / "real.toml").write_text(REAL_ENCODERS_RECIPE)
    for take in range(4):
        write_wav(folder / "clips" / "beep" / f"{take}.wav", warble(20 + take))
        write_wav(folder / "clips" / "hum" / f"{take}.wav", hum(take))
        write_wav(folder / "new" / "zorblax call" / f"{take}.wav", warble(take))
    rows = []
    for start in range(3, 17, 2):
        write_wav(folder / "labelled" / f"{start}.wav", planted(warble(start), start))
        (folder / "labelled" / f"{start}.txt").write_text(f"{start}\t{start + 2}\tzorblax call\n")
        row = {"qid": start, "query": "zorblax call", "vid": start, "duration": 20}
        rows.append(row | {"relevant_windows": [[start, start + 2]]})
    write_jsonl(folder / "labelled" / "all.jsonl", rows)
    (folder / "sounds").mkdir()
    for start, name in enumerate(INDEXED, 8):
        path = write_wav(folder / "a.wav", planted(hum(1), start), subtype="PCM_16")
        path.rename(folder / "sounds" / name)


def planted(sound, start):
    samples = noise(20, start)
    samples[start * RATE :][: len(sound)] += sound
    return samples


def last_losses(run):
    records = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return [record["losses"] for record in records if "losses" in record][-1]


class Release:
    """The released code from the git history, run in `folder` with a cache of its own."""

    def __init__(self, commit, folder):
        self.code, self.cache = folder / "code", folder / "cache"
        archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
        need(archive.returncode == 0, f"commit {commit} in the git history")
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
            tar.extractall(self.code, filter="data")
        own = {"AMR_CACHE_DIR": str(self.cache), "PYTHONPATH": str(self.code)}
        self.where = {"cwd": folder, "env": os.environ | own}
        assert self.python("import amr_cli; print(amr_cli.__file__)").startswith(str(self.code))

    def python(self, script):
        return subprocess.check_output([sys.executable, "-c", script], text=True, **self.where)

    def amr(self, *arguments):
        printed = subprocess.check_output(command(*arguments), text=True, **self.where)
        return [json.loads(line) for line in printed.splitlines()]

    def interrupt(self, training):
        out = next(word for word in training if word.startswith("--out=")).removeprefix("--out=")
        checkpoint = self.where["cwd"] / out / "checkpoint.safetensors"
        kill_amr_when(checkpoint.exists, *training, **self.where)
        assert checkpoint.exists()

    def flags(self):
        """By command, from its reference."""
        reference = (self.code / "docs" / "commands.md").read_text()
        flags = {}
        for name, text in re.findall(r"^## amr ?(\w*)\n(.*?)^```$", reference, re.S | re.M):
            declared = " ".join(re.findall(r"^  (-\S+(?: -\S+)*)", text, re.M))
            flags[name] = sorted(set(re.findall(r"--?[a-z][-a-z]*", declared)) - {"-h", "--help"})
        return flags


def write_archive(commit, version, folder):
    release = Release(commit, folder)
    write_inputs(folder)
    inputs = set(folder.iterdir()) | {release.cache}
    unused = {"vocab_size": 1, "pad_token_id": 0, "max_target_positions": 1}
    write_tiny_encoders(folder / "encoders", "zorblax call a low high hum tone beep", **unused)
    (folder / "sounds.toml").write_text(VOCABULARY)
    (folder / "lexicon.toml").write_text(LEXICON_RECIPE)
    has_sentences = ["--set=network.clauses=false", "--set=network.sentences=true"]
    first = "train", "lexicon.toml", "--clips=clips", "--engine=torch", "--out=first"
    release.amr(*first, *has_sentences * (version != "0.1.0"))
    short = "--set=mixtures.hours=0.05", "--set=mixtures.validation_hours=0.02"
    # The new sound is like a known one, since a model this small hears nothing else.
    teaching = "train", "--init=first", "--clips=new", "--set=loss.rehearsal=0"
    release.amr(*teaching, *short, "--engine=torch", "--out=taught")
    release.amr("export", "--model=taught", "--out=exported")
    answers = {
        "flags": release.flags(),
        "taught": release.amr(*BEST_SPAN, "--model=taught", "--engine=torch")[0],
        "exported": release.amr(*BEST_SPAN, "--model=exported")[0],
    }

    release.interrupt(ON_CLIPS)
    release.interrupt(ON_ANNOTATIONS)
    shutil.copytree(folder / "on-annotations", folder / "finished")
    release.amr(*ON_ANNOTATIONS[:-1], "--out=finished", "--resume")
    answers["losses"] = last_losses(folder / "finished")
    if version == "0.2.0":
        classes = ["Speech", "Conversation", "Babbling", "Siren"]
        write_tiny_ast(folder / "tagger", classes, max_length=100, width=16)
        release.interrupt(WITH_A_TEACHER)

    if version != "0.1.0":
        release.amr("index", "sounds", "--out=index", "--model=exported")
        (folder / "sounds" / "gone.wav").unlink()
        release.amr("index", "sounds", "--out=index")
        release.python(WRITE_MARKS)
        answers["index"] = [release.amr(*asked) for asked in INDEX_SEARCHES]
        shutil.copytree(folder / "sounds", folder / "backup")
        release.amr("index", "backup", "--out=index")

    (folder / "answers.json").write_text(json.dumps(answers, indent=1))
    scraps = "first", "finished", "backup", "lexicon.toml", "taught/checkpoint.safetensors"

    def kept(entry):
        entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
        return None if entry.name in scraps else entry

    with tarfile.open(ARCHIVES / f"{version}.tar.xz", "w:xz") as tar:
        for path in sorted(set(folder.iterdir()) - inputs):
            tar.add(path, path.name, filter=kept)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        write_archive(*sys.argv[1:], Path(scratch))
