"""Scoring a query, a detector or a whole model against a folder of labelled recordings."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from amr_cli.datasets.label_files import read_label_folder
from amr_cli.encoders.extraction import Selection
from amr_cli.evaluation.events import AIMED_PRECISION, event_report
from amr_cli.query.query import Query
from amr_cli.search.api import Model, Wanted
from amr_cli.search.examples import gather
from amr_cli.search.files import Files
from amr_cli.search.marks import recording_id
from amr_cli.search.moment import Moment
from amr_cli.support.errors import AmrError, counted
from amr_cli.support.files import checksum
from amr_cli.support.tables import tidy
from amr_cli.support.timeline import Span

log = logging.getLogger(__name__)

LOWEST_THRESHOLD = 0.01


class LabelledFolder:
    def __init__(self, folder: Path, model: Model) -> None:
        self._model, self._labels = model, read_label_folder(folder)
        self._sounds = sorted({label.sound for own in self._labels.values() for label in own})
        self.shared_files: list[str] = []
        """Those that the examples came from too."""
        self.refused: list[str] = []

    def queries(
        self, texts: Sequence[str], like: Sequence[str], unlike: Sequence[str], label: str | None
    ) -> dict[Query, str]:
        """Each with the label that it should find. With none given, each label is a query."""
        model = self._model
        if like or unlike:
            requests = gather(texts, like, unlike, model.example_source())
            sources = {source for request in requests for source in request.sources()}
            self.shared_files = [
                str(path) for path in self._labels if recording_id(checksum(path)) in sources
            ]
            queries = list(map(model.fitted, requests))
        else:
            queries = model.queries(texts or ([label] if label else self._sounds), (), ())
        self.refused = [query.name for query in queries if not query.answerable]
        return {q: self._label_of(label or q.name, bool(label)) for q in queries if q.answerable}

    def report(
        self, queries: dict[Query, str], min_confidence: float | None, collar: float
    ) -> dict[str, Any]:
        events: dict[tuple[str, str], list[Span]] = defaultdict(list)
        for query, sound in queries.items():
            for path, labels in self._labels.items():
                spans = ((label.start, label.end) for label in labels if label.sound == sound)
                # Raven lists a selection once for each view.
                events[str(path), query.name] = list(dict.fromkeys(spans))
        threshold = self._model.settings(list(queries), None, min_confidence).min_confidence
        hits, guesses = (self._moments(list(queries), t) for t in (threshold, LOWEST_THRESHOLD))

        def of(name: str) -> dict[str, Any]:
            own_hits, own_guesses = ([m for m in own if m.query == name] for own in (hits, guesses))
            own_events = {key: spans for key, spans in events.items() if key[1] == name}
            return event_report(own_hits, own_guesses, own_events, collar)

        if self.shared_files:
            log.warning(
                "the figures are optimistic: examples came from %s of these, such as %s",
                *(counted(len(self.shared_files), "file"), self.shared_files[0]),
            )
        return event_report(hits, guesses, events, collar) | {
            "threshold": threshold,
            "examples_from": self.shared_files,
            "queries": {query.name: of(query.name) for query in queries},
        }

    def _label_of(self, name: str, is_stated: bool) -> str:
        if (sound := tidy(name.replace("_", " "))) in self._sounds:
            return sound
        if len(self._sounds) > 1 or is_stated:
            raise AmrError(
                f'say which label "{name}" should find: --label {" | ".join(self._sounds)}'
            )
        return self._sounds[0]

    def _moments(self, queries: list[Query], threshold: float) -> list[Moment]:
        files = Files(self._model.extractor_for, {str(p): p for p in self._labels}, Selection())
        results = self._model.search_in(files, queries, (), (), Wanted(None, threshold))
        if results.failures:
            raise AmrError("some recordings could not be read, so the figures would be wrong")
        return results.moments


def as_text(report: dict[str, Any]) -> str:
    def lines(title: str, own: dict[str, Any]) -> list[str]:
        counts = f"{counted(own['events'], 'event')}, {counted(own['hits'], 'hit')}"
        rows = [
            f"{title}: {counts}, {own['right']} right, at a threshold of {report['threshold']:g}"
        ]
        for name in ("precision", "recall", "f1"):
            if own[name] is not None:
                low, high = own[f"{name}_interval"]
                rows.append(
                    f"  {name.capitalize():<10}{own[name]:.2f}  (95%: {low:.2f} to {high:.2f})"
                )
        if own["precise_threshold"] is None:
            return [*rows, f"  No threshold gives a precision of {AIMED_PRECISION}."]
        advice = (
            f"--min-confidence {own['precise_threshold']:g} gives a precision of {AIMED_PRECISION}"
        )
        return [*rows, f"  {advice}, with a recall of {own['precise_recall']:.2f}."]

    sections = report["queries"] | ({"All": report} if len(report["queries"]) > 1 else {})
    return "\n".join(line for section in sections.items() for line in lines(*section))
