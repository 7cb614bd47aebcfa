"""Gathering examples: clips, spans of recordings, folders, marks and detectors."""

import json
import logging
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from amr_cli.audio.calls import Call, slow_for
from amr_cli.audio.discovery import expand
from amr_cli.encoders.extraction import Extractor, Selection
from amr_cli.encoders.recording import FRAMES, LEVELS, Recording
from amr_cli.search.detector import Detector, Excerpt, is_detector
from amr_cli.search.marks import (
    Mark,
    changed_since_marked,
    query_key,
    read_sheet,
    recording_id,
    text_of,
)
from amr_cli.support.errors import AmrError, BadAudio
from amr_cli.support.files import checksum, checksum_while, fingerprint
from amr_cli.support.timeline import clock, parse_time

log = logging.getLogger(__name__)

Given = str | os.PathLike[str] | Recording
"""FILE, FILE#t=START,END, a folder, a CSV of marks, a detector, or what `Model.encode` gave."""

EMPTY_EXAMPLE_DBFS = -85
LONGEST_OVERRUN = 0.5
MOST_MEASURED, MEASURED_SECONDS, BACKGROUND_SECONDS = 6, 10, 0.25


class Request(NamedTuple):
    """What one query is to be made from."""

    name: str
    text: str | None
    excerpts: list[Excerpt]
    marked_as: str = ""
    """What its marks have in their `query` column."""
    slow: int = 1
    saved: Detector | None = None

    def sources(self) -> set[str]:
        """The `recording_id` of each file that its examples came from."""
        paths = filter(os.path.isfile, {excerpt.recording.name for excerpt in self.excerpts})
        own = {recording_id(checksum(Path(path))) for path in paths}
        return own | set(self.saved.fields.sources if self.saved else ())


class Stored(Protocol):
    """A recording in an index."""

    def span(self, start: float, end: float | None) -> Recording: ...

    def audio(self) -> Path: ...


@dataclass(frozen=True)
class ExampleSource:
    """Where examples are read and encoded, as the recordings that are searched will be."""

    extractor: Callable[[int], Extractor]
    """For audio that is heard so many times slower."""
    slow: int | None = None
    """None if the examples may choose it."""
    remedy: str = "give --slow {}"
    heard: Callable[[Path], Selection] = lambda _: Selection()
    indexed: Callable[[Path], Stored | None] = lambda _: None
    stored: Callable[[Mark], Stored | None] = lambda _: None
    """The recording that a mark was made on, if an index holds it."""

    def excerpt(self, mark: Mark) -> Excerpt:
        path, stored = mark.path, self.stored(mark)
        if mark.recording and not stored and path.is_file():
            contents = checksum_while(path, fingerprint(path))
            if recording_id(contents) != mark.recording:
                raise changed_since_marked(path, contents)
        recording = stored.span(*mark.span) if stored else self.span(path, *mark.span)
        return Excerpt(_reaching(recording, mark.end), bool(mark.right))

    def span(self, path: Path, start: float, end: float | None) -> Recording:
        """One that is indexed needs no audio."""
        stored = self.indexed(path)
        return stored.span(start, end) if stored else self._encoded(path, start, end)

    def with_frames(self, excerpt: Excerpt) -> Excerpt:
        """An index does not keep the encoder's frames, so they are made again from the audio."""
        recording = excerpt.recording
        if FRAMES in recording.streams or not (stored := self.indexed(Path(recording.name))):
            return excerpt
        span = recording.timeline.start, recording.timeline.end
        return excerpt._replace(recording=self._encoded(stored.audio(), *span))

    def call(self, path: Path, start: float, end: float | None) -> Call | None:
        """None if it cannot be read or is silent, which is reported when it is encoded."""
        from amr_cli.audio.reading import AudioFile

        heard, first = self.heard(path), max(start - BACKGROUND_SECONDS, 0)
        last = min(end or np.inf, start + MEASURED_SECONDS)
        with suppress(BadAudio), AudioFile(path, track=heard.track) as audio:
            rate, seconds = audio.sample_rate, last + BACKGROUND_SECONDS - first
            blocks = islice(audio.mono(rate, heard.channel, first), int(seconds) + 1)
            samples = np.concatenate([np.empty(0), *blocks])[: round(seconds * rate)]
            example = slice(round((start - first) * rate), round((last - first) * rate))
            if np.ptp(np.append(samples[example], 0)) > 10 ** (EMPTY_EXAMPLE_DBFS / 20):
                return Call.within(samples, rate, example)
        return None

    def _encoded(self, path: Path, start: float, end: float | None) -> Recording:
        part = replace(self.heard(path), start=start, end=end)
        return self.extractor(self.slow or 1).recording(path, part)


def gather(
    texts: Sequence[str], like: Sequence[Given], unlike: Sequence[Given], source: ExampleSource
) -> list[Request]:
    """One for each text. With no text, one for each query in the marks."""
    if wrong := [x for x in (*like, *unlike) if not isinstance(x, str | os.PathLike | Recording)]:
        raise AmrError(
            f"an example must be a path, or a Recording from encode; not {type(wrong[0]).__name__}"
        )
    if any(_is_marks(given) or is_detector(given) for given in unlike):
        raise AmrError("marks and detectors say themselves what is wrong; give them to --like")
    saved, marks, clips = _detector(like, texts), _marks(like), _clips(like, unlike)
    source = _at_its_speed(source, clips, marks, saved, may_slow=not texts)
    slow, excerpts = source.slow or 1, list(saved.excerpts if saved else ())
    excerpts += [Excerpt(_clip(given, source), right) for given, right in clips]

    named = [*clips, *((given, True) for given in like if is_detector(given))]
    own_query = _examples_query(_name(like), named) if named and not texts else ""
    marked = {query_key(mark.query): mark.query for mark in marks}
    if own_query and (not marks or query_key(own_query) in marked):
        marked = {query_key(own_query): own_query}
    queries, requests = list(marked.values()), []
    for query in texts or queries:
        # Marks that were made by example alone have no text, so any text may name them.
        only_ones = len(queries) == 1 and not text_of(queries[0])
        own = [mark for mark in marks if mark.answers(queries[0] if only_ones else query)]
        if marks and not own:
            others, table = ", ".join(f'"{q}"' for q in queries), next(filter(_is_marks, like))
            raise AmrError(f'{table}: has no marks for "{query}", only for {others}')
        every = [*excerpts, *map(source.excerpt, own)]
        name = _name(like) if not query or (only_ones and not texts) else query
        text = saved.fields.text if saved else text_of(query) or None
        requests.append(Request(name, text, every, query, slow, saved))
    return requests


def _at_its_speed(
    source: ExampleSource,
    clips: Sequence[tuple[Given, bool]],
    marks: Sequence[Mark],
    saved: Detector | None,
    may_slow: bool,
) -> ExampleSource:
    """The source, with a speed that suits the right examples if it had none."""
    framing = source.extractor(1).encoders[0].framing
    rate, shown = framing.sample_rate, [given for given, right in clips if right]
    spans = [_parse(given) for given in shown if not isinstance(given, Recording)]
    marked = [(m.path, *m.span) for m in marks if m.right and not (spans or text_of(m.query))]
    measured = {span: source.call(*span) for span in (*spans, *marked)[:MOST_MEASURED]}
    calls = {span: call for span, call in measured.items() if call}
    settled = [
        round(x.timeline.frame_rate / framing.frame_rate) for x in shown if isinstance(x, Recording)
    ]
    for own in (*settled, *([saved.fields.slow] if saved else [])):
        if source.slow not in (None, own):
            advice = source.remedy.format(own)
            raise AmrError(
                f"the examples were heard at --slow {own}, and not {source.slow}; {advice}"
            )
        source = replace(source, slow=own)
    best = slow_for(list(calls.values()), rate)
    if source.slow is None and may_slow and best > 1:
        call = next(iter(calls.values()))
        band = f"{call.low / 1000:.1f} to {call.high / 1000:.1f} kHz"
        log.info("hearing %d times slower, for a call of %.2g s at %s", best, call.seconds, band)
        source = replace(source, slow=best)
    for (path, *_), call in calls.items():
        if not call.is_heard(heard := rate * (source.slow or 1)):
            advice = source.remedy.format(call.slow_for(rate))
            raise AmrError(f"{path}: lies above the {heard // 2000} kHz that are heard; {advice}")
    if source.slow == 1 and may_slow and best > 1:
        log.info("so brief a call is found far better if you %s", source.remedy.format(best))
    return replace(source, slow=source.slow or 1)


def _detector(like: Sequence[Given], texts: Sequence[str]) -> Detector | None:
    paths = [Path(str(given)) for given in like if is_detector(given)]
    if len(paths) > 1 or (paths and texts):
        raise AmrError(f"{paths[0]}: a detector is a whole query; search for any other separately")
    return Detector.read(paths[0]) if paths else None


def _marks(like: Sequence[Given]) -> list[Mark]:
    sheets = [read_sheet(Path(str(given))) for given in like if _is_marks(given)]
    for problem in (problem for sheet in sheets for problem in sheet.problems):
        log.warning("%s", problem)
    marks = [mark for sheet in sheets for mark in sheet.marks]
    if sheets and not marks:
        raise AmrError(f"{sheets[0].path}: holds no marks yet; make some with `amr review`")
    return marks


def _clips(like: Sequence[Given], unlike: Sequence[Given]) -> list[tuple[Given, bool]]:
    """Each with whether it is right. A folder stands for the recordings in it."""
    clips: list[tuple[Given, bool]] = []
    for given, right in (*((x, True) for x in like), *((x, False) for x in unlike)):
        if not isinstance(given, Recording) and os.path.isdir(given):
            clips += [(path, right) for path in expand([Path(given)])]
        elif not (_is_marks(given) or is_detector(given)):
            clips.append((given, right))
    return clips


def _examples_query(name: str, clips: Sequence[tuple[Given, bool]]) -> str:
    """Names a search by examples after their contents, since two may have one file name."""
    described = []
    for given, right in clips:
        path, *span = (Path(given.name),) if isinstance(given, Recording) else _parse(given)
        described.append(json.dumps([checksum(path) if path.is_file() else path.name, span, right]))
    return f"{name} [examples {sha256(''.join(sorted(described)).encode()).hexdigest()[:8]}]"


def _is_marks(given: Given) -> bool:
    return not isinstance(given, Recording) and Path(given).suffix.lower() == ".csv"


def _name(like: Sequence[Given]) -> str:
    names = [Path(given.name if isinstance(given, Recording) else given).name for given in like]
    return f"like {''.join(names[:1])}" + f" and {len(names) - 1} more" * (len(names) > 1)


def _clip(given: Given, source: ExampleSource) -> Recording:
    if isinstance(given, Recording):
        recording = given
    else:
        path, start, end = _parse(given)
        recording = _reaching(source.span(path, start, end), end)
    if recording[LEVELS].max() < EMPTY_EXAMPLE_DBFS:
        name = recording.name if isinstance(given, Recording) else given
        raise AmrError(f"{name}: is silent; give an example in which the sound is heard")
    return recording


def _parse(given: str | os.PathLike[str]) -> tuple[Path, float, float | None]:
    path, fragment, times = os.fspath(given).rpartition("#t=")
    if not fragment or os.path.exists(given):
        path, times = os.fspath(given), ""
    first, _, last = times.partition(",")
    start, end = parse_time(first or "0"), parse_time(last) if last else None
    if end is not None and end <= start:
        raise AmrError(f"{path}: an example's end must come after its start, as in #t=12.5,14")
    return Path(path), start, end


def _reaching(recording: Recording, end: float | None) -> Recording:
    if end and end > recording.timeline.end + LONGEST_OVERRUN:
        raise AmrError(
            f"{recording.name}: ends at {clock(recording.timeline.end)}, "
            f"before the example's {clock(end)}"
        )
    return recording
