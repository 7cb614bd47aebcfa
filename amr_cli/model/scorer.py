"""The network's three steps on a recording of any length, whatever runs them."""

from collections.abc import Callable, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from amr_cli.crf.potentials import Potentials
from amr_cli.crf.spans import Ranked
from amr_cli.encoders.recording import EMBEDDINGS, FRAMES, STATES, Recording, Stream
from amr_cli.model.manifest import Manifest
from amr_cli.support.arrays import Floats, dot_rows, runs, span_means
from amr_cli.support.errors import AmrError
from amr_cli.support.parallel import ordered_map
from amr_cli.support.timeline import merge

CHUNK_FRAMES = 1500
MARGIN_SECONDS = 5
HYSTERESIS = 1.5
"""In nats. A sound that reaches the floor is followed until it falls this far below it."""
BACKGROUND_SCORES = np.array([-30, -30, 5, 0], dtype=np.float32)
"""For a frame that is certainly background, and so is not scored."""

Step = Callable[..., Sequence[Floats]]
"""One of `network.steps`, on arrays, which are passed by name."""


class Scorer:
    """L counts a recording's frames with their context."""

    def __init__(
        self, manifest: Manifest, embed: Step, vectors: Step, scores: Step, threads: int = 1
    ) -> None:
        self.manifest, self.settings = manifest, manifest.network
        self._embed, self._vectors, self._scores = embed, vectors, scores
        self._threads = threads
        self._embedded: WeakKeyDictionary[Stream, dict[str, Stream]] = WeakKeyDictionary()

    def embedded(self, recording: Recording) -> Recording:
        """Step 1: adds the embeddings and states. They are kept for as long as the frames are."""
        if EMBEDDINGS in recording.streams:
            return recording
        frames = recording.streams[FRAMES]
        if frames not in self._embedded:
            _require_width("audio", frames.values, self.manifest.audio_width)
            reach = sum(self.settings.alignment_dilations)
            outputs = self._in_chunks(self._embed, reach, 2, {"frames": frames.values})
            self._embedded[frames] = {
                name: Stream(values, frames.frame_rate, frames.first)
                for name, values in zip((EMBEDDINGS, STATES), outputs, strict=True)
            }
        return recording.with_streams(self._embedded[frames])

    def vectors(self, tokens: Floats) -> Floats:
        """Step 2: (T, text_width) -> `Query.vectors`."""
        _require_width("text", tokens, self.manifest.text_width)
        return self._vectors(tokens=tokens)[0]

    def log_odds(self, recording: Recording, vectors: Floats, tokens: Floats | None) -> Stream:
        """(L, phrases): that each frame, taken alone, matches each of a query's phrases."""
        embeddings = self.embedded(recording).streams[EMBEDDINGS]
        tracks = dot_rows(vectors[:, :-1], embeddings.values) + vectors[:, -1:]
        return Stream(tracks.T, embeddings.frame_rate, embeddings.first)

    def potentials(
        self, recording: Recording, alignment: Floats, tokens: Floats | None, floor: float | None
    ) -> Potentials | None:
        """Step 3, from alignment (L, alignment_inputs). None if the model has no CRF.

        With a `floor`, frames far from any whose alignment reaches it are taken as background.
        """
        if not self.settings.crf:
            return None
        states, tokens = self.embedded(recording).streams[STATES].values, self._tokens(tokens)
        reach, length = sum(self.settings.dilations), len(states)
        scores = np.tile(BACKGROUND_SCORES, (length, 1))
        for start, end in self._worth_scoring(alignment[:, 0], floor, reach):
            first, last = max(start - reach, 0), min(end + reach, length)
            frames = {"states": states[first:last], "alignment": alignment[first:last]}
            found, *prior = self._in_chunks(self._scores, reach, 1, frames, tokens=tokens)
            scores[start:end] = found[start - first : end - first]
        return self._as_potentials(scores, *prior)

    def proposals(self, recording: Recording, alignment: Floats, tokens: Floats | None) -> Ranked:
        """The DETR branch's spans, in fractional frames of the timeline. Only torch runs it."""
        raise AmrError("this model has no DETR branch; train one with [network.detr] in its recipe")

    def _tokens(self, tokens: Floats | None) -> Floats:
        """A query may have no words, as half of those in training had none."""
        return np.zeros((0, self.manifest.text_width), np.float32) if tokens is None else tokens

    def _worth_scoring(
        self, log_odds: Floats, floor: float | None, reach: int
    ) -> list[tuple[int, int]]:
        """Stretches of frames, with margins. The best frame's is always among them."""
        if floor is None or len(log_odds) <= 8 * reach:
            return [(0, len(log_odds))]
        floor, margin = min(floor, log_odds.max()), MARGIN_SECONDS * self.manifest.frame_rate
        near = runs(log_odds >= floor - HYSTERESIS)
        likely = near[span_means(log_odds >= floor, near) > 0] + np.array([-margin, margin])
        stretches = merge(map(tuple, likely.clip(0, len(log_odds)).tolist()), 2 * reach)
        return [(int(start), int(end)) for start, end in stretches]

    def _in_chunks(
        self, step: Step, reach: int, framewise: int, frames: dict[str, Floats], **others: Floats
    ) -> Sequence[Floats]:
        """Chunks overlap by the step's `reach`, so the result is that of one call.

        The first `framewise` outputs have a row for each frame, and any others are constant.
        """
        length = len(next(iter(frames.values())))
        if length <= CHUNK_FRAMES:
            return step(**frames, **others)

        def run(start: int) -> tuple[int, Sequence[Floats]]:
            rows = slice(max(start - reach, 0), start + CHUNK_FRAMES + reach)
            return start, step(**{name: array[rows] for name, array in frames.items()}, **others)

        joined: list[Floats] = []
        for start, outputs in ordered_map(run, range(0, length, CHUNK_FRAMES), self._threads):
            joined = joined or [
                np.empty((length, o.shape[1]), o.dtype) for o in outputs[:framewise]
            ]
            for whole, output in zip(joined, outputs, strict=False):
                whole[start:][:CHUNK_FRAMES] = output[min(start, reach) :][:CHUNK_FRAMES]
        return [*joined, *outputs[framewise:]]

    def _as_potentials(self, scores: Floats, duration: Floats | None = None) -> Potentials:
        if not np.isfinite(scores).all():
            raise AmrError("the model's scores are not finite; its weights or features are damaged")
        onset, offset, background, content = scores.T.astype(np.float64, order="C")
        return Potentials(
            onset,
            offset,
            background,
            self.manifest.decoding.touching,
            self.settings.max_span,
            content if self.settings.span_content else None,
            duration,
        )


def _require_width(side: str, rows: Floats, width: int) -> None:
    if rows.shape[1] != width:
        raise AmrError(
            f"the model takes {side} features of width {width}, not {rows.shape[1]}; "
            "encode with this model, or `amr train` one on these features"
        )
