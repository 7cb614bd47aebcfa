"""Writing pieces as one file: a recording, or an editor's timeline."""

import heapq
import logging
from collections.abc import Sequence
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

import av
from av.container import InputContainer
from av.stream import Disposition

from amr_cli.audio.media import Media, opened, picture_of
from amr_cli.editing.containers import Container, container_for
from amr_cli.editing.picture import copied_picture, encoded_picture
from amr_cli.editing.plan import Piece
from amr_cli.editing.sound import SoundTrack
from amr_cli.output.formats import Format, render_timeline
from amr_cli.output.timelines.edit import Clip, Edit
from amr_cli.support.errors import AmrError, counted
from amr_cli.support.files import atomic, write_text
from amr_cli.support.progress import progress

if TYPE_CHECKING:
    from av.container import Chapter

log = logging.getLogger(__name__)

MUXER_OPTIONS = {"wav": {"rf64": "auto"}, "mp4": {"movflags": "+faststart"}}
HOLD_COVERS = "mp3", "mp4", "flac"
OUTDATED_TAGS = frozenset({"encoder", "duration", "tlen", "itunsmpb", "time_reference", "timecode"})
"""They describe the length or the timing of the input."""


def write_timeline(pieces: Sequence[Piece], path: Path, form: Format) -> None:
    first = pieces[0].media
    for other in (piece.media for piece in pieces):
        if (other.rate, bool(other.size)) != (first.rate, bool(first.size)):
            raise AmrError(
                f"{other.path}: has another frame rate than {first.path}, or only one of them has "
                "a picture; make a timeline for each"
            )
    frames = first.rate.frames
    clips = [Clip(p.media, frames(p.start), frames(p.end), p.muted) for p in pieces]
    write_text(path, render_timeline(Edit(clips), form))


def write_recording(pieces: Sequence[Piece], path: Path, same_timing: bool) -> None:
    """With `same_timing`, the pieces are the whole of one file, so its picture can be copied."""
    container, sources = container_for(path), list(dict.fromkeys(p.media for p in pieces))
    # PyAV ignores an error in writing what is still buffered when the file is closed.
    options = {"flush_packets": "1", **MUXER_OPTIONS.get(container.muxer, {})}
    with atomic(path) as scratch, ExitStack() as stack:
        scratch.touch()  # FFmpeg's error for a folder that cannot be written names no file.
        output = av.open(f"file:{scratch}", "w", container.muxer, container_options=options)
        file = stack.enter_context(opened(sources[0].path))
        stack.enter_context(output)
        streams = []
        if container.picture_codec and _all_have_a_picture(sources):
            picture = picture_of(file)
            streams.append(
                copied_picture(output, file, picture)
                if same_timing and picture
                else encoded_picture(output, container.picture_codec, pieces)
            )
        for numbers in _sound_tracks(sources, container):
            streams.append(SoundTrack(output, container, numbers).packets(pieces))
        covers = [s for s in file.streams.video if Disposition.attached_pic in s.disposition]
        if covers and container.muxer in HOLD_COVERS:
            streams.append(copied_picture(output, file, covers[0]))
        if file.streams.subtitles:
            log.warning("%s: its subtitles are not kept", sources[0].path)
        if len(sources) == 1:
            outdated = () if same_timing else OUTDATED_TAGS
            output.metadata.update(
                {k: v for k, v in file.metadata.items() if k.lower() not in outdated}
            )
            output.set_chapters(_chapters(file, pieces))

        reached = 0.0
        with progress(f"writing {path.name}", sum(piece.seconds for piece in pieces)) as advance:
            for seconds, packets in heapq.merge(*streams, key=lambda item: item[0]):
                output.mux(packets)
                advance(max(seconds - reached, 0))
                reached = max(reached, seconds)


def _all_have_a_picture(sources: Sequence[Media]) -> bool:
    without = [media.path for media in sources if not media.size]
    if 0 < len(without) < len(sources):
        raise AmrError(f"{without[0]}: has no picture, but others have; write a sound file")
    return not without


def _sound_tracks(sources: Sequence[Media], container: Container) -> list[dict[Media, int]]:
    """For each track of the output, the number of the track that it takes from each file."""
    readable = {m: [n for n, track in enumerate(m.tracks, 1) if track.channels] for m in sources}
    if container.many_tracks and len(set(map(len, readable.values()))) == 1:
        by_track = zip(*readable.values(), strict=True)
        tracks = [dict(zip(sources, numbers, strict=True)) for numbers in by_track]
    else:
        tracks = [{media: media.main_track for media in sources}]
    for media in sources:
        if lost := len(media.tracks) - len(tracks):
            log.warning(
                "%s: the output has no place for %s", media.path, counted(lost, "sound track")
            )
    return tracks


def _chapters(file: InputContainer, pieces: Sequence[Piece]) -> list["Chapter"]:
    """At their new times. One that has been cut out is left out."""

    def moved(seconds: float) -> int:
        return round(1000 * sum(min(max(seconds - p.start, 0), p.seconds) for p in pieces))

    chapters: list[Chapter] = []
    for chapter in file.chapters():
        unit = float(chapter["time_base"] or 0)
        start, end = moved(chapter["start"] * unit), moved(chapter["end"] * unit)
        if start < end:
            chapters.append({**chapter, "start": start, "end": end, "time_base": Fraction(1, 1000)})
    return chapters
