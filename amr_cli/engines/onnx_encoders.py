"""Encoders that run from ONNX graphs, without torch."""

from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from amr_cli.encoders.interface import AudioSpec, require_fits
from amr_cli.engines.graph import Graph
from amr_cli.support.arrays import Floats
from amr_cli.support.errors import AmrError
from amr_cli.support.parallel import cores

AUDIO_GRAPH = "audio_encoder.onnx"
TEXT_GRAPH = "text_encoder.onnx"
TOKENIZER = "tokenizer.json"
MAX_THREADS = 16


class ExportedAudioEncoder:
    def __init__(self, folder: Path, spec: AudioSpec, identity: str) -> None:
        self.spec = spec
        self.identity = identity
        self.threads = min(cores(), MAX_THREADS)
        self._graph = Graph(folder / AUDIO_GRAPH)

    def encode(self, window: Floats) -> Floats:
        return self._graph(samples=window)[0]


class ExportedTextEncoder:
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
