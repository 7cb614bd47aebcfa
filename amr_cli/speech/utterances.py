"""Finding where someone speaks, and cutting that into batches that Whisper can take."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from amr_cli.encoders.transcript import SPEECH_RATE
from amr_cli.support.arrays import Floats, runs
from amr_cli.support.timeline import Span, merge

HOP = 512
"""The samples in each of the detector's frames."""
LEVELLED_SAMPLES = 320 * HOP
PEAK, MOST_GAIN = 0.5, 1000
QUIET_SHARE, SHORTEST_QUIET_HOPS = 0.1, 24
ONSET, OFFSET = 0.25, 0.07
"""Speech is a stretch in which the detector's chance stays above the one and reaches the other."""
PAUSE_SECONDS, SHORTEST_SECONDS = 0.3, 0.15
LEAD_SECONDS = 0.05
"""The detector reacts this much after a word begins."""
MARGIN_SECONDS = 0.15
BATCH_SECONDS = 28


class Utterance(NamedTuple):
    samples: Floats
    start: float
    """The time of the first sample, in seconds."""
    speech: Span
    """The part that is speech. The rest is a margin."""

    @property
    def seconds(self) -> float:
        return len(self.samples) / SPEECH_RATE

    def halves(self) -> tuple["Utterance", "Utterance"]:
        """Cut at the quietest point of its middle third."""
        third = len(self.samples) // 3
        cut = third + quietest_point(self.samples[third : 2 * third])
        at = self.start + cut / SPEECH_RATE
        return (
            Utterance(self.samples[:cut], self.start, (self.speech[0], at)),
            Utterance(self.samples[cut:], at, (at, self.speech[1])),
        )


def batches(samples: Floats, start: float) -> Iterator[list[Utterance]]:
    """The speech in samples that begin at `start` seconds."""
    batch: list[Utterance] = []
    for utterance in _utterances(samples, start):
        if sum(one.seconds for one in [*batch, utterance]) > BATCH_SECONDS and batch:
            yield batch
            batch = []
        batch.append(utterance)
    if batch:
        yield batch


def _utterances(samples: Floats, start: float) -> Iterator[Utterance]:
    longest = BATCH_SECONDS * SPEECH_RATE
    for began, ended in speech_spans(samples):
        first = max(round((began - MARGIN_SECONDS) * SPEECH_RATE), 0)
        end = min(round((ended + MARGIN_SECONDS) * SPEECH_RATE), len(samples))
        while first < end:
            # Speech with no pause is cut late in the batch, but leaves at least a second over.
            late = slice(first + longest // 2, first + longest - SPEECH_RATE)
            cut = end if end - first <= longest else late.start + quietest_point(samples[late])
            speech = max(began, first / SPEECH_RATE), min(ended, cut / SPEECH_RATE)
            yield Utterance(
                levelled(samples[first:cut]),
                start + first / SPEECH_RATE,
                (start + speech[0], start + speech[1]),
            )
            first = cut


def levelled(samples: Floats) -> Floats:
    """At a standard peak, since both the detector and Whisper miss quiet speech."""
    gain = PEAK / max(float(np.abs(samples).max()), PEAK / MOST_GAIN)
    return (gain * samples).astype(np.float32)


def speech_spans(samples: Floats) -> list[Span]:
    """Seconds from the first sample, with no pause inside a span. This uses Silero's detector."""
    from faster_whisper.vad import get_vad_model

    padded = np.pad(samples, (0, -len(samples) % HOP))
    blocks = np.split(padded, range(LEVELLED_SAMPLES, len(padded), LEVELLED_SAMPLES))
    pieces = [levelled(piece) for block in blocks for piece in _loud_and_quiet(block)]
    chances = get_vad_model()(np.concatenate(pieces)).ravel()
    spans = [
        (
            max(first * HOP / SPEECH_RATE - LEAD_SECONDS, 0),
            min(end * HOP, len(samples)) / SPEECH_RATE,
        )
        for first, end in runs(chances > OFFSET).tolist()
        if chances[first:end].max() > ONSET
    ]
    return [span for span in merge(spans, PAUSE_SECONDS) if span[1] - span[0] >= SHORTEST_SECONDS]


def _loud_and_quiet(block: Floats) -> list[Floats]:
    """Cut around each stretch that is far quieter than the rest, so that it gets its own gain."""
    peaks = np.abs(block).reshape(-1, HOP).max(1)
    quiet = runs(peaks < QUIET_SHARE * peaks.max())
    edges = quiet[quiet[:, 1] - quiet[:, 0] >= SHORTEST_QUIET_HOPS].ravel()
    return [piece for piece in np.split(block, edges * HOP) if len(piece)]


def quietest_point(samples: Floats) -> int:
    """The sample in the middle of the quietest fifth of a second: the best place for a cut."""
    size = min(SPEECH_RATE // 5, len(samples))
    energy = np.cumsum(np.square(samples, dtype=np.float64))
    return int((energy[size - 1 :] - energy[: len(energy) - size + 1]).argmin()) + size // 2
