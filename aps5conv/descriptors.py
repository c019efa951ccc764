"""What plugins register. Descriptors are cheap: the work is imported when one of their callables is called."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from aps5conv.analysis.comparison import Comparison
from aps5conv.binary.answers import Bounds, SourceLine, Symbol
from aps5conv.binary.gate import Wanted
from aps5conv.binary.image import Binary
from aps5conv.context import Context
from aps5conv.model.capture import Capture
from aps5conv.model.profile import Profile
from aps5conv.reading.source import Source

Content = str | bytes | Iterable[str] | Iterable[bytes]
"""What a writer returns or yields. Text is written as UTF-8, with its line ends as they are."""


def lazy(reference: str) -> Callable[..., Any]:
    """The function `package.module:name`, imported when it is first called."""
    module, _, name = reference.partition(":")
    return lambda *arguments: getattr(import_module(module), name)(*arguments)


@dataclass(frozen=True, kw_only=True, eq=False)
class Option:
    """Appears as `--PLUGIN-NAME`, and reaches the plugin as `context.options[NAME]`."""

    name: str
    help: str
    parse: Callable[[str], object] | None = str
    """Turns the argument into a value, or raises ValueError. None makes the option a switch."""
    default: object = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Descriptor:
    name: str
    help: str
    options: Sequence[Option] = ()
    priority: int = 50
    """Lower goes first. Equal priorities go by name."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Input(Descriptor):
    """A capture format. The first one whose `detect` says yes reads the file."""

    detect: Callable[[Source], bool]
    read: Callable[[Source, Context], Capture]


@dataclass(frozen=True, kw_only=True, eq=False)
class Locator(Descriptor):
    """A place to look for modules and PDBs. It only suggests files: the gate decides."""

    find: Callable[[Wanted, Context], Iterable[Path]]
    prepare: Callable[[Sequence[Wanted], Context], None] | None = None
    """Called first, with all that `find` is about to be asked for, so that slow work can be done side by side."""


@dataclass(frozen=True, kw_only=True, eq=False)
class SymbolSource(Descriptor):
    """Knowledge of a binary. Each callable is called at most once for a module, with sorted, distinct addresses.

    The addresses are ready to look up: one has been taken off return addresses.
    """

    bounds: Callable[[Binary, Sequence[int], Context], Iterable[Bounds]] | None = None
    """For each address, at least the bounds that start nearest at or below it, even if they end before it."""
    names: Callable[[Binary, Sequence[int], Context], Iterable[Symbol]] | None = None
    """Likewise the nearest symbols, for the addresses that no earlier source named for certain."""
    inlines: Callable[[Binary, Sequence[int], Context], Mapping[int, Sequence[SourceLine]]] | None = None
    """With `--inline`: by address, the function that holds it and then those inlined there, outermost first."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Output(Descriptor):
    """A format to write. The core opens, compresses and renames the file."""

    write: Callable[[Profile, Context], Content]
    suffix: str
    """Ends its files' names, and picks this format for `-o`."""
    to_stdout: bool = False
    """Whether it is printed when there is no `-o`."""
    gzip: bool = False
    needs_stacks: bool = False
    """Whether a flat capture is an error."""
    shows_inclusive: bool = False
    """Whether it shows a flat capture's inclusive counts, rather than its leaves alone."""
    write_diff: Callable[[Comparison, Context], Content] | None = None
    how_to_open: str = ""
    """Told to the user after writing. `{path}` stands for the file."""
    open: Callable[[Path, Context], None] | None = None
    """What `--open` does."""
