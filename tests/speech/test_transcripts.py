"""Transcripts out, subtitles in, and topics."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import webvtt
from helpers import KIDS, RATE, need, noise, write_wav
from hypothesis import given
from hypothesis import strategies as st

from amr_cli import Caption
from amr_cli.audio.reading import read_mono
from amr_cli.encoders.hub import fetch
from amr_cli.encoders.specs import PINNED_REVISIONS
from amr_cli.encoders.transcript import Transcript
from amr_cli.speech import recognition
from amr_cli.speech.captions import captions
from amr_cli.speech.given import read_transcript
from amr_cli.speech.weights import converted

SRT = """1
00:00:01,000 --> 00:00:03,000
- ANNA: Ask <i>Siobhan</i>
- No.

2
00:00:03,000 --> 00:00:04,500
[door slams] {\\an8}No.
"""
VTT = """WEBVTT

first
00:01.000 --> 00:03.000 align:start
<v Anna>Ask <00:01.500><c.loud>Siobhan</c>
No.

NOTE not spoken

second
00:03.000 --> 00:04.500
(door slams) No.
"""
ROLLING = "WEBVTT\n\n" + "".join(
    f"00:0{start:.3f} --> 00:0{end:.3f}\n{text}\n\n"
    for start, end, text in [
        (1, 3, " \nAsk<00:01.500><c> Siobhan</c><c> No.</c>"),
        (3, 3.01, "Ask Siobhan No.\n "),
        (3, 4.5, "Ask Siobhan No.\nNo."),
    ]
)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def no_recogniser(monkeypatch):
    monkeypatch.delattr(recognition, "Recogniser")


def test_a_transcript_in_each_format(amr, model, talk):
    asked = "transcribe", talk, "--end=30"
    assert [line.lower()[:16] for line in amr(*asked).out.splitlines()] == [
        KIDS,
        "dogs are sitting",
    ]
    assert amr(*asked, "--sounds", "-o", "a.vtt").status == amr(*asked, "-o", "a.srt").status == 0
    cues = [(round(cue.start_in_seconds), cue.text) for cue in webvtt.read("a.vtt")]
    assert cues[1] == (11, "[dog barking]")
    assert [cue.text for cue in webvtt.from_srt("a.srt")] == [cues[0][1], cues[2][1]]
    assert amr(*asked, "-o", "a.srt").is_one_error("--overwrite")
    assert amr(*asked, "-o", "a.doc").is_one_error(".vtt")

    written = json.loads(amr("transcribe", talk, "--json").out)
    assert isinstance(first := model.transcribe(talk)[0], Caption)
    assert written["words"][0] == first.words[0]._asdict() and len(written["words"]) == 18
    written["words"][0]["word"] = "Goats"
    Path("mended.json").write_text(json.dumps(written))
    (line,) = amr("search", talk, "--said=goats are", "--transcript=mended.json").lines
    assert line["start"] == pytest.approx(first.start, abs=0.02) and line["end"] < first.end


@given(st.lists(st.tuples(st.text("ab.", min_size=1, max_size=14), st.floats(0.05, 2.5))))
def test_captions_keep_every_word_within_the_limits(spoken):
    ends = np.cumsum([seconds for _, seconds in spoken])
    values = np.column_stack([ends - [min(s, 0.6) for _, s in spoken], ends, 0 * ends])
    found = captions(Transcript(tuple(f" {word}" for word, _ in spoken), values))
    assert " ".join(caption.text for caption in found).split() == [word for word, _ in spoken]
    for caption, following in zip(found, [*found[1:], None], strict=False):
        lines = caption.text.split("\n")
        assert len(lines) <= 2 and max(map(len, lines)) <= 42
        assert 0.998 <= caption.end - caption.start <= 7.002
        assert following is None or caption.end <= following.start


def test_words_stay_text_in_subtitles(amr, model, dog):
    words = [{"word": word, "start": 1, "end": 2} for word in ("<b>a</b>", "-->", "&", "{\\an8}")]
    Path("a.json").write_text(json.dumps({"words": words}))
    for name in ("out.vtt", "out.srt"):
        assert amr("transcribe", dog, "--transcript=a.json", "-o", name).status == 0
    (vtt,), (srt,) = webvtt.read("out.vtt"), webvtt.from_srt("out.srt")
    assert vtt.raw_text == "&lt;b&gt;a&lt;/b&gt; --&gt; &amp; &#123;\\an8}"
    assert srt.text == srt.raw_text and "{" not in srt.text


@pytest.mark.parametrize("text", [SRT, VTT, ROLLING, "\ufeff" + SRT.replace("\n", "\r\n")])
def test_only_what_is_spoken_is_read(text):
    Path("subtitles").write_text(text, newline="")
    said = read_transcript(Path("subtitles"))
    assert said.text() == "Ask Siobhan No. No."
    assert said.values[:, :2].tolist() == [[1, 3]] * 3 + [[3, 4.5]]


def test_subtitles_take_the_place_of_recognition(amr, model, no_recogniser):
    Path("in").mkdir()
    for seed, name in enumerate("ab"):
        write_wav(Path(f"in/{name}.wav"), noise(6, seed))
    Path("in/a.en.srt").write_text(SRT)
    asked = "--said=Siobhan", "--transcript=beside"
    assert amr("cut", "in/a.wav", *asked, "--mute", "-o", "out.wav").status == 0
    assert not read_mono(Path("out.wav"), RATE)[RATE : 3 * RATE].any()
    outcome = amr("search", "in", *asked)
    assert outcome.status == 2 and "b.wav: has no .srt" in outcome.err
    assert [json.loads(outcome.out)[key] for key in ("start", "end")] == [1, 3]
    assert amr("search", "in", "--said=a", "--transcript=in/a.en.srt").status == 2
    Path("in/b.vtt").write_text("Not subtitles")
    assert amr("search", "in/b.wav", *asked).is_one_error("b.vtt", "not SRT")


@pytest.mark.bundled_model
def test_topics_in_files_and_an_index(amr, bundled, dog, no_recogniser):
    sentences = [
        "The tomatoes did well this year.",
        "I dug compost into the beds in spring.",
        "Then the slugs ate the seedlings.",
        "Anyway, the government raised the levy on income.",
        "I owe the revenue more, even after my deductions.",
        "The accountant filed my return.",
    ]

    def write():
        cues = (f"00:00:{3 * n:02},000 --> 00:00:{3 * n + 3:02},000\n" for n in range(6))
        Path("a.srt").write_text(
            "".join(f"{c}{s}\n\n" for c, s in zip(cues, sentences, strict=True))
        )

    def spans(*arguments):
        lines = amr("search", *arguments, "--model=default").lines
        return [(line["start"], line["end"]) for line in lines]

    shutil.copy(dog, "a.wav")
    write()
    indexing = "index", "a.wav", "--out=index", "--transcript=beside", "--model=default"
    assert amr(*indexing).status == 0
    for source in (["a.wav", "--transcript=beside"], ["--index=index"]):
        ((start, end),) = spans(*source, "--about=gardening")
        assert start == 0 and end in (9, 12)
        ((start, end),) = spans(*source, "they talk about taxes")
        assert start in (6, 9) and end == 18
        assert spans(*source, 'about "gardening" without a siren')
        assert spans(*source, "--about=football") == []
    sentences[0] = "Siobhan scored a goal."
    write()
    assert "1 with a new transcript" in amr(*indexing).err
    assert amr("transcribe", "a.wav", "--index=index", "--model=default").out.startswith("Siobhan")
    assert bundled.query("they talk about taxes").heard_as == 'about "taxes"'
    assert "--about" in bundled.query("a man speaks about cars").notes[0]


@pytest.mark.parametrize("pause", [0.25, 0.5])
def test_a_second_language_is_not_translated(amr, model, ffmpeg, pause):
    def said(*line):
        subprocess.check_call(line)
        return np.pad(read_mono(Path("said.wav"), RATE), round(pause * RATE))

    def english(text):
        line = ffmpeg, "-v", "error", "-y", "-f", "lavfi", "-i", f"flite=voice=rms:text={text}"
        return said(*line, "said.wav")

    german = "Vielen Dank für die Einladung. Ich wohne seit zwanzig Jahren in Deutschland."
    parts = [
        english(
            "Good morning everyone and welcome to the show. Today we have a guest from Berlin."
        ),
        said(need(shutil.which("espeak-ng"), "espeak-ng"), "-vde", "-s140", "-wsaid.wav", german),
        english("Thank you very much. That was really interesting to hear."),
    ]
    text = amr("transcribe", write_wav(Path("in.wav"), np.concatenate(parts))).out
    assert "welcome to the show" in text and "Einladung" in text and "really interesting" in text


def test_speech_with_more_tokens_than_fit_is_heard_in_halves(model, talk, monkeypatch):
    clip = read_mono(talk, RATE)[round(5.9 * RATE) : round(7.5 * RATE)]
    other = read_mono(talk, RATE)[round(19.9 * RATE) : round(21.7 * RATE)]
    monkeypatch.setattr(recognition, "MOST_TOKENS", 48)
    found = model.transcribe(np.concatenate([clip, other] * 2), sample_rate=RATE)
    assert " ".join(caption.text for caption in found).lower().count("door") == 4


def test_other_whispers(amr, model, dog, tmp_path):
    from transformers import WhisperProcessor

    assert amr("transcribe", dog, "--language=yue").is_one_error("--language yue")
    source = fetch("openai/whisper-base", PINNED_REVISIONS["openai/whisper-base"])
    WhisperProcessor.from_pretrained(source).save_pretrained("saved")
    for name in ("config.json", "model.safetensors"):
        Path("saved", name).symlink_to(source / name)
    assert json.loads((converted("saved") / "preprocessor_config.json").read_text())["feature_size"]
    Path("bare").mkdir()
    Path("bare/model.bin").symlink_to(converted("saved") / "model.bin")
    assert amr("transcribe", dog, "--speech-model=bare").is_one_error("tokenizer.json")
