"""`amr evaluate`."""

import json
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, cast, get_args

from typer import Exit, Option

from amr_cli.commands import options
from amr_cli.commands.download import DATA_DIR, DataDir, DatasetChoice
from amr_cli.commands.groups import Without
from amr_cli.datasets.public import DATASETS, Split
from amr_cli.evaluation.benchmark import Benchmark, Evaluation, side_by_side
from amr_cli.evaluation.events import COLLAR_SECONDS
from amr_cli.evaluation.labelled import LabelledFolder, as_text
from amr_cli.evaluation.predictions import PredictionFormat, write_predictions
from amr_cli.evaluation.report import Report
from amr_cli.model.manifest import Decoder, DecodingSettings
from amr_cli.model.stored import DEFAULT_MODEL
from amr_cli.search.api import Model
from amr_cli.support.errors import AmrError

log = logging.getLogger(__name__)


def evaluate(
    annotations: Annotated[
        list[Path] | None, Option(help="Queries and spans, as JSON Lines. May repeat.")
    ] = None,
    audio_dir: options.AudioDir = None,
    dataset: DatasetChoice = None,
    split: Annotated[Split, Option(help="Which part of --dataset to score.")] = "test",
    data_dir: DataDir = DATA_DIR,
    models: Annotated[
        list[str] | None,
        Option("--model", "-m", help="A name or a folder; else AMR_MODEL. Repeat it to compare."),
    ] = None,
    tagger: options.Tagger = None,
    encoder: options.Encoder = None,
    predictions: Annotated[
        list[Path] | None, Option(help="Score this file. Repeat it to compare.")
    ] = None,
    decoder: Annotated[
        list[str] | None,
        Option(
            help=f"One of {', '.join(get_args(Decoder))}. Repeat it, or use commas, to compare."
        ),
    ] = None,
    nms_threshold: Annotated[
        float | None,
        Option(min=0, max=1, help="The IoU above which the weaker of two spans is dropped."),
    ] = None,
    pool: Annotated[int | None, Option(min=0, help="K_pool: how many spans NMS considers.")] = None,
    save_predictions: Annotated[
        Path | None, Option(help="Write the predictions to this file.")
    ] = None,
    save_format: Annotated[
        PredictionFormat, Option(help="dcase is for a challenge submission.")
    ] = "scorer",
    plot: Annotated[Path | None, Option(help="Plot scores by the number of moments.")] = None,
    labels: Annotated[
        Path | None, Option(help="Score by event on a folder of recordings with label files.")
    ] = None,
    label: Annotated[
        str | None, Option(help="With --labels: the one that the query or examples should find.")
    ] = None,
    collar: Annotated[
        float, Option(min=0, help="With --labels: the seconds by which a hit's start may be out.")
    ] = COLLAR_SECONDS,
    min_confidence: options.MinConfidence = None,
    as_json: options.AsJson = False,
    overwrite: options.Overwrite = False,
    device: options.Device = "auto",
    engine: options.EngineChoice = "auto",
    no_cache: options.NoCache = False,
    *,
    asked: Annotated[options.Asked, Without({"said", "said_from", "about"})],
) -> None:
    """Score a model or predictions as the official scorer does, or a search against labels."""
    if labels:
        if any(
            (annotations, dataset, predictions, decoder, save_predictions, plot, (models or [])[1:])
        ):
            raise AmrError(
                "--labels scores one model's searches; leave out the benchmark's options"
            )
        name = models[0] if models else os.environ.get("AMR_MODEL") or DEFAULT_MODEL
        model = Model(
            name, device=device, engine=engine, cache=not no_cache, tagger=tagger, encoder=encoder
        )
        folder = LabelledFolder(labels, model)
        if queries := folder.queries(asked.query or [], *asked.examples, label):
            report = folder.report(queries, min_confidence, collar)
            print(json.dumps(report) if as_json else as_text(report))
        raise Exit(2 if folder.refused else 0)
    if asked.query or any(asked.examples) or label or min_confidence is not None:
        raise AmrError("a query, examples and a threshold are scored against --labels FOLDER")
    options.check_picture(plot)
    inputs = [*(annotations or ()), *(predictions or ())]
    options.check_outputs([save_predictions, plot], overwrite, inputs)
    public = DATASETS[dataset] if dataset else None
    benchmark = Benchmark(annotations or (), audio_dir, public, data_dir, split)
    if not (models or predictions):
        models = [os.environ.get("AMR_MODEL") or DEFAULT_MODEL]
    if save_predictions and len({*(models or ()), *(predictions or ())}) > 1:
        raise AmrError("--save-predictions writes one system's; give one --model")

    results: dict[str, Evaluation] = {}
    for name in dict.fromkeys(models or ()):
        model = Model(
            name, device=device, engine=engine, cache=not no_cache, tagger=tagger, encoder=encoder
        )
        decodings = _decodings(model, decoder or (), nms_threshold=nms_threshold, pool=pool)
        results[name] = benchmark.of_model(model, decodings, may_be_blind=bool(save_predictions))
    results |= {str(path): benchmark.of_file(path) for path in predictions or ()}
    result, *others = results.values()

    if save_predictions:
        first = next(iter(result.predictions.values()))
        write_predictions(save_predictions, result.queries, first, save_format)
        log.info("wrote %d predictions to %s", len(first), save_predictions)
        if all(query.spans is None for query in result.queries):
            return
    reports = side_by_side(results) if others else result.reports()
    _show(reports, "systems" if others else "decoders", as_json, plot)


def _decodings(
    model: Model, names: Sequence[str], **changes: float | None
) -> list[DecodingSettings]:
    wanted = dict.fromkeys(name.strip() for group in names for name in group.split(","))
    decodings = [model.decoding(cast(Decoder, name)) for name in wanted] or [model.decoding()]
    given = {name: value for name, value in changes.items() if value is not None}
    return [decoding.model_copy(update=given) for decoding in decodings]


def _show(reports: dict[str, Report], key: str, as_json: bool, plot: Path | None) -> None:
    if as_json:
        comparison = {key: reports} if len(reports) > 1 else {}
        print(json.dumps(next(iter(reports.values())) | comparison))
    else:
        from rich.console import Console

        from amr_cli.evaluation.tables import tables

        console = Console(
            width=max(Console().width, 36 + sum(max(len(name), 23) + 2 for name in reports))
        )
        for table in tables(reports):
            console.print(table, "")
    if plot:
        from amr_cli.evaluation.figure import plot_by_count

        plot_by_count(reports, plot)
