"""Which cached frames still hold, of those whose time was a count of samples."""

from pathlib import Path

from amr_cli.features.recording import Recording

MAGIC = b"RIFF", b"RF64", b"fLaC"
PLAIN_SUBTYPES = "PCM", "FLOAT", "DOUBLE", "ULAW", "ALAW"
SAME_LENGTH_SECONDS = 1e-3


def channels_if_plain(path: Path, cached: Recording) -> int | None:
    """The file's number of channels, if counting its samples cannot have gone wrong."""
    import soundfile

    try:
        with path.open("rb") as file:
            if file.read(4) not in MAGIC:
                return None
            file.seek(0)
            header = soundfile.info(file)
    except (OSError, soundfile.SoundFileError):
        return None
    if header.format == "FLAC":
        # Damage drops samples without a word, but the header knows how many there should be.
        plain = abs(cached.timeline.end - header.duration) < SAME_LENGTH_SECONDS
    else:
        plain = header.subtype.startswith(PLAIN_SUBTYPES)
    return int(header.channels) if plain else None
