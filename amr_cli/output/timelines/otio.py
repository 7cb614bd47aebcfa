"""OpenTimelineIO's own format."""

import opentimelineio as otio
from opentimelineio.opentime import RationalTime, TimeRange

from amr_cli.output.timelines.edit import Edit, file_name, file_url


def write(edit: Edit) -> str:
    first, rate = edit.first, float(edit.first.rate.per_second)

    def span(start: int, length: int) -> TimeRange:
        return TimeRange(RationalTime(start, rate), RationalTime(length, rate))

    timeline = otio.schema.Timeline(
        edit.name, global_start_time=RationalTime(first.first_frame, rate)
    )
    for kind in ["Video"] * bool(first.size) + ["Audio"]:
        timeline.tracks.append(track := otio.schema.Track(kind, kind=kind))
        for media, start, end, muted in edit.clips:
            file = otio.schema.ExternalReference(
                file_url(media), span(media.first_frame, media.frames)
            )
            clip = otio.schema.Clip(
                file_name(media), file, span(media.first_frame + start, end - start)
            )
            clip.enabled = not (muted and kind == "Audio")
            track.append(clip)
    for name, note, start, length in edit.markers:
        timeline.tracks.markers.append(otio.schema.Marker(name, span(start, length), comment=note))
    return f"{otio.adapters.write_to_string(timeline, 'otio_json')}\n"
