"""From frames and tokens to evidence, for a recording of any length."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from amr_cli.crf.potentials import Potentials
from amr_cli.engines.graph import Graph
from amr_cli.moments.evidence import Evidence
from amr_cli.store.manifest import HEAD_GRAPH, Manifest
from amr_cli.support.arrays import Bools, Floats
from amr_cli.support.errors import AmrError
from amr_cli.support.parallel import cores, ordered_map

CHUNK_FRAMES = 1500


class Head(Protocol):
    def evidence(self, frames: Floats, queries: Sequence[Floats], slots: bool) -> list[Evidence]:
        """frames (L, width), and each query's tokens (T, width). `slots` runs the DETR branch."""
        ...


def pad_batch(items: Sequence[Floats]) -> tuple[Floats, Bools]:
    """Arrays (n, width) -> one array (B, N, width), and a mask (B, N) that is False on padding."""
    lengths = np.array([len(item) for item in items])
    batch = np.zeros((len(items), lengths.max(), items[0].shape[1]), dtype=items[0].dtype)
    for row, item in zip(batch, items, strict=True):
        row[: len(item)] = item
    return batch, np.arange(lengths.max()) < lengths[:, None]


class NetworkHead(ABC):
    """What the torch and the ONNX network have in common."""

    threads = 1

    def __init__(self, manifest: Manifest) -> None:
        assert manifest.network is not None
        self.settings = manifest.network
        self._touching = manifest.decoding.touching
        self._widths = manifest.audio_width, manifest.text_width

    @abstractmethod
    def _run(self, frames: Floats, tokens: Floats, token_mask: Bools) -> Sequence[Floats]:
        """Scores (Q, L, 5), followed by the duration prior if there is one."""

    def evidence(self, frames: Floats, queries: Sequence[Floats], slots: bool) -> list[Evidence]:
        """Runs in chunks that overlap by the network's reach, so that no seam can show."""
        self._require_own(frames, queries)
        tokens, token_mask = pad_batch(queries)
        reach = self.settings.reach

        def run_chunk(start: int) -> list[Floats]:
            first = max(start - reach, 0)
            chunk = frames[first : start + CHUNK_FRAMES + reach]
            scores, *prior = self._run(chunk, tokens, token_mask)
            return [scores[:, start - first :][:, :CHUNK_FRAMES], *prior]

        starts = range(0, len(frames), CHUNK_FRAMES)
        chunks = list(ordered_map(run_chunk, starts, self.threads))
        scores = np.concatenate([chunk[0] for chunk in chunks], axis=1)
        return [self._read(query_scores, *chunks[0][1:]) for query_scores in scores]

    def _require_own(self, frames: Floats, queries: Sequence[Floats]) -> None:
        for tokens in queries:
            if (widths := (frames.shape[1], tokens.shape[1])) != self._widths:
                raise AmrError(
                    f"the model takes audio and text features of widths {self._widths}, not "
                    f"{widths}; encode with this model, or `amr train` one on these features"
                )

    def _read(self, scores: Floats, duration: Floats | None = None) -> Evidence:
        if not np.isfinite(scores).all():
            raise AmrError("the model's scores are not finite; its weights or features are damaged")
        onset, offset, background, content, alignment = scores.T.astype(np.float64, order="C")
        if not self.settings.crf:
            return Evidence(alignment)
        potentials = Potentials(
            onset,
            offset,
            background,
            self._touching,
            self.settings.max_span,
            content if self.settings.span_content else None,
            duration,
        )
        return Evidence(alignment, potentials)


class ExportedHead(NetworkHead):
    def __init__(self, folder: Path, manifest: Manifest) -> None:
        super().__init__(manifest)
        self.threads = cores()
        self._graph = Graph(folder / HEAD_GRAPH)

    def _run(self, frames: Floats, tokens: Floats, token_mask: Bools) -> Sequence[Floats]:
        return self._graph(frames=frames, tokens=tokens, token_mask=token_mask)
