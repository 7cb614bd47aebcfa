"""The questions that are asked of a mixture, with their answers."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from numpy.random import Generator

from amr_cli.datasets.mixing.bank import Bank, pick
from amr_cli.datasets.mixing.mixer import Contents
from amr_cli.datasets.mixing.sentences import Question, sentences
from amr_cli.datasets.vocabulary import Vocabulary
from amr_cli.query.grammar import has_joiner
from amr_cli.query.meaning import SCENE_CHANGE
from amr_cli.support.timeline import Span, merge

JOINERS = ("{} while {}", "{} and {}", "{} as {}", "{} with {}")
SHORTEST_OVERLAP = 1.0
MOST_ABSENT = 5

CUT_SECONDS = 0.2


def questions(
    contents: Contents, bank: Bank, vocabulary: Vocabulary, rng: Generator, by_rules: bool
) -> Iterator[Question]:
    """Each sound that is heard, a broader term, absent ones, and a pair or sentences."""
    tracks = contents.tracks

    def answer(name: str) -> list[Span]:
        sources = [sound for sound in tracks if name in vocabulary.implied_by(sound)]
        return merge(span for sound in sources for span in tracks[sound])

    rough = {name for sound in contents.roughly_timed for name in vocabulary.implied_by(sound)}
    yield from (Question((name,), answer(name)) for name in tracks if name not in rough)

    implied = {name for sound in tracks for name in vocabulary.implied_by(sound)}
    doubtful = {
        name
        for sound in tracks
        for name in vocabulary.possible_with(sound) - vocabulary.implied_by(sound)
    }
    if broader := sorted(implied - doubtful - rough - set(tracks)):
        name = pick(broader, rng)
        yield Question((name,), answer(name))

    pairs = [
        Question(pair, overlaps)
        for pair in combinations(sorted(set(tracks) - doubtful), 2)
        if (overlaps := _overlaps(answer(pair[0]), answer(pair[1])))
    ]
    if pairs and not by_rules and rng.random() < 0.7:
        yield pick(pairs, rng)

    wanted = min(len(tracks) // 2 + 1, MOST_ABSENT)
    absent = [name for name in bank.draw_sounds(3 * wanted, rng) if name not in implied | doubtful]
    yield from (Question((name,), []) for name in absent[:wanted])
    if by_rules:
        # A scene that fades in over a background is no cut: it sounds like any event's start.
        edges = {end for _, end in contents.scenes} & {start for start, _ in contents.scenes}
        cuts = merge((edge - CUT_SECONDS, edge + CUT_SECONDS) for edge in edges)
        yield from [Question((SCENE_CHANGE,), cuts)] if cuts else []
        yield from sentences({name: answer(name) for name in tracks}, contents, absent, rng)
    elif absent and tracks and rng.random() < 0.2:
        yield Question((pick(list(tracks), rng), absent[-1]), [])


def _overlaps(first: Sequence[Span], second: Sequence[Span]) -> list[Span]:
    shared = [(max(a, c), min(b, d)) for a, b in first for c, d in second]
    return [(start, end) for start, end in shared if end - start >= SHORTEST_OVERLAP]


def word(question: Question, vocabulary: Vocabulary, held_out: bool, rng: Generator) -> str:
    """A query. Half of those for validation use wording that training never sees."""

    def wording(name: str) -> str:
        if not held_out:
            return pick(vocabulary.training_wordings(name), rng).rstrip(".")
        unseen = vocabulary.held_out_wordings(name)
        return pick(unseen, rng) if unseen and rng.random() < 0.5 else name

    def phrase(name: str) -> str:
        text = wording(name)
        return name if has_joiner(text) else text

    sounds = question.sounds
    if question.template:
        return question.template.format(*map(phrase, sounds))
    if len(sounds) == 1:
        return wording(sounds[0])
    return pick(JOINERS, rng).format(*(wording(sounds[i]) for i in rng.permutation(2)))
