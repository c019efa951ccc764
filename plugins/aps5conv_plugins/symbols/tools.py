"""Which llvm-symbolizer and addr2line are installed."""

import os
import re
import sys
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from aps5conv.api import Binary, Error
from aps5conv_plugins.other_programs import find_programs
from aps5conv_plugins.symbols.programs import version_of

_OLDEST_LLVM = 13  # The first that answers in JSON.
_MINGW_ADDR2LINE = "x86_64-w64-mingw32-addr2line"

INSTALL_LLVM = (
    f"install LLVM {_OLDEST_LLVM} or later (winget install LLVM.LLVM, or apt install llvm), "
    "or put its llvm-symbolizer on PATH"
)


class Tools(NamedTuple):
    llvm: str | None
    llvm_version: int
    """The major one, or 0 if it does not say."""
    addr2line: str | None


def tools_for(binary: Binary) -> Tools:
    tools, mingw_addr2line = _installed(_folders())
    if binary.format == "pe" and mingw_addr2line:
        return tools._replace(addr2line=mingw_addr2line)
    return tools


def _folders() -> tuple[str, ...]:
    """LLVM's installer for Windows leaves PATH alone unless it is asked, and winget does not ask."""
    folders = os.get_exec_path()
    if sys.platform == "win32" and (program_files := os.environ.get("PROGRAMFILES")):
        folders.append(os.path.join(program_files, "LLVM", "bin"))
    return tuple(folders)


@cache
def _installed(folders: tuple[str, ...]) -> tuple[Tools, str | None]:
    programs = find_programs(f"llvm-symbolizer(?:-[0-9]+)?|addr2line|{_MINGW_ADDR2LINE}", folders)
    version, llvm = max(_usable_llvms(programs), default=(0, None))
    return Tools(llvm, version, programs.get("addr2line")), programs.get(_MINGW_ADDR2LINE)


def _usable_llvms(programs: Mapping[str, str]) -> list[tuple[int, str]]:
    """Each llvm-symbolizer's major version and path."""
    found = [
        (int(name.rpartition("-")[2]), path) for name, path in programs.items() if name.startswith("llvm-symbolizer-")
    ]
    plain = programs.get("llvm-symbolizer")
    if plain and not any(os.path.samefile(plain, numbered) for _, numbered in found):
        found.append((_stated_version(plain), plain))
    return [(version, path) for version, path in found if version == 0 or version >= _OLDEST_LLVM]


def _stated_version(llvm: str) -> int:
    try:
        stated = re.search(r"version (\d+)", version_of(llvm))
    except Error:  # It fails again when it is asked, where that is told and addr2line stands in.
        return 0
    return int(stated[1]) if stated else 0
