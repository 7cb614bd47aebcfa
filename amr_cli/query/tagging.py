"""Blending a tagger's scores into a query's log-odds, before the CRF."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from amr_cli.encoders.taggers.interface import Tagger
from amr_cli.model.manifest import Manifest
from amr_cli.query.query import Blend, Query
from amr_cli.query.reader import FAMILIAR_COSINE, QueryReader

CLOSE_COSINE = 0.75


@dataclass(frozen=True)
class TaggedReader:
    """Reads queries as `reader` does, and adds the tagger's part in each phrase."""

    reader: QueryReader
    manifest: Manifest
    tagger: Tagger
    alone: bool = False
    """The tagger alone decides what is heard, and the network only finds the edges."""

    def read(self, text: str) -> Query:
        query, phrases = self.reader.read(text), self.reader.parse(text).phrases
        blends = [self._blend(phrase) for phrase in phrases]
        # A warning about a phrase no longer applies if the tagger alone answers for it.
        own = {row for row, blend in enumerate(blends) if blend is None or blend.share < 1}
        settled = blends and all(blends) and not self.reader.asks_for_words(text)
        if query.answerable or (settled and not own):
            notes = {row: note for row, note in query.phrase_notes.items() if row in own}
            query = replace(query, phrase_notes=notes, answerable=True)
        if query.rule is None:
            blends *= len(query.vectors)
        return replace(query, blends=tuple(blends)) if settled or query.answerable else query

    def _blend(self, phrase: str) -> Blend | None:
        settings = self.manifest.tagging
        sound, cosine = self.reader.nearest(phrase)
        tags = self._tags.get(sound, ()) if cosine >= FAMILIAR_COSINE else ()
        # A class that is asked for by its label may be narrower than the sound that it is part of.
        if (label := self._by_name.get(phrase.casefold())) and not (
            tags and phrase.casefold() == sound
        ):
            tags, sound = (label,), sound if label in tags and cosine >= CLOSE_COSINE else ""
        read = self.tagger.reader_for(phrase, tags)
        if read is None:
            return None
        known = sound in self.manifest.sounds and cosine >= FAMILIAR_COSINE and not self.alone
        bias = settings.bias + settings.gain * settings.offsets.get(sound, 0.0) * bool(tags)
        return Blend(
            self.tagger.stream, read, settings.share if known else 1.0, settings.gain, bias
        )

    @cached_property
    def _by_name(self) -> dict[str, str]:
        return {label.casefold(): label for label in self.tagger.labels}

    @cached_property
    def _tags(self) -> Mapping[str, Sequence[str]]:
        """Each sound's classes: those that taught the model, or else those worded like it."""
        labels, taught = set(self.tagger.labels), self.manifest.tagging.tags
        tags = {sound: [tag for tag in own if tag in labels] for sound, own in taught.items()}
        if len({tag for own in tags.values() for tag in own}) < len(labels) / 2:
            for label in self.tagger.labels:
                sound, cosine = self.reader.nearest(label.replace("_", " "))
                if cosine >= CLOSE_COSINE:
                    tags.setdefault(sound, []).append(label)
        return tags
