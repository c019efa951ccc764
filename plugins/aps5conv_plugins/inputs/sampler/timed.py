"""What the forks' dialects share: the grammar of their frames, and of runs that were appended to one file."""

import re
from collections.abc import Iterator, Sequence
from typing import TypeVar

from aps5conv.api import CaptureBuilder, Context, Source, Stack, Thread, Timed
from aps5conv_plugins.inputs.sampler import grammar
from aps5conv_plugins.inputs.sampler.text import encoding, kind_of, second_capture

T = TypeVar("T")

NUMBER = r"([0-9]{1,12}(?:\.[0-9]{1,12})?)"
_ESCAPES = re.compile(r"(?:\\x[0-9a-f]{2})+", re.I)


def stack_of(builder: CaptureBuilder, frames: Sequence[str], *, deepest: int | None = None) -> Stack | None:
    """The stack for frames that are leaf first, or None if one is no frame. Those after `~` are guesses.

    `deepest` is the number of frames at which the sampler stops, and leaves no mark.
    """
    locations: list[int] = []
    are_guesses = False
    for frame in map(str.strip, frames):
        if frame == "~":
            are_guesses = True
        elif frame.lower() == "[truncated]":
            locations.append(builder.label(frame))
        elif address := grammar.ADDRESS.fullmatch(frame):
            module, rva = builder.module(address[1]), int(address[2], 16)
            if are_guesses:
                locations.append(builder.guessed_caller(module, rva))
            else:
                locations.append(builder.address(module, rva, is_return=bool(locations)))
        else:
            return None
    if not locations or (len(frames) == deepest and not are_guesses):
        locations.append(builder.label("[truncated]"))
    return tuple(reversed(locations))


def add_flat_rows(
    builder: CaptureBuilder,
    thread: Thread,
    rows: Sequence[tuple[int, re.Match[str]]],
    stretch: tuple[float, float],
    source: Source,
) -> None:
    """`rows` are line numbers with their matches of FLAT_ROW."""
    for number, row in rows:
        own, inclusive = source.count(number, row[3]), source.count(number, row[4])
        if inclusive < own:
            source.reject(number, f"the inclusive count {inclusive} is below the self count {own}")
            continue
        module, rva = builder.module(unescape(row[1])), int(row[2], 16)
        builder.add(thread, Timed(*stretch, (builder.address(module, rva, False),), own))
        builder.add(thread, Timed(*stretch, (builder.address(module, rva, True),), inclusive - own, "returns"))


def unescape(name: str) -> str:
    """A name in which some bytes are written `\\xHH`."""

    def decoded(escapes: re.Match[str]) -> str:
        data = bytes.fromhex(escapes[0].lower().replace("\\x", ""))
        return data.decode(encoding(data + b" "), "backslashreplace")

    return _ESCAPES.sub(decoded, name)


def last_run(runs: Sequence[list[T]], source: Source, context: Context) -> list[T]:
    """The binaries and the other captures beside a file are those of its last run."""
    runs = [run for run in runs if run]
    if len(runs) > 1:
        context.note(f"{source.name} holds {len(runs)} runs, and only the last is read")
    return runs[-1] if runs else []


def own_lines(source: Source, dialect: str) -> Iterator[tuple[int, str]]:
    """The header of another format would pass for a comment, and the rows after it for this file's."""
    has_begun = False
    for number, text in source.lines():
        if (not has_begun or text.startswith("#")) and kind_of(text) == "header":
            is_own = grammar.dialect_begun_by(text) == dialect
            if has_begun and not is_own:
                raise second_capture(source, number)
            has_begun = is_own
        yield number, text


def whole_lines(source: Source, dialect: str) -> Iterator[tuple[int, str]]:
    """A last line without its end may have lost digits, so it counts only if its last address is a known one."""
    last_addresses = set()
    for number, text in own_lines(source, dialect):
        address = text.lower().rpartition(";")[2].rpartition(" ")[2]
        is_known = "+0x" in address and address in last_addresses
        ends_in_a_count = address.isdigit() and "+0x" in text  # Its reader knows what the count should be.
        if source.is_unfinished(number) and not (is_known or ends_in_a_count):
            source.cut_off(number)
        else:
            last_addresses.add(address)
            yield number, text
