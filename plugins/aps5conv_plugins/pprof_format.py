"""What the pprof reader and writer share: the facts that pprof has no field for."""

import json
import zlib
from collections.abc import Sequence
from typing import Any, NotRequired, TypedDict

VERSION = 3
_COMMENT_PREFIX = "#aps5conv "


class NewerVersionError(Exception):
    pass


class Extras(TypedDict):
    """Kept as JSON in a comment. Users store these files, so every VERSION must stay readable."""

    modules: list[Any]
    """For each mapping: its records, its status, its checksum and, optionally, whether it had symbols,
    which of its sources failed, whether it is a guest's, and how many calls, and samples, were checked and missed."""
    functions: list[Any]
    """For each function: its mapping's id, its start, its kind, and whether its name begins with the module; then
    its aliases."""
    threads: dict[str, dict[str, Any]]
    """By the `thread` label of its samples."""
    has_inclusive: bool
    sampling: dict[str, Any]
    # From version 2:
    grouping: NotRequired[Any]
    returns: NotRequired[list[int]]
    """The ids of the locations that are return addresses. Version 2 lists only those in modules without names."""
    guessed_callers: NotRequired[list[int]]
    """The ids of the locations that the sampler only guessed to be callers."""
    origin: NotRequired[dict[str, Any]]
    time: NotRequired[dict[str, Any]]
    """See `pprof_time`."""
    # From version 3, in which threads have more fields too:
    unit: NotRequired[dict[str, Any]]
    recorded: NotRequired[list[dict[str, Any]]]
    """For each mapping, any build id, and what its addresses count from if they are no RVAs. If it had a path, its
    name stands for that."""
    share_left_out: NotRequired[float]
    """Only after `--since`. It stands outside `origin`, where a release that does not know it would refuse it."""
    lacks_frames: NotRequired[bool]
    """Only if true, and outside `origin` likewise."""
    is_on_demand: NotRequired[bool]
    """Likewise."""
    filters: NotRequired[list[str]]
    """Only if they are known, and outside `origin` likewise."""
    code_mappings: NotRequired[list[Any]]
    """For each mapping, its module's `code_mapping`. Only if there is any, and outside `recorded` likewise."""


def as_comment(extras: Extras, samples: int, total: int, names: Sequence[str]) -> str:
    """`#aps5conv VERSION CHECKSUM JSON`. The names are those of the functions, then of the mappings."""
    text = json.dumps(extras, separators=(",", ":"), check_circular=False)
    return f"{_COMMENT_PREFIX}{VERSION} {_checksum(text, samples, total, names)} {text}"


def extras_in(message: Any) -> Extras | None:
    """The extras, if we wrote this profile and nothing has changed it since."""
    strings = message.string_table
    for comment in (strings[index] for index in message.comment):
        if comment.startswith(_COMMENT_PREFIX):
            _, version, checksum, text = comment.split(" ", 3)
            if int(version) > VERSION:
                raise NewerVersionError
            names = [strings[f.name] for f in message.function] + [strings[m.filename] for m in message.mapping]
            total = sum(sample.value[0] for sample in message.sample)
            if checksum == _checksum(text, len(message.sample), total, names):
                extras: Extras = json.loads(text)
                return extras
    return None


def _checksum(text: str, samples: int, total: int, names: Sequence[str]) -> str:
    """pprof keeps comments when it merges or filters profiles, and the extras then describe another one."""
    lines = "\n".join([text, str(samples), str(total), *names])
    return f"{zlib.crc32(lines.encode()):08x}"
