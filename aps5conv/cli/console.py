"""How a command shows its tables, notes and warnings."""

from aps5conv.base.streams import print_bytes
from aps5conv.base.text import plural, printable
from aps5conv.cli.status import CHECK_FAILED, DONE, say
from aps5conv.run.context import Level


class Console:
    def __init__(self, *, quiet: bool = False, strict: bool = False) -> None:
        self._quiet, self._strict = quiet, strict
        self._warnings = 0

    def on_message(self, level: Level, text: str) -> None:
        if level == "warning":
            self._warnings += 1
            if self._strict or not self._quiet:
                say(f"warning: {text}")
        elif not self._quiet:
            say(text)

    def status(self, unsaid_warnings: int = 0) -> int:
        self._warnings += unsaid_warnings
        if self._strict and self._warnings:
            say(f"aps5conv: --strict fails the run, after {plural(self._warnings, 'warning')}")
            return CHECK_FAILED
        return DONE


def show(lines: list[str]) -> None:
    print_bytes([f"{printable(line)}\n".encode() for line in lines])


def columns(rows: list[list[str]], right: frozenset[int] = frozenset()) -> list[str]:
    """The rows as lines of aligned cells. The columns in `right` are aligned to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(cell.rjust(widths[i]) if i in right else cell.ljust(widths[i]) for i, cell in enumerate(row)).rstrip()
        for row in rows
    ]
