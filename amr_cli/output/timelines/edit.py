"""A timeline, as every format's writer is given it. Times are counts of frames."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple, Self

from amr_cli.audio.media import Media
from amr_cli.search.moment import Moment
from amr_cli.search.results import one_line

SIZE_WITHOUT_PICTURE = 1920, 1080


class Clip(NamedTuple):
    media: Media
    start: int
    """From the start of the file."""
    end: int
    muted: bool = False

    @property
    def length(self) -> int:
        return self.end - self.start


class Marker(NamedTuple):
    name: str
    note: str
    start: int
    """From the start of the timeline."""
    length: int


class Edit(NamedTuple):
    clips: Sequence[Clip]
    """End to end, all at one frame rate."""
    markers: Sequence[Marker] = ()

    @classmethod
    def marked(cls, media: Media, moments: Iterable[Moment]) -> Self:
        """The whole file, with a marker on each moment."""
        markers = []
        for moment in moments:
            start = min(media.rate.frames(moment.start), media.frames - 1)
            length = max(min(media.rate.frames(moment.end), media.frames) - start, 1)
            note = f"confidence {moment.confidence:.0%}" + f": {moment.text}" * bool(moment.text)
            markers.append(Marker(one_line(moment.query), one_line(note), start, length))
        return cls([Clip(media, 0, media.frames)], markers)

    @property
    def first(self) -> Media:
        """The timeline takes its name, its frame rate and its start timecode from this."""
        return self.clips[0].media

    @property
    def name(self) -> str:
        return one_line(self.first.path.stem)

    @property
    def length(self) -> int:
        return sum(clip.length for clip in self.clips)

    @property
    def sources(self) -> list[Media]:
        return list(dict.fromkeys(clip.media for clip in self.clips))

    def placed(self) -> Iterator[tuple[int, Clip]]:
        """Each clip, after where it starts on the timeline."""
        starts = accumulate((clip.length for clip in self.clips), initial=0)
        return zip(starts, self.clips, strict=False)


def file_name(media: Media) -> str:
    return one_line(media.path.name)


def file_url(media: Media) -> str:
    return media.path.resolve().as_uri()
