"""Scoring a network on held-out recordings, and calibrating its confidence on them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from amr_cli.datasets.annotations import Annotation
from amr_cli.engines.scorer import Scorer
from amr_cli.engines.torch_scorer import TorchScorer
from amr_cli.evaluation.inference import Read, by_text, infer
from amr_cli.evaluation.report import Report, best_ious, report
from amr_cli.moments.confidence import (
    Calibration,
    fit_calibration,
    fit_threshold,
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
        examples = (
            self.schedule.calibrate and data.encoders and ExampleReader.of(scorer, self.known)
        )
        if examples and (asked := queries_by_example(examples, data)):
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
            calibration = calibrate(annotations, found, self.schedule.silence)
        predictions = inference.predictions(decoding.decoder, annotations, calibration)
        figures = report(annotations, predictions, calibration.min_confidence)
        # With one sound to teach, any model ranks the only event first; it just is not sure of it.
        pairs = zip(annotations, predictions, strict=True)
        tops = [max(found.confidences or [0]) for item, found in pairs if item.spans]
        return figures | {"mean_confidence": round(float(np.mean(tops)), 3)}, calibration


def calibrate(
    annotations: Sequence[Annotation], candidates: Mapping[str, Candidates], silence: float
) -> Calibration:
    ordered = [candidates[item.key] for item in annotations]
    pairs = zip(ordered, annotations, strict=True)
    ious = np.concatenate([best_ious(found.spans, item) for found, item in pairs])
    cues = np.concatenate([found.cues for found in ordered])
    present = np.array([bool(item.spans) for item in annotations])
    calibration = fit_calibration(cues, ious, recognise=not present.all())
    if present.all():
        return calibration

    tops = np.array([calibration.confidence(found.cues).max(initial=0) for found in ordered])
    usual, strict = (
        fit_threshold(tops[present], tops[~present], share)
        for share in (silence, max(silence, DESCRIBING_SILENCE))
    )
    return calibration.model_copy(update={"min_confidence": usual, "describe_confidence": strict})


def summary(figures: Report) -> str:
    parts = [f"{name} {figures[name]:.1f}" for name in ("R1@0.5", "R1@0.7", "mAP")]
    parts.append(f"confidence {figures['mean_confidence']:.2f}")
    if "presence" in figures:
        parts.append(f"presence AUC {figures['presence']['auc']:.3f}")
    return ", ".join(parts)
