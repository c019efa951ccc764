"""Names, lines and inlined frames from a Breakpad symbol file.

    FILE 1 a.cpp                        FUNC [m] ADDRESS SIZE PARAMETERS NAME
    INLINE_ORIGIN 2 inner()             INLINE DEPTH CALL_LINE CALL_FILE ORIGIN [ADDRESS SIZE]...
    PUBLIC [m] ADDRESS PARAMETERS NAME  ADDRESS SIZE LINE FILE

Addresses and sizes are hex, and count from where the module is loaded. Lines are found by pattern, because most of a
file is the lines of functions that were not sampled.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from aps5conv.api import Binary, Context, SourceLine, Symbol, nearest_indexes
from aps5conv_plugins.symbols.aliases import without_weak_wrapping
from aps5conv_plugins.symbols.namesakes import told_apart
from aps5conv_plugins.symbols.replies import Chain, Level, as_line

_HEX = rb"([0-9a-fA-F]{1,16})"
_END = rb"\s*\n"
# A pattern that begins with plain text is found several times as fast as one that begins with ^.
_FUNCTION = re.compile(rb"FUNC (?<=\nFUNC )(?:m )?%b %b [0-9a-fA-F]+ ([^\r\n]*+)%b" % (_HEX, _HEX, _END))
_PUBLIC = re.compile(rb"PUBLIC (?<=\nPUBLIC )(?:m )?%b [0-9a-fA-F]+ ([^\r\n]*+)%b" % (_HEX, _END))
_NUMBERED = re.compile(rb"\n(FILE|INLINE_ORIGIN) ([0-9]{1,18}) ([^\r\n]*)")
_LINE = re.compile(rb"%b %b ([0-9]{1,10}) ([0-9]{1,18})%b" % (_HEX, _HEX, _END))
_INLINE = re.compile(
    rb"INLINE ([0-9]{1,5}) ([0-9]{1,10}) ([0-9]{1,18}) ([0-9]{1,18})((?: [0-9a-fA-F]{1,16}){2,})" + _END
)
# What dump_syms writes where it knows no name.
_PLACEHOLDER = re.compile(rb"<(?:name omitted|unknown(?: in .*)?|\S+ ELF section in .*)>")


class _Function(NamedTuple):
    start: int
    end: int
    name: str
    body: int
    """Where in the file its inlines and lines begin."""


def names(binary: Binary, addresses: Sequence[int], context: Context) -> Iterator[Symbol]:
    assert binary.breakpad
    for function in _sampled_functions(binary, addresses):
        yield Symbol(function.start, function.end, function.name)
    base = _load_address(binary)
    publics = {int(match[1], 16) + base: match[2] for match in _PUBLIC.finditer(binary.breakpad)}
    starts = sorted(publics)
    for index in nearest_indexes(starts, addresses):
        name, section = publics[starts[index]], binary.section_at(starts[index])
        if section and section.is_code and not _PLACEHOLDER.fullmatch(name.rstrip()):
            # Static functions have no such line.
            yield Symbol(starts[index], section.end, without_weak_wrapping(_text(name)), "sparse")


def inlines(binary: Binary, addresses: Sequence[int], context: Context) -> Mapping[int, Sequence[SourceLine]]:
    assert binary.breakpad
    data, base = binary.breakpad, _load_address(binary)
    numbered = {(match[1], int(match[2])): match[3] for match in _NUMBERED.finditer(data)}

    def text_of(kind: bytes, number: bytes) -> str:
        text = numbered.get((kind, int(number)), b"")
        return "" if _PLACEHOLDER.fullmatch(text.rstrip()) else _text(text)

    found = {}
    for function in _sampled_functions(binary, addresses):
        places: dict[int, tuple[str, int]] = {}
        sites: dict[int, list[tuple[int, str, str, int]]] = {}
        position = function.body
        while match := _LINE.match(data, position) or _INLINE.match(data, position):
            position = match.end()
            if match.re is _LINE:
                for address in _within(addresses, int(match[1], 16) + base, int(match[2], 16)):
                    places[address] = text_of(b"FILE", match[4]), int(match[3])
                continue
            site = int(match[1]), text_of(b"INLINE_ORIGIN", match[4]), text_of(b"FILE", match[3]), int(match[2])
            numbers = [int(number, 16) for number in match[5].split()]
            for start, size in zip(numbers[::2], numbers[1::2], strict=False):
                for address in _within(addresses, start + base, size):
                    sites.setdefault(address, []).append(site)
        for address, place in places.items():
            if chain := _chain(function.name, sorted(sites.get(address, ())), place):
                found[address] = chain
    return told_apart(found)


def _chain(function: str, sites: Sequence[tuple[int, str, str, int]], place: tuple[str, int]) -> Chain:
    """Each level is at the line where it calls the next, and the last at the address's own. Empty if one is missing."""
    if [depth for depth, *_ in sites] != list(range(len(sites))) or not all(origin for _, origin, _, _ in sites):
        return ()
    functions = [function, *(origin for _, origin, _, _ in sites)]
    places = [*((file, line) for _, _, file, line in sites), place]
    return tuple(Level(name, file, as_line(line)) for name, (file, line) in zip(functions, places, strict=True))


def _sampled_functions(binary: Binary, addresses: Sequence[int]) -> Iterator[_Function]:
    assert binary.breakpad
    base = _load_address(binary)
    matches = {int(match[1], 16) + base: match for match in _FUNCTION.finditer(binary.breakpad)}
    starts = sorted(matches)
    for index in nearest_indexes(starts, addresses):
        start, match = starts[index], matches[starts[index]]
        if not _PLACEHOLDER.fullmatch(match[3].rstrip()):
            yield _Function(start, start + int(match[2], 16), _text(match[3]), match.end())


def _within(addresses: Sequence[int], start: int, size: int) -> Sequence[int]:
    return addresses[bisect_left(addresses, start) : bisect_left(addresses, start + size)]


def _load_address(binary: Binary) -> int:
    return min((segment.rva for segment in binary.segments), default=0)


def _text(name: bytes) -> str:
    return name.rstrip().decode("utf-8", "backslashreplace")
