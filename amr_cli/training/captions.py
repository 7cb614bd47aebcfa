"""Naming the sounds in free captions, so that a model with a lexicon can be fine-tuned on them."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from amr_cli.datasets.annotations import Annotation
from amr_cli.datasets.vocabulary import Sound, Vocabulary
from amr_cli.model.known_sounds import KnownSounds
from amr_cli.model.stored import StoredModel
from amr_cli.query.meaning import Interpreter
from amr_cli.query.reader import sentence_tree
from amr_cli.query.tree import Sound as Phrase
from amr_cli.query.tree import leaves
from amr_cli.support.arrays import Floats, unit_rows
from amr_cli.support.tables import tidy

log = logging.getLogger(__name__)

SAME_SOUND_COSINE = 0.7


def name_captions(
    annotations: Sequence[Annotation],
    vocabulary: Vocabulary,
    init: StoredModel,
    encode: Callable[[str], Floats],
) -> tuple[list[Annotation], Vocabulary]:
    """Annotations that all have `sounds`, and the vocabulary with the captions as wordings.

    A caption that rewords a known sound teaches that sound. Any other becomes a new sound, which
    it shares with the captions that are worded like it.
    """
    captions = sorted({item.query for item in annotations if not item.sounds}, key=tidy)
    parser = Interpreter(init.manifest, KnownSounds.read(init.folder), encode)
    new_sounds, sounds, changes = _NewSounds(), dict(vocabulary.sounds), {}
    for caption in captions:
        if not isinstance(tree := sentence_tree(caption, parser), Phrase):
            phrases = (leaf.name for leaf in leaves(tree) if isinstance(leaf, Phrase))
            names = tuple(parser.nearest(phrase)[0] for phrase in phrases)
            changes[caption] = {"sounds": names or (tidy(caption),), "sentence": True}
            continue
        name, cosine = parser.nearest(caption)
        if cosine < SAME_SOUND_COSINE:
            name = new_sounds.name_of(caption, parser.tokens(caption))
        sound = sounds.get(name, Sound())
        sounds[name] = sound.model_copy(update={"captions": (*sound.captions, caption)})
        changes[caption] = {"sounds": (name,)}
    if captions:
        log.info("%d captions name %d new sounds", len(captions), len(new_sounds.names))
    named = [
        item if item.sounds else item.model_copy(update=changes[item.query]) for item in annotations
    ]
    return named, Vocabulary(sounds)


@dataclass
class _NewSounds:
    names: list[str] = field(default_factory=list)
    vectors: list[Floats] = field(default_factory=list)

    def name_of(self, caption: str, tokens: Floats) -> str:
        """Each new sound is named after its first caption."""
        vector = unit_rows(tokens.sum(0, keepdims=True))[0]
        cosines = np.array(self.vectors).reshape(-1, len(vector)) @ vector
        if cosines.max(initial=0) >= SAME_SOUND_COSINE:
            return self.names[int(cosines.argmax())]
        self.names.append(tidy(caption))
        self.vectors.append(vector)
        return self.names[-1]
