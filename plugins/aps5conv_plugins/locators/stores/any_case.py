"""Paths in any letter case. Stores come from Windows, where it does not matter."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path


def files_in_any_case(folder: Path, relative: str) -> Iterator[Path]:
    """The exact spelling comes first, and costs no listing of a folder."""
    first, _, rest = relative.partition("/")
    for path in _children(folder, first):
        if rest:
            yield from files_in_any_case(path, rest)
        elif os.path.isfile(path):
            yield path


def _children(folder: Path, name: str) -> Iterator[Path]:
    if os.path.exists(folder / name):
        yield folder / name
    if sys.platform != "win32":
        try:
            others = os.listdir(folder)
        except OSError:
            return
        yield from sorted(folder / other for other in others if other != name and other.lower() == name.lower())
