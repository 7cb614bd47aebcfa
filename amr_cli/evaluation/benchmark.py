"""A test set, and how a model or a predictions file fares on it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from amr_cli.datasets.annotations import Annotation, read_annotations, require_labels
from amr_cli.datasets.public import DATASETS, Dataset, Split
from amr_cli.datasets.sources import AudioSource, Source
from amr_cli.evaluation.inference import by_text, infer
from amr_cli.evaluation.predictions import Prediction, read_predictions
from amr_cli.evaluation.report import Report, difference, mean_posterior, report
from amr_cli.model.manifest import DecodingSettings
from amr_cli.search.api import Model
from amr_cli.support.errors import AmrError


@dataclass(frozen=True)
class Evaluation:
    queries: list[Annotation]
    predictions: dict[str, list[Prediction]]
    """By decoder."""
    min_confidence: float | None = None
    extras: Report = field(default_factory=dict)
    """Figures that do not depend on the decoder. They go with the first."""

    def reports(self) -> dict[str, Report]:
        require_labels(self.queries, "they cannot be scored")
        reports = {
            name: report(self.queries, found, self.min_confidence)
            for name, found in self.predictions.items()
        }
        next(iter(reports.values())).update(self.extras)
        return reports


def side_by_side(evaluations: Mapping[str, Evaluation]) -> dict[str, Report]:
    """Reports on the same queries, by name. All but the first say how they differ from it."""
    reports: dict[str, Report] = {}
    first = next(iter(next(iter(evaluations.values())).predictions.values()))
    for name, evaluation in evaluations.items():
        own = evaluation.reports()
        for decoder, figures in own.items():
            if reports and figures["queries"]:
                found = evaluation.predictions[decoder]
                figures["difference"] = difference(evaluation.queries, found, first)
            reports[f"{name}: {decoder}" if len(own) > 1 else name] = figures
    return reports


@dataclass(frozen=True)
class Benchmark:
    """Queries from annotation files or a public data set, on audio or on its feature files."""

    files: Sequence[Path]
    audio_dir: Path | None
    dataset: Dataset | None
    data_dir: Path
    split: Split

    @cached_property
    def queries(self) -> list[Annotation]:
        if self.files:
            return read_annotations(*self.files)
        if self.dataset:
            return self.dataset.annotations(self.data_dir, self.split)
        raise AmrError(
            "say what to score: --dataset castella, or --annotations FILE --audio-dir DIR"
        )

    def of_file(self, path: Path) -> Evaluation:
        return Evaluation(self.queries, {"predictions": read_predictions(path, self.queries)})

    def of_model(
        self, model: Model, decodings: Sequence[DecodingSettings], may_be_blind: bool = False
    ) -> Evaluation:
        self._require_compatible(model)
        queries, calibration = self.queries, model.calibration
        if not may_be_blind:
            require_labels(queries, "add --save-predictions FILE to answer a blind set")
        source = self._source(model)
        source.prepare(queries)
        scorer = model.scorer(slots=any(item.decoder == "detr" for item in decodings))
        read = by_text(model.sound_query) if self.audio_dir else None
        inference = infer(source, queries, scorer, calibration, decodings, read)
        extras = {"posterior": mean_posterior(inference.posteriors)} if inference.posteriors else {}
        return Evaluation(queries, inference.predictions, calibration.min_confidence, extras)

    def _source(self, model: Model) -> Source:
        if self.audio_dir:
            return AudioSource(self.audio_dir, model.extractor, model.text_encoder)
        if self.dataset:
            return self.dataset.features(self.data_dir)
        raise AmrError(
            "--annotations needs --audio-dir, --predictions, or --dataset for feature files"
        )

    def _require_compatible(self, model: Model) -> None:
        if not self.dataset or self.audio_dir or not model.manifest.encoders:
            return
        where, name = f"--data-dir {self.data_dir}", self.dataset.name
        needed = dict.fromkeys([DATASETS["castella"], self.dataset])
        missing = [item.name for item in needed if not item.feature_folder(self.data_dir).is_dir()]
        steps = [
            *(f"amr download {absent} {where}" for absent in missing),
            f"amr train --dataset castella {where} --out runs/castella",
            f"amr evaluate --dataset {name} {where} --model runs/castella",
        ]
        raise AmrError(
            f"the model {model.name} hears audio, and {name} is published as feature "
            f"files; add --audio-dir if you have the audio, or else run `{' && '.join(steps)}`"
        )
