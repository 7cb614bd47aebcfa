"""The Python API: load a model, encode a recording once, and ask it many queries."""

import os
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import chain
from numbers import Integral, Real
from pathlib import Path
from typing import Any, get_args

from amr_cli.audio.inputs import AudioInput, as_files
from amr_cli.encoders.interface import AudioEncoder, TextEncoder
from amr_cli.engines.onnx_parts import OnnxAudioEncoder, OnnxTextEncoder, onnx_scorer
from amr_cli.engines.runtime import Engine, Runtime
from amr_cli.engines.scorer import Scorer
from amr_cli.engines.similarity import SimilarityScorer
from amr_cli.features.cache import FeatureCache
from amr_cli.features.extraction import Extractor, Selection
from amr_cli.features.recording import Recording
from amr_cli.moments.decoders import Decoder, DecodingSettings
from amr_cli.moments.moment import STANDARD_COUNT, Moment
from amr_cli.query.query import MAX_QUERIES, Query, check_queries
from amr_cli.search.collection import Search
from amr_cli.store.catalogue import DEFAULT_MODEL, locate
from amr_cli.store.known_sounds import KnownSounds
from amr_cli.support.errors import AmrError

Audio = Recording | AudioInput


class Model:
    """A bundled model by name, or a model folder. Its parts load when they are first needed."""

    def __init__(
        self,
        name: str | Path = DEFAULT_MODEL,
        *,
        device: str = "auto",
        engine: Engine = "auto",
        cache: bool = True,
    ) -> None:
        if not isinstance(name, str | os.PathLike):
            raise AmrError(f"a model is given by its name or folder; not {type(name).__name__}")
        self.stored = locate(name)
        self.name, self.manifest, self.folder = self.stored
        self.runtime = Runtime(device, engine)
        self.cache = FeatureCache.for_searches() if cache else None
        self._scorers: dict[bool, Scorer] = {}
        self._from_text = lru_cache(MAX_QUERIES)(self._read)
        if self.manifest.export and (engine == "torch" or device not in ("auto", "cpu")):
            raise AmrError(f"{name}: an exported model runs only in ONNX Runtime, on the CPU")
        for file in self.manifest.checksums:
            self.stored.file(file)

    def encode(
        self,
        path: AudioInput,
        *,
        start: float = 0.0,
        end: float | None = None,
        channel: int | None = None,
        sample_rate: int | None = None,
    ) -> Recording:
        """Encode a file, a file object or an array, or a part in seconds. Channels count from 1."""
        if isinstance(path, str | os.PathLike) and os.path.isdir(path):
            raise AmrError(f"{path}: a folder is many recordings; give it to search instead")
        with as_files([path], sample_rate) as files:
            ((name, file),) = files.items()
            return self.extractor.recording(file, Selection(start, end, channel), name=name)

    def search(
        self,
        audio: Audio | Sequence[Audio],
        query: str | Query | Sequence[str | Query],
        *,
        top_k: int | None = STANDARD_COUNT,
        min_confidence: float | None = None,
        decoder: Decoder | None = None,
        sample_rate: int | None = None,
    ) -> list[Moment]:
        """The moments that match, query by query, best first.

        With `top_k=None`, all that are confident enough. A bad file among several is logged.
        """
        search = self.plan(query, top_k=top_k, min_confidence=min_confidence, decoder=decoder)
        given = _listed(audio)
        encoded = [item for item in given if isinstance(item, Recording)]
        with as_files(
            [item for item in given if not isinstance(item, Recording)], sample_rate
        ) as files:
            read = self.extractor.recordings(files, Selection(), "searching") if files else ()
            return search.run(chain(encoded, read), files).moments

    def plan(
        self,
        query: str | Query | Sequence[str | Query],
        *,
        top_k: int | None = STANDARD_COUNT,
        min_confidence: float | None = None,
        decoder: Decoder | None = None,
    ) -> Search:
        """A search that is ready to run on any recordings."""
        asked = _listed(query)
        if wrong := [item for item in asked if not isinstance(item, str | Query)]:
            raise AmrError(
                f"a query must be text, or a list of texts; not {type(wrong[0]).__name__}"
            )
        check_queries([item if isinstance(item, str) else item.name for item in asked])
        if top_k is not None and not (isinstance(top_k, Integral) and top_k >= 0):
            raise AmrError(f"top_k must be a whole number, or None for all; not {top_k!r}")
        if min_confidence is not None and not isinstance(min_confidence, Real):
            raise AmrError(f"min_confidence must be a number from 0 to 1; not {min_confidence!r}")
        decoding, calibration = self.decoding(decoder), self.manifest.calibration
        scorer = self.scorer(slots=decoding.decoder == "detr")
        queries = [
            self.query(item) if isinstance(item, str) else item for item in dict.fromkeys(asked)
        ]
        floor = calibration.min_confidence if min_confidence is None else min_confidence
        return Search(scorer, queries, decoding, calibration, top_k, floor)

    def query(self, text: str) -> Query:
        return self._from_text(text)

    def nearest_sounds(self, query: str, count: int = 3) -> list[str]:
        """If the query is far from all that the model was trained on, the nearest sounds."""
        tokens = self.query(query).tokens
        if self._known_sounds is None or tokens is None:
            return []
        sounds, familiar = self._known_sounds.nearest(tokens, count)
        return [] if familiar else [self.manifest.sounds[index] for index in sounds]

    def decoding(self, decoder: Decoder | None = None) -> DecodingSettings:
        """The model's settings with another decoder, if it has the parts for that one."""
        network, decoder = self.manifest.network, decoder or self.manifest.decoding.decoder
        if decoder not in get_args(Decoder):
            raise AmrError(
                f"no decoder is named {decoder}; choose from {', '.join(get_args(Decoder))}"
            )
        if decoder == "detr" and not (network and network.detr):
            raise AmrError(
                f"the model {self.name} has no DETR branch; "
                "use another --decoder, or train one with [network.detr] in its recipe"
            )
        if decoder not in ("detr", "threshold") and network and not network.crf:
            raise AmrError(f"the model {self.name} has no CRF; use --decoder detr or threshold")
        return self.manifest.decoding.model_copy(update={"decoder": decoder})

    def scorer(self, slots: bool = False) -> Scorer:
        """With `slots`, it runs the DETR branch too."""
        if slots not in self._scorers:
            self._scorers[slots] = self._load_scorer(slots)
        return self._scorers[slots]

    @cached_property
    def extractor(self) -> Extractor:
        return Extractor(self._audio_encoder(), self.cache)

    @cached_property
    def text_encoder(self) -> TextEncoder:
        if self.manifest.export and self.folder:
            return OnnxTextEncoder(self.folder)
        return self.runtime.text_encoder(self.stored.encoders.text)

    def _audio_encoder(self) -> AudioEncoder:
        spec = self.stored.encoders.audio
        if (export := self.manifest.export) and self.folder:
            return OnnxAudioEncoder(self.folder, spec.framing, export.audio_identity)
        return self.runtime.audio_encoder(spec)

    def _load_scorer(self, slots: bool) -> Scorer:
        if self.folder is None:
            from amr_cli.encoders.clap import similarity_scale

            scale = similarity_scale(self.stored.encoders.text, self.runtime.torch_device())
            return SimilarityScorer(self.text_encoder, scale)
        if self.manifest.export:
            return onnx_scorer(self.folder, self.manifest)
        return self.runtime.scorer(self.stored, slots)

    def _read(self, text: str) -> Query:
        scorer = next(iter(self._scorers.values()), None) or self.scorer()
        return scorer.query(text, self.text_encoder.encode(text))

    @cached_property
    def _known_sounds(self) -> KnownSounds | None:
        return KnownSounds.read(self.folder) if self.folder else None


def _listed(one_or_many: object) -> list[Any]:
    return list(one_or_many) if isinstance(one_or_many, list | tuple) else [one_or_many]
