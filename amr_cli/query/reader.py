"""From text to a query, with a note on whatever in it the model cannot answer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from amr_cli.query.classifier import PhraseKind
from amr_cli.query.grammar import parse
from amr_cli.query.meaning import GIVE_AN_EXAMPLE, NO_TOPICS, SCENE_CHANGE, Interpreter, Meaning
from amr_cli.query.query import Query
from amr_cli.query.spoken import has_placeholder, mask_words, may_have_words, subject_of, words_in
from amr_cli.query.tree import (
    Blend,
    Leaf,
    Node,
    Sound,
    Words,
    joins,
    leaves,
    ruled_out,
    wanted,
    with_sounds,
    worded,
)
from amr_cli.support.arrays import Floats

STEADY_SOUNDS = frozenset({"electric hum", "room tone", "static noise", "air hissing"})


def sentence_tree(text: str, interpreter: Interpreter, said: list[str] | None = None) -> Node:
    """Its sounds are still named by their phrases. `said` are the words that `text` masks."""
    if not (said or interpreter.manifest.network.sentences):
        return Sound(text)

    def kind(phrase: str) -> PhraseKind:
        return "sound" if said and has_placeholder(phrase) else interpreter.kind(phrase)

    return parse(text, kind, interpreter.manifest.rows)


@dataclass(frozen=True)
class QueryReader:
    interpreter: Interpreter
    vectors: Callable[[Floats], Floats]
    """From a phrase's tokens to its rows of `Query.vectors`."""
    topic: Callable[[str], Words] = Words
    """The leaf for a topic."""
    blend: Callable[[Meaning], Blend | None] = lambda _: None
    """A tagger's part in a phrase."""

    def read(self, text: str, may_be_spoken: bool = False) -> Query:
        has_words = may_be_spoken and may_have_words(text)
        masked, said = mask_words(text, self.interpreter) if has_words else (text, [])
        notes: list[str] = []

        def as_words(sound: Sound) -> Leaf:
            words, speaker = words_in(sound.name, said, self.topic)
            if speaker:
                notes.append(f'left out "{speaker}"; amr finds the words whoever says them')
            if not words and self.interpreter.kind(sound.name) == "topic":
                return self.topic(subject_of(sound.name))
            return words or sound

        tree = sentence_tree(masked if said else text, self.interpreter, said)
        tree = (with_sounds(tree, as_words) or tree) if may_be_spoken else tree
        phrases = [leaf.name for leaf in leaves(tree) if isinstance(leaf, Sound)]
        meanings = {phrase: self._meaning(phrase) for phrase in phrases}
        notes += [meaning.note for meaning in meanings.values() if meaning.note]
        refused = [meaning for meaning in meanings.values() if meaning.refusal]

        query = self._query(text, tree, {p: _stand_in(m) for p, m in meanings.items()})
        if refused and not (query and _is_enough(query.tree, tree, refused)):
            query = self._query(text, tree, meanings)
            assert query is not None
            # Without sentences a model has few wordings, so many a fair query is far from them.
            is_strict = self.interpreter.manifest.network.sentences or bool(said)
            first = min(refused, key=lambda meaning: meaning.refusal != NO_TOPICS)
            note = f'"{first.phrase}": {first.refusal}'
            return replace(query, answerable=not is_strict, notes=(note,))
        assert query is not None
        if sound := self._wanted_and_ruled_out(query.tree):
            note = f'"{text}": this model hears both its parts as "{sound}"; {GIVE_AN_EXAMPLE}'
            return replace(query, answerable=False, notes=(note,))
        return replace(query, notes=(*notes, *(_note(meaning, query) for meaning in refused)))

    def _meaning(self, phrase: str) -> Meaning:
        """A phrase that the tagger answers by itself is not refused."""
        meaning = self.interpreter.meaning(phrase)
        blend = self.blend(meaning) if meaning.refusal != NO_TOPICS else None
        if blend and blend.share == 1:
            return meaning._replace(sound=blend.sound, refusal="")
        return meaning

    def _query(self, text: str, tree: Node, meanings: Mapping[str, Meaning | None]) -> Query | None:
        """Sounds whose meaning is None are left out."""
        tokens, rows = self.interpreter.tokens, list[Floats]()
        has_sentences = self.interpreter.manifest.network.sentences

        def scored(name: str, wording: str, blend: Blend | None = None) -> Sound:
            first = len(rows)
            rows.extend(self.vectors(tokens(wording)))
            is_event = has_sentences and name not in (*STEADY_SOUNDS, SCENE_CHANGE)
            return Sound(name, slice(first, len(rows)), blend, is_event)

        def meant(sound: Sound) -> Sound | None:
            if meaning := meanings[sound.name]:
                return scored(meaning.sound or meaning.phrase, meaning.wording, self.blend(meaning))
            return None

        if (final := with_sounds(tree, meant)) is None:
            return None
        if not (query := Query(text, tree=final)).has_sounds:
            return query
        # Silence alone needs a vector too, since that is what gives it the recording's frames.
        has_cuts = query.is_sentence and (has_sentences or not rows)
        change = scored(SCENE_CHANGE, SCENE_CHANGE) if has_cuts else None
        return Query(text, np.stack(rows), tokens(text), final, change)

    def _wanted_and_ruled_out(self, tree: Node) -> str | None:
        for join in joins(tree):
            excluded = {worded(leaf) for part in ruled_out(join) for leaf in leaves(part)}
            for sound in (p for p in join.parts if join.kind == "while" and isinstance(p, Sound)):
                if both := excluded.intersection(self.interpreter.lineage(sound.name)):
                    return min(both)
        return None


def _stand_in(meaning: Meaning) -> Meaning | None:
    """In a sentence, an unknown kind stands as its broader term, or else is left out."""
    if not meaning.refusal:
        return meaning
    return Meaning(*[meaning.broader] * 3) if meaning.broader else None


def _is_enough(kept: Node, asked: Node, refused: list[Meaning]) -> bool:
    """Whether what is left of a sentence, with its stand-ins, is still worth searching for."""
    only_a_stand_in = [*map(worded, leaves(kept))] in ([meaning.broader] for meaning in refused)
    has_topic = any(meaning.refusal == NO_TOPICS for meaning in refused)
    return not (has_topic or only_a_stand_in or (wanted(asked) and not wanted(kept)))


def _note(meaning: Meaning, query: Query) -> str:
    change = f'"{meaning.broader}" stands for' if meaning.broader else "left out"
    reading = query.heard_as if query.has_words else f'"{query.heard_as}"'
    return f'{change} "{meaning.phrase}", which this model cannot tell; searching for {reading}'
