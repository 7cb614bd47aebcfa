"""How a text becomes a tree, which sounds it is heard as, and what is refused."""

import json
import re

import pytest
from helpers import ROOT, is_the_bark

from amr_cli.model.known_sounds import KnownSounds, words_of
from amr_cli.model.stored import locate
from amr_cli.query.grammar import parse
from amr_cli.query.meaning import Interpreter
from amr_cli.query.tree import Join, worded
from amr_cli.training.phrases import default_vocabulary, examples

pytestmark = pytest.mark.bundled_model

LISTS = json.loads((ROOT / "benchmarks" / "wordings.json").read_text())
ORDINARY = {
    "a dog barks not far away": "dog barking",
    "a car pulls away with a loud noise": "car passing by",
    "a dog barks when a door slams": "dog barking while door slamming",
    "a dog that isn't barking": "dog without dog barking",
    "a man speaks about cars while an engine runs": "man speaking while engine running",
    "a woman makes an announcement about the delay": "woman speaking",
    "pigeons coo before a man speaks": "bird, then man speaking",
}


def written(text):
    def write(node):
        if isinstance(node, Join):
            return f"{node.kind}({', '.join(map(write, node.parts))})"
        return worded(node)

    kinds = dict.fromkeys(["force", "close", "warm", "warm and soft tone"], "description")
    kinds["man about cars"] = "speaker"
    return write(parse(text, lambda phrase: kinds.get(phrase, "sound"), ["pots and pans"]))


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
        ("a long silence", "silence"),
        ("no sound", "silence"),
        ("dog then silence", "then(dog, silence)"),
        ("pots and pans", "pots and pans"),
        ("pots and pans while dog", "while(pots and pans, dog)"),
        ("sandpaper, no-one's", "and(sandpaper, no-one's)"),
        ("dog or dog", "dog"),
        ("dog when bell", "while(dog, bell)"),
        ("When bell, dog", "while(dog, bell)"),
        ("dog and bell at the same time", "while(dog, bell)"),
        ("dog at the same time as bell", "while(dog, bell)"),
        ("dog and, simultaneously, bell", "while(dog, bell)"),
        ("dog until bell", "then(dog, bell)"),
        ("dog for a while", "dog for a while"),
        ("dog with force", "dog"),
        ("dog without force and bell", "and(dog, bell)"),
        ("dog, then force and bell", "then(dog, bell)"),
        ("dog not far away", "dog not far away"),
        ("rain that won't stop", "rain that won't stop"),
        ("dog isn't barking", "not(dog barking)"),
        ("rain while dog does not bark", "while(rain, not(dog bark))"),
        ("dog that isn\u2019t barking", "while(dog, not(dog barking))"),
        ("dog which is not close", "dog"),
        ("rain with nobody talking", "while(rain, not(talking))"),
        ("harp that nobody is playing", "while(harp, not(harp playing))"),
        ("harp with warm and soft tone", "harp"),
        ("man about cars and boats", "man about cars and boats"),
        ("man about cars and a dog", "and(man about cars, a dog)"),
        ("harp to the sound of rain", "while(harp, rain)"),
        ("and", "and"),
    ],
)
def test_the_grammar(text, meaning):
    assert written(text) == meaning


@pytest.mark.parametrize("text", ORDINARY)
def test_an_ordinary_sentence(model, text):
    query = model.query(text)
    assert (query.heard_as, query.answerable) == (ORDINARY[text], True)


TOO_FEW = pytest.mark.xfail(strict=True, reason="52 match their readings", raises=AssertionError)


@pytest.mark.parametrize("name", ["sentences", pytest.param("tuning sentences", marks=TOO_FEW)])
def test_nine_in_ten_sentences_are_read_rightly(model, name):
    def is_right(text, readings):
        if not (query := model.query(text)).answerable:
            return None in readings
        return any(re.fullmatch(reading, query.heard_as) for reading in filter(None, readings))

    right = [is_right(*item) for item in LISTS[name].items()]
    assert len(right) == 60 and sum(right) >= 54


def test_no_test_sentence_is_among_the_classifiers_own_examples():
    def plain(texts):
        return {" ".join(words_of(text)) for text in texts}

    vocabulary = default_vocabulary()
    captions = {text for sound in vocabulary.sounds.values() for text in sound.captions}
    trained = plain(text for text, _ in examples(vocabulary) if text not in captions)
    pieces = "far away", "a loud noise", "some force", "a man speaks about cars"
    assert not trained & plain(
        [*ORDINARY, *pieces, *(text for own in LISTS.values() for text in own)]
    )


def test_an_unknown_kind_stands_as_its_broader_term_but_not_alone(model):
    query = model.query("an eagle screams, then a dog barks")
    assert query.heard_as == "bird, then dog barking" and '"bird" stands for' in query.notes[0]
    for text in ("an eagle", "an eagle with great force", "an eagle or a pelican", "no eagles"):
        assert not model.query(text).answerable, text


@pytest.mark.parametrize(
    "text", ["\u96e8\u58f0", "perro ladrando", "Hund bellt", "quarterly tax return"]
)
def test_no_sound_is_offered_for_what_is_far_from_all(model, text):
    (note,) = model.query(text).notes
    assert "search for" not in note and "did you mean" not in note


def test_a_refused_query_lists_no_unsure_spans(on_a_terminal, model, dog):
    assert on_a_terminal("search", dog, "black phoebe") == (2, "")


def test_a_refusal_is_not_an_absence(amr, model, dog, tmp_path):
    asked = "-q", "black phoebe", "-q", "dog barking"
    counted = amr("search", dog, *asked, "--count-by=file")
    rows = [json.loads(line) for line in counted.out.splitlines()]
    assert counted.status == 2 and [(r["query"], r["moments"]) for r in rows] == [
        ("dog barking", 1)
    ]
    heard = amr("listen", dog, *asked, "--idle=0")
    assert heard.status == 2 and is_the_bark(json.loads(heard.out))
    assert amr("cut", dog, *asked, "-o", tmp_path / "clean.wav").status == 2
    assert (tmp_path / "clean.wav").exists()
    assert amr("cut", dog, "black phoebe", "--dry-run").is_one_error("black phoebe")
    assert amr("listen", dog, "black phoebe").is_one_error("black phoebe")


@pytest.mark.parametrize(
    ("query", "advice"),
    [
        ("dgo barkng", 'did you mean "dog barking"'),
        ("a loud noise", "names no sound"),
        ("a phone that isn't ringing", "hears both its parts"),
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
    assert (outcome.status, outcome.out) == (2, "") and advice in line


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
        ("a dog barks or a hound woofs", "dog barking"),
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
    assert (outcome.status, outcome.out) == (2, "") and f'"{offer}"' in line and "--like" in line
    guesses = model.search(dog, query, min_confidence=0)
    assert not model.query(query).answerable
    assert max(moment.confidence for moment in guesses) < model.calibration.min_confidence


def test_the_offered_example_answers_a_refused_query(amr, model, dog):
    outcome = amr("search", dog, "a fox barking", "--like", f"{dog}#t=8,13")
    assert is_the_bark(outcome.lines[0]) and outcome.err == ""


def test_an_unknown_part_is_left_out_by_name(amr, model, dog):
    outcome = amr("search", dog, "a Theodolite, then a dog barks")
    (line,) = outcome.lines
    assert is_the_bark(line) and line["heard_as"] == "dog barking"
    assert 'left out "a Theodolite"' in outcome.err
    birds = amr("search", dog, "an eagle without a dog barking").lines
    assert all(line["end"] <= 8 or line["start"] >= 13 for line in birds)
    assert amr("search", dog, "a theodolite without a dog barking").status == 2
    assert "heard as: dog barking" in amr("search", dog, "woof", "--format", "table").out
    assert "heard as" not in amr("search", dog, "Dog barking", "--format", "table").out


def test_one_rare_word_is_not_taken_for_another_language(model):
    (note,) = model.query("someone is using a theodolite on the hill").notes
    assert "far from every sound" in note and "English" not in note


def test_a_model_that_has_learnt_no_sound_offers_none(model):
    manifest = model.manifest.model_copy(update={"sounds": (), "lexicon_rows": model.manifest.rows})
    known = KnownSounds.read(locate("default").folder)
    meaning = Interpreter(manifest, known, model.text_encoder.encode).meaning("dog barking")
    assert meaning.refusal.endswith("from similar sounds; give an example with --like")
