"""One cut, from the moments to the finished file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from amr_cli.audio.media import Media
from amr_cli.editing.containers import container_for
from amr_cli.editing.plan import SILENCING, Action, Edges, Target, chosen, pieces
from amr_cli.editing.writing import write_recording, write_timeline
from amr_cli.output.formats import TIMELINES, format_for
from amr_cli.support.errors import AmrError
from amr_cli.support.timeline import Span


@dataclass(frozen=True)
class Cutting:
    action: Action
    edges: Edges
    output: Path | None
    """None if the spans are only to be listed."""
    phrases: frozenset[str]
    """The spoken words that were asked for, whether they were found or not."""

    def spans(self, moments: Mapping[Media, Sequence[Target]]) -> dict[Media, list[Span]]:
        return {m: chosen(m, own, self.edges, self._in_frames(m)) for m, own in moments.items()}

    def write(self, spans: Mapping[Media, Sequence[Span]]) -> None:
        assert self.output is not None
        kept = [
            piece
            for media, own in spans.items()
            for piece in pieces(media, own, self.action, self._in_frames(media))
        ]
        if not kept:
            path = next(iter(spans)).path
            raise AmrError(f"{path}: the moments cover all of it, so nothing would be left")
        if (form := format_for(self.output)) in TIMELINES:
            write_timeline(kept, self.output, form)
        else:
            hidden = () if self.action == "keep" else self.phrases
            write_recording(kept, self.output, self.action, hidden)

    def _in_frames(self, media: Media) -> bool:
        if self.output and format_for(self.output) in TIMELINES:
            return True
        shows = self.output is None or container_for(self.output).picture_codecs
        return bool(media.size and shows and self.action not in SILENCING)
