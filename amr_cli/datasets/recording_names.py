"""Which recording a label file means, when its paths are those of another computer."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path, PurePath, PureWindowsPath

from amr_cli.audio.discovery import EXTENSIONS
from amr_cli.support.errors import AmrError


class Recordings:
    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = paths
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for path in paths:
            for name in (path.name, path.stem):
                self._by_name[name.casefold()].append(path)
        self._known_as: dict[tuple[Path, Path], PurePath] = {}

    def named(self, name: str, table: Path, place: str) -> Path:
        """Of several with its last name, the one in the likest folders, or else beside `table`."""
        stated = PureWindowsPath(name)
        likeness = {
            path: (_shared_folders(stated, path.absolute()), path.parent == table.parent)
            for path in self._by_name[stated.name.casefold()]
        }
        best = max(likeness.values(), default=None)
        found = [path for path in likeness if likeness[path] == best]
        if len(found) != 1:
            raise AmrError(f"{place}: {len(found) or 'no'} recordings are named {name!r}")
        earlier = self._known_as.setdefault((table, found[0]), stated)
        if _shared_folders(stated, earlier) < min(len(stated.parts), len(earlier.parts)) - 1:
            raise AmrError(
                f"{place}: {name!r} and {earlier.as_posix()!r} would both be {found[0]}; "
                "keep each recording in a folder of the name that the table gives"
            )
        return found[0]

    def could_be(self, name: str) -> bool:
        """Whether it is the name of a recording, here or not."""
        stated = PureWindowsPath(name.casefold())
        return stated.suffix in EXTENSIONS or bool(self._by_name.get(stated.name))

    def beside(self, table: Path) -> Path | None:
        """`a.b.wav` for `a.b.txt`, `a.b.wav.txt` or `a.b.Table.1.selections.txt`."""
        name = table.stem
        while not any(path.parent == table.parent for path in self._by_name[name.casefold()]):
            if not (name := name.rpartition(".")[0]):
                return None
        return self.named(name, table, str(table))


def _shared_folders(one: PurePath, other: PurePath) -> int:
    """How many folders two paths have in common, going up from their files."""
    pairs = zip(reversed(one.parent.parts), reversed(other.parent.parts), strict=False)
    return len(list(takewhile(lambda pair: pair[0].casefold() == pair[1].casefold(), pairs)))
