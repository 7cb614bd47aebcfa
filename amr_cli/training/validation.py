"""Scoring a network on held-out recordings, and calibrating its confidence on them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from amr_cli.datasets.annotations import Annotation
from amr_cli.engines.scorer import Scorer
from amr_cli.engines.torch_scorer import TorchScorer
from amr_cli.evaluation.inference import Read, by_text, infer
from amr_cli.evaluation.report import Report, hits, report
from amr_cli.moments.confidence import (
    LENGTH_CUE,
    PEAK_CUE,
    Calibration,
    capped,
    fit_threshold,
    fit_weights,
)
from amr_cli.network.network import Network
from amr_cli.query.reader import QueryReader
from amr_cli.search.examples import ExampleReader
from amr_cli.search.pipeline import Candidates
from amr_cli.search.tagging import TaggedReader
from amr_cli.store.known_sounds import KnownSounds
from amr_cli.store.manifest import Manifest
from amr_cli.training.data import TrainingData
from amr_cli.training.examples import queries_by_example
from amr_cli.training.recipe import Schedule

DESCRIBING_SILENCE = 0.998  # `amr describe` asks hundreds at once: under one false name a clip.
FLOOR_QUANTILE, FLOOR_MARGIN = 0.01, 0.5
SPANS_FOR_A_FLOOR = 100


@dataclass(frozen=True)
class Validator:
    manifest: Manifest
    known: KnownSounds | None
    data: TrainingData
    schedule: Schedule

    def validate(self, network: Network) -> tuple[Report, Manifest]:
        """The figures, and the manifest with its calibrations."""
        manifest, data = self.manifest, self.data
        scorer = TorchScorer(network.eval(), manifest, slots=manifest.decoding.decoder == "detr")
        reader = QueryReader(manifest, self.known, data.source.encode_text, scorer.vectors)
        figures, calibration = self._score(scorer, by_text(reader.read) if data.encoders else None)
        tagging = manifest.tagging
        if data.teacher:
            tagged = TaggedReader(reader, manifest, data.teacher.searching)
            figures["with_tagger"], blended = self._score(scorer, by_text(tagged.read))
            tagging = tagging.model_copy(update={"calibration": blended})
        changes: dict[str, object] = {"calibration": calibration, "tagging": tagging}
        asked = (
            queries_by_example(ExampleReader.of(scorer, self.known), data) if data.encoders else {}
        )
        if self.schedule.calibrate and asked:
            annotations = [item for item in data.validation if item.key in asked]
            figures["by_example"], changes["example_calibration"] = self._score(
                scorer, lambda item: asked[item.key], annotations
            )
        return figures, manifest.model_copy(update=changes)

    def _score(
        self, scorer: Scorer, read: Read | None, annotations: Sequence[Annotation] = ()
    ) -> tuple[Report, Calibration]:
        annotations, decoding = annotations or self.data.validation, self.manifest.decoding
        inference = infer(scorer, self.data.validation_source, annotations, [decoding], read, False)
        calibration = self.manifest.calibration
        if self.schedule.calibrate:
            found = inference.candidates[decoding.decoder]
            calibration = calibrate(annotations, found, self.schedule.silence, inference.by_rule)
        predictions = inference.predictions(decoding.decoder, annotations, calibration)
        figures = report(annotations, predictions, calibration.min_confidence)
        # With one sound to teach, any model ranks the only event first; it just is not sure of it.
        pairs = zip(annotations, predictions, strict=True)
        tops = [max(found.confidences or [0]) for item, found in pairs if item.spans]
        return figures | {"mean_confidence": round(float(np.mean(tops)), 3)}, calibration


def calibrate(
    annotations: Sequence[Annotation],
    candidates: Mapping[str, Candidates],
    silence: float,
    by_rule: Collection[str] = (),
) -> Calibration:
    """`by_rule` holds the ids of sentences, which must reach the floor that plain queries set."""
    ordered = [candidates[item.key] for item in annotations]
    outcomes = [hits(found.spans, item) for found, item in zip(ordered, annotations, strict=True)]
    cues = np.concatenate([found.cues for found in ordered])
    hit = np.concatenate(outcomes)
    # Validation says nothing of spans that are much longer than its own.
    longest = round(float(np.quantile(cues[hit, LENGTH_CUE], 0.9)), 2) if hit.any() else np.inf
    weights = fit_weights(capped(cues, longest), hit)
    calibration = Calibration(weights=weights, longest=longest if hit.any() else None)

    tops = np.array([calibration.confidence(found.cues).max(initial=0) for found in ordered])
    present = np.array([bool(item.spans) for item in annotations])
    if present.all():
        return calibration
    threshold = fit_threshold(tops[present], tops[~present], silence)
    plain = [np.full(len(candidates[i.key].cues), i.key not in by_rule) for i in annotations]
    peaks = cues[np.concatenate(plain) & (calibration.confidence(cues) >= threshold), PEAK_CUE]
    floor = (
        round(float(np.quantile(peaks, FLOOR_QUANTILE)) - FLOOR_MARGIN, 2)
        if len(peaks) >= SPANS_FOR_A_FLOOR
        else None
    )
    strict = fit_threshold(tops[present], tops[~present], max(silence, DESCRIBING_SILENCE))
    thresholds = {"min_confidence": threshold, "describe_confidence": strict, "floor": floor}
    return calibration.model_copy(update=thresholds)


def summary(figures: Report) -> str:
    parts = [f"{name} {figures[name]:.1f}" for name in ("R1@0.5", "R1@0.7", "mAP")]
    parts.append(f"confidence {figures['mean_confidence']:.2f}")
    if "presence" in figures:
        parts.append(f"presence AUC {figures['presence']['auc']:.3f}")
    return ", ".join(parts)
