"""Finding the recordings in a folder, and saying what was passed over."""

import logging
import os
import stat
import zlib
from collections import Counter, deque
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from amr_cli.audio.clip_tags import is_clip
from amr_cli.support.errors import AmrError, counted

log = logging.getLogger(__name__)

EXTENSIONS = frozenset(
    f".{extension}"
    for extension in """
    3g2 3ga 3gp 3gpp aac ac3 adts aif aifc aiff amr ape asf au avi awb bwf caf dff dsf dss dts dv
    eac3 ec3 f4a f4v flac flv gsm m2t m2ts m4a m4b m4r m4v mka mkv mlp mov mp1 mp2 mp3 mp4 mpa mpc
    mpeg mpg mpga mts mxf oga ogg ogv oma opus qt qta ra rf64 rm rmvb shn snd sph spx tak thd ts tta
    vob voc w64 wav wave weba webm wma wmv wtv wv
    """.split()  # noqa: SIM905
)
MOST_KINDS = 8


@dataclass
class Listing:
    files: list[Path] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """What may hold a recording but cannot be read, a line each."""
    passed_over: Counter[str] = field(default_factory=Counter)
    """By extension, or by what it is."""
    walked: set[Path] = field(default_factory=set)
    """Those of `files` that were found in a folder, and not named."""

    def drop_clips(self, named_too: bool, beside_recordings: bool = False) -> None:
        """amr's own clips repeat their recordings, so they are searched only by themselves."""
        if len(self.files) + beside_recordings < 2:
            return
        clips = {
            path for path in self.files if (named_too or path in self.walked) and is_clip(path)
        }
        if clips and (beside_recordings or not all(map(is_clip, self.files))):
            self.files = [path for path in self.files if path not in clips]
            skipped = counted(len(clips), "clip")
            log.info("skipped %s that amr cut; to search clips, give only clips", skipped)

    def share(self, number: int, shares: int) -> list[Path]:
        """By a hash of the path, so that jobs agree even if files arrive between their starts."""
        hashes = {path: zlib.crc32(os.fsencode(os.path.realpath(path))) for path in self.files}
        return [path for path in self.files if hashes[path] % shares == number - 1]

    def close(self, failed: Iterable[str] = ()) -> None:
        """Say how much was passed over. `failed` names the files that gave no audio."""
        kinds = self.passed_over + Counter(_kind(Path(name)) for name in failed)
        counts = [f"{count} {kind}" for kind, count in kinds.most_common(MOST_KINDS)]
        if len(kinds) > MOST_KINDS:
            counts.append(f"{sum(count for _, count in kinds.most_common()[MOST_KINDS:])} others")
        if kinds:
            log.info("passed over %d: %s", kinds.total(), ", ".join(counts))


def survey(paths: Iterable[Path]) -> Listing:
    """Files as they are, and folders as their recordings, each once. Faults are logged."""
    listing = Listing()
    files: dict[str, Path] = {}
    named = set()
    for path in paths:
        named.add(path)
        found = _Walk(path, EXTENSIONS).listing if os.path.isdir(path) else Listing([path])
        if not found.files and not found.faults:
            others = ", ".join(kind for kind, _ in found.passed_over.most_common(MOST_KINDS))
            found.faults.append(
                f"{path}: no audio files in this folder" + f", only {others}" * bool(others)
            )
        listing.faults += found.faults
        listing.passed_over += found.passed_over
        for file in found.files:
            files.setdefault(os.path.realpath(file), file)
    listing.files = list(files.values())
    listing.walked = set(listing.files) - named
    last = listing.faults.pop() if listing.faults and not files else None
    for fault in listing.faults:
        log.error("%s", fault)
    if last:
        raise AmrError(last)
    return listing


def expand(paths: Iterable[Path]) -> list[Path]:
    return survey(paths).files


def audio_files(folder: Path) -> list[Path]:
    return files_under(folder, EXTENSIONS)


def files_under(folder: Path, extensions: Collection[str]) -> list[Path]:
    """All of them or an error, for work that must not go ahead on a part."""
    listing = _Walk(folder, extensions).listing
    if listing.faults:
        raise AmrError(listing.faults[0])
    return listing.files


class _Walk:
    """In name order, at any depth, through links and in any letter case. Not what is hidden."""

    def __init__(self, root: Path, extensions: Collection[str]) -> None:
        self.listing = Listing()
        self._root, self._extensions = root, extensions
        self._folders = deque([root])
        seen: set[str] = set()
        while self._folders:
            folder = self._folders.popleft()
            if (real := os.path.realpath(folder)) in seen:
                continue
            seen.add(real)
            try:
                entries = sorted(folder.iterdir())
            except OSError as error:
                self._fail(folder, error, "unreadable folder")
            else:
                for path in entries:
                    self._take(path)
        self.listing.files.sort()

    def _take(self, path: Path) -> None:
        wanted = path.suffix.lower() in self._extensions
        if path.name.startswith("."):
            # macOS leaves a ._NAME beside each file on a card, which holds no sound.
            if os.path.isdir(path) or (wanted and not path.name.startswith("._")):
                self.listing.passed_over["hidden"] += 1
            return
        try:
            mode = path.stat().st_mode
        except OSError as error:
            if wanted or not os.path.islink(path):
                self._fail(path, error, _kind(path))
            else:
                self._pass_over(path, f"its link is broken ({error.strerror})", "broken link")
            return
        if stat.S_ISDIR(mode):
            self._enter(path)
        elif not wanted:
            self.listing.passed_over[_kind(path)] += 1
        elif stat.S_ISREG(mode):
            self.listing.files.append(path)
        else:
            self._pass_over(path, "it is a pipe or a device; name it to have it read", _kind(path))

    def _enter(self, folder: Path) -> None:
        if not folder.is_symlink():
            self._folders.appendleft(folder)
        elif any(
            inside.resolve().is_relative_to(folder.resolve())
            for inside in (folder.parent, self._root)
        ):
            self._pass_over(folder, "it links to a folder that holds it", "link loop")
        else:
            # Last, so that a folder which is also reached without a link keeps its own name.
            self._folders.append(folder)

    def _pass_over(self, path: Path, reason: str, kind: str) -> None:
        log.warning("passing over %s: %s", path, reason)
        self.listing.passed_over[kind] += 1

    def _fail(self, path: Path, error: OSError, kind: str) -> None:
        self.listing.faults.append(f"{path}: {error.strerror}")
        self.listing.passed_over[kind] += 1


def _kind(path: Path) -> str:
    return path.suffix.lower() or "with no extension"
