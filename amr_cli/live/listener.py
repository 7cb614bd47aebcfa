"""The Python API of live audio: blocks of samples in, moments out."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amr_cli.audio.channels import to_mono
from amr_cli.audio.inputs import as_samples
from amr_cli.encoders.recording import FRAMES
from amr_cli.live.streams import LiveStreams
from amr_cli.live.tracker import LiveMoment, Tracker
from amr_cli.search.api import Examples, Model, Queries
from amr_cli.support.errors import AmrError

LAG_SECONDS = 4.5
"""The queries are asked once a second, so a moment is told at most a second later than this."""
STALLED_LAG_SECONDS = 0.6


class Listener:
    """One stream. What it finds does not depend on how the samples are cut into blocks."""

    def __init__(
        self,
        model: Model,
        query: Queries = (),
        *,
        like: Examples = (),
        unlike: Examples = (),
        min_confidence: float | None = None,
        early: bool = False,
        lag: float = LAG_SECONDS,
        name: str = "-",
    ) -> None:
        if min_confidence == 0:
            raise AmrError("only confident moments are told live; give a confidence above 0")
        queries = model.queries(query, like, unlike)
        if any(query.has_words for query in queries):
            raise AmrError("spoken words cannot be found live; record them, and use `amr search`")
        self._settings = model.settings(queries, min_confidence=min_confidence)
        self.trackers = [Tracker(query, self._settings) for query in queries]
        self._streams = LiveStreams(name, model.extractor_for(queries).encoders)
        self._early, self._lag, self._whole_seconds = early, lag, 0

    @property
    def seconds(self) -> float:
        """How much has been heard."""
        return self._streams.seconds

    def listen(self, blocks: Iterable[NDArray[Any]], sample_rate: int) -> Iterator[LiveMoment]:
        """Each moment as soon as it has ended, and at the end any that is in progress."""
        for block in blocks:
            yield from self.feed(block, sample_rate)
        yield from self.finish()

    def feed(self, block: NDArray[Any], sample_rate: int) -> list[LiveMoment]:
        """The moments that a block, (samples,) or (samples, channels), shows to have ended."""
        samples = np.nan_to_num(as_samples(block, sample_rate), posinf=0, neginf=0)
        self._streams.add(to_mono(samples) if samples.ndim == 2 else samples, sample_rate)
        return self._each_second()

    def pause(self) -> list[LiveMoment]:
        """For a stream that has stalled: what has ended, without waiting out the lag."""
        return self._update(self.seconds, min(STALLED_LAG_SECONDS, self._lag))

    def finish(self) -> list[LiveMoment]:
        self._streams.flush()
        return [*self._each_second(), *self._update(self.seconds, 0, ended=True)]

    def _each_second(self) -> list[LiveMoment]:
        moments = []
        while self._whole_seconds + 1 <= self.seconds:
            self._whole_seconds += 1
            moments += self._update(self._whole_seconds, self._lag)
        return moments

    def _update(self, now: float, lag: float, ended: bool = False) -> list[LiveMoment]:
        if not now:
            return []
        start = min(tracker.needed_from for tracker in self.trackers)
        heard = self._streams.between(start, now, ended)
        heard = self._settings.scorer.embedded(heard) if FRAMES in heard.streams else heard
        return [
            moment
            for tracker in self.trackers
            for moment in tracker.update(heard, lag, self._early and not ended)
        ]
