"""Runs the programs that read debug information."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import IO, Generic, NamedTuple, TypeVar, cast

from aps5conv.api import Error

T = TypeVar("T")

_TIMEOUT_SECONDS = 300
_PIPES_A_PROCESS = 3  # Each has a thread, so that none can fill up while another is waited for.
# Neither debuginfod nor a symbol server may be asked: the user has not allowed it.
_UNWANTED_VARIABLES = ("DEBUGINFOD_URLS", "LLVM_SYMBOLIZER_OPTS", "_NT_SYMBOL_PATH", "_NT_ALT_SYMBOL_PATH")


class Reply(NamedTuple, Generic[T]):
    output: T
    complaint: str
    """The first line of its standard error."""


@cache
def version_of(program: str) -> str:
    (reply,) = run_side_by_side([program, "--version"], [""], None, text_of)
    return reply.output


def text_of(output: IO[bytes]) -> str:
    return output.read().decode("utf-8", "backslashreplace")


def run_side_by_side(
    command: Sequence[str], requests: Sequence[str], folder: Path | None, read: Callable[[IO[bytes]], T]
) -> list[Reply[T]]:
    """A process for each request. None outlives the call, even if another fails or the run is interrupted.

    `read` gets each one's output while it is written, in a thread of its own.
    """
    from concurrent.futures import ThreadPoolExecutor  # Here, since a run that the cache answers may not need it.

    def reply(process: subprocess.Popen[bytes], request: str) -> Reply[T]:
        stdin, stdout, stderr = cast(list[IO[bytes]], [process.stdin, process.stdout, process.stderr])
        pool.submit(_send, stdin, request)
        errors = pool.submit(stderr.read)
        try:
            output = read(stdout)
        finally:  # If the program has failed, that says more than any fault in its output.
            stdout.read()
            complaint = errors.result().decode(errors="replace").strip()
            if process.wait():
                raise Error(f"{command[0]} failed: {complaint[:200]}")
        return Reply(output, complaint.partition("\n")[0].strip()[:200])

    with ExitStack() as cleanup:
        processes = [cleanup.enter_context(_start(command, folder)) for _ in requests]
        pool = cleanup.enter_context(ThreadPoolExecutor(_PIPES_A_PROCESS * len(processes)))
        for process in processes:
            cleanup.callback(_kill, process)  # Before the pool waits for its threads.
        try:
            return list(pool.map(reply, processes, requests, timeout=_TIMEOUT_SECONDS))
        except TimeoutError:
            raise Error(f"{command[0]} did not finish within {_TIMEOUT_SECONDS} seconds") from None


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


def _send(pipe: IO[bytes], request: str) -> None:
    with suppress(OSError), pipe:  # A program that ends before it has read all is judged by its status and output.
        pipe.write(request.encode())
