"""Runs the programs that read debug information."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from aps5conv.api import Error

_TIMEOUT_SECONDS = 300
# Neither debuginfod nor a symbol server may be asked: the user has not allowed it.
_UNWANTED_VARIABLES = ("DEBUGINFOD_URLS", "LLVM_SYMBOLIZER_OPTS", "_NT_SYMBOL_PATH", "_NT_ALT_SYMBOL_PATH")


class Reply(NamedTuple):
    output: str
    complaint: str
    """The first line of its standard error."""


@cache
def version_of(program: str) -> str:
    (reply,) = run_side_by_side([program, "--version"], [""], None)
    return reply.output


def run_side_by_side(command: Sequence[str], requests: Sequence[str], folder: Path | None) -> list[Reply]:
    """A process for each request. None outlives the call, even if another fails or the run is interrupted."""
    from concurrent.futures import ThreadPoolExecutor  # Here, since a run that the cache answers may not need it.

    with ExitStack() as cleanup:
        processes = [cleanup.enter_context(_start(command, folder)) for _ in requests]
        pool = cleanup.enter_context(ThreadPoolExecutor(len(processes)))
        for process in processes:
            cleanup.callback(_kill, process)  # Before the pool waits for its threads.
        return list(pool.map(partial(_reply, command[0]), processes, requests))


def _start(command: Sequence[str], folder: Path | None) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [os.path.abspath(command[0]), *command[1:]],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        cwd=folder,
        env={name: value for name, value in os.environ.items() if name not in _UNWANTED_VARIABLES},
        process_group=0,  # A group of its own, for `_kill`. Windows ignores this.
    )


def _kill(process: subprocess.Popen[bytes]) -> None:
    """On POSIX with its children: if it is a wrapper script, they would work on and keep its pipes open."""
    if sys.platform == "win32":
        process.kill()
    elif process.returncode is None:
        with suppress(ProcessLookupError, PermissionError):  # It has just ended, for which macOS raises the latter.
            os.killpg(process.pid, signal.SIGKILL)


def _reply(program: str, process: subprocess.Popen[bytes], request: str) -> Reply:
    try:
        output, errors = process.communicate(request.encode(), _TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        raise Error(f"{program} did not finish within {_TIMEOUT_SECONDS} seconds") from None
    complaint = errors.decode(errors="replace").strip()
    if process.returncode:
        raise Error(f"{program} failed: {complaint[:200]}")
    return Reply(output.decode("utf-8", "backslashreplace"), complaint.partition("\n")[0].strip()[:200])
