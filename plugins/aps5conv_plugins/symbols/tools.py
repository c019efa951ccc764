"""Which llvm-symbolizer and addr2line are installed."""

import os
import re
import sys
from functools import cache
from typing import NamedTuple

from aps5conv_plugins.other_programs import Program, find_programs, folders_on_path
from aps5conv_plugins.symbols.programs import version_of

OLDEST_LLVM = 13  # The first that answers in JSON.
INSTALL_LLVM = "install LLVM (winget install LLVM.LLVM, or apt install llvm)"

_MINGW_ADDR2LINE = "x86_64-w64-mingw32-addr2line"


class Tools(NamedTuple):
    llvm: str | None
    """The newest llvm-symbolizer."""
    addr2lines: list[str]
    """In the order in which to consider them."""


def tools_for(module_format: str) -> Tools:
    programs = _installed(_folders())
    llvm = _newest_llvm(tuple(each for each in programs if each.name.startswith("llvm-symbolizer")))
    addr2lines = [each.path for each in programs if each.name == "addr2line"]
    if module_format == "pe":
        addr2lines = [each.path for each in programs if each.name == _MINGW_ADDR2LINE] + addr2lines
    return Tools(llvm, addr2lines)


def _folders() -> tuple[str, ...]:
    """LLVM's installer for Windows leaves PATH alone unless it is asked, and winget does not ask."""
    folders = folders_on_path()
    if sys.platform == "win32" and (program_files := os.environ.get("PROGRAMFILES")):
        folders.append(os.path.join(program_files, "LLVM", "bin"))
    return tuple(folders)


@cache
def _installed(folders: tuple[str, ...]) -> list[Program]:
    return find_programs(f"llvm-symbolizer(?:-[0-9]+)?|addr2line|{_MINGW_ADDR2LINE}", folders)


@cache
def _newest_llvm(programs: tuple[Program, ...]) -> str | None:
    """Asking for a version takes a process. So a file counts once, and under a name with a number if it has one."""
    by_file: dict[str, Program] = {}
    for each in sorted(programs, key=lambda each: -_number_in(each.name)):
        by_file.setdefault(os.path.realpath(each.path), each)
    versions = {each.path: _number_in(each.name) or _stated_version(each.path) for each in by_file.values()}
    usable = [path for path, version in versions.items() if version == 0 or version >= OLDEST_LLVM]
    return max(usable, key=versions.__getitem__, default=None)


def _number_in(name: str) -> int:
    ending = name.rpartition("-")[2]
    return int(ending) if ending.isdigit() else 0


def _stated_version(llvm: str) -> int:
    """The major one, or 0 if it does not say."""
    stated = re.search(r"version (\d+)", version_of(llvm))
    return int(stated[1]) if stated else 0
