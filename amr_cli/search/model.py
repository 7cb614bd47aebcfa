"""The Python API: load a model, encode a recording once, and ask it many queries."""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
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
from amr_cli.features.cache import FeatureCache
from amr_cli.features.extraction import Extractor, Selection
from amr_cli.features.recording import Recording
from amr_cli.moments.confidence import Calibration
from amr_cli.moments.decoders import Decoder, DecodingSettings
from amr_cli.moments.moment import STANDARD_COUNT, Moment
from amr_cli.query.query import MAX_QUERIES, Query, check_queries
from amr_cli.query.reader import FAMILIAR_COSINE, QueryReader
from amr_cli.query.rules import SCENE_CHANGE
from amr_cli.search.collection import Search
from amr_cli.search.description import Description
from amr_cli.search.examples import ExampleReader, ExampleSource, Given, Request, gather
from amr_cli.search.tagging import SEARCH_RATE, TaggedReader
from amr_cli.store.catalogue import DEFAULT_MODEL, locate
from amr_cli.store.known_sounds import KnownSounds
from amr_cli.support.errors import AmrError
from amr_cli.taggers.interface import Tagger
from amr_cli.taggers.loading import load_tagger

log = logging.getLogger(__name__)

Audio = Recording | AudioInput
Queries = str | Query | Sequence[str | Query]
Examples = Given | Sequence[Given]


class Model:
    """A bundled model by name, or a model folder. Its parts load when they are first needed."""

    def __init__(
        self,
        name: str | Path = DEFAULT_MODEL,
        *,
        device: str = "auto",
        engine: Engine = "auto",
        cache: bool = True,
        tagger: str | Path | None = None,
        encoder: str | None = None,
    ) -> None:
        """A `tagger` is a .tflite file, or a folder or hub name of an audio classifier.

        An `encoder`, `msclap` or `msclap:FOLDER`, is for a model that was trained on feature files.
        """
        if not isinstance(name, str | os.PathLike):
            raise AmrError(f"a model is given by its name or folder; not {type(name).__name__}")
        self.stored = locate(name).with_encoder(encoder) if encoder else locate(name)
        self.name, self.manifest, self.folder, own_tagger = self.stored
        if tagger and own_tagger:
            raise AmrError(f"the model {name} is a tagger already; leave out one of the two")
        self._tagger_name = str(tagger) if tagger else own_tagger
        tagged = self.manifest.tagging.calibration if self._tagger_name else None
        self.calibration = tagged or self.manifest.calibration
        self.runtime = Runtime(device, engine)
        self.cache = FeatureCache.for_searches() if cache else None
        self._scorers: dict[bool, Scorer] = {}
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
        track: int | None = None,
        sample_rate: int | None = None,
    ) -> Recording:
        """Encode a file, a file object or an array, or a part in seconds.

        Channels and sound tracks count from 1.
        """
        if isinstance(path, str | os.PathLike) and os.path.isdir(path):
            raise AmrError(f"{path}: a folder is many recordings; give it to search instead")
        with as_files([path], sample_rate, self.reads_twice) as files:
            ((name, file),) = files.items()
            return self.extractor.recording(file, Selection(start, end, channel, track), name=name)

    def search(
        self,
        audio: Audio | Sequence[Audio],
        query: Queries = (),
        *,
        like: Examples = (),
        unlike: Examples = (),
        top_k: int | None = STANDARD_COUNT,
        min_confidence: float | None = None,
        decoder: Decoder | None = None,
        sample_rate: int | None = None,
    ) -> list[Moment]:
        """The moments that match, query by query, best first.

        With `top_k=None`, all that are confident enough. A bad file among several is logged.
        """
        query = self.with_examples(query, like, unlike)
        search = self.plan(query, top_k=top_k, min_confidence=min_confidence, decoder=decoder)
        return self._run(search, audio, sample_rate)

    def describe(
        self,
        audio: Audio | Sequence[Audio],
        *,
        min_confidence: float | None = None,
        sample_rate: int | None = None,
    ) -> list[Moment]:
        """Every known sound that is heard. A moment's `query` is its sound's name."""
        return self._run(self.plan_description(min_confidence), audio, sample_rate)

    def plan(
        self,
        query: Queries,
        *,
        top_k: int | None = STANDARD_COUNT,
        min_confidence: float | None = None,
        decoder: Decoder | None = None,
    ) -> Search:
        """A search that is ready to run on any recordings."""
        if not (asked := _listed(query)):
            raise AmrError(
                'there is no query; describe a sound, as in "dog barking", or give like='
            )
        if wrong := [item for item in asked if not isinstance(item, str | Query)]:
            raise AmrError(
                f"a query must be text, or a list of texts; not {type(wrong[0]).__name__}"
            )
        check_queries([item if isinstance(item, str) else item.name for item in asked])
        if top_k is not None and not (isinstance(top_k, Integral) and top_k >= 0):
            raise AmrError(f"top_k must be a whole number, or None for all; not {top_k!r}")
        if min_confidence is not None and not isinstance(min_confidence, Real):
            raise AmrError(f"min_confidence must be a number from 0 to 1; not {min_confidence!r}")
        decoding = self.decoding(decoder)
        if any(isinstance(item, str) for item in asked):
            _ = self.text_encoder  # If it cannot be had, that is all there is to say.
        scorer = self.scorer(slots=decoding.decoder == "detr")
        queries = [
            self.query(item) if isinstance(item, str) else item for item in dict.fromkeys(asked)
        ]
        calibration = self._calibration_for(queries)
        least = calibration.min_confidence if min_confidence is None else min_confidence
        return Search(scorer, queries, decoding, calibration, top_k, least)

    def plan_description(self, min_confidence: float | None = None) -> Description:
        """A search for every known sound at once."""
        sounds = [name for name in self.manifest.sounds if name != SCENE_CHANGE]
        if not sounds:
            raise AmrError(
                f"the model {self.name} was trained on captions, so it has no list of sounds; "
                "use `amr search`"
            )
        if min_confidence is None:
            min_confidence = self.calibration.describe_confidence
        parts = self.scorer(), list(map(self.query, sounds)), self.decoding(), self.calibration
        return Description(*parts, None, min_confidence, False, self.manifest.parents)

    def query(self, text: str) -> Query:
        """Whatever in the text the model cannot answer is logged, and kept in `notes`."""
        return self._read(text)

    def with_examples(
        self, query: Queries, like: Examples, unlike: Examples, source: ExampleSource | None = None
    ) -> Queries:
        """Each text, moved towards the examples; with none, a query from the examples alone."""
        texts, like, unlike = _listed(query), _listed(like), _listed(unlike)
        if not (like or unlike):
            return query
        if not all(isinstance(text, str) for text in texts):
            raise AmrError("with examples, a query must be text")
        check_queries(texts)
        source = source or ExampleSource(self.encode_span)
        return list(map(self.fitted, gather(texts, like, unlike, source)))

    def fitted(self, request: Request) -> Query:
        start = self.query(request.text) if request.text else None
        return self._example_reader.read(request.name, start, request.excerpts)

    def encode_span(self, path: Path, start: float, end: float | None) -> Recording:
        return self.encode(path, start=start, end=end)

    def nearest_sounds(self, query: str, count: int = 3) -> list[str]:
        """If the query is far from all that the model was trained on, the nearest sounds."""
        familiar = self._reader.nearest(query)[1] >= FAMILIAR_COSINE
        return [] if familiar else self._reader.learnt_near(query, count)

    def decoding(self, decoder: Decoder | None = None) -> DecodingSettings:
        """The model's settings with another decoder, if it has the parts for that one."""
        network, decoder = self.manifest.network, decoder or self.manifest.decoding.decoder
        if decoder not in get_args(Decoder):
            raise AmrError(
                f"no decoder is named {decoder}; choose from {', '.join(get_args(Decoder))}"
            )
        if decoder == "detr" and not network.detr:
            raise AmrError(
                f"the model {self.name} has no DETR branch; "
                "use another --decoder, or train one with [network.detr] in its recipe"
            )
        if decoder not in ("detr", "threshold") and not network.crf:
            raise AmrError(f"the model {self.name} has no CRF; use --decoder detr or threshold")
        return self.manifest.decoding.model_copy(update={"decoder": decoder})

    def scorer(self, slots: bool = False) -> Scorer:
        """With `slots`, it runs the DETR branch too."""
        if slots not in self._scorers:
            self._scorers[slots] = self._load_scorer(slots)
        return self._scorers[slots]

    @property
    def reads_twice(self) -> bool:
        """Whether a pipe has to be copied: a tagger decodes the audio at its own rate."""
        return self._tagger_name is not None

    @cached_property
    def extractor(self) -> Extractor:
        return Extractor(self._audio_encoder(), self.cache, self._tagger)

    @cached_property
    def text_encoder(self) -> TextEncoder:
        if self.manifest.export:
            return OnnxTextEncoder(self.folder)
        return self.runtime.text_encoder(self.stored.encoders.text)

    def _run(
        self, search: Search, audio: Audio | Sequence[Audio], sample_rate: int | None
    ) -> list[Moment]:
        given = _listed(audio)
        encoded = [item for item in given if isinstance(item, Recording)]
        others = [item for item in given if not isinstance(item, Recording)]
        with as_files(others, sample_rate, self.reads_twice) as files:
            read = self.extractor.recordings(files, Selection(), "searching") if files else ()
            return replace(search, near_misses=False).run(chain(encoded, read), files).moments

    def _calibration_for(self, queries: Sequence[Query]) -> Calibration:
        by_example, own = [query.by_example for query in queries], self.manifest.example_calibration
        if all(by_example) and own:
            return own
        if any(by_example):
            why = "they are searched for beside a text" if own else "this model has no calibration"
            log.warning("the confidence of examples is only a guide, since %s", why)
        return self.calibration

    def _audio_encoder(self) -> AudioEncoder:
        spec = self.stored.encoders.audio
        if export := self.manifest.export:
            return OnnxAudioEncoder(self.folder, spec.framing, export.audio_identity)
        return self.runtime.audio_encoder(spec)

    def _load_scorer(self, slots: bool) -> Scorer:
        if self.manifest.export:
            return onnx_scorer(self.folder, self.manifest)
        return self.runtime.scorer(self.stored, slots)

    @cached_property
    def _tagger(self) -> Tagger | None:
        if self._tagger_name is None:
            return None
        broadest = sorted({term for terms in self.manifest.parents.values() for term in terms})
        rivals = broadest or self.manifest.sounds
        return load_tagger(self._tagger_name, SEARCH_RATE, self.runtime.torch_device, rivals)

    @cached_property
    def _reader(self) -> QueryReader:
        scorer = next(iter(self._scorers.values()), None) or self.scorer()
        return QueryReader(self.manifest, self._known, self.text_encoder.encode, scorer.vectors)

    @cached_property
    def _known(self) -> KnownSounds | None:
        return KnownSounds.read(self.folder)

    @cached_property
    def _example_reader(self) -> ExampleReader:
        if self.manifest.export and self.manifest.format_version == 1:
            raise AmrError("this export can be searched by text alone; export its model again")
        return ExampleReader.of(self.scorer(), self._known)

    @cached_property
    def _read(self) -> Callable[[str], Query]:
        reader: QueryReader | TaggedReader = self._reader
        if self._tagger:
            reader = TaggedReader(
                self._reader, self.manifest, self._tagger, bool(self.stored.tagger)
            )

        @lru_cache(MAX_QUERIES)
        def read(text: str) -> Query:
            query = reader.read(text)
            for note in query.notes:
                log.warning("%s", note)
            return query

        return read


def _listed(one_or_many: object) -> list[Any]:
    return list(one_or_many) if isinstance(one_or_many, list | tuple) else [one_or_many]
