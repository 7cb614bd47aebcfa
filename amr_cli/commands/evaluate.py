"""`amr evaluate`."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, cast, get_args

from typer import Option

from amr_cli.commands import options
from amr_cli.datasets.annotations import Annotation, read_annotations, require_labels
from amr_cli.datasets.public import DATASETS, Dataset, Split
from amr_cli.datasets.sources import AudioSource, Source
from amr_cli.evaluation.inference import infer
from amr_cli.evaluation.predictions import PredictionFormat, read_predictions, write_predictions
from amr_cli.evaluation.report import Report, mean_posterior, report
from amr_cli.moments.decoders import Decoder, DecodingSettings
from amr_cli.search.model import Model
from amr_cli.store.catalogue import DEFAULT_MODEL
from amr_cli.support.errors import AmrError

log = logging.getLogger(__name__)


def evaluate(
    annotations: Annotated[
        list[Path] | None, Option(help="Queries and spans, as JSON Lines. May repeat.")
    ] = None,
    audio_dir: options.AudioDir = None,
    dataset: options.DatasetChoice = None,
    split: Annotated[Split, Option(help="Of --dataset.")] = "test",
    data_dir: options.DataDir = options.DATA_DIR,
    model_name: options.ModelName = DEFAULT_MODEL,
    predictions: Annotated[Path | None, Option(help="Score this file instead of a model.")] = None,
    decoder: Annotated[
        list[str] | None,
        Option(
            help=f"One of {', '.join(get_args(Decoder))}. Repeat it, or use commas, to compare."
        ),
    ] = None,
    nms_threshold: Annotated[
        float | None, Option(min=0, max=1, help="Instead of the model's.")
    ] = None,
    pool: Annotated[int | None, Option(min=0, help="K_pool, instead of the model's.")] = None,
    save_predictions: Annotated[Path | None, Option(help="Write the first decoder's.")] = None,
    save_format: Annotated[PredictionFormat, Option(help="Of --save-predictions.")] = "scorer",
    plot: Annotated[Path | None, Option(help="Plot scores by the number of moments.")] = None,
    as_json: options.AsJson = False,
    overwrite: options.Overwrite = False,
    device: options.Device = "auto",
    engine: options.EngineChoice = "auto",
    no_cache: options.NoCache = False,
) -> None:
    """Score a model or a predictions file, as the official scorer does."""
    benchmark = DATASETS[dataset] if dataset else None
    options.check_picture(plot)
    inputs = filter(None, [*(annotations or ()), predictions])
    options.check_outputs([save_predictions, plot], overwrite, inputs)
    if predictions:
        queries = _queries(annotations, benchmark, data_dir, split)
        found = {"predictions": read_predictions(predictions, queries)}
        min_confidence, extras = None, {}
    else:
        model = Model(model_name, device=device, engine=engine, cache=not no_cache)
        changes = {"nms_threshold": nms_threshold, "pool": pool}
        changes = {name: value for name, value in changes.items() if value is not None}
        decodings = [item.model_copy(update=changes) for item in _decodings(model, decoder)]
        _require_compatible(model, benchmark, data_dir, audio_dir)
        queries = _queries(annotations, benchmark, data_dir, split)
        if not save_predictions:
            require_labels(queries, "add --save-predictions FILE to answer a blind set")
        source = _source(model, benchmark, data_dir, audio_dir)
        source.prepare(queries)
        head = model.head(slots=any(item.decoder == "detr" for item in decodings))
        inference = infer(head, source, queries, decodings)
        calibration = model.manifest.calibration
        found = {
            name: inference.predictions(name, queries, calibration) for name in inference.answers
        }
        min_confidence = calibration.min_confidence
        extras = {"posterior": mean_posterior(inference.posteriors)} if inference.posteriors else {}

    if save_predictions:
        write_predictions(save_predictions, queries, next(iter(found.values())), save_format)
        log.info("wrote %d predictions to %s", len(queries), save_predictions)
        if all(query.spans is None for query in queries):
            return
    require_labels(queries, "they cannot be scored")
    reports = {name: report(queries, found[name], min_confidence) for name in found}
    next(iter(reports.values())).update(extras)
    _show(reports, as_json, plot)


def _queries(
    files: Sequence[Path] | None, benchmark: Dataset | None, data_dir: Path, split: Split
) -> list[Annotation]:
    if files:
        return read_annotations(*files)
    if benchmark:
        return benchmark.annotations(data_dir, split)
    raise AmrError("say what to score: --dataset castella, or --annotations FILE --audio-dir DIR")


def _decodings(model: Model, names: Sequence[str] | None) -> list[DecodingSettings]:
    wanted = dict.fromkeys(name.strip() for group in names or () for name in group.split(","))
    if unknown := [name for name in wanted if name not in get_args(Decoder)]:
        raise AmrError(f"--decoder {unknown[0]}: choose from {', '.join(get_args(Decoder))}")
    return [model.decoding(cast(Decoder, name)) for name in wanted] or [model.decoding()]


def _require_compatible(
    model: Model, benchmark: Dataset | None, data_dir: Path, audio_dir: Path | None
) -> None:
    if benchmark and not audio_dir and model.manifest.encoders:
        where = f"--data-dir {data_dir}"
        needed = dict.fromkeys([DATASETS["castella"], benchmark])
        missing = [item.name for item in needed if not item.feature_folder(data_dir).is_dir()]
        steps = [
            *(f"amr download {name} {where}" for name in missing),
            f"amr train --dataset castella {where} --out runs/castella",
            f"amr evaluate --dataset {benchmark.name} {where} --model runs/castella",
        ]
        raise AmrError(
            f"the model {model.name} hears audio, and {benchmark.name} is published as feature "
            f"files; add --audio-dir if you have the audio, or else run `{' && '.join(steps)}`"
        )


def _source(
    model: Model, benchmark: Dataset | None, data_dir: Path, audio_dir: Path | None
) -> Source:
    if audio_dir:
        return AudioSource(audio_dir, model.extractor, model.text_encoder)
    if benchmark:
        return benchmark.features(data_dir)
    raise AmrError("--annotations needs --audio-dir, --predictions, or --dataset for feature files")


def _show(reports: dict[str, Report], as_json: bool, plot: Path | None) -> None:
    if as_json:
        comparison = {"decoders": reports} if len(reports) > 1 else {}
        print(json.dumps(next(iter(reports.values())) | comparison))
    else:
        from rich.console import Console

        from amr_cli.evaluation.tables import tables

        console = Console(width=max(Console().width, 36 + 23 * len(reports)))
        for table in tables(reports):
            console.print(table, "")
    if plot:
        from amr_cli.evaluation.figure import plot_by_count

        plot_by_count(reports, plot)
