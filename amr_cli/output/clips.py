"""Each moment as an audio file."""

import io
import re
from collections import Counter
from datetime import datetime
from pathlib import Path

import numpy as np
import soundfile

from amr_cli.audio.clip_tags import tagged
from amr_cli.audio.excerpts import excerpts
from amr_cli.audio.pipes import STDIN
from amr_cli.search.moment import Moment
from amr_cli.search.results import Results
from amr_cli.support.arrays import Floats
from amr_cli.support.errors import AmrError
from amr_cli.support.files import atomic, identity, require_absent

LONGEST_NAME_PART = 60  # In bytes, which is what file systems limit.


def write_clips(results: Results, folder: Path, pad: float, overwrite: bool) -> None:
    names = _file_slugs(results)
    # Numbered over all queries, so that names differ even where their words do not.
    numbered = enumerate(results.moments, start=1)
    targets = {m: folder / clip_name(number, m, names[m.file]) for number, m in numbered}
    searched = {identity(0 if name == str(STDIN) else Path(name)) for name in results.files}
    for target in targets.values():
        if not overwrite:
            require_absent(target, "choose another folder, or add --overwrite")
        if identity(target) in searched:
            raise AmrError(f"{target}: is one of the searched recordings; choose another folder")
    for file, source in results.with_audio(results.files_with_hits()):
        moments = [moment for moment in results.moments if moment.file == file.name]
        spans = [(max(moment.start - pad, 0), moment.end + pad) for moment in moments]
        for index, samples, rate in excerpts(source, spans, results.track):
            write_clip(targets[moments[index]], samples, rate, file.time_at(spans[index][0]))


def clip_name(number: int, moment: Moment, source: str) -> str:
    return f"{number:03}_{slug(moment.query)}_{source}_{moment.start:.1f}-{moment.end:.1f}.wav"


def write_clip(path: Path, samples: Floats, rate: int, began: datetime | None = None) -> None:
    subtype, encoded = "PCM_24" if np.abs(samples).max(initial=0) < 1 else "FLOAT", io.BytesIO()
    soundfile.write(encoded, samples, rate, subtype, format="WAV")
    with atomic(path) as scratch:
        scratch.write_bytes(tagged(encoded.getvalue(), began))


def _file_slugs(results: Results) -> dict[str, str]:
    """Each recording's part of a name. It keeps its extension only to differ from another."""
    short = {name: results.short_name(name) for name in results.files}
    stems = Counter(path.parent / path.stem for path in short.values())
    slugs = {}
    for name, path in short.items():
        last = path.stem if stems[path.parent / path.stem] == 1 else path.name
        slugs[name] = (
            slug(last) if len(path.parts) == 1 else f"{slug(str(path.parent))}-{slug(last)}"
        )
    return slugs


def slug(text: str) -> str:
    words = re.sub(r"\W+", "-", text).encode()[:LONGEST_NAME_PART].decode(errors="ignore")
    return words.strip("-") or "audio"
