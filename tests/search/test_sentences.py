"""How a sentence is cut up, what its rule does to planted scores, and what it finds in audio."""

import csv

import numpy as np
import pytest
from helpers import RATE, is_the_bark, noise, write_wav

from amr_cli.audio.reading import read_mono
from amr_cli.datasets.mixing.sample import SIREN, sample_recording
from amr_cli.model.known_sounds import KnownSounds
from amr_cli.model.stored import locate
from amr_cli.query.grammar import parse
from amr_cli.query.meaning import Interpreter
from amr_cli.query.rules import HEARD, Rule, combine
from amr_cli.support.arrays import iou, runs

pytestmark = pytest.mark.bundled_model

KNOWN = {name: name for name in ("dog", "bell", "rain", "pots and pans")} | {"hound": "dog"}


def written(text):
    def write(rule):
        if isinstance(rule, Rule):
            return f"{rule.kind}({', '.join(map(write, rule.parts))})"
        return sentence.phrases[rule]

    sentence = parse(
        text, lambda phrase: (KNOWN.get(phrase, phrase), 1.0 if phrase in KNOWN else 0.4)
    )
    return write(sentence.rule or 0)


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        *((f"dog {word} bell", "while(dog, bell)") for word in ("while", "as", "over", "WITH")),
        ("dog, bell and rain", "and(dog, bell, rain)"),
        ("dog, bell, or rain.", "or(dog, bell, rain)"),
        ("dog followed by bell", "then(dog, bell)"),
        ("dog before bell", "then(dog, bell)"),
        ("dog after bell", "then(bell, dog)"),
        ("After dog, bell", "then(dog, bell)"),
        ("dog, and then bell and rain", "then(dog, and(bell, rain))"),
        ("dog without bell or rain", "while(dog, not(or(bell, rain)))"),
        ("dog but no bell", "while(dog, not(bell))"),
        ("dog, then no dog", "then(dog, not(dog))"),
        ("no dog, then dog", "then(not(dog), dog)"),
        ("dog followed by no bell or rain", "then(dog, not(or(bell, rain)))"),
        ("dog after no bell", "then(not(bell), dog)"),
        ("dog without bell, then rain", "then(while(dog, not(bell)), rain)"),
        ("no bell", "not(bell)"),
        ("a long silence", "quiet()"),
        ("no sound", "not(not(quiet()))"),
        ("dog then silence", "then(dog, quiet())"),
        ("pots and pans", "pots and pans"),
        ("pots and pans while dog", "while(pots and pans, dog)"),
        ("sandpaper, no-one's", "and(sandpaper, no-one's)"),
        ("dog or hound", "dog or hound"),
        ("and", "and"),
    ],
)
def test_the_grammar(text, meaning):
    assert written(text) == meaning


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (Rule("while", (0, 1)), [[210, 220]]),
        (Rule("or", (0, 1)), [[20, 40], [50, 70], [200, 230], [400, 420]]),
        (Rule("and", (0, 1)), [[20, 70], [200, 230]]),
        (Rule("while", (0, Rule("not", (1,)))), [[20, 40], [200, 210], [400, 420]]),
    ],
)
def test_a_rule_on_planted_scores(rule, expected):
    tracks = np.full((3, 500), -9.0)
    tracks[0, np.r_[20:40, 200:220, 400:420]] = 3
    tracks[1, np.r_[50:70, 210:230]] = 3
    tracks[2, [100, 300]] = 9  # Scene changes.
    found = runs(combine(rule, tracks, None, 5) > HEARD + 1)
    assert iou(found, np.array(expected)).max(0).min() > 0.7 and len(found) == len(expected)


def test_a_rule_means_the_same_at_the_shortlists_frame_rate():
    """A bark in a five-second pause of a siren."""
    seconds = np.full((3, 60), -9.0)
    seconds[0, 28:31], seconds[1, np.r_[:27, 32:60]] = 3, 3
    rule = Rule("while", (0, Rule("not", (1,))))
    for rate in (1, 5):
        found = runs(combine(rule, seconds.repeat(rate, 1), None, rate) > HEARD + 1)
        assert (found / rate).tolist() == [[28, 31]]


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


@pytest.mark.parametrize(
    ("query", "advice"),
    [
        ("they talk about dogs", "with --said"),
        ("aplause", 'did you mean "applause"'),
        ("perro ladrando", "ask in English"),
        ("Hund bellt", "ask in English"),
        ("собака лает", "ask in English"),
        ("la porte qui claque dans le couloir", "ask in English"),
    ],
)
def test_what_cannot_be_answered_gets_one_line_and_no_hit(amr, model, dog, query, advice):
    outcome = amr("search", dog, query)
    (line,) = outcome.err.splitlines()
    assert (outcome.status, outcome.out) == (1, "") and advice in line


@pytest.mark.parametrize("query", ["a man says something", "someone talks loudly", "a dog yaps"])
def test_plain_wording_gets_no_note(model, query):
    assert model.query(query).notes == ()


@pytest.mark.parametrize(
    ("query", "sound"),
    [
        ("people talking", "speech"),
        ("a chat", "speech"),
        ("conversation", "speech"),
        ("a poodle", "dog"),
        ("A hound woofs, then people clap", "dog barking, then applause"),
        ("barking but no clapping", "dog barking without applause"),
    ],
)
def test_what_a_query_is_heard_as(model, query, sound):
    read = model.query(query)
    assert (read.heard_as, read.answerable, read.notes) == (sound, True, ())


@pytest.mark.parametrize(
    ("query", "offer"),
    [
        ("eagle", "bird"),
        ("Penguins", "bird"),
        ("a fox barking", "dog barking"),
        ("reggae", "music"),
    ],
)
def test_a_narrower_kind_is_refused_with_an_offer(amr, model, dog, query, offer):
    outcome = amr("search", dog, query)
    (line,) = outcome.err.splitlines()
    assert (outcome.status, outcome.out) == (1, "") and f'"{offer}"' in line and "--like" in line
    guesses = model.search(dog, query, min_confidence=0)
    assert not model.query(query).answerable
    assert max(moment.confidence for moment in guesses) < model.calibration.min_confidence


def test_the_offered_example_answers_a_refused_query(amr, model, dog):
    outcome = amr("search", dog, "a fox barking", "--like", f"{dog}#t=8,13")
    assert is_the_bark(outcome.lines[0]) and outcome.err == ""


def test_an_unknown_part_is_left_out_by_name(amr, model, dog):
    outcome = amr("search", dog, "an Eagle screams, then a dog barks")
    (line,) = outcome.lines
    assert is_the_bark(line) and line["heard_as"] == "dog barking"
    assert 'left out "an Eagle screams"' in outcome.err
    assert amr("search", dog, "an eagle without a dog barking").status == 1
    assert "heard as: dog barking" in amr("search", dog, "woof", "--format", "table").out
    assert "heard as" not in amr("search", dog, "Dog barking", "--format", "table").out


def test_no_span_holds_what_it_rules_out(model, sounds):
    recording = planted(model, sounds, 60, bark=[8, 25, 44])
    barks, others = (np.array(spans(model, recording, q)) for q in ("barking", "no barking"))
    assert len(barks) == 3 and len(others) >= 3 and not iou(barks, others).any()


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


def test_one_rare_word_is_not_taken_for_another_language(model):
    (note,) = model.query("someone is using a theodolite on the hill").notes
    assert "far from every sound" in note and "English" not in note


def test_a_model_that_has_learnt_no_sound_offers_none(model):
    manifest = model.manifest.model_copy(update={"sounds": (), "lexicon_rows": model.manifest.rows})
    known = KnownSounds.read(locate("default").folder)
    doubt = Interpreter(manifest, known, model.text_encoder.encode).meaning("dog barking").doubt
    assert doubt.endswith("from similar sounds; give an example with --like")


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
