"""Labelled clips, from a CSV or from a folder with a subfolder for each sound."""

import logging
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from amr_cli.audio.discovery import audio_files
from amr_cli.audio.reading import read_mono
from amr_cli.support.errors import AmrError
from amr_cli.support.files import checksum, shuffle_key
from amr_cli.support.tables import Row, find_table, tidy

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Clip:
    path: Path
    label: str
    group: str
    """Clips of one original recording or speaker, which must stay on one side of a split."""
    background: bool = False


def read_clips(source: Path) -> list[Clip]:
    clips = _from_folder(source) if source.is_dir() else _from_table(source)
    if not clips:
        raise AmrError(f"{source}: lists no clips")
    return clips


def _from_folder(folder: Path) -> list[Clip]:
    clips = []
    for path in audio_files(folder):
        inside = path.relative_to(folder)
        if len(inside.parts) == 1:
            raise AmrError(f"{path}: has no label; move it to a subfolder named after its sound")
        clips.append(Clip(path, tidy(inside.parts[0].replace("_", " ")), inside.as_posix()))
    filled = {clip.path.relative_to(folder).parts[0] for clip in clips}
    for empty in sorted(folder.iterdir()) if clips else ():
        if empty.is_dir() and empty.name not in filled and not empty.name.startswith("."):
            log.warning('leaving out the sound "%s": its folder holds no audio files', empty.name)
    return clips


def _from_table(path: Path) -> list[Clip]:
    rows = find_table(path, ["path", "label"])
    if rows is None:
        raise AmrError(f"{path}: found no header row with the columns path and label")
    return [_from_row(row, path.parent) for row in rows]


def _from_row(row: Row, folder: Path) -> Clip:
    name = row.text("path").replace("\\", "/")
    if not (folder / name).is_file():
        raise AmrError(f"{row.place}: no such file: {folder / name}")
    role = row.get("role").casefold() or "event"
    if role not in ("event", "background"):
        raise AmrError(f"{row.place}: the role is {role!r}; write event or background")
    label = tidy(row.get("detail") or row.text("label"))
    return Clip(folder / name, label, tidy(row.get("group") or name), role == "background")


def hold_out(clips: Sequence[Clip], share: float) -> tuple[list[Clip], list[Clip]]:
    """Training and validation clips with no group in common. Every label stays in training."""
    groups: dict[tuple[str, bool], set[str]] = defaultdict(set)
    for clip in clips:
        groups[clip.label, clip.background].add(clip.group)
    held: set[str] = set()
    kept: set[str] = set()
    for names in groups.values():
        shuffled = sorted(names, key=shuffle_key)
        held.update(shuffled[: max(round(share * len(names)), len(names) >= 3)])
        kept.add(shuffled[-1])
    held -= kept
    return [c for c in clips if c.group not in held], [c for c in clips if c.group in held]


def report_faults(clips: Sequence[Clip], share: float, heard: Collection[str]) -> None:
    """Warn of sounds that are never `heard` in the mixtures, and of copies across the split."""
    training, validation = hold_out(clips, share)
    for label in sorted({clip.label for clip in clips}.difference(heard)):
        own = (clip.path for clip in training if clip.label == label)
        silent = not any(read_mono(path, 8000).any() for path in own)
        cause = (
            "its clips are silent"
            if silent
            else "its clips are too short, or mixtures.hours too few"
        )
        log.warning('leaving out the sound "%s": %s', label, cause)
    sizes = {clip.path.stat().st_size for clip in validation}
    trained = {checksum(clip.path): clip for clip in training if clip.path.stat().st_size in sizes}
    copies = [
        (trained[key], clip) for clip in validation if (key := checksum(clip.path)) in trained
    ]
    if copies:
        log.warning(
            "%d held-out clips are copies of training clips, which flatters validation: %s is %s; "
            "remove one, or give both one group",
            *(len(copies), copies[0][1].path, copies[0][0].path),
        )
