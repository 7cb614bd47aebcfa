"""Writing pieces as one file: a recording, or an editor's timeline."""

import heapq
import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import av
from av.container import InputContainer, OutputContainer
from av.stream import Disposition

from amr_cli.audio.media import Media, opened, picture_of
from amr_cli.audio.wav_header import append_chunks, other_chunks
from amr_cli.editing.containers import Container, Packets, container_for
from amr_cli.editing.losses import name_losses
from amr_cli.editing.picture import copied_picture, encoded_picture
from amr_cli.editing.plan import SILENCING, Action, Piece
from amr_cli.editing.sound import SoundTrack
from amr_cli.editing.subtitles import subtitle_track
from amr_cli.editing.tags import Carrier, tags_of
from amr_cli.output.formats import Format, render_timeline
from amr_cli.output.timelines.edit import Clip, Edit
from amr_cli.support.errors import AmrError
from amr_cli.support.files import atomic, write_text
from amr_cli.support.progress import progress

log = logging.getLogger(__name__)

MUXER_OPTIONS = {"wav": {"rf64": "auto", "fflags": "+bitexact"}, "mp4": {"movflags": "+faststart"}}
HOLD_COVERS = "mp3", "mp4", "flac"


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


def write_recording(
    pieces: Sequence[Piece], path: Path, action: Action, phrases: Collection[str] = ()
) -> None:
    """The `phrases` are also taken out of all the text that goes with it."""
    container, sources = container_for(path), list(dict.fromkeys(p.media for p in pieces))
    carrier = Carrier(phrases, same_timing=action in SILENCING)
    # FFmpeg knows few of a WAV's chunks, so they are copied as they are.
    chunks = other_chunks(sources[0].path) * (carrier.same_timing and container.muxer == "wav")
    has_picture = bool(container.picture_codecs) and _all_have_a_picture(sources)
    # PyAV ignores an error in writing what is still buffered when the file is closed.
    options = {"flush_packets": "1", **MUXER_OPTIONS.get(container.muxer, {})}
    with atomic(path) as scratch:
        scratch.touch()  # FFmpeg's error for a folder that cannot be written names no file.
        with (
            ExitStack() as inputs,
            av.open(f"file:{scratch}", "w", container.muxer, container_options=options) as out,
        ):
            # Each stream is read at its own pace, so each opens the file for itself.
            files = iter(lambda: inputs.enter_context(opened(sources[0].path)), None)
            streams = (
                [_picture(out, container, next(files), pieces, carrier)] if has_picture else []
            )
            for numbers in _sound_tracks(sources, container):
                track = SoundTrack(out, path, numbers, carrier)
                streams.append(track.packets(pieces, bleep=action == "bleep"))
            if len(sources) == 1 and not chunks:
                streams += _extras(out, container, files, pieces, carrier)
            _mux(out, streams, f"writing {path.name}", sum(piece.seconds for piece in pieces))
        if chunks:
            append_chunks(scratch, _carried(chunks, carrier))
    if carrier.redacted:
        log.info("took the words out of %s too", ", ".join(carrier.redacted))
    for source in sources:
        name_losses(source.path, path, has_picture)


def _picture(
    output: OutputContainer,
    container: Container,
    file: InputContainer,
    pieces: Sequence[Piece],
    carrier: Carrier,
) -> Packets:
    if carrier.same_timing and (picture := picture_of(file)):
        return copied_picture(output, file, picture, carrier)
    return encoded_picture(output, container, pieces, carrier)


def _extras(
    output: OutputContainer,
    container: Container,
    files: Iterator[InputContainer],
    pieces: Sequence[Piece],
    carrier: Carrier,
) -> Iterator[Packets]:
    """Tags, chapters, subtitles, covers and attachments."""
    file = next(files)
    output.metadata.update(carrier.tags(tags_of(file)))
    output.set_chapters(carrier.chapters(file, pieces))
    for number in range(len(file.streams.subtitles)):
        own = next(files)
        yield subtitle_track(output, container, own, own.streams.subtitles[number], pieces, carrier)
    for index in (s.index for s in file.streams.video if Disposition.attached_pic in s.disposition):
        own = next(files)
        cover = next(stream for stream in own.streams.video if stream.index == index)
        if container.muxer == "matroska":
            carrier.attach(output, cover.metadata, bytes(next(own.demux(cover))))
        elif container.muxer in HOLD_COVERS:
            yield copied_picture(output, own, cover, carrier)
    for attachment in file.streams.attachments if container.muxer == "matroska" else ():
        carrier.attach(output, attachment.metadata, attachment.data)


def _carried(chunks: list[tuple[bytes, bytes]], carrier: Carrier) -> Iterator[tuple[bytes, bytes]]:
    for name, data in chunks:
        # ID3's text may be UTF-16, in which no phrase would be found.
        if not (carrier.phrases and name.lower() == b"id3 "):
            yield name, carrier.data(data, f"the {name.decode().strip()} chunk")


def _mux(output: OutputContainer, streams: list[Packets], title: str, length: float) -> None:
    reached = 0.0
    with progress(title, length) as advance:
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
        return [dict(zip(sources, numbers, strict=True)) for numbers in by_track]
    return [{media: media.main_track for media in sources}]
