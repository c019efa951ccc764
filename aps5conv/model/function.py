"""A function, and how it is spelled."""

from functools import lru_cache
from typing import Any, Literal, NamedTuple, get_args

from aps5conv.base.text import printable
from aps5conv.model import libraries
from aps5conv.model.module import Module
from aps5conv.model.names import MANGLED, NameStyle, display_name, rust, shorten

Kind = Literal["named", "guess", "unnamed", "address", "group"]
KINDS = get_args(Kind)


class Function(NamedTuple):
    """What samples are counted for. Two static functions of one name differ in `start`.

    | kind    | spelled            | meaning                                          |
    |---------|--------------------|--------------------------------------------------|
    | named   | `module!function`  | a name that is certain; there may be no module   |
    | guess   | `module!~export`   | the nearest name; nothing confirms or refutes it |
    | unnamed | `module!sub_1a2b0` | only its start is known                          |
    | address | `module+0x1a2b4`   | nothing is known: `start` is the address itself  |
    | group   | its symbol         | no function: `[unlisted]`, or a row of `--by`    |
    """

    symbol: str
    """The name as the binary has it, perhaps mangled. Show `name` instead."""
    module: Module | None = None
    start: int | None = None
    kind: Kind = "named"
    style: NameStyle = "raw"
    given_name: str = ""
    """The name that came with the input, if it is not the symbol."""

    @property
    def name(self) -> str:
        """The name without the module, free of control characters."""
        if self.kind == "address":
            return f"{self.module.name if self.module else ''}+{self.start:#x}"
        if self.kind == "unnamed":
            return f"sub_{self.start:x}"
        name = printable(self.given_name) if self.given_name else _shown(self.symbol, self.style)
        return f"~{name}" if self.kind == "guess" else name

    @property
    def short_name(self) -> str:
        """The name for a place with little room. Only C++ names are shortened."""
        if self.kind not in ("named", "guess") or rust.is_symbol(self.symbol):
            return self.name
        # A mangled symbol that came as text is spelled as it came, and is demangled where room is short.
        has_other_name = self.given_name not in ("", self.symbol)
        name = shorten(printable(self.given_name) if has_other_name else _shown(self.symbol, self.style))
        return f"~{name}" if self.kind == "guess" else name

    @property
    def spelling(self) -> str:
        """The frame as the summary spells it."""
        if self.module is None or self.kind in ("address", "group"):
            return self.name
        return f"{self.module.name}!{self.name}"

    @property
    def _has_a_name(self) -> bool:
        return self.kind in ("named", "guess")

    @property
    def _is_an_address_row(self) -> bool:
        """Whether it is a row of `--by address`: `m.dll+0x1a (memcpy)`."""
        return self.kind == "group" and self.start is not None

    @property
    def _name_in_row(self) -> str:
        """For such a row, the name in its brackets."""
        address = self._replace(kind="address").name
        return self.symbol.removeprefix(f"{address} (").removesuffix(")")

    @property
    def _is_styled(self) -> bool:
        """Whether its name is made from its symbol, in a way that `--names` chooses."""
        symbol, given_name = self.symbol, self.given_name
        if not self._has_a_name:
            return False
        # A Breakpad file's symbols are demangled already, and can still be shortened.
        is_shortened = given_name not in ("", symbol) and given_name == shorten(symbol)
        return symbol.startswith(MANGLED) or "_nid_" in symbol or is_shortened

    def with_aliases(self, aliases: tuple[str, ...]) -> "Function":
        if not aliases:
            return self
        shared = _SharedFunction(*self)
        shared._aliases = aliases
        return shared

    @property
    def aliases(self) -> tuple[str, ...]:
        """The symbols of other functions that the linker folded into this one. Its samples may be any of theirs."""
        return ()

    @property
    def twins(self) -> "list[Function]":
        """The functions that `aliases` name."""
        return [Function(alias, self.module, self.start, self.kind, self.style) for alias in self.aliases]

    def _at_line(self, file: str, line: int, place: str) -> "Function":
        """The row of `--by line` for one of its lines, named `driver.cpp:43 (bind)` if `place` is `driver.cpp:43`."""
        row = _LineRow(*self._replace(given_name=f"{place} {self.given_name}"))
        row._whole, row._file, row._line, row._place = self, file, line, place
        return row

    @property
    def whole(self) -> "Function":
        """The function that a row of `--by line` lies in. Any other is its own."""
        return self

    @property
    def file(self) -> str:
        """For a row of `--by line`, its source file as the build recorded it."""
        return ""

    @property
    def line(self) -> int:
        """For a row of `--by line`, its line. 0 is unknown."""
        return 0

    @property
    def is_library(self) -> bool:
        """Whether it is the system's or a language runtime's code, whose cost is its caller's doing."""
        if self.module and (self.module.is_system or libraries.is_runtime(self.module.name)):
            return True
        if self._is_an_address_row:
            return Function(self._name_in_row, self.module).is_library
        if self.kind != "named":
            return False
        if self.module and libraries.is_c_library_symbol(self.symbol):
            return True
        return libraries.is_runtime_function(self._replace(style="short").short_name)


@lru_cache(1 << 14)  # A writer often asks for a name, its spelling and its short form.
def _shown(symbol: str, style: NameStyle) -> str:
    return printable(display_name(symbol, style))


class _SharedFunction(Function):
    """Aliases are no field, because programs unpack a Function as the tuple that it is."""

    _aliases: tuple[str, ...] = ()

    @property
    def aliases(self) -> tuple[str, ...]:
        return self._aliases

    def _replace(self, **changes: Any) -> Any:
        return Function(*self)._replace(**changes).with_aliases(self._aliases)


class _LineRow(Function):
    """It has its function's fields, but for `given_name`, which tells it from the other lines."""

    _whole: Function
    _file: str
    _line: int
    _place: str

    @property
    def name(self) -> str:
        return f"{self._place} ({self._whole.name})"

    @property
    def short_name(self) -> str:
        return f"{self._place} ({self._whole.short_name})"

    @property
    def whole(self) -> Function:
        return self._whole

    @property
    def file(self) -> str:
        return self._file

    @property
    def line(self) -> int:
        return self._line

    @property
    def aliases(self) -> tuple[str, ...]:
        return self._whole.aliases

    @property
    def is_library(self) -> bool:
        return self._whole.is_library

    def _replace(self, **changes: Any) -> Any:
        return self._whole._replace(**changes)._at_line(self._file, self._line, self._place)


class Frame(NamedTuple):
    """A place in a function: an index into `functions`, and with `--inline` a source line."""

    function: int
    file: str = ""
    line: int = 0


def in_one_style(functions: list[Function], style: NameStyle) -> list[Function]:
    """The functions with the names that `--names` would give, whatever they were saved with."""
    return [each._replace(style=style, given_name="") if each._is_styled else each for each in functions]


def told_apart(functions: list[Function]) -> list[Function]:
    """The copies of a generic Rust function keep their hashes, since nothing else in their names differs."""
    copies: dict[tuple[Module | None, str], dict[int, str]] = {}
    for index, function in enumerate(functions):
        if "17h" in function.symbol and function.style != "raw" and (legacy := rust.legacy(function.symbol)):
            copies.setdefault((function.module, legacy.path), {})[index] = legacy.hash
    functions = list(functions)
    for (_, path), hashes in copies.items():
        if len(set(hashes.values())) > 1:
            for index, hash in hashes.items():
                name = display_name(functions[index].symbol, "full").replace(path, f"{path}::h{hash}", 1)
                functions[index] = functions[index]._replace(given_name=name)
    return functions


TRUNCATED = Function("[truncated]")
"""The root of a stack that the sampler could not walk to its end."""

UNLISTED = Function("[unlisted]", kind="group")
"""Holds the samples that a flat capture counts in its total and has no row for."""

WHOLE_MODULE, UNNAMED_CODE = "[all]", "[unnamed]"
"""The symbols of a diff's rows for a module's functions that cannot be paired."""
