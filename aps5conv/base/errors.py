"""What goes wrong, in words for the user."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from aps5conv.base.text import printable

_LONGEST_EXPLANATION = 300
_NOT_A_PLUGIN = {"aps5conv", "pluggy", *sys.stdlib_module_names}


class Error(Exception):
    """Bad usage or bad input. It reads `PATH:LINE: problem; fix`."""

    def __init__(self, problem: str, fix: str = "", *, path: object = None, line: int | None = None) -> None:
        self.path = None if path is None else str(path)
        self.line = line
        text = f"{problem}; {fix}" if fix else problem
        if path is not None:
            place = path if line is None else f"{path}:{line}"
            text = f"{place}: {text}"
        super().__init__(printable(text))


class OutOfMemoryError(Error, MemoryError):
    def __init__(self, *message_when_unpickled: str) -> None:
        super().__init__("out of memory", "close other programs, or convert a shorter run")


class ProfileWarning(UserWarning):
    """The category of the Python API's warnings."""


# A plugin that calls sys.exit() has failed like any other.
PLUGIN_FAILURES = (Exception, SystemExit)


@contextmanager
def out_of_memory_as_error() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise OutOfMemoryError from None


@contextmanager
def deleted_folder_as_error() -> Iterator[None]:
    """On POSIX `../file` still opens from a folder that was deleted, but its full path cannot be told."""
    try:
        yield
    except FileNotFoundError:
        if _has_a_current_folder():
            raise
        raise Error("the current folder no longer exists", "change to another, or give full paths") from None


def _has_a_current_folder() -> bool:
    try:
        os.getcwd()
    except FileNotFoundError:
        return False
    return True


def explain(failure: BaseException) -> str:
    """An exception in a few words. A lack of memory is raised again, because no file or plugin is to blame for it."""
    if isinstance(failure, MemoryError):
        raise failure
    if isinstance(failure, Error):
        return str(failure)
    if isinstance(failure, OSError) and failure.strerror:
        return failure.strerror
    name = type(failure).__name__
    return printable(f"{name}: {failure}" if str(failure) else name)[:_LONGEST_EXPLANATION]


def explain_plugin(failure: BaseException) -> str:
    """A plugin's exception, with the last line of the plugin's own code that it passed through."""
    explanation = explain(failure)
    if isinstance(failure, Error):
        return explanation
    plugin, place = None, None
    step = failure.__traceback__
    while step:
        package = str(step.tb_frame.f_globals.get("__name__")).partition(".")[0]
        if plugin is None and package not in _NOT_A_PLUGIN:
            plugin = package
        if package == plugin:
            place = f"{step.tb_frame.f_code.co_filename}:{step.tb_lineno}"
        step = step.tb_next
    return f"{explanation} (at {place})" if place else explanation


def cannot_write(failure: OSError, path: object, flag: str) -> Error:
    """The error for a failed write, with advice that fits its cause. `flag` is the option that chose the place."""
    elsewhere = f"choose another {flag}"
    match failure.errno:
        case errno.ENOSPC | errno.EDQUOT:
            fix = f"free some space, or {elsewhere}"
        case errno.EFBIG:
            fix = f"raise the limit on a file's size, or {elsewhere} on a drive that takes larger files"
        case errno.EACCES | errno.EPERM if os.name == "nt":  # Windows says the same of a file that is in use.
            fix = f"close what has it open, check its permissions, or {elsewhere}"
        case errno.EACCES | errno.EPERM:
            fix = f"check its folder's permissions, or {elsewhere}"
        case errno.EBUSY | errno.ETXTBSY:
            fix = f"close what has it open, or {elsewhere}"
        case errno.EEXIST | errno.ENOTDIR:
            fix = f"a file stands where its folder would be, so {elsewhere}"
        case errno.ENOENT if not _has_a_current_folder():
            fix = f"the current folder no longer exists, so change to another, or give {flag} a full path"
        case _:
            fix = elsewhere
    return Error(f"cannot write: {explain(failure)}", fix, path=path)
