"""Labelled recordings as queries. Whatever is not labelled in one is taken to be absent."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from amr_cli.audio.reading import exact_duration
from amr_cli.datasets.annotations import Annotation
from amr_cli.datasets.label_files import Label, read_label_folder
from amr_cli.support.errors import AmrError
from amr_cli.support.files import shuffle_key
from amr_cli.support.timeline import merge

PIECE_SECONDS = 60
EMPTY_PIECES_PER_LABELLED = 3
MOST_ABSENT = 3
ENOUGH_RECORDINGS = 3


def annotate_folder(folder: Path) -> list[Annotation]:
    """Long recordings are asked about piece by piece, so that even one can be split."""
    labels = read_label_folder(folder)
    sounds = sorted({label.sound for found in labels.values() for label in found})
    by_recording = sum(map(bool, labels.values())) >= ENOUGH_RECORDINGS
    pieces = [
        piece
        for path, found in labels.items()
        for piece in _pieces(path, path.relative_to(folder).as_posix(), found, sounds, by_recording)
    ]
    labelled = [piece for piece in pieces if any(item.spans for item in piece)]
    empty = [piece for piece in pieces if not any(item.spans for item in piece)]
    empty.sort(key=lambda piece: shuffle_key(*(item.key for item in piece)))
    kept = empty[: EMPTY_PIECES_PER_LABELLED * len(labelled)]
    return [item for piece in labelled + kept for item in piece]


def _pieces(
    path: Path, vid: str, labels: Sequence[Label], sounds: Sequence[str], by_recording: bool
) -> Iterator[list[Annotation]]:
    duration = exact_duration(path)
    for label in labels:
        if label.start >= duration:
            raise AmrError(
                f"{label.place}: the label starts at {label.start:g} s, but {path.name} "
                f"lasts {duration:.1f} s; are its times in seconds?"
            )
    count = max(round(duration / PIECE_SECONDS), 1)
    cuts = [round(duration * number / count) for number in range(count)]
    for start, end in pairwise([*cuts, duration]):
        spans = {
            sound: merge(
                (max(label.start, start), min(label.end, end))
                for label in labels
                if label.sound == sound and label.start < end and label.end > start
            )
            for sound in sounds
        }
        absent = sorted(
            (s for s in sounds if not spans[s]), key=lambda s: shuffle_key(s, vid, start)
        )
        yield [
            Annotation(
                qid=f"{vid}@{start}:{sound}",
                query=sound,
                vid=vid,
                start=start,
                duration=end - start,
                spans=tuple(spans[sound]),
                sounds=(sound,),
                group=vid if by_recording else f"{vid}@{start}",
            )
            for sound in [*filter(spans.get, sounds), *absent[:MOST_ABSENT]]
        ]
