"""The manifests of models and exports, and the plans of training runs."""

from typing import Any

Table = dict[str, Any]

REVISIONS_IN_FORMAT_1 = {
    "openai/whisper-base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}
WHISPER_SETTINGS = "layers", "pooling", "halved", "spectrum"


def upgrade_manifest(manifest: Table) -> None:
    if manifest["format_version"] < 2:
        _supply(manifest["network"], sentences=False, gains=False)
        if manifest.get("export"):
            manifest["export"]["has_steps"] = False
    for pair in ("encoders", "feature_encoders"):
        if manifest.get(pair):
            _upgrade_encoders(manifest[pair])
    manifest["format_version"] = 3


def upgrade_run(plan: Table) -> None:
    recipe = plan["recipe"]
    if plan["format_version"] < 2:
        _supply(plan, recipe_name=None)
        _supply(recipe["network"], sentences=False, gains=False)
        _supply(recipe["mixtures"], scenes=0.0, hum=None)
        _supply(recipe["loss"], vector_noise=0.0)
        _supply(recipe["schedule"], silence=0.85)
        # Without a lexicon it had no effect.
        recipe["network"]["clauses"] &= recipe["network"]["lexicon"]
    _supply(recipe["network"], surroundings=False)
    _supply(recipe["mixtures"], overlaid=0.0)
    _supply(recipe.setdefault("teacher", {}), soundfont=None, blended=0.0)
    _upgrade_encoders(recipe["encoders"])
    # These were digests of a `repr`, which cannot be computed again.
    plan.pop("data")
    plan.pop("teacher", None)
    plan["format_version"] = 3


def _upgrade_encoders(pair: Table) -> None:
    """Before format 3, every kind of encoder had the settings of all kinds."""
    audio, text = pair["audio"], pair["text"]
    for spec in (audio, text):
        _supply(spec, revision=REVISIONS_IN_FORMAT_1.get(spec["source"]))
    _supply(audio, halved=False, spectrum=False)
    if audio["kind"] != "whisper":
        pair["audio"] = {key: audio[key] for key in audio if key not in WHISPER_SETTINGS}
    if text["kind"] != "msclap":
        text.pop("padded_to", None)


def _supply(table: Table, **values: object) -> None:
    table.update(values | table)
