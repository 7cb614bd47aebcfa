"""From frames and a query to evidence, for a recording of any length, whatever runs the network."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from amr_cli.crf.potentials import Potentials
from amr_cli.features.recording import Recording
from amr_cli.moments.evidence import Evidence
from amr_cli.query.query import Query
from amr_cli.store.manifest import Manifest
from amr_cli.support.arrays import Floats
from amr_cli.support.errors import AmrError
from amr_cli.support.parallel import ordered_map

CHUNK_FRAMES = 1500


class Embedded(NamedTuple):
    """All that can be known of a recording without a query."""

    embeddings: Floats
    """(L, alignment_width): what a query's vectors are multiplied by."""
    states: Floats
    """(L, width): what the memory starts from."""

    def log_odds(self, vectors: Floats) -> Floats:
        """(P, alignment_width + 1) -> (P, L). Not by BLAS, whose idle threads would spin."""
        weights, biases = vectors[:, :-1], vectors[:, -1:]
        products: Floats = np.einsum("pw,lw->pl", weights, self.embeddings)
        return products + biases


class Scorer(ABC):
    def __init__(self) -> None:
        self._embedded: WeakKeyDictionary[Recording, Embedded] = WeakKeyDictionary()

    def embedded(self, recording: Recording) -> Embedded:
        """Computed once, and kept for as long as the recording is."""
        if recording not in self._embedded:
            self._embedded[recording] = self.embed(recording.frames)
        return self._embedded[recording]

    def query(self, name: str, tokens: Floats) -> Query:
        return Query(name, self.vectors(tokens), tokens)

    @abstractmethod
    def embed(self, frames: Floats) -> Embedded:
        """frames (L, audio_width)"""

    @abstractmethod
    def vectors(self, tokens: Floats) -> Floats:
        """(T, text_width) -> `Query.vectors`"""

    @abstractmethod
    def evidence(self, embedded: Embedded, query: Query) -> Evidence: ...


Step = Callable[..., Sequence[Floats]]
"""One of `network.steps`, on arrays, which are passed by name."""


class NetworkScorer(Scorer):
    def __init__(
        self, manifest: Manifest, embed: Step, vectors: Step, scores: Step, threads: int = 1
    ) -> None:
        super().__init__()
        assert manifest.network is not None
        self.manifest, self.settings = manifest, manifest.network
        self._embed, self._vectors, self._scores = embed, vectors, scores
        self._threads = threads

    def embed(self, frames: Floats) -> Embedded:
        _require_width("audio", frames, self.manifest.audio_width)
        reach = sum(self.settings.alignment_dilations)
        return Embedded(*self._in_chunks(self._embed, reach, 2, {"frames": frames}))

    def vectors(self, tokens: Floats) -> Floats:
        _require_width("text", tokens, self.manifest.text_width)
        return self._vectors(tokens=tokens)[0]

    def evidence(self, embedded: Embedded, query: Query) -> Evidence:
        alignment = embedded.log_odds(query.vectors).min(0)
        frames = {"states": embedded.states, "alignment": alignment}
        reach = sum(self.settings.dilations)
        outputs = self._in_chunks(self._scores, reach, 1, frames, tokens=self._tokens(query))
        return self._evidence(alignment, *outputs)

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


def _require_width(side: str, rows: Floats, width: int) -> None:
    if rows.shape[1] != width:
        raise AmrError(
            f"the model takes {side} features of width {width}, not {rows.shape[1]}; "
            "encode with this model, or `amr train` one on these features"
        )
