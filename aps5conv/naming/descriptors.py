"""The plugins that take part in naming."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from aps5conv.naming.answers import Bounds, SourceLine, Symbol
from aps5conv.naming.binary import Binary
from aps5conv.naming.wanted import FileKind, Wanted
from aps5conv.run.context import Context
from aps5conv.run.plugins import Descriptor


@dataclass(frozen=True, kw_only=True, eq=False)
class Locator(Descriptor):
    """A place to look for modules and their companions. It only suggests files: the gate decides."""

    _kind = "locator"

    find: Callable[[Wanted, Context], Iterable[Path]]
    prepare: Callable[[Sequence[Wanted], Context], None] | None = None
    """Called first, with all that `find` is about to be asked for, so that slow work can be done side by side."""
    kinds: Collection[FileKind] = ("module", "pdb")
    """What it is asked for."""


@dataclass(frozen=True, kw_only=True, eq=False)
class SymbolSource(Descriptor):
    """Knowledge of a binary. Each callable is called at most once to name a module.

    An output that shows code, such as `disasm` or `html`, asks afterwards about other addresses, perhaps several times.
    The addresses are sorted, distinct and ready to look up: one has been taken off return addresses.
    """

    _kind = "symbol source"

    bounds: Callable[[Binary, Sequence[int], Context], Iterable[Bounds]] | None = None
    """For each address, at least the bounds that start nearest at or below it, even if they end before it."""
    names: Callable[[Binary, Sequence[int], Context], Iterable[Symbol]] | None = None
    """Likewise the nearest symbols, for the addresses that no earlier source named for certain."""
    inlines: Callable[[Binary, Sequence[int], Context], Mapping[int, Sequence[SourceLine]]] | None = None
    """With `--inline`: by address, the function that holds it and then those inlined there, outermost first."""
    guesses_bounds: bool = False
    """Guessed bounds refute no name. They serve only where nothing is surer, and are spelled `~sub_1a2b0`."""
    reads_debug_files: bool = False
    """Whether each callable is first called with `binary.debug`, if there is one, and that file's own addresses."""
