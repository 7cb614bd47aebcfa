"""The manifests of models and exports."""

from typing import Any

Table = dict[str, Any]

REVISIONS_IN_FORMAT_1 = {
    "openai/whisper-base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}
WHISPER_SETTINGS = "layers", "pooling", "halved", "spectrum"


def upgrade_manifest(manifest: Table) -> None:
    if manifest["format_version"] < 2:
        supply(manifest["network"], sentences=False, gains=False)
        if manifest.get("export"):
            manifest["export"]["has_steps"] = False
    for pair in ("encoders", "feature_encoders"):
        if manifest.get(pair):
            upgrade_encoders(manifest[pair])
    manifest["format_version"] = 3


def upgrade_encoders(pair: Table) -> None:
    """Before format 3, every kind of encoder had the settings of all kinds."""
    audio, text = pair["audio"], pair["text"]
    for spec in (audio, text):
        supply(spec, revision=REVISIONS_IN_FORMAT_1.get(spec["source"]))
    supply(audio, halved=False, spectrum=False)
    if audio["kind"] != "whisper":
        pair["audio"] = {key: audio[key] for key in audio if key not in WHISPER_SETTINGS}
    if text["kind"] != "msclap":
        text.pop("padded_to", None)


def supply(table: Table, **values: object) -> None:
    table.update(values | table)
