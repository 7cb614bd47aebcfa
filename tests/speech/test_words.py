"""Searching for words, with real Whisper on RAVDESS's actors, and tones for sounds."""

import csv
import filecmp
import io
import json
import shutil
import sqlite3
import sys
from contextlib import closing

import numpy as np
import pytest
from helpers import DOGS, KIDS, RATE, STARTS, amr_process

from amr_cli import AmrError, Index, Listener
from amr_cli.audio.reading import read_mono
from amr_cli.encoders.hub import fetch
from amr_cli.encoders.specs import PINNED_REVISIONS
from amr_cli.encoders.transcript import Transcript
from amr_cli.speech import recognition
from amr_cli.speech.weights import converted


def starts(lines):
    return sorted(line["start"] for line in lines)


def test_words_are_found_where_they_begin(amr, model, talk):
    lines = amr("search", talk, "--said", "Kids are talking!").lines
    assert starts(lines) == pytest.approx(STARTS[KIDS], abs=0.3)
    for line in lines:
        assert list(line)[-2:] == ["heard_as", "text"] and "by the door" in line["text"].lower()
        assert line["end"] - line["start"] < 2 and line["confidence"] > 0.7
    for query in (f'"{KIDS}"', f"\u201c{KIDS}\u201d", f"someone says {KIDS}"):
        assert starts(amr("search", talk, query).lines) == starts(lines)
    assert len(model.encode(talk, speech=True).words.words) == 18
    missing = amr("search", talk, "--said", "thank you")
    assert missing.status == 1 and 'nothing found for "thank you"\n' in missing.err
    assert starts(amr("search", talk, "--said", KIDS, "--start=100").lines) == starts(lines)[1:]


def test_a_second_query_and_a_search_for_a_sound_load_no_recogniser(model, talk):
    model.search(talk, said=KIDS)

    def imported(*arguments):
        outcome = amr_process("search", talk, *arguments, PYTHONPROFILEIMPORTTIME="1")
        assert outcome.lines
        return outcome.err

    assert "faster_whisper" not in imported("--said", DOGS)
    assert "amr_cli.speech" not in imported("siren")


def test_a_pipe_is_read_once_for_words_and_sounds(model, talk):
    with talk.open("rb") as file:
        outcome = amr_process("search", "-", "--end=30", "--said", DOGS, "-q", "dog", stdin=file)
    assert starts(outcome.lines) == pytest.approx([11, 20], abs=0.3)
    assert outcome.lines[0]["text"] is None


def test_an_index_takes_words_later_and_agrees_with_the_file(amr, model, talk, dog, tmp_path):
    index, paths = tmp_path / "index", [shutil.copy(talk, tmp_path), dog]
    assert amr("index", *paths, "--out", index).status == 0
    assert amr("search", "--index", index, "--said", KIDS).is_one_error("--speech")
    assert amr("index", *paths, "--out", index, "--language=xx").is_one_error("--language xx")
    assert "2 transcribed" in amr("index", *paths, "--out", index, "--speech").err
    assert "2 unchanged" in amr("index", *paths, "--out", index).err
    for query in (f'"{KIDS}"', '"by"', f'"{DOGS}" or "{KIDS}"'):
        indexed = amr("search", "--index", index, query).lines
        assert indexed and indexed == amr("search", *paths, query).lines
    assert amr("search", "--index", index, "--said", 'NEAR(" OR *').status == 1
    assert amr("search", "--index", index, "--said=a", "--language=en").is_one_error("amr index")

    Index.build(index, paths, language="en-GB")
    assert len(Index(index).search(said=KIDS)) == 2
    (tmp_path / "talk.wav").unlink()
    assert amr("index", "--out", index, "--prune").status == 0
    with closing(sqlite3.connect(index / "catalogue.sqlite")) as database:
        assert database.execute("SELECT text FROM words").fetchall() == [("",)]
        kept = database.execute("SELECT count(*), count(DISTINCT file) FROM streams").fetchall()
        assert kept == [(2, 1)], "only the other file's words and topics"


def test_words_stay_text_in_every_output(amr, model, talk, tmp_path, monkeypatch):
    hostile = ("=cmd()", " <script>", " [bold]\x1b[2J", " stop\n")
    said = Transcript(hostile, np.array([(n, n + 1, 1) for n in range(4)], "f4"))
    monkeypatch.setattr(recognition.Recogniser, "transcribe", lambda *_: said)
    asked = "search", talk, "--end=10", "--said=stop", "--no-cache"
    assert amr(*asked, "--html", tmp_path / "a.html").lines[0]["text"] == "".join(hostile).strip()
    assert "&lt;script&gt;" in (tmp_path / "a.html").read_text()
    for form, delimiter in (("csv", ","), ("raven", "\t")):
        _, row, *_ = csv.reader(io.StringIO(amr(*asked, "--format", form).out), delimiter=delimiter)
        assert row[-1].startswith("'=cmd()")
    table = amr(*asked, "--format=table").out
    assert "[bold]" in table and "\x1b" not in table


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (['""'], "no words"),
        (["--said", " "], "no words"),
        (['"?!"'], "no words"),
        (['someone says "hello'], "not closed"),
        (['"NEAR(" OR "*'], "not closed"),
        (['"a" "b"'], "how the phrases are joined"),
        (["--said", "thank", "you"], '--said "thank you"'),
        (["--said=a", "--language=klingon"], "takes af, am"),
        (["--said=a", "--speech-model=sentence-transformers/all-MiniLM-L6-v2"], "not a Whisper"),
    ],
)
def test_bad_input(amr, model, dog, arguments, words):
    outcome = amr("search", dog, *arguments)
    outcome.err = "".join(x for x in outcome.err.splitlines(True) if not x.endswith(", once\n"))
    assert outcome.is_one_error(words)


def test_what_cannot_find_words_says_so(amr, model, dog, monkeypatch):
    with pytest.raises(AmrError, match="speech=True"):
        model.search(model.encode(dog), said="hello")
    with pytest.raises(AmrError, match="not of words"):
        model.search(dog, said="hello", like=dog)
    with pytest.raises(AmrError, match="cannot be found live"):
        Listener(model, '"hello"')
    monkeypatch.setitem(sys.modules, "faster_whisper", None)
    assert amr("search", dog, "--said=a", "--no-cache").is_one_error("amr[speech]")


@pytest.mark.parametrize("sound", ["rain falling", "music", "silence"])
def test_nothing_is_invented(model, shared, sound):
    with (shared / "soundbank" / "clips.csv").open() as table:
        paths = [row["path"] for row in csv.DictReader(table) if row["label"] == sound][:8]
    assert paths or sound == "silence"
    clips = [read_mono(shared / "soundbank" / path, RATE) for path in paths]
    samples = np.concatenate([np.zeros(5 * RATE, "f4"), *clips])
    assert model.encode(samples, sample_rate=RATE, speech=True).words.words == ()


def test_whisper_is_converted_as_by_ctranslate2_itself(tmp_path):
    from ctranslate2.converters import TransformersConverter

    source = fetch("openai/whisper-base", PINNED_REVISIONS["openai/whisper-base"])
    TransformersConverter(str(source)).convert(tmp_path, quantization="int8", force=True)
    ours = converted("openai/whisper-base")
    assert filecmp.cmp(ours / "model.bin", tmp_path / "model.bin", shallow=False)
    for name in ("config.json", "vocabulary.json"):
        assert json.loads((ours / name).read_bytes()) == json.loads((tmp_path / name).read_bytes())
