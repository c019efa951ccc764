"""Tries a symbol out in another process, because the demangler has no limit and cannot be stopped in ours."""

import atexit
import os
import subprocess
import sys
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import IO, cast

import pycxxfilt

_idle: defaultdict[int, list[subprocess.Popen[bytes]]] = defaultdict(list)
"""By the id of the process that started them, so that a fork shares none. A thread takes out the one that it uses."""


@lru_cache(maxsize=4096)
def length_of_name(symbol: str) -> int | None:
    """0 if the symbol is not understood. None if that takes too long to find out, or there is no Python to start."""
    if getattr(sys, "frozen", False) or not sys.executable:  # A frozen program would start itself.
        return None
    try:
        process = _take_idle() or _start()
    except OSError:
        return None
    length = None
    try:
        length = _ask(process, symbol)
    finally:
        if length is None:
            _end(process)
        else:
            _idle[os.getpid()].append(process)
    return length


def _take_idle() -> subprocess.Popen[bytes] | None:
    try:
        process = _idle[os.getpid()].pop()
    except IndexError:
        return None
    if process.poll() is not None:  # Ctrl-C reaches it too.
        _end(process)
        return None
    return process


def _start() -> subprocess.Popen[bytes]:
    script = Path(__file__).absolute().with_name("trial_process.py")
    packages = Path(pycxxfilt.__file__).absolute().parents[1]
    return subprocess.Popen(
        [sys.executable, "-P", "-S", script, packages],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        cwd=packages,  # On Windows it would lock the user's folder.
    )


def _ask(process: subprocess.Popen[bytes], symbol: str) -> int | None:
    questions, answers = cast(IO[bytes], process.stdin), cast(IO[bytes], process.stdout)
    try:
        questions.write(symbol.encode("unicode_escape") + b"\n")
        questions.flush()
        return int(answers.readline())
    except (OSError, ValueError):  # It has ended.
        return None


def _end(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), process:  # Leaving closes its pipes, and waits for it.
        process.kill()


@atexit.register
def _end_idle() -> None:
    for process in _idle.pop(os.getpid(), []):
        _end(process)
