"""The paths of source files, as a build recorded them on any system. They are text, and are never opened."""

import posixpath
from collections import Counter
from collections.abc import Iterable, Sequence

from aps5conv.base import limits


def parts_of(file: str) -> tuple[str, ...]:
    """The folders and the name, without `.` and `..`. Of an absurdly deep path, only the last ones."""
    parts = posixpath.normpath(file.replace("\\", "/")).split("/")
    return tuple(part for part in parts if part not in ("", ".", ".."))[-limits.SOURCE_PATH_PARTS :] or (file,)


def shared_ending(one: Sequence[str], other: Sequence[str]) -> int:
    """How many of their last parts two paths have in common, in any letter case."""
    shared = 0
    for own, others in zip(reversed(one), reversed(other), strict=False):
        if own.lower() != others.lower():
            break
        shared += 1
    return shared


def short_names(files: Iterable[str]) -> dict[str, str]:
    """For each file its name, with as many folders as tell it from the others: `gpu/util.h` and `audio/util.h`."""
    parts = {file: parts_of(file) for file in set(files)}
    uses = Counter(path[start:] for path in set(parts.values()) for start in range(len(path)))
    names = {}
    for file, path in parts.items():
        start = len(path) - 1
        while start and uses[path[start:]] > 1:
            start -= 1
        names[file] = "/".join(path[start:])
    return names
