"""A model's parts run by ONNX Runtime, without torch, from a folder of graphs."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from amr_cli.crf.potentials import Potentials
from amr_cli.encoders.interface import Framing, require_fits
from amr_cli.encoders.recording import FRAMES, Recording, Stream
from amr_cli.model.manifest import Manifest
from amr_cli.model.scorer import Scorer
from amr_cli.support.arrays import Bools, Floats, Ints
from amr_cli.support.errors import AmrError
from amr_cli.support.parallel import cores

AUDIO_GRAPH = "audio_encoder.onnx"
TEXT_GRAPH = "text_encoder.onnx"
TOKENIZER = "tokenizer.json"
STEP_GRAPHS = "embed.onnx", "vectors.onnx", "scores.onnx"
ALL_STEPS_GRAPH = "head.onnx"
MAX_THREADS = 16
TEXT_ALONE = "this export can be searched by text alone; export its model again"


class Graph:
    """Loaded on first use. Each call keeps to one thread, so results never depend on the cores."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def _session(self) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        try:
            return onnxruntime.InferenceSession(self.path, options, ["CPUExecutionProvider"])
        except Exception as error:  # The runtime's exceptions share no other base.
            raise AmrError(
                f"{self.path}: missing or damaged; export it again, or run `amr cache --clear` "
                "if it is in the cache"
            ) from error

    def __call__(self, **inputs: Floats | Ints | Bools) -> list[Floats]:
        outputs: list[Floats] = self._session.run(None, inputs)
        return outputs


class OnnxAudioEncoder:
    stream = FRAMES

    def __init__(self, folder: Path, framing: Framing, identity: str) -> None:
        self.framing, self.identity = framing, identity
        self.threads = min(cores(), MAX_THREADS)
        self._graph = Graph(folder / AUDIO_GRAPH)

    def encode(self, window: Floats) -> Floats:
        return self._graph(samples=window)[0]


class OnnxTextEncoder:
    def __init__(self, folder: Path) -> None:
        self._graph = Graph(folder / TEXT_GRAPH)
        try:
            self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        except Exception as error:  # The library raises nothing narrower.
            raise AmrError(f"{folder / TOKENIZER}: missing or damaged; export it again") from error
        # The file's limit is kept so as to refuse a long query, never to shorten one.
        self._max_tokens: int = (self._tokenizer.truncation or {})["max_length"]
        self._tokenizer.no_truncation()

    def encode(self, text: str) -> Floats:
        token_ids = self._tokenizer.encode(text).ids
        require_fits(text, token_ids, self._max_tokens)
        return self._graph(token_ids=np.array(token_ids, dtype=np.int64))[0]


def onnx_scorer(folder: Path, manifest: Manifest) -> Scorer:
    if manifest.export and not manifest.export.has_steps:
        return _AllStepsScorer(manifest, Graph(folder / ALL_STEPS_GRAPH))
    embed, vectors, scores = (Graph(folder / name) for name in STEP_GRAPHS)
    return Scorer(manifest, embed, vectors, scores, cores())


class _AllStepsScorer(Scorer):
    """For an export whose only graph takes frames and tokens, and runs all three steps."""

    def __init__(self, manifest: Manifest, graph: Graph) -> None:
        def all_steps(frames: Floats, tokens: Floats) -> list[Floats]:
            mask = np.ones((1, len(tokens)), dtype=bool)
            scores, *prior = graph(frames=frames, tokens=tokens[None], token_mask=mask)
            return [scores[0], *prior]

        super().__init__(manifest, all_steps, lambda tokens: [tokens[:1]], all_steps, cores())

    def embedded(self, recording: Recording) -> Recording:
        raise AmrError(TEXT_ALONE)

    def log_odds(self, recording: Recording, vectors: Floats, tokens: Floats | None) -> Stream:
        frames = recording.streams[FRAMES]
        return Stream(self._run(recording, tokens)[0][:, -1:], frames.frame_rate, frames.first)

    def potentials(
        self, recording: Recording, alignment: Floats, tokens: Floats | None, floor: float | None
    ) -> Potentials:
        scores, *prior = self._run(recording, tokens)
        return self._as_potentials(scores[:, :-1], *prior)

    def _run(self, recording: Recording, tokens: Floats | None) -> Sequence[Floats]:
        if tokens is None:
            raise AmrError(TEXT_ALONE)
        frames = {"frames": recording.streams[FRAMES].values}
        return self._in_chunks(self._scores, self.settings.reach, 1, frames, tokens=tokens)
