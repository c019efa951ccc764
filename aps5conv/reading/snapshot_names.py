"""A snapshot is named by the seconds since watching began."""

import os
import re
from pathlib import Path

from aps5conv.base.errors import Error, explain

_NAME = re.compile(r"(\d+(?:\.\d+)?)s?(?:\.[a-z]+)?\.txt(?:\.gz)?", re.I)

Snapshots = dict[float, Path]
"""By time, earliest first."""


def snapshot_name(seconds: float) -> str:
    return f"{seconds:07.1f}.txt"


def list_snapshots(folder: Path) -> Snapshots:
    try:
        matches = filter(None, map(_NAME.fullmatch, os.listdir(folder)))
    except OSError as failure:
        raise Error(f"cannot list the folder: {explain(failure)}", "check its permissions", path=folder) from None
    return dict(sorted((float(match[1]), folder / match[0]) for match in matches))


def seconds_of(path: Path) -> float | None:
    """When a file was saved, if it has exactly a name that `watch` gives."""
    match = _NAME.fullmatch(path.name)
    return float(match[1]) if match and snapshot_name(float(match[1])) == path.name else None
