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
    sound_tracks = max(len(media.tracks) for media in edit.sources)
    for number in range(not first.size, sound_tracks + 1):
        kind = "Audio" if number else "Video"
        name = f"{kind} {number}" if number > 1 else kind
        timeline.tracks.append(track := otio.schema.Track(name, kind=kind))
        for media, start, end, muted in edit.clips:
            if number > len(media.tracks):
                track.append(otio.schema.Gap(source_range=span(0, end - start)))
                continue
            file = otio.schema.ExternalReference(
                file_url(media), span(media.first_frame, media.frames)
            )
            clip = otio.schema.Clip(
                file_name(media), file, span(media.first_frame + start, end - start)
            )
            if number:  # OTIO has no field for which of a file's tracks a clip plays.
                clip.enabled, clip.metadata["amr"] = not muted, {"sound_track": number}
            track.append(clip)
    for name, note, start, length in edit.markers:
        timeline.tracks.markers.append(otio.schema.Marker(name, span(start, length), comment=note))
    return f"{otio.adapters.write_to_string(timeline, 'otio_json')}\n"
