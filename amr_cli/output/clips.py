"""Each moment as an audio file."""

import io
import re
from pathlib import Path

import numpy as np
import soundfile

from amr_cli.audio.excerpts import excerpts
from amr_cli.search.results import Results
from amr_cli.support.files import atomic, require_absent

LONGEST_NAME_PART = 60  # In bytes, which is what file systems limit.


def write_clips(results: Results, folder: Path, pad: float, overwrite: bool) -> None:
    # Numbered over all queries, so that names differ even where their words do not.
    targets = {
        moment: folder
        / (
            f"{number:03}_{_slug(moment.query)}_{_slug(Path(moment.file).stem)}"
            f"_{moment.start:.1f}-{moment.end:.1f}.wav"
        )
        for number, moment in enumerate(results.moments, start=1)
    }
    if not overwrite:
        for target in targets.values():
            require_absent(target, "choose another folder, or add --overwrite")
    for file in results.files_with_hits():
        moments = [moment for moment in results.moments if moment.file == file.name]
        spans = [(moment.start - pad, moment.end + pad) for moment in moments]
        for index, samples, rate in excerpts(file.path, spans, results.track):
            subtype = "PCM_24" if np.abs(samples).max(initial=0) < 1 else "FLOAT"
            encoded = io.BytesIO()
            soundfile.write(encoded, samples, rate, subtype, format="WAV")
            with atomic(targets[moments[index]]) as scratch:
                scratch.write_bytes(encoded.getbuffer())


def _slug(text: str) -> str:
    words = re.sub(r"\W+", "-", text).encode()[:LONGEST_NAME_PART].decode(errors="ignore")
    return words.strip("-") or "audio"
