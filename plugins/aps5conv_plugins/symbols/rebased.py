"""Whether a PE module's DWARF lies elsewhere than its code.

A tool that gives a linked module another base leaves the DWARF as it was. llvm-symbolizer and addr2line then answer
with whatever code used to be at an address.
"""

from itertools import islice

from aps5conv.api import Binary, Context, Error
from aps5conv_plugins.symbols import pdata
from aps5conv_plugins.symbols.dwarf_sections import dwarf_section, unpacked
from aps5conv_plugins.symbols.line_table import sequences_in

_SEQUENCES_TRIED = 200
_BYTES_WITHOUT_A_LINE = 16  # A prologue for hooks has a few, and so may the start of a function's cold part.
_LIVE = range(1 << 16, 1 << 63)  # Linkers move discarded code to about 0 or -1.


def is_rebased(binary: Binary, context: Context) -> bool:
    """A sequence of lines begins where a function does. If most begin elsewhere, the code has moved."""
    if binary.format != "pe":
        return False
    try:
        starts = _first_starts(binary)
        functions = list(pdata.bounds(binary, starts, context)) if "exceptions" in binary.tables else []
    except Error:  # The programs that read these tables tell what is wrong with them.
        return False
    misplaced = 0
    for start in starts:
        section = binary.section_at(start)
        is_inside_a_function = any(each.start + _BYTES_WITHOUT_A_LINE <= start < each.end for each in functions)
        if is_inside_a_function or not (section and section.is_code):
            misplaced += 1
    return misplaced > len(starts) / 2


def _first_starts(binary: Binary) -> list[int]:
    """As RVAs, sorted."""
    table = dwarf_section(binary, "line")
    sequences = sequences_in(unpacked(binary.contents(table)) if table else b"")
    live = (sequence.start for sequence in sequences if sequence.start in _LIVE)
    return sorted({start - binary.image_base for start in islice(live, _SEQUENCES_TRIED)})
