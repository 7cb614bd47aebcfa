"""The Python API: load a model, encode a recording once, and ask it many queries."""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path

from amr_cli.encoders.interface import AudioEncoder, EncoderPair, TextEncoder
from amr_cli.engines.onnx_encoders import ExportedAudioEncoder, ExportedTextEncoder
from amr_cli.engines.runtime import Engine, Runtime
from amr_cli.engines.scorer import ExportedHead, Head
from amr_cli.engines.similarity import SimilarityHead
from amr_cli.features.cache import FeatureCache
from amr_cli.features.extraction import Extractor, Selection
from amr_cli.features.recording import Recording
from amr_cli.moments.decoders import Decoder, DecodingSettings
from amr_cli.moments.evidence import Evidence
from amr_cli.moments.moment import STANDARD_COUNT, Moment, best, confident, find_moments
from amr_cli.store.catalogue import DEFAULT_MODEL, locate
from amr_cli.store.known_sounds import KnownSounds
from amr_cli.store.manifest import WEIGHTS
from amr_cli.support.arrays import Floats
from amr_cli.support.errors import AmrError
from amr_cli.support.files import digest, fingerprint
from amr_cli.support.limits import MAX_QUERIES, MAX_QUERY_CHARACTERS

QUERIES_AT_ONCE = 8


def check_queries(queries: Sequence[str]) -> None:
    if len(queries) > MAX_QUERIES:
        raise AmrError(f"{len(queries)} queries are more than the limit of {MAX_QUERIES}")
    for query in queries:
        if not query.strip():
            raise AmrError('the query is empty; describe a sound, as in "dog barking"')
        if len(query) > MAX_QUERY_CHARACTERS:
            raise AmrError(
                f"a query has {len(query)} characters, and the limit is {MAX_QUERY_CHARACTERS}"
            )
        if query.encode(errors="replace").decode() != query:
            raise AmrError(f"the query {query!a} is not UTF-8 text")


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
        self.name = str(name)
        self.manifest, self.folder = locate(name)
        self.runtime = Runtime(device, engine)
        self.cache = FeatureCache.for_searches() if cache else None
        self._tokens = lru_cache(MAX_QUERIES)(lambda query: self.text_encoder.encode(query))
        if self.manifest.export and (engine == "torch" or device not in ("auto", "cpu")):
            raise AmrError(f"{name}: an exported model runs only in ONNX Runtime, on the CPU")

    def encode(
        self,
        path: str | Path,
        *,
        start: float = 0.0,
        end: float | None = None,
        channel: int | None = None,
    ) -> Recording:
        """Read and encode a file, or a part of it in seconds. Channels count from 1."""
        return self.extractor.recording(Path(path), Selection(start, end, channel))

    def search(
        self,
        audio: Recording | str | Path,
        query: str,
        *,
        top_k: int | None = STANDARD_COUNT,
        min_confidence: float | None = None,
        decoder: Decoder | None = None,
    ) -> list[Moment]:
        """The moments that match, best first. With `top_k=None`, all that are confident enough."""
        check_queries([query])
        decoding, calibration = self.decoding(decoder), self.manifest.calibration
        recording = audio if isinstance(audio, Recording) else self.encode(audio)
        (evidence,) = self.evidence(recording, [query], decoding)
        found = find_moments(recording, query, evidence, decoding, calibration, top_k)
        floor = calibration.min_confidence if min_confidence is None else min_confidence
        return best(confident(found, floor), top_k)

    def nearest_sounds(self, query: str, count: int = 3) -> list[str]:
        """If the query is far from all that the model was trained on, the nearest sounds."""
        if self._known_sounds is None:
            return []
        sounds, familiar = self._known_sounds.nearest(self._tokens(query), count)
        return [] if familiar else [self.manifest.sounds[index] for index in sounds]

    def decoding(self, decoder: Decoder | None = None) -> DecodingSettings:
        """The model's settings with another decoder, if it has the parts for that one."""
        network, decoder = self.manifest.network, decoder or self.manifest.decoding.decoder
        if decoder == "detr" and not (network and network.detr):
            raise AmrError(
                f"the model {self.name} has no DETR branch; "
                "use another --decoder, or train one with [network.detr] in its recipe"
            )
        if decoder not in ("detr", "threshold") and network and not network.crf:
            raise AmrError(f"the model {self.name} has no CRF; use --decoder detr or threshold")
        return DecodingSettings.model_validate({**dict(self.manifest.decoding), "decoder": decoder})

    def evidence(
        self, recording: Recording, queries: Sequence[str], decoding: DecodingSettings
    ) -> Iterator[Evidence]:
        slots = decoding.decoder == "detr"
        for first in range(0, len(queries), QUERIES_AT_ONCE):
            tokens: list[Floats] = list(map(self._tokens, queries[first : first + QUERIES_AT_ONCE]))
            yield from self.head(slots).evidence(recording.frames, tokens, slots)

    def head(self, slots: bool = False) -> Head:
        return self._torch_head if slots else self._fastest_head

    @property
    def encoders(self) -> EncoderPair:
        if self.manifest.encoders is None:
            raise AmrError(
                f"{self.name} was trained on feature files and has no encoder, so it evaluates "
                "but cannot hear a recording; train one that can with "
                "`amr train --dataset castella --audio-dir AUDIO --out DIR`"
            )
        return self.manifest.encoders

    @cached_property
    def extractor(self) -> Extractor:
        return Extractor(self._audio_encoder(), self.cache)

    @cached_property
    def text_encoder(self) -> TextEncoder:
        if self.manifest.export and self.folder:
            return ExportedTextEncoder(self.folder)
        return self.runtime.text_encoder(self.encoders.text)

    def _audio_encoder(self) -> AudioEncoder:
        if (export := self.manifest.export) and self.folder:
            return ExportedAudioEncoder(self.folder, self.encoders.audio, export.audio_identity)
        return self.runtime.audio_encoder(self.encoders.audio)

    @cached_property
    def _known_sounds(self) -> KnownSounds | None:
        return KnownSounds.read(self.folder) if self.folder else None

    @cached_property
    def _fastest_head(self) -> Head:
        if (folder := self.folder) is None:
            from amr_cli.encoders.clap import similarity_scale

            scale = similarity_scale(self.encoders.text.source, self.runtime.torch_device())
            return SimilarityHead(self.text_encoder, scale)
        if self.manifest.export:
            return ExportedHead(folder, self.manifest)

        def build(graph_folder: Path) -> None:
            from amr_cli.engines.tracing import export_head

            export_head(folder, self.manifest, graph_folder)

        # A model for feature files is evaluated once, which would not repay preparing it.
        if self.manifest.encoders and self.encoders.audio.kind != "clap":
            identity = digest(fingerprint(folder / WEIGHTS), self.manifest.network)
            if graphs := self.runtime.graphs("head", str(folder), identity, build):
                return ExportedHead(graphs, self.manifest)
        return self._torch_head

    @cached_property
    def _torch_head(self) -> Head:
        from amr_cli.engines.torch_scorer import TorchHead
        from amr_cli.store.weights import load_network

        assert self.folder is not None
        network = load_network(self.folder, self.manifest).to(self.runtime.torch_device())
        return TorchHead(network, self.manifest)
