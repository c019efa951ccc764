"""How far the DWARF of discarded code reaches into an ELF module.

A linker that drops a function keeps its DWARF, and moves it to address 0. Where that overlaps live code,
llvm-symbolizer and addr2line both mix the two, and may agree on the wrong one. Neither tells how far it reaches.
"""

import operator
from collections import Counter
from collections.abc import Iterable

from aps5conv.api import Binary, CacheEntry
from aps5conv_plugins.symbols.dwarf_sections import dwarf_section, unpacked
from aps5conv_plugins.symbols.line_table import sequences_in


def reach_of_discarded_code(binary: Binary) -> int:
    """No line or inlined frame can be trusted below this address. A PE file's base keeps its code far from 0."""
    table = dwarf_section(binary, "line")
    code = [section for section in binary.sections if section.is_code and section.size]
    if binary.format != "elf" or table is None or not code:
        return 0
    stored, live = binary.contents(table), range(min(each.rva for each in code), max(each.end for each in code))
    is_golds = binary.section_named(".note.gnu.gold-version") is not None
    entry = CacheEntry(
        inputs=[stored, str((live, is_golds)).encode()], code=[__name__, unpacked.__module__, sequences_in.__module__]
    )
    reach = entry.read(operator.index)
    if reach is None:
        reach = reach_in(unpacked(stored), live, is_golds=is_golds)
        entry.write(reach)
    return reach


def reach_in(line_table: bytes, live: range, *, is_golds: bool = False) -> int:
    """`live` is from the module's first byte of code to its last."""
    sequences = Counter(sequences_in(line_table))  # Many units have the same copy of an inline function.
    at_start: Counter[int] = Counter()
    for sequence, copies in sequences.items():
        at_start[sequence.start] += copies

    reach = 0
    extents: Counter[tuple[int, int]] = Counter()
    for sequence, copies in sequences.items():
        if sequence.start == 0 or sequence.start < live.start:  # gold adds the code's offset in its section.
            reach = max(reach, sequence.end())
        elif sequence.start in live and at_start[sequence.start] > 1:
            extents[sequence.start, sequence.end()] += copies
    # lld moves the lines of a function that it folds to its twin, and only the rest of its DWARF to 0.
    folded_sizes = [end - start for (start, end), copies in extents.items() if copies > 1]
    if is_golds:  # That offset can lie in live code. To see it there takes every end, and so is slow.
        reach = max(reach, _end_of_overlaps((each.start, each.end()) for each in sequences if each.start in live))
    return max([reach, *folded_sizes])


def _end_of_overlaps(extents: Iterable[tuple[int, int]]) -> int:
    """Of two different extents that overlap, one is discarded code. Nothing tells which, so both count."""
    reach = furthest = 0
    for start, end in sorted(set(extents)):
        if start == end:
            continue
        if start < furthest:
            reach = max(furthest, end)
        furthest = max(furthest, end)
    return reach
