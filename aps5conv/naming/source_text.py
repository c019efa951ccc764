"""The text of a profile's source files. Nothing proves that a file is the one that was built, so doubts are said."""

import json
import os
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from aps5conv.base import limits
from aps5conv.base.errors import explain
from aps5conv.base.files import read_file
from aps5conv.base.text import listed, plural, printable
from aps5conv.model.module import Module, rebuilt
from aps5conv.model.profile import Profile
from aps5conv.model.source_paths import parts_of
from aps5conv.naming.source_search import SourceSearch, last_lines
from aps5conv.run.context import Context

NOT_FOUND = "not found"

_TAB_WIDTH = 4
_LONGEST_LINE = 400
_SECONDS_TO_COPY = 300  # A checkout or a copy gives a build and its sources the same time, in any order.


class SourceText(NamedTuple):
    path: str | None = None
    lines: Sequence[str] = ()
    remark: str = ""

    def line(self, number: int) -> str:
        """Fit for a terminal."""
        text = self.lines[number - 1].rstrip()
        if len(text) > _LONGEST_LINE:
            text = f"{text[:_LONGEST_LINE]}..."
        return printable(text.expandtabs(_TAB_WIDTH))


class _UnfitError(Exception):
    """Why the file that was found cannot be shown."""


class SourceTexts:
    def __init__(self, profile: Profile, context: Context) -> None:
        self._profile = profile
        self._context = context
        self._last_lines = last_lines(profile)
        self._search = SourceSearch(context.settings.source, {*self._last_lines, *profile._unfiltered_files})
        self.of = cache(self._of)

    def _of(self, file: str, module: Module | None) -> SourceText:
        matches = self._search.best(file)
        if not matches:
            return SourceText(remark=NOT_FOUND)
        path, name = matches[0].path, parts_of(file)[-1]
        try:
            lines = _read(path)
            if any(_read(other.path) != lines for other in matches[1:]):
                files = listed([str(match.path) for match in matches], 4)
                raise _UnfitError(f"different files fit it equally well: {files}; give --source the right one's folder")
            if namesakes := self._search.namesakes(file, path):
                raise _UnfitError(f"{path} may as well be {listed(namesakes, 4)}; keep the build's folders around it")
            if len(lines) < (last := self._last_lines[file]):
                length = plural(len(lines), "line")
                raise _UnfitError(f"{path} has {length}, and line {last} was sampled; use the build's own sources")
        except _UnfitError as unfit:
            self._context.warn(f"{file} is not shown: {unfit}")
            return SourceText(remark=printable(f"not shown: {unfit}"))
        doubts = []
        if matches[0].is_by_name_alone:
            doubts.append("only its name fits")
            self._context.warn(f"{path} is shown for {file}, though only its name fits; give --source {name}'s folder")
        if self._is_newer_than_the_build(path, module):
            doubts.append("it is newer than the build, so lines may have moved")
            self._context.note(f"{path} is newer than the build, so its lines may have moved")
        return SourceText(printable(str(path)), lines, "; ".join(doubts))

    def _is_newer_than_the_build(self, path: Path, module: Module | None) -> bool:
        """The build is no younger than the module's file, nor than a capture of it."""
        report = self._profile.reports.get(module) if module else None
        leeway = 0 if module and self._may_be_in_another_build(path, module) else _SECONDS_TO_COPY
        made_since = filter(None, [report.path if report else None, *self._profile.paths])
        return any(_is_newer(path, file, by_seconds=leeway) for file in made_since)

    def _may_be_in_another_build(self, path: Path, module: Module) -> bool:
        """As where it was edited between the two builds of a diff or a merge, which takes only a moment."""
        reports = [*self._profile._reports_of_the_other_side.items(), *self._profile.reports.items()]
        builds = (report.path for other, report in reports if report.path and rebuilt([module, other]))
        return any(_is_newer(build, path) for build in builds)


def _is_newer(path: Path, other: Path, *, by_seconds: float = 0) -> bool:
    try:
        return os.path.getmtime(path) > os.path.getmtime(other) + by_seconds
    except OSError:
        return False


def _read(path: Path) -> list[str]:
    try:
        data = read_file(path, limits.SOURCE_BYTES)
    except OSError as failure:
        raise _UnfitError(f"{path} cannot be read: {explain(failure)}") from None
    text = data.decode(json.detect_encoding(data), "replace")
    if "\0" in text:
        raise _UnfitError(f"{path} is not text")
    lines = re.split(r"\r\n|\r|\n", text)  # To a compiler a form feed ends no line, as it does to `splitlines`.
    return lines if lines[-1] else lines[:-1]
