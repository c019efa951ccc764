"""The entry points of installed distributions.

Importing importlib.metadata takes a tenth of a usual run, so plain folders, which is all that pip makes, are read here.
It is left what only it can read: zip files, and importers that list distributions of their own.
"""

import os
import re
import sys
from collections.abc import Iterator
from functools import cached_property, reduce
from importlib import import_module
from importlib.machinery import PathFinder
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from importlib.metadata import Distribution


class Provider:
    """Where a plugin came from. Its distribution's metadata is slow to parse, and read only when asked for."""

    def __init__(self, name: str, home: "Distribution | str | None" = None) -> None:
        """`home` may be the folder of the distribution's metadata."""
        self.name = name
        self._home = home

    @property
    def distribution(self) -> str:
        return self._metadata[0]

    @property
    def version(self) -> str:
        return self._metadata[1]

    @cached_property
    def _metadata(self) -> tuple[str, str]:
        if self._home is None:
            return self.name, ""
        from importlib.metadata import Distribution

        found = Distribution.at(self._home) if isinstance(self._home, str) else self._home
        return found.name, found.version


class EntryPoint(NamedTuple):
    reference: str
    """`package.module`, perhaps with `:attribute` and `[extras]`."""
    provider: Provider

    def load(self) -> object:
        module, _, attributes = self.reference.partition("[")[0].partition(":")
        return reduce(getattr, attributes.replace(".", " ").split(), import_module(module.strip()))


def entry_points(group: str) -> list[EntryPoint]:
    """By name."""
    if _has_only_plain_folders():
        found = [each for folder in _metadata_folders() for each in _listed_in(folder, group)]
    else:
        from importlib import metadata

        found = [EntryPoint(each.value, Provider(each.name, each.dist)) for each in metadata.entry_points(group=group)]
    return sorted(found, key=lambda each: (each.provider.name, each.reference))


def as_pip_compares(distribution: str) -> str:
    return re.sub(r"[-_.]+", "-", distribution.strip().lower())


def _has_only_plain_folders() -> bool:
    if any(hasattr(finder, "find_distributions") and finder is not PathFinder for finder in sys.meta_path):
        return False
    return not any(os.path.isfile(entry) or str(entry).lower().endswith(".egg") for entry in sys.path)


def _metadata_folders() -> list[str]:
    """Of two copies of a distribution, the first on the path counts."""
    folders: dict[str, str] = {}
    for entry in sys.path:
        try:
            names = os.listdir(entry or ".")
        except (OSError, ValueError):
            continue
        for name in names:
            stem, _, suffix = name.rpartition(".")
            if suffix.lower() in ("dist-info", "egg-info"):
                folders.setdefault(as_pip_compares(stem.partition("-")[0]), os.path.join(entry, name))
    return list(folders.values())


def _listed_in(folder: str, group: str) -> Iterator[EntryPoint]:
    try:
        with open(os.path.join(folder, "entry_points.txt"), encoding="utf-8", errors="replace") as file:
            lines = file.readlines()
    except OSError:
        return
    section = ""
    for line in map(str.strip, lines):
        if line.startswith("[") and line.endswith("]"):
            section = line[1:-1]
        elif section == group and "=" in line and not line.startswith("#"):
            name, _, reference = line.partition("=")
            yield EntryPoint(reference.strip(), Provider(name.strip(), folder))
