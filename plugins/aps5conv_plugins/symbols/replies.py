"""Reads what llvm-symbolizer and addr2line answer, into a chain for each address."""

import json
import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import IO, NamedTuple

from aps5conv.api import Error
from aps5conv_plugins.symbols.programs import text_of


class Level(NamedTuple):
    """One level of the inlining at an address. Line 0 is unknown."""

    symbol: str
    file: str
    line: int
    first_line: int = 0
    """Of its function."""
    first_file: str = ""
    """The file in which its function begins, if that is known for sure."""


Chain = tuple[Level, ...]
"""The inlining at an address, outermost first. Empty if there is no debug information for it."""


def as_line(number: int) -> int:
    """In place of a line, Microsoft's compiler gives one of two large numbers to code that it made up."""
    return 0 if number < 0 or number in (0xFEEFEE, 0xF00F00) else number


def read_llvm(output: IO[bytes]) -> list[Chain]:
    """It writes a line of JSON for each address, which ends with the levels. Neighbours mostly have the same."""
    level_of = cache(Level)
    chains: list[Chain] = []
    previous_levels = b""
    for line in output:
        _, _, levels = line.partition(b'"Symbol":')
        if levels and levels == previous_levels:
            chains.append(chains[-1])
        elif line.strip():
            chains.append(_parse_llvm(line.decode("utf-8", "backslashreplace"), level_of))
            previous_levels = levels
    return chains


def _parse_llvm(line: str, level_of: Callable[[str, str, int, int], Level]) -> Chain:
    try:
        answer = json.loads(line)
        if "Error" in answer:
            raise Error(f"llvm-symbolizer failed: {answer['Error']['Message']}")
        levels = answer["Symbol"]
        return _chain([level_of(f["FunctionName"], f["FileName"], f["Line"], f.get("StartLine", 0)) for f in levels])
    except (ValueError, LookupError, TypeError, RecursionError):
        raise Error(f"llvm-symbolizer's answer cannot be read: {line.strip()[:60]}") from None


def read_addr2line(output: IO[bytes]) -> list[Chain]:
    chains = []
    _, *answers = re.split(r"^0x[0-9a-f]+\n", text_of(output).replace("\r\n", "\n"), flags=re.M)
    for answer in answers:  # A line with the function, then one with `FILE:LINE`. What is unknown is `?` or `??`.
        levels = []
        for symbol, file, line in re.findall(r"(.*)\n(.*):(\d+|\?).*\n", answer):
            levels.append(Level(symbol.strip("?"), file.strip("?"), 0 if line == "?" else int(line)))
        chains.append(_chain(levels))
    return chains


def _chain(innermost_first: Sequence[Level]) -> Chain:
    """A file alone shows no debug information: it may be from the symbol table."""
    has_a_line = any(level.line or (level.first_line and level.file) for level in innermost_first)
    is_inlined = len(innermost_first) > 1
    return tuple(reversed(innermost_first)) if has_a_line or is_inlined else ()
