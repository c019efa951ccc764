"""What goes wrong, in words for the user."""

from aps5conv.text import printable


class Error(Exception):
    """Bad usage or bad input. It reads `PATH:LINE: problem; fix`."""

    def __init__(self, problem: str, fix: str = "", *, path: object = None, line: int | None = None) -> None:
        self.path = None if path is None else str(path)
        self.line = line
        place = "" if path is None else f"{path}: " if line is None else f"{path}:{line}: "
        super().__init__(printable(f"{place}{problem}; {fix}" if fix else f"{place}{problem}"))


class ProfileWarning(UserWarning):
    """The category of the Python API's warnings."""


# A plugin that calls sys.exit() has failed like any other.
PLUGIN_FAILURES = (Exception, SystemExit)


def explain(failure: BaseException) -> str:
    """An exception in a few words."""
    if isinstance(failure, Error):
        return str(failure)
    if isinstance(failure, OSError) and failure.strerror:
        return failure.strerror
    name = type(failure).__name__
    return printable(f"{name}: {failure}" if str(failure) else name)[:300]
