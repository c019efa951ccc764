"""The built-in symbol sources. Each one's work is imported only for a binary that has what it reads."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from aps5conv.api import Binary, Context, SymbolSource, hookimpl, lazy


def _when(applies: Callable[[Binary], object], reference: str) -> Callable[[Binary, Sequence[int], Context], Any]:
    work = lazy(reference)
    return lambda binary, addresses, context: work(binary, addresses, context) if applies(binary) else {}


def _has_dwarf_unwind_data(binary: Binary) -> object:
    return "eh_frame_hdr" in binary.tables or binary.section_named(".ehmeta", ".ehfram", ".eh_fram", ".eh_frame")


@hookimpl
def aps5conv_symbol_sources() -> Iterable[SymbolSource]:
    yield SymbolSource(
        name="pdata",
        help="function bounds from a PE file's unwind table",
        priority=10,
        bounds=_when(lambda binary: "exceptions" in binary.tables, "aps5conv_plugins.symbols.pdata:bounds"),
    )
    yield SymbolSource(
        name="eh-frame",
        help="function bounds from DWARF unwind data, guest code included",
        priority=15,
        bounds=_when(_has_dwarf_unwind_data, "aps5conv_plugins.symbols.eh_frame:bounds"),
    )
    yield SymbolSource(
        name="coff",
        help="a PE file's symbol table",
        priority=20,
        names=_when(
            lambda binary: binary.format == "pe" and "symbols" in binary.tables, "aps5conv_plugins.symbols.coff:names"
        ),
    )
    yield SymbolSource(
        name="elf",
        help="an ELF file's symbol tables",
        priority=25,
        names=_when(lambda binary: binary.format == "elf", "aps5conv_plugins.symbols.elf:names"),
    )
    yield SymbolSource(
        name="pdb",
        help="procedures and public symbols from a PDB",
        priority=30,
        names=_when(lambda binary: binary.pdb, "aps5conv_plugins.symbols.pdb:names"),
    )
    yield SymbolSource(
        name="exports",
        help="a PE file's exports",
        priority=80,
        names=_when(lambda binary: "exports" in binary.tables, "aps5conv_plugins.symbols.exports:names"),
    )
    yield SymbolSource(
        name="inline",
        help="inlined frames, files and lines, through llvm-symbolizer or addr2line",
        priority=90,
        inlines=_when(
            lambda binary: binary.pdb or binary.section_named(".debug_info"), "aps5conv_plugins.symbols.inline:inlines"
        ),
    )
