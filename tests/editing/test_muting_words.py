"""A muted word is gone from every voice, and from all the text in the file."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import RATE, noise, write_jsonl, write_wav

from amr_cli.audio.reading import read_mono
from amr_cli.audio.wav_header import append_chunks
from amr_cli.speech.redaction import redacted
from amr_cli.speech.voices import distinct_voices

SECRET = "The secret client is called Microsoft and nobody must know."
WEATHER = "The weather was lovely and we walked along the river for most of the afternoon."


@pytest.fixture
def say(ff):
    """Flite's speech, with no silence at its ends."""

    def call(text, voice="rms"):
        ff(f"""-f lavfi -i "flite=voice={voice}:text='{text}'" -ar {RATE} said.wav""")
        samples = read_mono(Path("said.wav"), RATE)
        first, *_, last = np.flatnonzero(abs(samples) > 0.005)
        return samples[first:last]

    return call


def side_by_side(*channels):
    longest = max(map(len, channels))
    return np.column_stack([np.pad(own, (0, longest - len(own))) for own in channels])


def later(samples, seconds):
    return np.pad(samples, (round(seconds * RATE), 0))


def test_the_whole_word_goes_and_little_else(amr, model, say):
    parts = [say(text) for text in ("I told him that the password is", "sausages", "and we left.")]
    first, end = len(parts[0]), len(parts[0]) + len(parts[1])
    source = write_wav(Path("in.wav"), np.concatenate(parts))
    outcome = amr("cut", source, "--said=sausages", "--said=Peter", "--mute", "-o", "out.wav")
    assert outcome.status == 0 and 'nothing found for "Peter"' in outcome.err
    changed = np.flatnonzero(read_mono(Path("out.wav"), RATE) != np.concatenate(parts))
    assert first - 0.26 * RATE <= changed[0] and changed[-1] <= end + 0.26 * RATE
    assert not read_mono(Path("out.wav"), RATE)[first:end].any()

    Path("names.txt").write_text("\ufeff\r\n Sausages \r\n---\r\n", newline="")
    assert amr("cut", source, "--said-from=names.txt", "--bleep", "-o", "tone.wav").status == 0
    spectrum = abs(np.fft.rfft(read_mono(Path("tone.wav"), RATE)[first:][: RATE // 2]))
    assert 2 * spectrum.argmax() == 1000 and np.sort(spectrum)[-2] < spectrum.max() / 100
    Path("names.txt").write_text("\n")
    assert amr("search", source, "--said-from=names.txt").is_one_error("no words")


def test_a_word_under_the_other_speaker(amr, model, say):
    secret = say(SECRET)
    twice = np.concatenate([secret, later(secret, 3)])
    source = write_wav(Path("call.wav"), side_by_side(say(WEATHER, "slt"), twice))
    lines = amr("search", source, "--said=Microsoft").lines
    assert len(lines) == 2 and all("called Microsoft" in line["text"] for line in lines)
    assert amr("cut", source, "--said=Microsoft", "--mute", "-o", "out.wav").status == 0
    assert amr("search", "out.wav", "--said=Microsoft", "--said=soft").status == 1
    assert amr("search", source, "--said=Microsoft", "--channel=1").status == 1


def test_a_word_on_a_track_that_outlasts_the_first(amr, model, say, ff):
    write_wav(Path("early.wav"), say(SECRET), subtype="PCM_16")
    write_wav(Path("late.wav"), later(say(SECRET, "slt"), 12), subtype="PCM_16")
    ff("-i early.wav -i late.wav -map 0 -map 1 -c:a flac in.mka")
    outcome = amr("cut", "in.mka", "--said=Microsoft", "--mute", "-o", "out.mka")
    assert "muted 2 moments" in outcome.err and "--track" not in outcome.err
    assert amr("search", "out.mka", "--said=Microsoft", "--track=2").status == 1
    assert amr("search", "out.mka", "--said=nobody must know", "--track=2").status == 0
    assert len(amr("search", "in.mka", '"Microsoft" or a siren').lines) == 2


def test_ordinary_stereo_is_one_voice(say):
    speech = say(WEATHER)
    room = [noise(len(speech) / RATE, seed, 0.01) for seed in (1, 2)]
    spaced = speech[: len(room[0])] + room[0], later(speech, 0.003)[: len(room[1])] / 2 + room[1]
    for channels in (spaced, (speech, -speech), (speech, 0 * speech), (room[0], speech)):
        assert len(distinct_voices(side_by_side(*channels))) == 1
    assert len(distinct_voices(side_by_side(speech, speech, say(SECRET) / 30))) == 2


def test_quiet_speech_between_loud_sounds(amr, model, say, shared):
    barks = read_mono(shared / "inputs" / "dog.wav", RATE)[8 * RATE : 12 * RATE]
    barks, speech = barks / abs(barks).max(), say("Please remember to lock the garage tonight.")
    quiet = np.pad(0.01 * speech / abs(speech).max(), RATE // 2)
    source = write_wav(Path("in.wav"), np.concatenate([barks, quiet, barks]))
    (line,) = amr("search", source, "--said=garage").lines
    assert 5 < line["start"] < 7


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("Call with PETER's aunt", "Call with ******* aunt"),
        ("call_peter.wav, repeater", "call_*****.wav, repeater"),
        (r"0,0,Default,Peter,,{\an8}Hi\NPeter", r"0,0,Default,*****,,{\an8}Hi\N*****"),
        ("<v Peter><i>René</i>\nDubois", "<v *****><i>*****</i>\n******"),
        ("Rene alone, and 20 or twenty", "Rene alone, and ** or ******"),
    ],
)
def test_written_words(text, left):
    assert redacted(text, ["Peter", "Rene Dubois", "twenty"]) == left


@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        ("m4a", "-i in.srt -c:s mov_text"),
        ("mka", "-i in.srt -c:s ass -attach Peter.txt -metadata:s:t mimetype=text/plain"),
        ("mp3", ""),
        ("opus", ""),
        ("flac", "-sample_fmt s16"),
        ("wav", "-write_bext 1 -metadata description=Peter"),
    ],
)
@pytest.mark.parametrize("action", [[], ["--mute"]])
def test_a_word_is_nowhere_in_the_files_bytes(amr, ff, suffix, options, action):
    write_wav(Path("plain.wav"), noise(4))
    Path("in.srt").write_text("1\n00:00:00,500 --> 00:00:03,000\nI spoke to Peter\n")
    Path("Peter.txt").write_text("Notes on Peter")
    chapter = "[CHAPTER]\nTIMEBASE=1/1\nSTART=0\nEND=3\ntitle=Peter\n"
    Path("tags").write_text(f";FFMETADATA1\ntitle=Call with Peter\nlyrics=Oh, Peter\n{chapter}")
    ff(f"-i plain.wav -i tags {options} -map_metadata 1 in.{suffix}")
    if suffix == "wav":
        append_chunks(Path("in.wav"), [(b"iXML", b"<NOTE>Peter</NOTE>")])
    listing = write_jsonl(Path("list"), [{"start": 1, "end": 2, "query": '"peter"'}])
    outcome = amr("cut", f"in.{suffix}", "--from", listing, *action, "-o", f"out.{suffix}")
    assert "took the words out of" in outcome.err
    assert b"eter" not in (written := Path(f"out.{suffix}").read_bytes())
    assert b"Call with *****" in written and (b"I spoke to *****" in written) == ("srt" in options)
    if suffix == "wav":
        assert soundfile.info("out.wav").duration == pytest.approx(4 if action else 2.7, abs=0.1)
