"""What a sentence finds in audio, with the bundled model."""

import csv

import numpy as np
import pytest
from helpers import RATE, noise, write_wav

from amr_cli.audio.reading import read_mono
from amr_cli.datasets.mixing.sample import SIREN, sample_recording
from amr_cli.support.arrays import iou

pytestmark = [pytest.mark.bundled_model, pytest.mark.slow]


@pytest.fixture(scope="module")
def sounds(shared, dog):
    with (shared / "soundbank" / "clips.csv").open() as table:
        paths = {row["label"]: row["path"] for row in reversed(list(csv.DictReader(table)))}
    clips = {
        name: read_mono(shared / "soundbank" / paths[name], RATE) for name in ("music", "applause")
    }
    pieces = {
        "bark": read_mono(dog, RATE)[8 * RATE : 13 * RATE],
        "applause": np.resize(clips["applause"], 5 * RATE),
        "siren": sample_recording()[SIREN[0] * RATE :][: 5 * RATE],
        "music": clips["music"][: 20 * RATE],
    }
    # A bark is all peaks, and at an equal RMS it would mask the others.
    return {n: (0.025 if n == "bark" else 0.05) * x / x.std() for n, x in pieces.items()} | {
        "loud_bark": 0.05 * pieces["bark"] / pieces["bark"].std()
    }


def planted(model, sounds, seconds, **starts):
    samples = noise(seconds, level=0.004)
    for name, times in starts.items():
        for start in times:
            samples[start * RATE :][: len(sounds[name])] += sounds[name]
    return model.encode(samples, sample_rate=RATE)


def spans(model, recording, query):
    return [(moment.start, moment.end) for moment in model.search(recording, query)]


def agree(found, *expected):
    assert len(found) == len(expected), found
    assert iou(np.array(sorted(found)), np.array(expected)).diagonal().min() >= 0.6, found
    return True


@pytest.mark.parametrize("word", ["while", "as", "over", "with"])
def test_while_is_where_both_are_heard(model, sounds, word):
    recording = planted(model, sounds, 90, bark=[8, 72], applause=[42, 72])
    assert agree(spans(model, recording, f"a dog barks {word} people applaud"), (72, 77))


@pytest.mark.parametrize("query", ["applause and a barking dog", "a dog barks, people applaud"])
def test_and_is_the_stretch_that_holds_them_all(model, sounds, query):
    recording = planted(model, sounds, 90, bark=[8, 63], applause=[68])
    assert agree(spans(model, recording, query), (63, 73))


@pytest.mark.parametrize(
    ("query", "start"),
    [
        ("a dog barks, then people applaud", 12),
        ("a dog barks followed by applause", 12),
        ("applause before a dog barks", 72),
        ("a dog barks after applause", 72),
    ],
)
def test_then_is_in_that_order_only(model, sounds, query, start):
    recording = planted(model, sounds, 100, bark=[12, 77], applause=[17, 72])
    assert agree(spans(model, recording, query), (start, start + 10))


def test_or_is_either(model, sounds):
    recording = planted(model, sounds, 50, bark=[8], applause=[32])
    assert agree(spans(model, recording, "a dog barking or applause"), (8, 13), (32, 37))


def test_without_is_where_it_is_not_heard(model, sounds):
    recording = planted(model, sounds, 50, bark=[8, 32], applause=[30, 34])
    assert agree(spans(model, recording, "a dog barking without applause"), (8, 13))


def misses(*case):
    """A right answer that the bundled model does not give yet."""
    reason = "the bundled model gets this wrong"
    return pytest.param(
        *case, marks=pytest.mark.xfail(strict=True, reason=reason, raises=AssertionError)
    )


AT_ONCE, IN_TURN = (
    {"loud_bark": [8, 72], "siren": [42, 72]},
    {"loud_bark": [12, 77], "siren": [17, 72]},
)


@pytest.mark.parametrize(
    ("query", "seconds", "starts", "expected"),
    [
        ("a dog barks while a siren wails", 90, AT_ONCE, [(72, 77)]),
        ("a dog barks as a siren wails", 90, AT_ONCE, [(72, 77)]),
        ("a dog barks over a siren wails", 90, AT_ONCE, [(72, 77)]),
        ("a dog barks with a siren wails", 90, AT_ONCE, [(72, 77)]),
        ("a siren and a barking dog", 90, {"loud_bark": [8, 63], "siren": [68]}, [(63, 73)]),
        ("a dog barks, a siren wails", 90, {"loud_bark": [8, 63], "siren": [68]}, [(63, 73)]),
        ("a dog barks, then a siren wails", 100, IN_TURN, [(12, 22)]),
        ("a dog barks followed by a siren", 100, IN_TURN, [(12, 22)]),
        ("a siren before a dog barks", 100, IN_TURN, [(72, 82)]),
        ("a dog barks after a siren", 100, IN_TURN, [(72, 82)]),
        ("a dog barking or a siren", 50, {"loud_bark": [8], "siren": [32]}, [(8, 13), (32, 37)]),
        misses(
            "a dog barking without a siren", 50, {"loud_bark": [8, 32], "siren": [32]}, [(8, 13)]
        ),
        ("a dog barking without applause", 50, {"bark": [8, 32], "applause": [32]}, [(8, 13)]),
    ],
)
def test_sentences_on_harder_mixtures(model, sounds, query, seconds, starts, expected):
    assert agree(spans(model, planted(model, sounds, seconds, **starts), query), *expected)


def test_no_music_is_not_the_music(model, sounds):
    recording = planted(model, sounds, 40, music=[0])
    end = len(sounds["music"]) / RATE
    assert agree(spans(model, recording, "music"), (0, end))
    assert agree(spans(model, recording, "no music"), (end, 40))


@pytest.mark.parametrize("query", ["silence", "quiet", "a long pause"])
@pytest.mark.parametrize("gain", [1, 0.03])
def test_silence_goes_by_level(model, sounds, query, gain):
    samples = np.resize(sounds["music"], 40 * RATE)
    samples[14 * RATE : 22 * RATE] = noise(8, level=3e-4)
    assert agree(spans(model, model.encode(gain * samples, sample_rate=RATE), query), (14, 22))


def test_no_span_holds_what_it_rules_out(model, sounds):
    recording = planted(model, sounds, 60, bark=[8, 25, 44])
    barks, others = (np.array(spans(model, recording, q)) for q in ("barking", "no barking"))
    assert len(barks) == 3 and len(others) >= 3 and not iou(barks, others).any()


def test_silence_does_not_bridge_a_short_sentence(model, talk):
    clip = read_mono(talk, RATE)[: 10 * RATE]
    found = spans(model, model.encode(np.tile(clip, 2), sample_rate=RATE), "silence")
    assert np.array(sorted(found)) == pytest.approx(
        np.array([(0, 6), (7.4, 16), (17.4, 20)]), abs=0.3
    )


def test_a_faint_speaker_is_not_silence(model, shared):
    speech = read_mono(shared / "bench" / "meetings" / "audio" / "trn06.flac", RATE)[: 30 * RATE]
    samples = np.concatenate([speech, speech / 30, noise(6, level=speech.std() / 1000)])
    found = spans(model, model.encode(samples / speech.std() / 10, sample_rate=RATE), "silence")
    assert (
        max(found)[1] > 65 and sum(min(end, 60) - start for start, end in found if start < 60) < 15
    )


def test_a_sound_that_fills_the_recording_is_found(model, shared):
    rain = read_mono(shared / "soundbank" / "clips" / "blanket_ambience" / "rain.opus", RATE)
    samples = np.resize(rain, 120 * RATE)
    assert agree(spans(model, model.encode(samples, sample_rate=RATE), "rain"), (0, 120))


@pytest.mark.parametrize(
    "samples",
    [
        np.zeros(30 * RATE),
        0.003 * np.sin(2 * np.pi * 50 * np.arange(120 * RATE) / RATE),
        0.003 * np.sin(2 * np.pi * 60 * np.arange(30 * RATE) / RATE),
        noise(120, level=3e-5),
        misses(0.01 * np.sin(2 * np.pi * 50 * np.arange(30 * RATE) / RATE)),
    ],
    ids=["zeros", "hum at 50 Hz", "hum at 60 Hz", "dither", "hum at -43 dBFS"],
)
def test_no_event_is_found_in_a_quiet_file(model, tmp_path, samples):
    path = write_wav(tmp_path / "quiet.wav", samples, subtype="PCM_16")
    found = {moment.query for moment in model.search(path, list(model.manifest.sounds))}
    assert found <= {"electric hum", "room tone", "static noise", "air hissing"}
