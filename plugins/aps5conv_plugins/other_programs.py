"""Finds the programs that plugins start, and keeps their arguments text.

`shutil.which` would not do on Windows. It prefers the current folder, which may hold files that someone sent, and it
tries every ending of PATHEXT in every folder, which for all the names of llvm-symbolizer takes thousands of calls.
"""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from aps5conv.api import Error

_SYNTAX_OF_CMD = re.compile(r'[&|<>^%"]')


class Program(NamedTuple):
    name: str
    """In lower case, and without an ending such as `.exe`."""
    path: str


def folders_on_path() -> list[str]:
    """Without the current one, for which an empty entry stands too."""
    return [folder for folder in os.get_exec_path() if folder not in ("", os.curdir)]


def find_programs(names: str, folders: Iterable[str]) -> list[Program]:
    """Those whose names this regular expression matches, in the order of the folders."""
    if sys.platform == "win32":
        pattern = re.compile(rf"({names})\.(?:com|exe|bat|cmd)", re.IGNORECASE)
    else:
        pattern = re.compile(f"({names})")
    found = []
    for folder in folders:
        matches = filter(None, map(pattern.fullmatch, _files_in(folder)))
        for match in sorted(matches, key=lambda match: (_is_batch_file(match[0]), match[0])):
            path = os.path.join(folder, match[0])
            if os.path.isfile(path) and os.access(path, os.X_OK):
                found.append(Program(match[1].lower(), path))
    return found


def check_arguments(command: Sequence[str]) -> None:
    """Windows runs a batch file with cmd.exe, from which `subprocess` hides nothing."""
    program, *arguments = command
    if not _is_batch_file(program):
        return
    for argument in arguments:
        if syntax := _SYNTAX_OF_CMD.search(argument):
            problem = f"{program} is a batch file, which would misread the {syntax[0]} in {argument}"
            raise Error(problem, "use a path without it, or put the program's .exe first on PATH")


def _files_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:  # PATH often has folders that are gone.
        return []


def _is_batch_file(program: str) -> bool:
    return sys.platform == "win32" and program.lower().endswith((".bat", ".cmd"))
