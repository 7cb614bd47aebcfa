"""A review's moments as a file to download: a list of them, or the recording without them."""

import io
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import NamedTuple
from zipfile import ZIP_DEFLATED, ZipFile

from amr_cli.audio.media import probe
from amr_cli.editing.containers import CONTAINERS
from amr_cli.editing.cutting import Cutting
from amr_cli.editing.plan import Action, Edges, Target
from amr_cli.output.formats import FOR_ONE_FILE, FileFormat, render
from amr_cli.query.spoken import quoted_phrases
from amr_cli.search.marks import Mark
from amr_cli.search.results import Results, one_line
from amr_cli.support.tables import BYTE_ORDER_MARK

SUFFIXES = {"audacity": "txt", "raven": "selections.txt", "reaper": "regions.csv"}


class Download(NamedTuple):
    name: str
    contents: bytes


def download(results: Results, form: FileFormat, several_recordings: bool) -> Download:
    """A format that cannot name its recording gets one file for each, in a zip."""
    suffix = SUFFIXES.get(form, form)
    if not (several_recordings and form in FOR_ONE_FILE):
        return Download(f"moments.{suffix}", _encoded(results, form))
    paths = {name: _inside_zip(results.short_name(name)) for name in results.files}
    stems = [str(path.with_suffix("")).casefold() for path in paths.values()]
    archive = io.BytesIO()
    with ZipFile(archive, "w", ZIP_DEFLATED) as files:
        for (name, path), stem in zip(paths.items(), stems, strict=True):
            # Players look for subtitles under the recording's own name, less its extension.
            unique = path.with_suffix("") if stems.count(stem) == 1 else path
            own = replace(results, moments=[m for m in results.moments if m.file == name])
            files.writestr(f"{unique.as_posix()}.{suffix}", _encoded(own, form))
    return Download("moments.zip", archive.getvalue())


def write_cleaned(
    recording: Path, track: int | None, marks: Sequence[Mark], action: Action, folder: Path
) -> Path:
    """As `amr cut --from` writes it, in the recording's own format if amr can write that."""
    media = probe(recording, track)
    suffix = recording.suffix.lower()
    suffix = suffix if suffix in CONTAINERS else ".mkv" if media.size else ".wav"
    phrases = frozenset(words for mark in marks for words in quoted_phrases(mark.query))
    cutting = Cutting(action, Edges(), path := folder / f"cleaned{suffix}", phrases)
    cutting.write(cutting.spans({media: [Target(mark.span, mark.query) for mark in marks]}))
    return path


def _encoded(results: Results, form: FileFormat) -> bytes:
    text = BYTE_ORDER_MARK * (form == "csv") + render(results, form)
    return text.encode(errors="backslashreplace")


def _inside_zip(path: PurePath) -> PurePath:
    """A name that no unzipper on any system takes for a place outside its folder."""
    parts = path.parts[bool(path.anchor) :]
    return PurePath(*(one_line(part).replace("\\", "_").replace(":", "_") for part in parts))
