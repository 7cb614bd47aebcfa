"""What a model needs to search by topic: the topic's vector, and those of a transcript."""

from collections.abc import Callable
from functools import cached_property, lru_cache

import numpy as np

from amr_cli.encoders.cache import FeatureCache
from amr_cli.encoders.recording import Recording, Stream
from amr_cli.encoders.transcript import Match, Transcript
from amr_cli.query.tree import Topic
from amr_cli.speech.topics import SMALL_TALK, VERSION, Sentences, find_topic
from amr_cli.support.arrays import Floats, unit_rows
from amr_cli.support.files import digest
from amr_cli.support.timeline import Timeline

SENTENCES = "sentences"


class Topics:
    def __init__(self, encode: Callable[[str], Floats], cache: FeatureCache | None) -> None:
        self._encode, self._cache = encode, cache
        self.sentences = lru_cache(maxsize=1)(self._sentences)

    def leaf(self, text: str) -> Topic:
        vector, baseline = self.vector(text)

        def find(transcript: Transcript) -> list[Match]:
            return find_topic(self.sentences(transcript), vector, baseline)

        return Topic(text, lru_cache(maxsize=1)(find))

    def vector(self, text: str) -> tuple[Floats, float]:
        """And its baseline."""
        vector = unit_rows(self._encode(text).sum(0))
        return vector, float((self._small_talk @ vector).mean())

    @cached_property
    def _small_talk(self) -> Floats:
        return unit_rows(np.stack([self._encode(sentence).sum(0) for sentence in SMALL_TALK]))

    def _sentences(self, transcript: Transcript) -> Sentences:
        if transcript.sentences is not None:
            return Sentences.from_table(transcript.sentences)
        key = digest(SENTENCES, VERSION, transcript.pack().hex())
        if self._cache and (cached := self._cache.get(key)):
            return Sentences.from_table(cached.streams[SENTENCES].values)
        own = Sentences.of(transcript, self._encode)
        if self._cache and len(own.spans):
            rows = Stream(own.as_table(), frame_rate=1)
            self._cache.put(key, Recording("", {SENTENCES: rows}, Timeline(1, len(own.spans))))
        return own
