"""The Python API of live audio: blocks of samples in, moments out."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amr_cli.audio.channels import mean
from amr_cli.audio.inputs import as_samples
from amr_cli.audio.resampling import Resampler
from amr_cli.live.frames import LiveFrames
from amr_cli.live.tracker import LiveMoment, Tracker
from amr_cli.search.model import Examples, Model, Queries
from amr_cli.support.arrays import Floats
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
        if model.extractor.tagger:
            raise AmrError("a tagger cannot be used on live audio; choose a model without one")
        if min_confidence == 0:
            raise AmrError("only confident moments are told live; give a confidence above 0")
        job = model.plan(model.with_examples(query, like, unlike), min_confidence=min_confidence)
        self.trackers = [Tracker(job, query) for query in job.queries]
        self._frames, self._early, self._lag = LiveFrames(name, model.extractor), early, lag
        self._rate = model.extractor.encoder.framing.sample_rate
        self._resampler = Resampler(self._rate)
        self._scorer, self._count = job.scorer, 0

    @property
    def seconds(self) -> float:
        """How much has been heard."""
        return self._frames.seconds

    def listen(self, blocks: Iterable[NDArray[Any]], sample_rate: int) -> Iterator[LiveMoment]:
        """Each moment as soon as it has ended, and at the end any that is in progress."""
        for block in blocks:
            yield from self.feed(block, sample_rate)
        yield from self.finish()

    def feed(self, block: NDArray[Any], sample_rate: int) -> list[LiveMoment]:
        """The moments that a block, (samples,) or (samples, channels), shows to have ended."""
        samples = np.nan_to_num(as_samples(block, sample_rate), posinf=0, neginf=0)
        mono = mean(samples) if samples.ndim == 2 else samples
        return self._hear(self._resampler.resample(mono, sample_rate))

    def pause(self) -> list[LiveMoment]:
        """For a stream that has stalled: what has ended, without waiting out the lag."""
        return self._update(min(STALLED_LAG_SECONDS, self._lag))

    def finish(self) -> list[LiveMoment]:
        return [*self._hear(self._resampler.flush()), *self._update(0, ended=True)]

    def _hear(self, samples: Floats) -> list[LiveMoment]:
        moments = []
        while len(samples):
            taken, samples = np.split(samples, [self._rate - self._count % self._rate])
            self._frames.add(taken)
            self._count += len(taken)
            if self._count % self._rate == 0:
                moments += self._update(self._lag)
        return moments

    def _update(self, lag: float, ended: bool = False) -> list[LiveMoment]:
        if not self._count:
            return []
        heard = self._frames.since(min(tracker.first_needed for tracker in self.trackers), ended)
        heard = replace(heard, embedded=self._scorer.embedded(heard))
        return [
            moment
            for tracker in self.trackers
            for moment in tracker.update(heard, lag, self._early and not ended)
        ]
