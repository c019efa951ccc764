"""Finds the files that a build's source paths stand for, below the `--source` folders and the current one alone.

A recorded path comes from a binary or a capture, so it is never opened: its parts are only compared with what the
folders list. That keeps out `..`, other drives, network shares and devices.

| `C:\\build\\game\\src\\gpu\\draw.cpp` is | because                                                           |
|-------------------------------------|-------------------------------------------------------------------|
| `repo/src/gpu/Draw.cpp`             | it shares three parts, in any letter case                         |
| not `repo/tests/gpu/draw.cpp`       | it shares only two                                                |
| not `repo/audio/draw.cpp`           | even alone, if the build has an `audio\\draw.cpp`, whose file it is |
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from aps5conv.base import limits
from aps5conv.base.errors import Error
from aps5conv.model.profile import Profile
from aps5conv.model.source_paths import parts_of, shared_ending


class Match(NamedTuple):
    path: Path
    is_by_name_alone: bool
    """Whether its folder has another name than the one that was recorded, and is no `--source` folder itself."""


class SourceSearch:
    def __init__(self, folders: Sequence[Path], recorded: Iterable[str]) -> None:
        """`recorded` has all the files of the profile, so that one is not taken for another of its name."""
        self._folders = folders
        self._listing = cache(_listing)
        self._roots = [*folders, Path()] if self._listing(Path()) else folders  # Once deleted, it has no real path.
        self._real_roots = [Path(os.path.realpath(root)) for root in self._roots]
        self._recorded: dict[str, set[tuple[str, ...]]] = defaultdict(set)
        for parts in map(parts_of, recorded):
            self._recorded[parts[-1].lower()].add(parts)
        self._best_fit = cache(self._most_shared_with)

    def best(self, file: str) -> list[Match]:
        """The files that fit equally well. The current folder counts only if `--source` has none as good."""
        wanted = parts_of(file)
        ranked: dict[tuple[int, bool, bool], dict[str, Match]] = defaultdict(dict)
        for root, path in self._candidates(wanted):
            found = Path(os.path.abspath(path)).parts
            shared = shared_ending(wanted, found)
            is_anothers = self._best_fit(found) > shared
            if is_anothers and not 1 < shared == len(wanted):  # A relative path may be that other's ending.
                continue
            rank = shared, root in self._folders, wanted[-shared:] == found[-shared:]
            is_by_name_alone = shared == 1 and len(wanted) > 1 and path.parent not in self._folders
            ranked[rank].setdefault(os.path.realpath(path), Match(path, is_by_name_alone))
        return list(ranked[max(ranked)].values()) if ranked else []

    def namesakes(self, file: str, path: Path) -> list[str]:
        """The build's other files that `path` fits as well as it fits this one."""
        wanted, found = parts_of(file), Path(os.path.abspath(path)).parts
        shared = shared_ending(wanted, found)
        return sorted(
            "/".join(other)
            for other in self._recorded[wanted[-1].lower()]
            if shared_ending(other, found) == shared and shared_ending(other, wanted) < min(len(other), len(wanted))
        )

    def could_read(self, path: Path) -> bool:
        """Whether this is a file that could be read for the profile."""
        found = {each for files in self._recorded.values() for file in files for _, each in self._at_an_ending(file)}
        found.update(each for namesakes in self._by_name.values() for _, each in namesakes)
        return any(self._is_allowed(each) and os.path.samefile(each, path) for each in found)

    def _most_shared_with(self, found: tuple[str, ...]) -> int:
        return max((shared_ending(other, found) for other in self._recorded.get(found[-1].lower(), ())), default=0)

    def _candidates(self, wanted: tuple[str, ...]) -> list[tuple[Path, Path]]:
        """Each with its root. The current folder may be a whole drive, so it is not searched in depth."""
        found = [*self._at_an_ending(wanted), *self._by_name.get(wanted[-1].lower(), ())]
        return [(root, path) for root, path in found if self._is_allowed(path)]

    def _is_allowed(self, path: Path) -> bool:
        real = Path(os.path.realpath(path))
        return any(map(real.is_relative_to, self._real_roots)) and os.path.isfile(real)

    def _at_an_ending(self, wanted: tuple[str, ...]) -> Iterator[tuple[Path, Path]]:
        for root in self._roots:
            for start in range(len(wanted)):
                yield from ((root, path) for path in self._below(root, wanted[start:]))

    def _below(self, root: Path, parts: Sequence[str]) -> list[Path]:
        paths = [root]
        for part in parts:
            paths = [path / name for path in paths for name in self._listing(path).get(part.lower(), ())]
            if not paths:
                break
        return paths

    @cached_property
    def _by_name(self) -> dict[str, list[tuple[Path, Path]]]:
        """The files anywhere in the `--source` folders that have a recorded name. Hidden folders are passed over."""
        found = defaultdict(list)
        for root in self._folders:
            entries = 0
            for folder, subfolders, names in os.walk(root):
                entries += len(subfolders) + len(names)
                if entries > limits.SOURCE_FOLDER_ENTRIES:
                    problem = f"the --source folder holds more than {limits.SOURCE_FOLDER_ENTRIES:,} files"
                    raise Error(problem, "give one that is nearer to the sources", path=root)
                subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
                for name in sorted(names):
                    if name.lower() in self._recorded:
                        found[name.lower()].append((root, Path(folder, name)))
        return found


def last_lines(profile: Profile) -> dict[str, int]:
    """Each source file of the profile, with the highest line that was sampled in it."""
    last: dict[str, int] = {}
    for frames in set(profile.frames):
        for _, file, line in frames:
            if file:
                last[file] = max(line, last.get(file, 0))
    return last


def _listing(folder: Path) -> dict[str, list[str]]:
    """A folder's entries by their lower-case names."""
    try:
        names = sorted(os.listdir(folder))
    except OSError:
        return {}
    entries = defaultdict(list)
    for name in names:
        entries[name.lower()].append(name)
    return entries
