"""Reads what `--to source` and `--to disasm` print, and makes small inputs for them."""

import re
from pathlib import Path
from typing import NamedTuple

import aps5conv
from aps5conv.api import CaptureBuilder, Frame, Function, Input, Location, hookimpl
from tests.support.images import CODE, DATA, EXTERNAL, pe_file, record_for

_HEADING = re.compile(r"== (.*): self (\d+) \(.*?\)(?:, inclusive (\d+) \(.*?\))? of .*")
_ROW = re.compile(r" *(\d+)? +(?:\((\d+)\))? +>? ?(0x[0-9a-f]+|\d+|\?)(?:  (.*))?")


class Row(NamedTuple):
    own: int
    inclusive: int
    at: int
    text: str
    part: str


class Listing(NamedTuple):
    own: int
    inclusive: int
    rows: list[Row]

    def at(self, place):
        (row,) = (row for row in self.rows if row.at == place)
        return row


def listings_in(result):
    """By title."""
    assert result.status == 0, result.err
    found, part, rows = {}, "", []
    for line in result.out.splitlines():
        if heading := _HEADING.fullmatch(line):
            part, rows = "", []
            found[heading[1]] = Listing(int(heading[2]), int(heading[3] or 0), rows)
        elif line.startswith("-- "):
            part = line.removeprefix("-- ")
        elif row := _ROW.fullmatch(line):
            own, inclusive, at, text = row.groups("")
            rows.append(Row(int(own or 0), int(inclusive or 0), 0 if at == "?" else int(at, 0), text, part))
    return found


def module_of(code, *, is_a_function=True, machine=0x8664):
    """A PE file with this code at 0x1000, as the function `f` or as nothing known; and its line for a capture."""
    sections, directories, symbols = [(".text", 0x1000, len(code), code, CODE)], {}, []
    if is_a_function:
        entry = b"".join(number.to_bytes(4, "little") for number in (0x1000, 0x1000 + len(code), 0x2010))
        sections.append((".pdata", 0x2000, 0x20, entry + bytes(4) + b"\1\0\0\0", DATA))
        directories[3] = (0x2000, 12)
        symbols.append(("f", 1, 0, EXTERNAL, 0x20))
    image = pe_file(sections, directories=directories, symbols=symbols)
    image = image[:0x44] + machine.to_bytes(2, "little") + image[0x46:]
    return image, record_for("m.dll", image)


def profile_with_lines(stacks, name="lines.pb.gz"):
    """Saves a profile, for which no symbolizer is needed. A stack is a tuple of (function, file, line), root first."""

    def read(source, context):
        builder = CaptureBuilder()
        module = builder.module("m.dll")
        for stack, count in stacks.items():
            frames = [Frame(builder.function(Function(function), module), file, line) for function, file, line in stack]
            locations = tuple(builder.named(Location(module, None, False), [frame]) for frame in frames)
            builder.thread().stacks[locations] = count
        return builder.build()

    class Plugin:
        @hookimpl
        def aps5conv_inputs(self):
            return [Input(name="made", help="", detect=lambda source: True, read=read)]

    Path("made.txt").write_text("made\n", encoding="utf-8")
    return aps5conv.convert("made.txt", "pprof", name, input_format="made", plugins=[Plugin()])[0]
