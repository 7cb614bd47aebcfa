"""Scoring a network on held-out recordings, and calibrating its confidence on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from amr_cli.datasets.annotations import Annotation
from amr_cli.evaluation.inference import Read, by_text, infer
from amr_cli.evaluation.report import Report, best_ious, report
from amr_cli.model.calibration import Calibration
from amr_cli.model.known_sounds import KnownSounds
from amr_cli.model.manifest import Manifest
from amr_cli.model.scorer import Scorer
from amr_cli.model.torch_scorer import TorchScorer
from amr_cli.network.network import Network
from amr_cli.query.meaning import Interpreter
from amr_cli.query.reader import QueryReader
from amr_cli.query.tagging import Blender
from amr_cli.search.fitting import ExampleReader
from amr_cli.training.calibration import calibrate
from amr_cli.training.data import TrainingData
from amr_cli.training.examples import queries_by_example
from amr_cli.training.recipe import Schedule


@dataclass(frozen=True)
class Validator:
    manifest: Manifest
    known: KnownSounds | None
    data: TrainingData
    schedule: Schedule

    def validate(self, network: Network) -> tuple[Report, Manifest]:
        """The figures, and the manifest with its calibrations."""
        manifest, data = self.manifest, self.data
        scorer = TorchScorer(network.eval(), manifest)
        interpreter = Interpreter(manifest, self.known, data.source.encode_text)
        reader = QueryReader(interpreter, scorer.vectors)
        figures, calibration = self._score(scorer, by_text(reader.read) if data.encoders else None)
        tagging = manifest.tagging
        if data.teacher:
            tagged = replace(reader, blend=Blender(interpreter, data.teacher.searching))
            figures["with_tagger"], blended = self._score(scorer, by_text(tagged.read))
            tagging = tagging.model_copy(update={"calibration": blended})
        changes: dict[str, object] = {"calibration": calibration, "tagging": tagging}
        examples = self.schedule.calibrate and data.encoders and ExampleReader(scorer, self.known)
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
        source, calibration = self.data.validation_source, self.manifest.calibration
        inference = infer(
            source, annotations, scorer, calibration, [decoding], read, for_calibration=True
        )
        (predictions,) = inference.predictions.values()
        if self.schedule.calibrate:
            ious = np.concatenate(list(map(best_ious, (p.spans for p in predictions), annotations)))
            present = np.array([bool(item.spans) for item in annotations])
            calibration = calibrate(inference.cues, ious, present, self.schedule.silence)
            confidences = (calibration.confidence(own).round(4).tolist() for own in inference.cues)
            predictions = [
                prediction.model_copy(update={"confidences": tuple(own)})
                for prediction, own in zip(predictions, confidences, strict=True)
            ]
        figures = report(annotations, predictions, calibration.min_confidence)
        # With one sound, any model ranks the only event first, so only confidence shows a gain.
        pairs = zip(annotations, predictions, strict=True)
        tops = [max(found.confidences or [0]) for item, found in pairs if item.spans]
        return figures | {"mean_confidence": round(float(np.mean(tops)), 3)}, calibration


def summary(figures: Report) -> str:
    parts = [f"{name} {figures[name]:.1f}" for name in ("R1@0.5", "R1@0.7", "mAP")]
    parts.append(f"confidence {figures['mean_confidence']:.2f}")
    if "presence" in figures:
        parts.append(f"presence AUC {figures['presence']['auc']:.3f}")
    return ", ".join(parts)
