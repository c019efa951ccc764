"""A script's function has as much of its file's path in its name as its own profile needed. Two profiles must agree.

If one has `run (net/job.py)` and `run (db/job.py)`, the other's `run (job.py)` in /old/net/job.py is the first of them.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from aps5conv.analysis.rewrite import rewrite_functions
from aps5conv.model.capture import Capture
from aps5conv.model.function import Function
from aps5conv.model.profile import Profile

_WITH_A_PATH = r"(?P<name>.+ )\((?P<path>[^()]+?)(?P<place>(?::\d+){0,2})\)"
_DEEPEST = 32

Folders = tuple[str, ...]
"""A file's path, in parts."""


def with_equal_paths(profiles: Sequence[Profile]) -> list[Profile]:
    """For profiles that may come from different checkouts."""
    renamed = zip(profiles, functions_with_equal_paths(profiles), strict=True)
    return [old if functions == old.functions else rewrite_functions(old, functions) for old, functions in renamed]


def functions_with_equal_paths(profiles: Sequence[Profile]) -> list[list[Function]]:
    paths = _paths_in_names(profiles)
    return [_lengthened(profile, paths) for profile in profiles]


def paths_for_merging(captures: Sequence[Capture], *, are_repeats: bool) -> list[Capture]:
    """Unless they are repeats, which may have run in different folders, two paths are two files."""
    paths = _paths_in_names(captures)
    if not are_repeats:
        files_called: dict[tuple[str, str], set[Folders]] = defaultdict(set)
        for capture in captures:
            for _, parts, folders in _script_functions(capture):
                files_called[parts["name"], parts["path"]].add(folders)
        for (name, _), files in files_called.items():
            files -= _endings_of_full_paths(files)
            if len(files) > 1:
                paths[name] |= _shortest_distinct(files)
    return [replace(capture, functions=_lengthened(capture, paths)) for capture in captures]


def _paths_in_names(captures: Sequence[Capture]) -> dict[str, set[str]]:
    """By a function's own name, the paths with a folder that tell its namesakes apart."""
    paths: dict[str, set[str]] = defaultdict(set)
    for function in (function for capture in captures for function in capture.functions):
        if "/" in function.symbol and (parts := re.fullmatch(_WITH_A_PATH, function.symbol)):
            paths[parts["name"]].add(parts["path"])
    return paths


def _script_functions(capture: Capture) -> Iterator[tuple[int, re.Match[str], Folders]]:
    """Each one's index, the parts of its name, and its file."""
    file_of = {frame.function: frame.file for frames in set(capture.frames) for frame in frames if frame.file}
    for index, file in file_of.items():
        if parts := re.fullmatch(_WITH_A_PATH, capture.functions[index].symbol):
            yield index, parts, tuple(re.split(r"[\\/]", file)[-_DEEPEST:])


def _endings_of_full_paths(files: Collection[Folders]) -> set[Folders]:
    """A relative path that ends a full one is no file of its own: py-spy's text has the first, its JSON the second."""
    full = [folders for folders in files if not folders[0] or folders[0].endswith(":")]
    return {folders[first:] for folders in full for first in range(1, len(folders))}


def _shortest_distinct(files: Collection[Folders]) -> set[str]:
    endings = ({"/".join(folders[-length:]) for folders in files} for length in range(1, _DEEPEST + 1))
    return next(paths for paths in endings if len(paths) == len(files))


def _lengthened(capture: Capture, paths: Mapping[str, set[str]]) -> list[Function]:
    if not paths:
        return capture.functions
    functions = list(capture.functions)
    for index, parts, folders in _script_functions(capture):
        longest_first = ("/".join(folders[first:]) for first in range(len(folders)))
        for path in longest_first:
            if path in paths.get(parts["name"], ()) and path.endswith(f"/{parts['path']}"):
                functions[index] = functions[index]._replace(symbol=f"{parts['name']}({path}{parts['place']})")
                break
    return functions
