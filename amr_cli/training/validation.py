"""Scoring a network on held-out recordings, and calibrating its confidence on them."""

from collections.abc import Mapping, Sequence

import numpy as np

from amr_cli.datasets.annotations import Annotation
from amr_cli.datasets.sources import Source
from amr_cli.engines.torch_scorer import TorchScorer
from amr_cli.evaluation.inference import infer
from amr_cli.evaluation.report import Report, hits, report
from amr_cli.moments.confidence import Calibration, fit_threshold, fit_weights
from amr_cli.network.network import Network
from amr_cli.search.pipeline import Candidates
from amr_cli.store.manifest import Manifest


def validate(
    network: Network,
    manifest: Manifest,
    source: Source,
    annotations: Sequence[Annotation],
    recalibrate: bool,
) -> tuple[Report, Calibration]:
    decoder, calibration = manifest.decoding.decoder, manifest.calibration
    scorer = TorchScorer(network.eval(), manifest, slots=decoder == "detr")
    inference = infer(scorer, source, annotations, [manifest.decoding], show_progress=False)
    if recalibrate:
        calibration = calibrate(annotations, inference.candidates[decoder])
    predictions = inference.predictions(decoder, annotations, calibration)
    figures = report(annotations, predictions, calibration.min_confidence)
    # With one sound to teach, any model ranks the only event first; it just is not sure of it.
    pairs = zip(annotations, predictions, strict=True)
    tops = [max(found.confidences or [0]) for item, found in pairs if item.spans]
    return figures | {"mean_confidence": round(float(np.mean(tops)), 3)}, calibration


def calibrate(annotations: Sequence[Annotation], answers: Mapping[str, Candidates]) -> Calibration:
    ordered = [answers[item.key] for item in annotations]
    outcomes = [hits(answer.spans, item) for answer, item in zip(ordered, annotations, strict=True)]
    weights = fit_weights(np.concatenate([a.cues for a in ordered]), np.concatenate(outcomes))
    calibration = Calibration.model_validate({"weights": weights})

    tops = np.array([calibration.confidence(answer.cues).max(initial=0) for answer in ordered])
    present = np.array([bool(item.spans) for item in annotations])
    if present.all():
        return calibration
    threshold = fit_threshold(tops[present], tops[~present])
    return calibration.model_copy(update={"min_confidence": threshold})


def summary(figures: Report) -> str:
    parts = [f"{name} {figures[name]:.1f}" for name in ("R1@0.5", "R1@0.7", "mAP")]
    parts.append(f"confidence {figures['mean_confidence']:.2f}")
    if "presence" in figures:
        parts.append(f"presence AUC {figures['presence']['auc']:.3f}")
    return ", ".join(parts)
