"""Picks the command, and turns every way in which it can end into an exit status."""

import gc
import io
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from aps5conv.base.errors import Error, deleted_folder_as_error, out_of_memory_as_error
from aps5conv.cli.interrupts import stop_on_signals
from aps5conv.cli.status import BAD_INPUT, INTERRUPTED, say

_COMMANDS = {
    "diff": "aps5conv.cli.diff",
    "doctor": "aps5conv.cli.doctor",
    "watch": "aps5conv.cli.watch",
    "plugins": "aps5conv.cli.plugins",
}
_WITHOUT_A_COMMAND = "aps5conv.cli.convert"


def main(arguments: Sequence[str]) -> int:
    module, words = _WITHOUT_A_COMMAND, arguments
    if arguments and arguments[0] in _COMMANDS:
        module, words = _COMMANDS[arguments[0]], arguments[1:]
    try:
        with out_of_memory_as_error(), deleted_folder_as_error():
            from aps5conv.hooks import Registry  # Here, so that Ctrl-C during the imports is caught too.

            return int(import_module(module).run(words, Registry()))
    except Error as failure:
        say(f"aps5conv: error: {failure}")
        return BAD_INPUT
    except KeyboardInterrupt:
        say("aps5conv: interrupted")
        return INTERRUPTED


def run() -> NoReturn:
    """The program's entry point, which may change the process as a library must not."""
    gc.disable()  # A run makes millions of tuples and hardly a cycle, so collecting would only cost time.
    stop_on_signals()
    if isinstance(sys.stderr, io.TextIOWrapper):  # On Windows a pipe would get the ANSI code page.
        sys.stderr.reconfigure(encoding="utf-8", errors="backslashreplace")
    status = main(sys.argv[1:])
    gc.freeze()  # Spares the collection that Python makes as it exits.
    sys.exit(status)
