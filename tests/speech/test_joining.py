"""How a query with words is read, and how its words and sounds are joined."""

from dataclasses import replace

import numpy as np
import pytest

from amr_cli.encoders.transcript import Transcript

pytestmark = pytest.mark.bundled_model


@pytest.mark.parametrize(
    ("query", "heard_as"),
    [
        ('laughter after "knock knock"', '"knock knock", then laughing'),
        ('"stop" while a siren wails', '"stop" while siren'),
        ('"kids" or a dog barking', '"kids" or dog barking'),
        ('"rock and roll, then not"', '"rock and roll, then not"'),
        ('someone says "hello" without music', '"hello" without music'),
        ("someone says thank you", '"thank you"'),
        ("someone says no", '"no"'),
        ("someone says yes or no", '"yes or no"'),
        ("Robin says good night", '"good night"'),
        ("where do they mention the budget", '"the budget"'),
        ("someone says the word banana", '"banana"'),
        ("someone says stop, then a dog barks", '"stop", then dog barking'),
        ('"thank you", then silence', '"thank you", then silence'),
        ('"hello" while a penguin calls', '"hello" while bird'),
        ('"hello" while a theodolite', '"hello"'),
        ("a cow says moo", "cow mooing"),
    ],
)
def test_reading(model, query, heard_as):
    assert model.query(query).heard_as == heard_as


def test_what_is_left_out_is_named(model):
    assert model.query("someone says hello").notes == ()
    assert 'left out "a woman shouts"' in model.query('a woman shouts "hello"').notes[0]
    assert not model.query("a man says something").has_words
    assert not model.sound_query("a man says hello").has_words


@pytest.mark.parametrize(
    ("query", "spans"),
    [
        ('"stop"', [(2, 3), (10, 11), (17, 18)]),
        ('"stop" while a dog barks', [(10, 11)]),
        ('a dog barks while someone says "stop"', [(10, 11)]),
        ('"stop" without a dog barking', [(2, 3), (17, 18)]),
        ('a dog barking without "stop"', []),
        ('a dog barking without "go"', [(8, 13)]),
        ('a dog barking after "go"', [(4, 13)]),
        ('"go" after a dog barking', []),
        ('"go" and a dog barking', [(4, 13)]),
        ('"go" or a dog barking', [(4, 5), (8, 13)]),
        ('"stop", then "go"', [(2, 5)]),
        ('"go" while a siren wails', []),
    ],
)
def test_joining(model, dog, query, spans):
    """The dog barks from 8 to 13 s."""
    values = np.array([(start, start + 1, 0.9) for start in (2, 4, 10, 17)], "f4")
    words = Transcript((" Stop,", " go.", " Stop", " stop"), values)
    found = model.search(replace(model.encode(dog), words=words), query)
    edges = [edge for span in sorted((m.start, m.end) for m in found) for edge in span]
    assert edges == pytest.approx([edge for span in spans for edge in span], abs=1)


@pytest.mark.parametrize(
    ("query", "spans"),
    [
        ('"no"', [(1, 1.2), (1.2, 1.44), (19.98, 20)]),
        ('"no", then "go"', [(1, 1.6)]),
        ('"go", then "no"', []),
        ('"go" or "no no"', [(1, 1.44), (1.44, 1.6)]),
    ],
)
def test_words_keep_their_exact_edges_and_far_ones_are_not_joined(model, dog, query, spans):
    values = np.array([(1, 1.2, 1), (1.2, 1.44, 1), (1.44, 1.6, 1), (19.98, 20, 1)], "f4")
    words = Transcript((" No,", " no,", " go.", " No"), values)
    found = model.search(replace(model.encode(dog), words=words), query)
    assert sorted((moment.start, moment.end) for moment in found) == spans
