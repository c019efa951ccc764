"""What the user asked for: the command line's options, which are also the Python API's keywords."""

import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from aps5conv.base.errors import Error

NAME_STYLES = ("full", "short", "raw")
GROUPINGS = ("function", "module", "address", "line")

_SHORTEST_MS = 1e-6
_LONGEST_MS = 1e9


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of one run. docs/usage.md describes each under its flag."""

    input_format: str | None = None
    since: tuple[Path, ...] = ()
    window: tuple[float, float] | None = None
    thread: str | None = None
    process: str | None = None
    value: str | None = None
    skip_bad_lines: bool = False

    libs: tuple[Path, ...] = ()
    unverified: bool = False
    system_root: Path | None = None
    system_dlls: bool = True
    symbol_servers: tuple[str, ...] = field(default=(), repr=False)  # A URL may hold a password.
    symbol_cache: Path | None = None
    offline: bool = False
    debuginfod: tuple[str, ...] = field(default=(), repr=False)
    nids: tuple[Path, ...] = ()
    inline: bool = False
    names: Literal["full", "short", "raw"] | None = None

    focus: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    hide: tuple[str, ...] = ()
    root: tuple[str, ...] = ()
    busy: bool = False
    by: Literal["function", "module", "address", "line"] = "function"
    function: tuple[str, ...] = ()
    source: tuple[Path, ...] = ()
    top: int = 30

    interval: float | None = None
    frame_ms: float | None = None
    per_frame: bool = False
    frame_times: Path | None = None
    runs: bool = False

    plugin_options: Mapping[str, object] = field(default_factory=dict)
    _by_was_given: bool = field(default=False, repr=False, compare=False)

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """Settings from loosely typed keywords: None is the default, and one value will do for a list."""
        given = {key: value for key, value in keywords.items() if value is not None}
        for key, value in given.items():
            if key in ("since", "libs", "nids", "source"):
                given[key] = tuple(map(Path, several(value)))
            elif key in ("symbol_servers", "debuginfod", "focus", "ignore", "hide", "root", "function"):
                given[key] = several(value)
            elif key in ("system_root", "symbol_cache", "frame_times"):
                given[key] = Path(value)
            elif key in ("thread", "process"):
                given[key] = str(value)
            elif key == "window":
                given[key] = _parse_window(value) if isinstance(value, str) else _with_open_ends(*value)
        given.setdefault("_by_was_given", "by" in given)
        if given.get("by") == "line":
            given["inline"] = True
        settings = cls(**given)
        settings._check()
        return settings

    @property
    def wants_frames(self) -> bool:
        """Whether an option asks for milliseconds a frame. A run folder or a saved profile may bring them unasked."""
        return bool(self.frame_ms or self.per_frame or self.frame_times)

    @property
    def _patterns(self) -> tuple[str, ...]:
        """Those of all the filters."""
        return (*self.focus, *self.ignore, *self.hide, *self.root)

    def _check(self) -> None:
        for flag, choice, choices in (("--names", self.names or "full", NAME_STYLES), ("--by", self.by, GROUPINGS)):
            if choice not in choices:
                raise Error(f"{flag} cannot be {choice!r}", f"choose from {', '.join(choices)}")
        if self.top < 0:
            raise Error(f"--top cannot be {self.top}", "give a number of rows, or 0 for all")
        for flag, time in (("--interval", self.interval), ("--frame-ms", self.frame_ms)):
            if time is not None and not _SHORTEST_MS <= time <= _LONGEST_MS:
                raise Error(f"{flag} cannot be {time:g}", "give a positive number of milliseconds")
        if self.frame_ms and self.frame_times:
            raise Error("--frame-ms and --frame-times both say how long a frame is", "give one of them")
        if self.window and self.since:
            raise Error("--window and --since both say where to start", "give one of them")
        if self.window and not self.window[0] < self.window[1]:
            raise Error("--window does not end after it starts", "give FROM:TO in seconds, such as 60:140")
        for folder in self.libs:
            _check_folder("--libs", folder)
        for folder in self.source:
            _check_folder("--source", folder, "sources")
        for dictionary in self.nids:
            if not os.path.isfile(dictionary):
                raise Error("the --nids file does not exist", "give a file of `NID NAME` lines", path=dictionary)
        if self.system_root:
            _check_folder("--system-root", self.system_root)
        for url in self.symbol_servers:
            _check_url("--symbol-server", url)
        for url in self.debuginfod:
            _check_url("--debuginfod", url)


def _check_url(flag: str, url: str) -> None:
    if not url.lower().startswith(("http://", "https://")):
        shown = "" if "@" in url or "?" in url else f" {url}"  # It may hold a password or a signed query.
        raise Error(f"{flag}{shown} is not an http or https URL", "give a folder to --libs instead")


def several(value: Any) -> tuple[Any, ...]:
    """One string or path, or any number of them, as a tuple."""
    return (value,) if isinstance(value, str | os.PathLike) else tuple(value)


def _check_folder(flag: str, folder: Path, contents: str = "modules") -> None:
    if not os.path.isdir(folder):
        problem = "is a file" if os.path.exists(folder) else "does not exist"
        raise Error(f"the {flag} folder {problem}", f"give the folder that holds the {contents}", path=folder)


def _parse_window(text: str) -> tuple[float, float]:
    match = re.fullmatch(r"(-?\d+(?:\.\d+)?)?:(-?\d+(?:\.\d+)?)?", text.strip())
    if not match:
        raise Error(f"--window cannot be {text!r}", "give FROM:TO in seconds, such as 60:140")
    return float(match[1] or 0), float(match[2] or "inf")


def _with_open_ends(start: float | None, end: float | None) -> tuple[float, float]:
    return start or 0.0, math.inf if end is None else end
