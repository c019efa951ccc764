"""Finds files in the user's folders, ignoring case. Each folder is listed once a run."""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from aps5conv.api import MODULE_BYTES, Context, Identity, Wanted, read_identity

_LIKELY_MODULE = re.compile(r"\.(?:dll|exe|s?prx|sys|drv)(?![a-z])")
# Opening every file of a game would take minutes on Windows, so beyond this many only likely names are read.
_MOST_UNLIKELY_FILES = 2000


class _Listing(NamedTuple):
    files: dict[str, list[str]]
    """Paths by lower-case name."""
    folders: dict[str, list[str]]


class Folders:
    def __init__(self) -> None:
        self._listings: dict[str, _Listing] = {}
        self._trees: dict[str, dict[str, list[str]]] = {}
        self._elf_files: dict[tuple[Path, re.Pattern[str]], list[Path]] = {}
        self._by_identity: dict[tuple[Path, ...], dict[Identity | None, list[str]]] = {}

    def in_libs(self, wanted: Wanted, context: Context) -> Iterator[Path]:
        for folder in context.settings.libs:
            yield from self.below(folder, wanted.name)

    def elf_files_like(self, name: re.Pattern[str], context: Context) -> Iterator[Path]:
        """Those in --libs whose lower-case names have this in them. A game's data has such names too."""
        for folder in context.settings.libs:
            if (folder, name) not in self._elf_files:
                tree = self._tree(str(folder))
                named_so = [path for lower_case in filter(name.search, tree) for path in tree[lower_case]]
                self._elf_files[folder, name] = [Path(path) for path in named_so if _may_be_elf(path)]
            yield from self._elf_files[folder, name]

    def nearby(self, wanted: Wanted, context: Context) -> Iterator[Path]:
        for folder in self._nearby_folders(wanted):
            yield from self.inside(folder, wanted.name)
            # Without a timestamp, a twin that is left from another build could make the right file ambiguous.
            if isinstance(wanted.identity, Identity) and wanted.identity.is_strong:
                for twins in self.subfolders(folder, "unpatched"):
                    yield from self.inside(twins, wanted.name)
        if wanted.name.lower().endswith(".guest.prx"):  # These lie among the game's data.
            for folder in (*wanted.near, Path()):
                yield from self._guests(folder, wanted.name)

    def renamed(self, wanted: Wanted, context: Context) -> Iterator[Path]:
        if wanted.module_path:
            yield from self._named_after(wanted.module_path, wanted)
        if not (isinstance(wanted.identity, Identity) and wanted.identity.is_strong):
            return
        key = (*context.settings.libs, Path(), *wanted.near)
        if key not in self._by_identity:
            self._by_identity[key] = {}
            for path in context.track(self._worth_opening(wanted, context), "searching"):
                self._by_identity[key].setdefault(read_identity(Path(path)), []).append(path)
        yield from map(Path, self._by_identity[key].get(wanted.identity, ()))

    def inside(self, folder: Path, name: str) -> Iterator[Path]:
        return map(Path, self._list(str(folder)).files.get(name.lower(), ()))

    def below(self, folder: Path, name: str) -> Iterator[Path]:
        """In the folder itself, and only if that does not settle it, in those below, the shallowest first."""
        yield from self.inside(folder, name)
        yield from map(Path, self._tree(str(folder)).get(name.lower(), ()))

    def subfolders(self, folder: Path, relative: str) -> list[Path]:
        """The folders at a relative path, in any letter case."""
        found = [str(folder)]
        for name in relative.lower().split("/"):
            found = [child for parent in found for child in self._list(parent).folders.get(name, ())]
        return list(map(Path, found))

    def _named_after(self, module: Path, wanted: Wanted) -> Iterator[Path]:
        """Only right ones: `game.pdb` beside game.dll may be game.exe's, and a refused file would cost a warning."""
        suffix = ".pdb" if wanted.kind == "pdb" else ".debug"
        for name in (module.stem + suffix, module.name + suffix):
            if name.lower() != wanted.name.lower():  # That one has been read already.
                yield from (path for path in self.inside(module.parent, name) if passes_the_gate(wanted, path))

    def _guests(self, folder: Path, name: str) -> list[Path]:
        """Where app0 has the file, one in another place is what an older relinker left."""
        for places in (["app0"], ["sce_module", "sce_modules"]):
            games = [game for place in places for game in self.subfolders(folder, place)]
            if found := [path for game in games for path in self.below(game, name)]:
                return found
        return []

    def _worth_opening(self, wanted: Wanted, context: Context) -> list[str]:
        likely, unlikely = _split_by_name(self._tree(str(folder)) for folder in context.settings.libs)
        likely_nearby, _ = _split_by_name(self._list(str(folder)).files for folder in self._nearby_folders(wanted))
        if len(unlikely) > _MOST_UNLIKELY_FILES:
            return likely + likely_nearby
        return likely + likely_nearby + unlikely

    def _nearby_folders(self, wanted: Wanted) -> list[Path]:
        folders = [*wanted.near, Path()]
        return folders + [libs for folder in folders for libs in self.subfolders(folder, "libs")]

    def _list(self, folder: str) -> _Listing:
        if folder not in self._listings:
            listing = self._listings[folder] = _Listing({}, {})
            try:
                with os.scandir(folder) as entries:
                    for entry in sorted(entries, key=lambda entry: entry.name):
                        kind = listing.folders if _is_folder(entry) else listing.files
                        kind.setdefault(entry.name.lower(), []).append(entry.path)
            except OSError:  # A folder that cannot be listed has nothing to suggest.
                pass
        return self._listings[folder]

    def _tree(self, root: str) -> dict[str, list[str]]:
        if root not in self._trees:
            files = self._trees[root] = {}
            queue, seen = deque([root]), set()
            while queue:
                folder = queue.popleft()
                if (identity := _folder_identity(folder)) in seen:  # Links and junctions can form a loop.
                    continue
                seen.add(identity)
                listing = self._list(folder)
                for name, paths in listing.files.items():
                    files.setdefault(name, []).extend(paths)
                queue += (path for paths in listing.folders.values() for path in paths)
        return self._trees[root]


def passes_the_gate(wanted: Wanted, path: Path) -> bool:
    try:
        return path.is_file() and path.stat().st_size <= MODULE_BYTES and wanted.objection(path.read_bytes()) is None
    except OSError:
        return False


def _split_by_name(tables: Iterable[dict[str, list[str]]]) -> tuple[list[str], list[str]]:
    """The paths whose names suggest a module, and the rest."""
    likely: list[str] = []
    unlikely: list[str] = []
    for files in tables:
        for name, paths in files.items():
            (likely if _LIKELY_MODULE.search(name) else unlikely).extend(paths)
    return likely, unlikely


def _may_be_elf(path: str) -> bool:
    """What cannot be read is left to the gate, which says why."""
    if not os.path.isfile(path):
        return True
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read(4) == b"\x7fELF"
    except OSError:
        return True


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False


def _folder_identity(folder: str) -> object:
    try:
        status = os.stat(folder)
    except OSError:
        return folder
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(folder)
