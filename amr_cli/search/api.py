"""The Python API: load a model, encode a recording once, and ask it many queries."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, lru_cache
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

from amr_cli.audio.inputs import AudioInput, as_files
from amr_cli.encoders.cache import FeatureCache
from amr_cli.encoders.extraction import Extractor, Selection
from amr_cli.encoders.interface import MOST_SLOW, AudioEncoder, TextEncoder
from amr_cli.encoders.recording import Recording
from amr_cli.encoders.specs import EncoderPair
from amr_cli.encoders.transcript import Caption, SpeechOptions, Transcriber
from amr_cli.encoders.windows import LevelMeter, Slowed, SpectrumMeter, with_levels
from amr_cli.model.calibration import OF_CALLS, Calibration
from amr_cli.model.known_sounds import KnownSounds
from amr_cli.model.manifest import Decoder, DecodingSettings
from amr_cli.model.onnx.sessions import TEXT_ALONE, OnnxAudioEncoder, OnnxTextEncoder, onnx_scorer
from amr_cli.model.runtime import Engine, Runtime
from amr_cli.model.scorer import Scorer
from amr_cli.model.stored import DEFAULT_MODEL, locate
from amr_cli.query.meaning import Interpreter, listed_sounds
from amr_cli.query.query import MAX_QUERIES, Query, check_queries
from amr_cli.query.reader import QueryReader
from amr_cli.query.spoken import about, quoted
from amr_cli.search.collection import Collection
from amr_cli.search.display import Display
from amr_cli.search.files import Files, read_span
from amr_cli.search.find import SearchSettings
from amr_cli.search.lengths import ANY_LENGTH, Lengths
from amr_cli.search.moment import STANDARD_COUNT, Moment
from amr_cli.search.results import Results
from amr_cli.search.wall_clock import WallClock
from amr_cli.support.errors import AmrError
from amr_cli.support.files import digest

if TYPE_CHECKING:
    from amr_cli.encoders.taggers.interface import Tagger
    from amr_cli.search.detector import Detector
    from amr_cli.search.examples import ExampleSource, Request
    from amr_cli.search.fitting import ExampleReader
    from amr_cli.search.topics import Topics

log = logging.getLogger(__name__)

Audio = Recording | AudioInput
Queries = str | Query | Sequence[str | Query]
Example = str | os.PathLike[str] | Recording
Examples = Example | Sequence[Example]

NOTHING_MORE = Display()


class Wanted(NamedTuple):
    """Which moments a search returns. A None stands for all, or for the model's own setting."""

    top_k: int | None = STANDARD_COUNT
    min_confidence: float | None = None
    decoder: Decoder | None = None
    lengths: Lengths = ANY_LENGTH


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
        speech_model: str | Path | None = None,
        language: str | None = None,
        transcript: str | Path | None = None,
        slow: int | None = None,
    ) -> None:
        """A `tagger` is a .tflite file, or a folder or hub name of an audio classifier.

        An `encoder`, `msclap` or `msclap:FOLDER`, is for a model that was trained on feature files.
        A `speech_model` is a Whisper, by hub name or folder, and `language` is a code such as "de".
        A `transcript` takes their place: a recording's subtitles, or "beside" for each one's own.
        With `slow`, audio is heard that many times slower. Otherwise examples may choose that.
        """
        if not isinstance(name, str | os.PathLike):
            raise AmrError(f"a model is given by its name or folder; not {type(name).__name__}")
        self.stored = locate(name).with_encoder(encoder) if encoder else locate(name)
        self.name, self.manifest, self.folder, own_tagger = self.stored
        if tagger and own_tagger:
            raise AmrError(f"the model {name} is a tagger already; leave out one of the two")
        self.tagger_name = str(tagger) if tagger else own_tagger
        tagged = self.manifest.tagging.calibration if self.tagger_name else None
        self.calibration = tagged or self.manifest.calibration
        self.speech = SpeechOptions(str(speech_model) if speech_model else None, language)
        self.transcript = transcript and str(transcript)
        if slow is not None and not (isinstance(slow, Integral) and 1 <= slow <= MOST_SLOW):
            raise AmrError(f"slow must be a whole number from 1 to {MOST_SLOW}; not {slow!r}")
        self.slow: int | None = slow
        self.runtime = Runtime(device, engine, self.folder)
        self.cache = FeatureCache.for_searches() if cache else None
        self._scorers: dict[bool, Scorer] = {}
        if self.manifest.export and (engine == "torch" or device not in ("auto", "cpu")):
            raise AmrError(f"{name}: an exported model runs only in ONNX Runtime, on the CPU")
        if self.manifest.export and self.tagger_name and not self.manifest.export.has_steps:
            raise AmrError(TEXT_ALONE)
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
        speech: bool = False,
    ) -> Recording:
        """Encode a file, a file object or an array, or a part in seconds.

        Channels and sound tracks count from 1. With `speech`, its words can be searched too.
        """
        part = Selection(start, end, channel, track)
        return read_span(self.extractor_with(speech), path, part, sample_rate)

    def search(
        self,
        audio: Audio | Sequence[Audio],
        query: Queries = (),
        *,
        said: str | Sequence[str] = (),
        about: str | Sequence[str] = (),
        like: Examples = (),
        unlike: Examples = (),
        top_k: int | None = STANDARD_COUNT,
        min_confidence: float | None = None,
        min_length: float = 0.0,
        join: float = 0.0,
        decoder: Decoder | None = None,
        sample_rate: int | None = None,
        clock: WallClock | None = None,
    ) -> list[Moment]:
        """The moments that match, query by query, best first.

        With `top_k=None`, all that are confident enough. A bad file among several is logged.
        """
        wanted = Wanted(top_k, min_confidence, decoder, Lengths(min_length, join))
        with self._files(audio, sample_rate, clock) as files:
            return self.search_in(
                files, with_words(query, said, about), like, unlike, wanted
            ).moments

    def describe(
        self,
        audio: Audio | Sequence[Audio],
        *,
        min_confidence: float | None = None,
        sample_rate: int | None = None,
        clock: WallClock | None = None,
    ) -> list[Moment]:
        """Every known sound that is heard. A moment's `query` is its sound's name."""
        with self._files(audio, sample_rate, clock) as files:
            return self.describe_in(files, min_confidence).moments

    def transcribe(
        self, audio: Audio, *, sounds: bool = False, sample_rate: int | None = None
    ) -> list[Caption]:
        """The spoken words as captions, in order of time. `sounds` adds such as [applause]."""
        from amr_cli.speech.captions import captions, sound_caption

        if not isinstance(audio, Recording):
            audio = read_span(self.extractor_with(True, sounds), audio, Selection(), sample_rate)
        found = captions(audio.spoken().within(audio.timeline.start, audio.timeline.end))
        for moment in self.describe(audio) if sounds else ():
            lineage = moment.query, *self.manifest.parents.get(moment.query, ())
            if "speech" not in lineage and not moment.query.endswith("voice"):
                found.append(sound_caption(moment.query, moment.start, moment.end))
        return sorted(found, key=lambda caption: caption.start)

    def save(
        self,
        path: str | Path,
        query: str | None = None,
        *,
        like: Examples = (),
        unlike: Examples = (),
        min_confidence: float | None = None,
    ) -> Query:
        """Writes a detector, NAME.sound, which `like` then takes. It is replaced if it exists."""
        texts = [query] if query else []
        return self.save_from(
            self.example_source(), Path(path), texts, like, unlike, min_confidence
        )

    def query(self, text: str) -> Query:
        """How a text is understood: `heard_as`, whether it is `answerable`, and `notes` if not."""
        return self._read(text, True)

    # The rest is for amr's other modules.

    def sound_query(self, text: str) -> Query:
        """A caption describes a sound, even where it quotes someone."""
        return self._read(text, False)

    def asks_for_words(self, text: str) -> bool:
        return self._reader.read(text, may_be_spoken=True).has_words

    def search_in(
        self,
        collection: Collection,
        query: Queries,
        like: Examples,
        unlike: Examples,
        wanted: Wanted,
        display: Display = NOTHING_MORE,
    ) -> Results:
        """Every search comes through here: of files or an index, from Python or a command."""
        queries = self.queries(
            query,
            like,
            unlike,
            collection.example_source(self.example_source()) if like or unlike else None,
        )
        return collection.search(queries, self.settings(queries, *wanted), display)

    def describe_in(self, collection: Collection, min_confidence: float | None) -> Results:
        from amr_cli.search.description import describe

        if not (sounds := listed_sounds(self.manifest)):
            raise AmrError(
                f"the model {self.name} was trained on captions, so it has no list of sounds; "
                "use `amr search`"
            )
        least = self.calibration.describe_confidence if min_confidence is None else min_confidence
        return describe(collection, list(map(self.query, sounds)), self.settings((), None, least))

    def queries(
        self,
        query: Queries,
        like: Examples,
        unlike: Examples,
        source: "ExampleSource | None" = None,
    ) -> list[Query]:
        """Each text, moved towards any examples; with no text, a query from the examples alone."""
        asked, like, unlike = _listed(query), _listed(like), _listed(unlike)
        if not (asked or like or unlike):
            raise AmrError(
                'there is no query; describe a sound, as in "dog barking", or give like='
            )
        if wrong := [item for item in asked if not isinstance(item, str | Query)]:
            kind = type(wrong[0]).__name__
            raise AmrError(f"a query must be text, or a list of texts; not {kind}")
        asked = list(dict.fromkeys(asked))
        check_queries([item if isinstance(item, str) else item.name for item in asked])
        if not (like or unlike):
            return [self.query(item) if isinstance(item, str) else item for item in asked]
        if not all(isinstance(text, str) for text in asked):
            raise AmrError("with examples, a query must be text")
        if any(map(self.asks_for_words, asked)):
            raise AmrError("examples are of sounds, not of words; search for the two separately")
        from amr_cli.search.examples import gather

        return list(map(self.fitted, gather(asked, like, unlike, source or self.example_source())))

    def example_source(self) -> "ExampleSource":
        from amr_cli.search.examples import ExampleSource

        return ExampleSource(self.extractor_at, self.slow)

    def settings(
        self,
        queries: Sequence[Query] = (),
        top_k: int | None = STANDARD_COUNT,
        min_confidence: float | None = None,
        decoder: Decoder | None = None,
        lengths: Lengths = ANY_LENGTH,
    ) -> SearchSettings:
        if top_k is not None and not (isinstance(top_k, Integral) and top_k >= 0):
            raise AmrError(f"top_k must be a whole number, or None for all; not {top_k!r}")
        if min_confidence is not None and not isinstance(min_confidence, Real):
            raise AmrError(f"min_confidence must be a number from 0 to 1; not {min_confidence!r}")
        decoding, calibration = self.decoding(decoder), self._calibration_for(queries)
        saved = (query.threshold for query in queries if query.threshold is not None)
        least = (
            next(saved, calibration.min_confidence) if min_confidence is None else min_confidence
        )
        scorer = self.scorer(slots=decoding.decoder == "detr")
        return SearchSettings(scorer, decoding, calibration, least, top_k, lengths)

    def fitted(self, request: "Request") -> Query:
        if request.text and self.asks_for_words(request.text):
            return self.query(request.text)  # Marks adjust only queries for sounds.
        if (saved := request.saved) and saved.fields.encoder != self._encoder_identity:
            raise AmrError(
                f"{request.name}: was saved with another audio encoder than this model's"
            )
        start = self._reader.read(request.text) if request.text else None
        if start and (start.answerable or not any(excerpt.right for excerpt in request.excerpts)):
            start = self.query(start.name)  # Its notes still apply.
        query = self._example_reader.read(request.name, start, request.excerpts)
        query = replace(query, name=request.name if saved else query.name, slow=request.slow)
        if saved is None:
            return query
        if saved.fields.weights != digest(self.manifest):
            log.info("%s: was fitted again for this model; measure it again too", request.name)
        elif len(saved.excerpts) == len(request.excerpts):
            query = replace(query, vectors=saved.vectors)
        return replace(query, threshold=saved.fields.threshold)

    def save_from(
        self,
        source: "ExampleSource",
        path: Path,
        texts: Sequence[str],
        like: Examples,
        unlike: Examples,
        min_confidence: float | None,
    ) -> Query:
        from amr_cli.search.detector import SUFFIX, is_detector
        from amr_cli.search.examples import gather

        if not is_detector(path):
            raise AmrError(f"{path}: a detector's name must end in {SUFFIX}")
        requests = gather(texts, _listed(like), _listed(unlike), source)
        if len(requests) != 1:
            raise AmrError("a detector holds one query; say which")
        self.detector(requests[0], source, min_confidence).write(path)
        return self.fitted(requests[0])

    def detector(
        self, request: "Request", source: "ExampleSource", min_confidence: float | None
    ) -> "Detector":
        from amr_cli.search.detector import Detector, Fields

        if (query := self.fitted(request)).has_words or self.tagger_name:
            raise AmrError("a detector holds neither spoken words nor a tagger; leave them out")
        if not query.answerable:
            raise AmrError(f"{request.name}: was refused, so there is no detector to save")
        fields = Fields(
            text=request.text,
            slow=request.slow,
            threshold=self.settings([query], None, min_confidence).min_confidence,
            encoder=self._encoder_identity,
            weights=digest(self.manifest),
            frame_rate=self.manifest.frame_rate * request.slow,
            sources=sorted(request.sources()),
        )
        excerpts = map(replace(source, slow=request.slow).with_frames, request.excerpts)
        return Detector(fields, query.vectors, list(excerpts))

    @property
    def _encoder_identity(self) -> str:
        return self.stored.encoders.audio.identity()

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
    def extractor(self) -> Extractor:
        return self.extractor_at(self.slow or 1)

    @cached_property
    def _plain_extractor(self) -> Extractor:
        encoders = with_levels(self._audio_encoder(), *filter(None, [self.tagger]))
        return Extractor(encoders, self.cache)

    def extractor_at(self, slow: int) -> Extractor:
        if slow == 1:
            return self._plain_extractor
        if self.tagger_name:
            raise AmrError("a tagger cannot hear slowed audio; leave it out, or add --slow 1")
        slowed = Slowed(self._plain_extractor.encoders[0], slow)
        return Extractor(with_levels(slowed, SpectrumMeter(slowed.framing)), self.cache)

    def extractor_with(
        self, speech: bool, sounds: bool = True, slow: int | None = None
    ) -> Extractor:
        if sounds:
            extractor = self.extractor_at(slow or self.slow or 1)
        else:
            extractor = Extractor([LevelMeter(self.stored.encoders.audio.framing)], self.cache)
        if speech and self.transcript:
            from amr_cli.speech.given import GivenTranscripts

            return replace(extractor, given=GivenTranscripts(self.transcript))
        return replace(extractor, transcriber=self.transcriber if speech else None)

    def extractor_for(self, queries: Sequence[Query]) -> Extractor:
        """It makes only the streams that the queries need."""
        if queries and all(query.is_call for query in queries):
            return Extractor(self.extractor_at(queries[0].slow).encoders[-1:], self.cache)
        sounds = not queries or any(query.has_sounds for query in queries)
        speech = any(query.has_words for query in queries)
        return self.extractor_with(speech, sounds, queries[0].slow if queries else None)

    @cached_property
    def topics(self) -> "Topics":
        """Their confidence was fitted with the default text encoder, so every model uses that."""
        from amr_cli.search.topics import Topics

        spec = EncoderPair().text
        is_own = self.stored.encoders.text.source == spec.source
        encoder = self.text_encoder if is_own else self.runtime.text_encoder(spec)
        return Topics(encoder.encode, self.cache)

    @cached_property
    def transcriber(self) -> Transcriber:
        from amr_cli.speech.transcription import WhisperTranscriber

        return WhisperTranscriber(self.speech)

    @cached_property
    def tagger(self) -> "Tagger | None":
        return self.load_tagger(self.tagger_name) if self.tagger_name else None

    def load_tagger(self, name: str) -> "Tagger":
        from amr_cli.encoders.taggers.loading import load_tagger

        broadest = sorted({term for terms in self.manifest.parents.values() for term in terms})
        return load_tagger(name, self.runtime.torch_device, rivals=broadest or self.manifest.sounds)

    @cached_property
    def text_encoder(self) -> TextEncoder:
        if self.manifest.export:
            return OnnxTextEncoder(self.folder)
        return self.runtime.text_encoder(self.stored.encoders.text)

    @contextmanager
    def _files(
        self, audio: Audio | Sequence[Audio], sample_rate: int | None, clock: WallClock | None
    ) -> Iterator[Files]:
        given = _listed(audio)
        others = [item for item in given if not isinstance(item, Recording)]
        with as_files(others, sample_rate) as sources:
            names, encoded = set(sources), []
            for number, item in enumerate(given, start=1):
                if isinstance(item, Recording):
                    # Arrays all have one name, so they are numbered. Parts of a file keep its own.
                    name = f"{item.name} {number}" if item.name in names else item.name
                    names.add(name)
                    encoded.append(replace(item, name=name) if name.startswith("<") else item)
            yield Files(
                self.extractor_for,
                sources,
                Selection(),
                encoded=encoded,
                clock=clock or WallClock(),
            )

    def _calibration_for(self, queries: Sequence[Query]) -> Calibration:
        by_example, own = [query.by_example for query in queries], self.manifest.example_calibration
        if queries and all(query.is_call for query in queries):
            return OF_CALLS
        if by_example and all(by_example) and own:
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
    def _reader(self) -> QueryReader:
        # Through lambdas, so that nothing is loaded before a query needs it.
        interpreter = Interpreter(self.manifest, self._known, lambda x: self.text_encoder.encode(x))
        reader = QueryReader(
            interpreter, lambda x: self.scorer().vectors(x), lambda x: self.topics.leaf(x)
        )
        if self.tagger is None:
            return reader
        from amr_cli.query.tagging import Blender

        alone = bool(self.stored.tagger)
        return replace(reader, blend=Blender(interpreter, self.tagger, alone))

    @cached_property
    def _known(self) -> KnownSounds | None:
        return KnownSounds.read(self.folder)

    @cached_property
    def _example_reader(self) -> "ExampleReader":
        from amr_cli.search.fitting import ExampleReader

        return ExampleReader(self.scorer(), self._known)

    @cached_property
    def _read(self) -> Callable[[str, bool], Query]:
        @lru_cache(MAX_QUERIES)
        def read(text: str, may_be_spoken: bool) -> Query:
            query = self._reader.read(text, may_be_spoken)
            for note in query.notes:
                log.warning("%s", note)
            return replace(query, slow=self.slow or 1)

        return read


def with_words(
    query: Queries, said: str | Sequence[str], topics: str | Sequence[str]
) -> list[str | Query]:
    if not all(isinstance(words, str) for words in (*_listed(said), *_listed(topics))):
        raise AmrError("said and about must be text, or lists of texts")
    return [*_listed(query), *map(quoted, _listed(said)), *map(about, _listed(topics))]


def _listed(one_or_many: object) -> list[Any]:
    return list(one_or_many) if isinstance(one_or_many, list | tuple) else [one_or_many]
