"""What many tests use, other than fixtures."""

import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import soundfile

ROOT = Path(__file__).parent.parent
RATE = 16_000
KIDS, DOGS = "kids are talking", "dogs are sitting"
STARTS = {KIDS: [6, 238.5], DOGS: [20]}
"""When `talk` has each. 238.5 s runs from one section, and part of an index, into the next."""


def need(found, what):
    """Skips on a machine that lacks something, but never in CI."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
    return found


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def lines(self):
        assert self.status in (0, 1), self.err
        return [json.loads(line) for line in self.out.splitlines()]

    def is_one_error(self, *words):
        assert (self.status, self.out) == (2, ""), self.err
        (line,) = self.err.splitlines()
        assert "unexpected" not in line
        assert all(str(word) in line for word in words), line
        return True


def command(*arguments):
    return [sys.executable, "-m", "amr_cli", *map(str, arguments)]


def amr_process(*arguments, stdin=subprocess.DEVNULL, **environment):
    done = subprocess.run(
        command(*arguments),
        stdin=stdin,
        capture_output=True,
        text=True,
        env=os.environ | environment,
    )
    return Outcome(done.returncode, done.stdout, done.stderr)


def kill_amr_when(condition, *arguments, **options):
    """`options` are Popen's."""
    with subprocess.Popen(command(*arguments), **options) as doomed:
        while not condition() and doomed.poll() is None:
            time.sleep(0.005)
        doomed.kill()


def write_wav(path, samples, rate=RATE, subtype="FLOAT"):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, subtype, format="WAV")
    return path


def noise(seconds, seed=0, level=0.02):
    return (level * np.random.default_rng(seed).standard_normal(int(seconds * RATE))).astype("f4")


def warble(seed):
    """Two seconds of a sound that no bundled model has heard."""
    rng, time = np.random.default_rng(seed), np.arange(2 * RATE) / RATE
    pitch = rng.uniform(2800, 3200) + 900 * np.sign(np.sin(2 * np.pi * 9 * time))
    return 0.2 * np.sin(2 * np.pi * np.cumsum(pitch) / RATE)


def hum(take):
    return 0.2 * np.sin(2 * np.pi * (200 + 9 * take) * np.arange(2 * RATE) / RATE)


def write_tiny_encoders(folder, words, **whisper):
    """`audio` and `text`, with random weights. The tokenizer knows only `words`."""
    import torch
    import transformers as hf

    torch.manual_seed(0)
    sizes = {"d_model": 16, "encoder_layers": 3, "decoder_layers": 0, "encoder_ffn_dim": 16}
    config = hf.WhisperConfig(encoder_attention_heads=2, **sizes, **whisper)
    hf.WhisperModel(config).save_pretrained(folder / "audio")
    hf.WhisperFeatureExtractor().save_pretrained(folder / "audio")

    sizes = {"hidden_size": 32, "intermediate_size": 16, "num_attention_heads": 2}
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words.split(), "scene", "change"]
    hf.BertTokenizer({token: n for n, token in enumerate(tokens)}).save_pretrained(folder / "text")
    config = hf.BertConfig(vocab_size=len(tokens), num_hidden_layers=1, **sizes)
    hf.BertModel(config).save_pretrained(folder / "text")


def write_tiny_ast(folder, labels, max_length, width):
    """A multi-label tagger with random weights."""
    from transformers import ASTConfig, ASTFeatureExtractor, ASTForAudioClassification

    spectrum = {"max_length": max_length, "num_mel_bins": 32}
    sizes = {"hidden_size": width, "intermediate_size": 16, "num_attention_heads": 2}
    config = ASTConfig(num_hidden_layers=1, id2label=dict(enumerate(labels)), **spectrum, **sizes)
    config.problem_type = "multi_label_classification"
    ASTForAudioClassification(config).save_pretrained(folder)
    ASTFeatureExtractor(**spectrum).save_pretrained(folder)
    return folder


def write_jsonl(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def is_the_bark(moment, offset=0):
    return abs(moment["start"] - offset - 8) <= 1 and abs(moment["end"] - offset - 13) <= 1


def stored(index):
    """An index's blocks, by path and number."""
    with closing(sqlite3.connect(index / "catalogue.sqlite")) as database:
        query = "SELECT json_extract(record, '$.places[0].relative'), number, data "
        query += "FROM blocks JOIN recordings ON file = id ORDER BY 1, 2"
        return database.execute(query).fetchall()
