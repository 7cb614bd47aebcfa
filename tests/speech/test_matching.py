"""Finding a phrase in a transcript, and the clues that rule a transcript out."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from amr_cli.encoders.transcript import Transcript
from amr_cli.speech.matching import clues, find_phrase, searchable


def transcript(text, probability=0.9, step=1):
    """Word number n lasts from n to n + 0.8 steps."""
    words = tuple(f" {word}" for word in text.split())
    starts = step * np.arange(len(words))
    values = np.column_stack([starts, starts + 0.8, np.full(len(words), probability)])
    return Transcript.joined([Transcript(words, values)])


def spans(said, phrase):
    found = [(round(match.start), int(match.end)) for match in find_phrase(said, phrase)]
    if found and (pieces := clues(phrase)):
        assert any(piece in searchable(said) for piece in pieces)
    return found


@pytest.mark.parametrize(
    ("written", "asked"),
    [
        ("Thank you!", "thank, YOU"),
        ("20", "twenty"),
        ("twenty", "20"),
        ("twenty-five", "25"),
        ("$25", "twenty five dollars"),
        ("40%", "forty percent"),
        ("1,000", "a thousand"),
        ("1984", "nineteen eighty four"),
        ("nineteen eighty-four", "1984"),
        ("21st", "twenty first"),
        ("3.5", "three point five"),
        ("$12.50", "$12.50"),
        ("$12.50", "twelve dollars and fifty cents"),
        ("twelve dollars and fifty cents", "$12.50"),
        ("$4,000", "four thousand dollars"),
        ("$0.99", "ninety nine cents"),
        ("$1", "one dollar"),
        ("3.5%", "three point five percent"),
        ("three point five percent", "3.5%"),
        ("2 million dollars", "two million dollars"),
        ("$2 million", "two million dollars"),
        ("$2.5 billion", "two point five billion dollars"),
        ("two million dollars", "$2,000,000"),
        ("1990s", "nineteen nineties"),
        ("nineteen nineties", "1990s"),
        ("one hundred five", "105"),
        ("謝謝", "谢谢"),
        ("汉语", "漢語"),
        ("Café", "cafe"),
        ("don\u2019t", "dont"),
        ("ice cream", "icecream"),
        ("U.S.A.", "usa"),
        ("OK,", "okay"),
        ("Anna's", "anna"),
        ("Straße", "strasse"),
        ("Привет,", "привет"),
        ("谢谢你", "谢谢"),
        ("नमस्ते", "नमस्ते"),
    ],
)
def test_how_it_is_written_does_not_matter(written, asked):
    said = transcript(f"well {written} then")
    assert spans(said, asked) == [(1, len(written.split()))]
    assert find_phrase(said, asked)[0].confidence > 0.9


@pytest.mark.parametrize(
    ("written", "asked"),
    [
        ("category", "cat"),
        ("the rapist", "her"),
        ("120", "20"),
        ("3.5", "35"),
        ("2, 3", "23"),
        ("kids are walking", "kids are talking"),
        ("Thursday", "Tuesday"),
        ("Nate", "Kate"),
        ("horse", "house"),
        ("can't", "can"),
        ("किताब", "कताब"),
    ],
)
def test_other_words_do_not_match(written, asked):
    assert spans(transcript(f"well {written} then"), asked) == []


@pytest.mark.parametrize(
    ("written", "asked"),
    [("Catherine", "Katherine"), ("Jon", "john"), ("Stephen", "Steven"), ("Hermione", "Hermoine")],
)
def test_a_misspelt_name_has_a_lower_confidence(written, asked):
    said = transcript(f"ask {written} Smith or {asked} Smith")
    assert spans(said, f"{asked} smith") == [(1, 2), (4, 5)]
    near, exact = find_phrase(said, f"{asked} smith")
    assert 0.4 < near.confidence < 0.7 < exact.confidence


@pytest.mark.parametrize("pieces", [(" $12", ".50"), (" $4", ",000"), (" 3", ".5", "%")])
def test_a_number_that_whisper_gives_in_pieces(pieces):
    said = Transcript(pieces, transcript(" ".join(pieces)).values)
    assert spans(said, "".join(pieces)) == [(0, len(pieces) - 1)]


def test_a_phrase_does_not_run_across_a_long_pause():
    assert spans(transcript("thank you", step=3), "thank you")
    assert not spans(transcript("thank you", step=5), "thank you")


WORDS = st.lists(st.sampled_from(["red", "green", "blue", "pink"]), min_size=1)


@given(WORDS, WORDS.map(lambda words: words[:3]))
def test_against_a_direct_comparison(words, phrase):
    size = len(phrase)
    expected = [(n, n + size - 1) for n in range(len(words)) if words[n : n + size] == phrase]
    assert spans(transcript(" ".join(words)), " ".join(phrase)) == expected


def test_a_transcript_survives_packing():
    said = transcript('a\\n "b" 谢')
    again = Transcript.unpack(said.pack())
    assert again.words == said.words and (again.values == said.values).all()
    assert Transcript.unpack(Transcript().pack()).values.shape == (0, 3)
