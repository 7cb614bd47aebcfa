"""Queries with their reference spans: JSON Lines, and CASTELLA's own JSON."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StrictInt,
    StringConstraints,
    ValidationError,
    model_validator,
)

from amr_cli.support.errors import AmrError
from amr_cli.support.files import read_text, write_text
from amr_cli.support.settings import explain
from amr_cli.support.timeline import Span


class Record(BaseModel):
    """A line about one query. Keys that are not known are other tools' business."""

    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, populate_by_name=True
    )

    qid: StrictInt | str

    @property
    def key(self) -> str:
        """The id as text, because tools differ on whether 7 is written "7"."""
        return str(self.qid)


class Annotation(Record):
    query: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    vid: str
    duration: float = Field(gt=0)
    start: float | None = Field(None, ge=0)
    """If the query is about only `duration` seconds from here on. Spans count from 0 anyway."""
    spans: tuple[Span, ...] | None = Field(None, alias="relevant_windows")
    """Empty when the sound is absent, and None in a blind set."""
    sounds: tuple[str, ...] = ()
    """The vocabulary's names for what the query asks; all of them must be heard at once."""
    group: str | None = None
    """Recordings that share a source, and so a side of any split."""
    packed: bool = False
    """The recording shows what sounds are, but not how they fall in time."""
    sentence: bool = False
    """The query's joining words say how its `sounds` must be heard, if not at once."""
    by_teacher: bool = False
    """A tagger labelled the recording, so a sound that no query names may still be in it."""

    @property
    def end(self) -> float:
        return (self.start or 0) + self.duration

    @model_validator(mode="after")
    def _spans_run_forwards(self) -> Self:
        for start, end in self.spans or ():
            if end < start:
                raise ValueError(f"the span [{start:g}, {end:g}] ends before it starts")
        return self


SomeRecord = TypeVar("SomeRecord", bound=Record)


def read_annotations(*paths: Path) -> list[Annotation]:
    return read_records(Annotation, *paths)


def read_records(kind: type[SomeRecord], *paths: Path) -> list[SomeRecord]:
    records: dict[str, SomeRecord] = {}
    for place, fields in chain.from_iterable(map(_objects, paths)):
        try:
            record = kind.model_validate(fields)
        except ValidationError as error:
            raise AmrError(f"{place}: {explain(error)}") from error
        if records.setdefault(record.key, record) is not record:
            raise AmrError(f"{place}: the qid {record.qid!r} appears twice")
    return list(records.values())


def _objects(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each query's fields with their place, from JSON Lines or from one JSON list."""
    text = read_text(path)
    if text.lstrip().startswith("["):
        entries = [(f"{path}: entry {n}", e) for n, e in enumerate(_parse(text, path, 1), start=1)]
    else:
        lines = enumerate(text.split("\n"), start=1)
        entries = [(f"{path}:{n}", _parse(line, path, n)) for n, line in lines if line.strip()]
    if not entries:
        raise AmrError(f"{path}: holds no queries")
    for place, entry in entries:
        if not isinstance(entry, dict):
            raise AmrError(f"{place}: expected a JSON object")
        fields = {key.strip().casefold(): value for key, value in entry.items()}
        for query in _castella_queries(fields, place) if "moments" in fields else [fields]:
            yield place, query


def _parse(text: str, path: Path, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise AmrError(f"{path}:{line}: not JSON: {error.msg}, column {error.colno}") from error


def _castella_queries(recording: dict[str, Any], place: str) -> list[dict[str, Any]]:
    try:
        return [
            {
                "qid": f"{recording['yid']}_{number}",
                "query": moment["local_caption"],
                "vid": recording["yid"],
                "duration": recording["duration"],
                "relevant_windows": moment["timestamps"],
            }
            for number, moment in enumerate(recording["moments"], start=1)
        ]
    except (KeyError, TypeError) as error:
        raise AmrError(f"{place}: not in CASTELLA's layout: {error!r}") from error


def write_annotations(path: Path, annotations: Iterable[Annotation]) -> None:
    lines = (item.model_dump_json(by_alias=True, exclude_defaults=True) for item in annotations)
    write_text(path, "".join(f"{line}\n" for line in lines))


def require_labels(annotations: Sequence[Annotation], remedy: str) -> None:
    if blind := [item.qid for item in annotations if item.spans is None]:
        raise AmrError(
            f"{len(blind)} of {len(annotations)} queries have no relevant_windows, "
            f"such as {blind[0]!r}; {remedy}"
        )


@dataclass
class Repairs:
    clipped_spans: int = 0
    dropped_spans: int = 0
    dropped_queries: int = 0

    def __str__(self) -> str:
        return (
            f"{self.clipped_spans} spans cut to their recording, {self.dropped_spans} outside it "
            f"dropped, and {self.dropped_queries} queries dropped for having none left"
        )


def repair(annotations: Iterable[Annotation]) -> tuple[list[Annotation], Repairs]:
    """Annotations fit to train on. Scoring uses them as published instead."""
    repaired, repairs = [], Repairs()
    for item in annotations:
        spans = item.spans or ()
        inside = [(start, end) for start, end in spans if start < item.end and end > 0]
        clipped = [(max(start, 0), min(end, item.end)) for start, end in inside]
        repairs.dropped_spans += len(spans) - len(inside)
        repairs.clipped_spans += sum(a != b for a, b in zip(inside, clipped, strict=True))
        if spans and not clipped:
            # Kept, it would teach that the sound is absent.
            repairs.dropped_queries += 1
        else:
            repaired.append(item.model_copy(update={"spans": tuple(sorted(clipped))}))
    return repaired, repairs
