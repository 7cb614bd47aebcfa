"""Predictions files, in the official scorer's format and in DCASE's."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from amr_cli.datasets.annotations import Annotation, Record, read_records
from amr_cli.support.errors import AmrError
from amr_cli.support.files import write_text
from amr_cli.support.timeline import Span

PredictionFormat = Literal["scorer", "dcase"]


class Prediction(Record):
    windows: tuple[tuple[float, ...], ...] = Field(alias="pred_relevant_windows")
    """[start, end, score], or [start, end] in rank order."""
    confidences: tuple[float, ...] | None = None

    @model_validator(mode="after")
    def _windows_are_spans(self) -> Self:
        if {len(window) for window in self.windows} not in (set(), {2}, {3}):
            raise ValueError("windows must all be [start, end, score], or all [start, end]")
        if any(end < start for start, end in self.spans):
            raise ValueError("a window ends before it starts")
        if self.confidences is not None and (
            len(self.confidences) != len(self.windows)
            or not all(0 <= confidence <= 1 for confidence in self.confidences)
        ):
            raise ValueError("there must be one confidence, from 0 to 1, for each window")
        return self

    @property
    def spans(self) -> list[Span]:
        return [(window[0], window[1]) for window in self.windows]

    @property
    def scores(self) -> list[float]:
        return [window[2] if len(window) > 2 else -rank for rank, window in enumerate(self.windows)]


def read_predictions(path: Path, annotations: Sequence[Annotation]) -> list[Prediction]:
    """One for each annotation, in the annotations' order."""
    found = {prediction.key: prediction for prediction in read_records(Prediction, path)}
    wanted = dict.fromkeys(annotation.key for annotation in annotations)
    faults = {
        "annotated queries have no prediction": [key for key in wanted if key not in found],
        "predictions are for unknown queries": [key for key in found if key not in wanted],
    }
    if told := [
        f"{len(keys)} {fault}, such as {keys[0]!r}" for fault, keys in faults.items() if keys
    ]:
        raise AmrError(f"{path}: {'; '.join(told)}; is it for another split?")
    return [found[key] for key in wanted]


def write_predictions(
    path: Path,
    annotations: Sequence[Annotation],
    predictions: Sequence[Prediction],
    form: PredictionFormat,
) -> None:
    lines = []
    for annotation, prediction in zip(annotations, predictions, strict=True):
        line = annotation.model_dump(include={"qid", "query", "vid"})
        # Both scorers need a span for every query; an empty one can never be a hit.
        if form == "dcase":
            line["pred_relevant_windows"] = prediction.spans or [(0, 0)]
        else:
            line["pred_relevant_windows"] = prediction.windows or [(0, 0, 0)]
            if prediction.confidences is not None:
                line["confidences"] = prediction.confidences or [0]
        lines.append(json.dumps(line) + "\n")
    write_text(path, "".join(lines))
