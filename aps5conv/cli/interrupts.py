"""Turns a request to stop into a KeyboardInterrupt, which passes the plugins' guards and runs the clean-ups."""

import signal
import sys
from types import FrameType


def stop_on_signals() -> None:
    """When the process is told to end or its terminal closes, no temporary file and no symbolizer may be left."""
    signal.signal(signal.SIGTERM, _on_signal)
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # It is ignored in a script's background job.
        signal.signal(signal.SIGINT, _on_signal)
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # It is ignored under nohup.
        signal.signal(signal.SIGHUP, _on_signal)
    sys.unraisablehook = _on_dropped_exception


def _on_signal(number: int, frame: FrameType | None) -> None:
    """A closing terminal and `timeout` send their signals twice, and the second would break off the clean-up."""
    if number != signal.SIGINT:
        signal.signal(number, signal.SIG_IGN)
    _interrupt(frame)


def _on_dropped_exception(dropped: "sys.UnraisableHookArgs") -> None:
    """Python drops what is raised in a finalizer or in a weak reference's callback, which every import runs."""
    if isinstance(dropped.exc_value, KeyboardInterrupt):
        _interrupt(sys._getframe())
    else:
        sys.__unraisablehook__(dropped)


def _interrupt(frame: FrameType | None, *_profile_event: object) -> None:
    if _would_lose_an_exception(frame):
        sys.setprofile(_interrupt)  # To try again at the next call or return.
    else:
        raise KeyboardInterrupt


def _would_lose_an_exception(frame: FrameType | None) -> bool:
    """Python 3.11 turns one from `__set_name__` into a RuntimeError, which would pass for a plugin's failure."""
    while frame:
        if frame.f_code.co_name in ("__set_name__", _on_dropped_exception.__name__):
            return True
        frame = frame.f_back
    return False
