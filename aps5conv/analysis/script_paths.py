"""A script's function has as much of its file's path in its name as its own profile needed. Two profiles must agree.

If one has `run (net/job.py)` and `run (db/job.py)`, the other's `run (job.py)` in /old/net/job.py is the first of them.
"""

import re
from collections import defaultdict
from collections.abc import Sequence

from aps5conv.analysis.rewrite import rewrite_functions
from aps5conv.model.function import Function
from aps5conv.model.profile import Profile

_WITH_A_PATH = r"(?P<name>.+ )\((?P<path>[^()]+?)(?P<place>(?::\d+){0,2})\)"
_DEEPEST = 32


def with_equal_paths(profiles: Sequence[Profile]) -> list[Profile]:
    paths: dict[str, set[str]] = defaultdict(set)
    for function in (function for profile in profiles for function in profile.functions):
        if "/" in function.symbol and (parts := re.fullmatch(_WITH_A_PATH, function.symbol)):
            paths[parts["name"]].add(parts["path"])
    return [_lengthened(profile, paths) for profile in profiles] if paths else list(profiles)


def _lengthened(profile: Profile, paths: dict[str, set[str]]) -> Profile:
    file_of = {frame.function: frame.file for frames in set(profile.frames) for frame in frames if frame.file}
    functions = [
        _with_longest_path(function, file_of[index], paths) if index in file_of else function
        for index, function in enumerate(profile.functions)
    ]
    return profile if functions == profile.functions else rewrite_functions(profile, functions)


def _with_longest_path(function: Function, file: str, paths: dict[str, set[str]]) -> Function:
    parts = re.fullmatch(_WITH_A_PATH, function.symbol)
    if parts is None or parts["name"] not in paths:
        return function
    folders = re.split(r"[\\/]", file)[-_DEEPEST:]
    for first in range(len(folders)):
        path = "/".join(folders[first:])
        if path in paths[parts["name"]] and path.endswith(f"/{parts['path']}"):
            return function._replace(symbol=f"{parts['name']}({path}{parts['place']})")
    return function
