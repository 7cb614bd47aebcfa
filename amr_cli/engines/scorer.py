"""From frames and a query to evidence, for a recording of any length, whatever runs the network."""

from collections.abc import Callable, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from amr_cli.crf.potentials import Potentials
from amr_cli.features.recording import Embedded, Recording
from amr_cli.moments.evidence import Evidence
from amr_cli.query.query import Blend, Query
from amr_cli.query.rules import combine
from amr_cli.store.manifest import Manifest
from amr_cli.support.arrays import Floats, dot_rows, runs, span_means
from amr_cli.support.errors import AmrError
from amr_cli.support.parallel import ordered_map
from amr_cli.support.timeline import merge

CHUNK_FRAMES = 1500
MARGIN_FRAMES = 25
HYSTERESIS = 1.5  # A sound that reaches the floor is followed for as long as it stays this near.
UNHEARD = -15.0
NOTHING = np.array([-30, -30, 5, 0], dtype=np.float32)
"""The scores of a frame that is certainly background."""


Step = Callable[..., Sequence[Floats]]
"""One of `network.steps`, on arrays, which are passed by name."""


class Scorer:
    def __init__(
        self, manifest: Manifest, embed: Step, vectors: Step, scores: Step, threads: int = 1
    ) -> None:
        self.manifest, self.settings = manifest, manifest.network
        self._embed, self._vectors, self._scores = embed, vectors, scores
        self._threads = threads
        self._embedded: WeakKeyDictionary[Recording, Embedded] = WeakKeyDictionary()

    def embedded(self, recording: Recording) -> Embedded:
        """Step 1. It is computed once, and kept for as long as the recording is."""
        if recording.embedded:
            return recording.embedded
        if recording not in self._embedded:
            _require_width("audio", recording.frames, self.manifest.audio_width)
            reach, frames = sum(self.settings.alignment_dilations), {"frames": recording.frames}
            self._embedded[recording] = Embedded(*self._in_chunks(self._embed, reach, 2, frames))
        return self._embedded[recording]

    def vectors(self, tokens: Floats) -> Floats:
        """Step 2: (T, text_width) -> `Query.vectors`."""
        _require_width("text", tokens, self.manifest.text_width)
        return self._vectors(tokens=tokens)[0]

    def alignment(self, recording: Recording, query: Query) -> Floats:
        """(L, alignment_inputs): each frame's log-odds of a match, then a sentence's context."""
        weights, biases = query.vectors[:, :-1], query.vectors[:, -1:]
        tracks = dot_rows(weights, self.embedded(recording).embeddings) + biases
        for row, blend in enumerate(query.blends):
            if blend:
                tracks[row] = blend.mixed(tracks[row], _opinion(recording, blend))
        # The encoder brings faint hum up to the level of music, which it then resembles.
        if query.events and recording.featureless.any():
            tracks[np.array(query.events)[:, None], recording.featureless] = UNHEARD
        return combine(query.rule, tracks, recording.levels, self.settings.alignment_inputs)

    def evidence(
        self, recording: Recording, query: Query, alignment: Floats, floor: float | None = None
    ) -> Evidence:
        """Step 3. With a `floor`, frames far from any whose alignment reaches it are background."""
        states, tokens = self.embedded(recording).states, self._tokens(query)
        reach, length = sum(self.settings.dilations), len(states)
        scores = np.tile(NOTHING, (length, 1))
        for start, end in _worth_scoring(alignment[:, 0], floor, reach):
            first, last = max(start - reach, 0), min(end + reach, length)
            frames = {"states": states[first:last], "alignment": alignment[first:last]}
            found, *prior = self._in_chunks(self._scores, reach, 1, frames, tokens=tokens)
            scores[start:end] = found[start - first : end - first]
        return self._evidence(alignment[:, 0], scores, *prior)

    def _tokens(self, query: Query) -> Floats:
        """With no words, the memory has only its alignment to go by, as half of training did."""
        none = np.zeros((0, self.manifest.text_width), dtype=np.float32)
        return none if query.tokens is None else query.tokens

    def _in_chunks(
        self, step: Step, reach: int, framewise: int, frames: dict[str, Floats], **others: Floats
    ) -> Sequence[Floats]:
        """Chunks overlap by the step's `reach`, so no seam can show.

        The first `framewise` outputs have a row a frame, and any others are constant.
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

    def _evidence(
        self, alignment: Floats, scores: Floats, duration: Floats | None = None
    ) -> Evidence:
        if not np.isfinite(scores).all():
            raise AmrError("the model's scores are not finite; its weights or features are damaged")
        if not self.settings.crf:
            return Evidence(alignment.astype(np.float64))
        onset, offset, background, content = scores.T.astype(np.float64, order="C")
        potentials = Potentials(
            onset,
            offset,
            background,
            self.manifest.decoding.touching,
            self.settings.max_span,
            content if self.settings.span_content else None,
            duration,
        )
        return Evidence(alignment.astype(np.float64), potentials)


def _worth_scoring(log_odds: Floats, floor: float | None, reach: int) -> list[tuple[int, int]]:
    """Stretches of frames, with margins. The best frame's is always among them."""
    if floor is None or len(log_odds) <= 8 * reach:
        return [(0, len(log_odds))]
    floor = min(floor, log_odds.max())
    near = runs(log_odds >= floor - HYSTERESIS)
    likely = near[span_means(log_odds >= floor, near) > 0] + np.array([-1, 1]) * MARGIN_FRAMES
    return [
        (int(a), int(b))
        for a, b in merge(map(tuple, likely.clip(0, len(log_odds)).tolist()), 2 * reach)
    ]


def _opinion(recording: Recording, blend: Blend) -> Floats:
    """A tagger's log-odds, at the recording's own frames."""
    if (tags := recording.tags) is None:
        raise AmrError(
            f"{recording.name}: was encoded without this model's tagger; encode it again"
        )
    return np.interp(recording.timeline.centres, tags.timeline.centres, blend.opinion(tags.frames))


def _require_width(side: str, rows: Floats, width: int) -> None:
    if rows.shape[1] != width:
        raise AmrError(
            f"the model takes {side} features of width {width}, not {rows.shape[1]}; "
            "encode with this model, or `amr train` one on these features"
        )
