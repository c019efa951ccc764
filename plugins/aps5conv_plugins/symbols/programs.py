"""Runs the programs that read debug information."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import IO, TYPE_CHECKING, Generic, NamedTuple, TypeVar, cast

from aps5conv.api import Error
from aps5conv_plugins.other_programs import check_arguments

if TYPE_CHECKING:
    from concurrent.futures import Future

T = TypeVar("T")

_TIMEOUT_SECONDS = 300
# Neither debuginfod nor a symbol server may be asked: the user has not allowed it.
_UNWANTED_VARIABLES = ("DEBUGINFOD_URLS", "LLVM_SYMBOLIZER_OPTS", "_NT_SYMBOL_PATH", "_NT_ALT_SYMBOL_PATH")


class Reply(NamedTuple, Generic[T]):
    output: T
    complaint: str
    """The first line of its standard error."""


@cache
def version_of(program: str) -> str:
    """Empty if it does not say. One that cannot run at all fails again when it is given work."""
    try:
        (reply,) = run_side_by_side([program, "--version"], [""], None, text_of)
    except Error:
        return ""
    return reply.output


def text_of(output: IO[bytes]) -> str:
    return output.read().decode("utf-8", "backslashreplace")


def run_side_by_side(
    command: Sequence[str], requests: Sequence[str], folder: Path | None, read: Callable[[IO[bytes]], T]
) -> list[Reply[T]]:
    """A process for each request. None outlives the call, even if another fails or the run is interrupted.

    `read` gets each one's output while it is written, in a thread of its own.
    """
    with ExitStack() as cleanup:
        exchanges = []
        for request in requests:
            process = _start(command, folder)
            cleanup.callback(_end, process)
            exchanges.append(_Exchange(command[0], process, request, read))
        return [exchange.reply() for exchange in exchanges]


class _Exchange(Generic[T]):
    """Each pipe has a thread, which closes it. So none fills up while another is waited for."""

    def __init__(
        self, program: str, process: subprocess.Popen[bytes], request: str, read: Callable[[IO[bytes]], T]
    ) -> None:
        self._program, self._process = program, process
        self._deadline = time.monotonic() + _TIMEOUT_SECONDS
        stdin, stdout, stderr = cast(list[IO[bytes]], [process.stdin, process.stdout, process.stderr])
        _in_the_background(lambda: _send(stdin, request))  # It fails if the program ends early, which shows below.
        self._output = _in_the_background(lambda: _receive(stdout, read))
        self._errors = _in_the_background(lambda: _receive(stderr, lambda pipe: pipe.read()))

    def reply(self) -> Reply[T]:
        try:
            complaint = self._errors.result(self._seconds_left()).decode(errors="replace").strip()
            self._output.exception(self._seconds_left())  # Only waits: the program's own failure would say more.
            status = self._process.wait(self._seconds_left())
        except (TimeoutError, subprocess.TimeoutExpired):
            raise Error(f"{self._program} did not finish within {_TIMEOUT_SECONDS} seconds") from None
        if status:
            raise Error(f"{self._program} failed: {complaint[:200]}")
        return Reply(self._output.result(), complaint.partition("\n")[0].strip()[:200])

    def _seconds_left(self) -> float:
        return max(0, self._deadline - time.monotonic())


def _start(command: Sequence[str], folder: Path | None) -> subprocess.Popen[bytes]:
    check_arguments(command)
    try:
        return subprocess.Popen(
            [os.path.abspath(command[0]), *command[1:]],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=folder,
            env={name: value for name, value in os.environ.items() if name not in _UNWANTED_VARIABLES},
            process_group=0,  # A group of its own, for `_end`. Windows ignores this.
        )
    except OSError as failure:
        raise Error(f"{command[0]} cannot be started: {failure.strerror}") from None


def _end(process: subprocess.Popen[bytes]) -> None:
    """On POSIX with its children: if it is a wrapper script, they would work on and keep its pipes open."""
    if sys.platform == "win32":
        process.kill()
    elif process.returncode is None:
        with suppress(ProcessLookupError, PermissionError):  # It has just ended, for which macOS raises the latter.
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _send(pipe: IO[bytes], request: str) -> None:
    with pipe:
        pipe.write(request.encode())


def _receive(pipe: IO[bytes], read: Callable[[IO[bytes]], T]) -> T:
    with pipe:
        try:
            return read(pipe)
        finally:
            pipe.read()  # What `read` has left, so that the program can end in its own way.


def _in_the_background(work: Callable[[], T]) -> "Future[T]":
    """An executor would wait for its threads, and a wrapper's child that escapes `_end` may hold a pipe for ever."""
    from concurrent.futures import Future  # Here, since a run that the cache answers may not need it.

    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as failure:
            future.set_exception(failure)

    threading.Thread(target=run, daemon=True).start()
    return future
