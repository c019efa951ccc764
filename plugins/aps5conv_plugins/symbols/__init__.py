"""The built-in symbol sources. Each one's work is imported only for a binary that has what it reads."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from aps5conv.api import Binary, Context, Symbol, SymbolSource, hookimpl, lazy
from aps5conv_plugins.precedence import giving_way

_Question = Callable[[Binary, Sequence[int], Context], Any]


def _when(applies: Callable[[Binary], object], reference: str) -> _Question:
    work = lazy(reference)
    return lambda binary, addresses, context: work(binary, addresses, context) if applies(binary) else {}


def _has_dwarf_unwind_data(binary: Binary) -> object:
    return "eh_frame_hdr" in binary.tables or binary.section_named(".ehmeta", ".ehfram", ".eh_fram", ".eh_frame")


def _may_have_cold_code_in_its_pdb(binary: Binary) -> object:
    """Only Microsoft's linker lists any, and it writes no symbol table. With one, the PDB may not be needed at all."""
    return binary.pdb and not any(file and "symbols" in file.tables for file in (binary, binary.debug))


def _is_guest(binary: Binary) -> bool:
    """AnyPS5's relinker wraps a game's segments in a PE file, or leaves them in an ELF file with no section headers."""
    return bool(
        binary.section_named(".elf0", "") and (binary.format == "pe" or not any(s.name for s in binary.sections))
    )


@hookimpl
def aps5conv_symbol_sources() -> Iterable[SymbolSource]:
    dictionary = cache(lazy("aps5conv_plugins.symbols.nids:Dictionary"))

    def with_true_names(names: _Question) -> _Question:
        """For a source whose names, in a game's module or a host library, may be NIDs."""

        def resolved(binary: Binary, addresses: Sequence[int], context: Context) -> Iterable[Symbol]:
            symbols: list[Symbol] = list(names(binary, addresses, context))
            if symbols and (_is_guest(binary) or binary.name.lower().endswith(("prx", ".elf", "app.exe"))):
                symbols = dictionary().resolve(symbols, binary, context)
            return symbols

        return resolved

    return giving_way(
        [*_bounds(), *_names(with_true_names), *_lines()],
        always_ours=("pdata", "eh-frame", "coff", "elf", "pdb", "exports", "inline"),
    )


def _bounds() -> Iterator[SymbolSource]:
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
        name="padding",
        help="guessed function bounds in guest code, from padding and call targets",
        priority=85,
        guesses_bounds=True,
        bounds=_when(_is_guest, "aps5conv_plugins.symbols.padding:bounds"),
    )


def _names(with_true_names: Callable[[_Question], _Question]) -> Iterator[SymbolSource]:
    yield SymbolSource(
        name="coff",
        help="a PE file's symbol table",
        priority=20,
        reads_debug_files=True,
        names=_when(
            lambda binary: binary.format == "pe" and "symbols" in binary.tables, "aps5conv_plugins.symbols.coff:names"
        ),
    )
    yield SymbolSource(
        name="elf",
        help="an ELF file's symbol tables",
        priority=25,
        reads_debug_files=True,
        names=with_true_names(_when(lambda binary: binary.format == "elf", "aps5conv_plugins.symbols.elf:names")),
    )
    yield SymbolSource(
        name="pdb",
        help="procedures and public symbols from a PDB",
        priority=30,
        bounds=_when(_may_have_cold_code_in_its_pdb, "aps5conv_plugins.symbols.pdb:bounds"),
        names=_when(lambda binary: binary.pdb, "aps5conv_plugins.symbols.pdb:names"),
    )
    yield SymbolSource(
        name="exports",
        help="a PE file's exports",
        priority=80,
        names=with_true_names(
            _when(lambda binary: "exports" in binary.tables, "aps5conv_plugins.symbols.exports:names")
        ),
    )
    yield SymbolSource(
        name="plt",
        help="an ELF file's import stubs",
        priority=82,
        reads_debug_files=True,
        names=with_true_names(_when(lambda binary: binary.format == "elf", "aps5conv_plugins.symbols.stubs:plt_names")),
    )
    yield SymbolSource(
        name="registry",
        help="a guest's import stubs, from the relinker's registry",
        priority=83,
        names=with_true_names(_when(_is_guest, "aps5conv_plugins.symbols.stubs:registry_names")),
    )


def _lines() -> Iterator[SymbolSource]:
    yield SymbolSource(
        name="breakpad",
        help="functions, lines and inlined frames from a Breakpad symbol file",
        priority=35,
        names=_when(lambda binary: binary.breakpad, "aps5conv_plugins.symbols.breakpad:names"),
        inlines=_when(lambda binary: binary.breakpad, "aps5conv_plugins.symbols.breakpad:inlines"),
    )
    yield SymbolSource(
        name="inline",
        help="inlined frames, files and lines, from a PDB or through llvm-symbolizer or addr2line",
        priority=90,
        reads_debug_files=True,
        inlines=_when(
            lambda binary: binary.pdb or binary.section_named(".debug_info", ".zdebug_info"),
            "aps5conv_plugins.symbols.inline:inlines",
        ),
    )
