"""Names from a PE file's COFF symbol table, for which pefile has no reader."""

import re
import struct
from collections.abc import Container, Iterator, Sequence
from itertools import islice
from typing import Literal

from aps5conv.api import Binary, Context, Error, Symbol, best_alias, c_string, nearest_indexes
from aps5conv_plugins.symbols.aliases import best_first, without_weak_wrapping
from aps5conv_plugins.symbols.labels import local_labels

_RECORD = struct.Struct("<8sIhHBB")
_LONG_NAME = struct.Struct("<II")  # Zero, and an offset into the strings.
_EXTERNAL, _STATIC, _LABEL = 2, 3, 6
_STORAGE_OF_CODE = frozenset([_EXTERNAL, _STATIC, _LABEL])
_FUNCTION_TYPE = 0x20
# What GNU ld's script defines. The marks of an empty section can land on the first code.
_MARK = re.compile(
    r"etext|_?end|__end__|__rt_psrelocs_(start|end)|___?(data|bss|tls|IAT|crt_x.)_(start|end)__"
    r"|___?(CTOR|DTOR|RUNTIME_PSEUDO_RELOC)_LIST(_END)?__"
)
_UNWIND_ENTRY_SIZE = 12
_LOST_END = bytes(64)


def names(binary: Binary, addresses: Sequence[int], context: Context) -> Iterator[Symbol]:
    table = _Table(binary)
    is_whole = table.has_statics or _names_every_unwind_entry(binary, table.all_starts())
    evidence: Literal["nearest", "sparse"] = "nearest" if is_whole else "sparse"
    for number, section in table.code.items():
        starts, end = sorted(table.functions[number] | table.others[number]), section.end
        for index in nearest_indexes(starts, addresses):
            for name in table.names_at(number, starts[index]):
                yield Symbol(starts[index], end, name, evidence)
        for start, aliases in table.labels[number].items():
            yield Symbol(start, end, best_alias(aliases), "label")


class _Table:
    """The symbols in code, by section number and RVA."""

    def __init__(self, binary: Binary) -> None:
        self._strings = binary.contents(binary.tables["strings"])
        self.code = {number: section for number, section in enumerate(binary.sections, 1) if section.is_code}
        self.functions: dict[int, dict[int, list[bytes]]] = {number: {} for number in self.code}
        """These are the bulk, so their names stay undecoded until one is asked for."""
        self.others: dict[int, dict[int, list[str]]] = {number: {} for number in self.code}
        """External symbols that are not typed as functions, as assembly code has them."""
        self.labels: dict[int, dict[int, list[str]]] = {number: {} for number in self.code}
        self.has_statics = False
        records = binary.contents(binary.tables["symbols"])
        if (records[-len(_LOST_END) :] + self._strings[-len(_LOST_END) :]).endswith(_LOST_END):
            raise Error("the symbol table ends in zeros, as after a copy that was broken off")
        self._read(records, len(binary.sections))
        for number in self.code:
            self._drop_local_labels(number, binary)

    def names_at(self, section: int, rva: int) -> list[str]:
        """The best comes first."""
        names = []
        for field in self.functions[section].get(rva, ()):
            if name := self._name_of_code(field):
                names.append(name)
        return names if len(names) == 1 else best_first(names or self.others[section].get(rva, []))

    def all_starts(self) -> list[Container[int]]:
        return [*self.functions.values(), *self.others.values(), *self.labels.values()]

    def _read(self, table: bytes, section_count: int) -> None:
        code, functions = self.code, self.functions
        records = _RECORD.iter_unpack(table)
        for field, value, number, kind, storage, auxiliaries in records:
            if auxiliaries:  # Records that say more about this symbol follow it.
                next(records, None)
                if auxiliaries > 1:
                    next(islice(records, auxiliaries - 2, None), None)
            if number not in code:
                if not -2 <= number <= section_count:
                    raise Error(f"a symbol is in section {number}, which does not exist")
                continue
            is_function = kind == _FUNCTION_TYPE and storage != _LABEL
            if auxiliaries and storage == _STATIC and not is_function:  # A section's own symbol.
                continue
            section = code[number]
            if value >= section.size or storage not in _STORAGE_OF_CODE:
                continue
            if is_function:
                functions[number].setdefault(section.rva + value, []).append(field)
                if storage == _STATIC:
                    self.has_statics = True
            elif (name := self._name_of_code(field)) and not _MARK.fullmatch(name):
                into = self.others[number] if storage == _EXTERNAL else self.labels[number]
                into.setdefault(section.rva + value, []).append(name)

    def _drop_local_labels(self, section: int, binary: Binary) -> None:
        others, labels = self.others[section], self.labels[section]
        untyped = {rva: others.get(rva, []) + labels.get(rva, []) for rva in others | labels}
        if local := local_labels(untyped, self.functions[section], lambda rva: self.names_at(section, rva)):
            # Code with an unwind entry of its own is a function, whatever it is called.
            local.difference_update(*(untyped.get(start, ()) for start in _unwind_starts(binary)))
            self.others[section], self.labels[section] = _without(local, others), _without(local, labels)

    def _name_of_code(self, field: bytes) -> str | None:
        """None for section symbols and dotted labels."""
        start, offset = _LONG_NAME.unpack(field)
        if start:
            symbol = field.partition(b"\0")[0].decode("utf-8", "backslashreplace")
        else:
            symbol = c_string(self._strings, offset)
        name = without_weak_wrapping(symbol)
        return None if name.startswith(".") else name


def _without(unwanted: Container[str], table: dict[int, list[str]]) -> dict[int, list[str]]:
    kept = {rva: [name for name in names if name not in unwanted] for rva, names in table.items()}
    return {rva: names for rva, names in kept.items() if names}


def _names_every_unwind_entry(binary: Binary, tables: Sequence[Container[int]]) -> bool:
    """If not, `strip -x` has taken the static functions out, and the nearest symbol is only a guess."""
    return all(any(start in table for table in tables) for start in _unwind_starts(binary) if start)


def _unwind_starts(binary: Binary) -> Iterator[int]:
    unwind = binary.contents(binary.tables["exceptions"]) if "exceptions" in binary.tables else b""
    return (int.from_bytes(unwind[at : at + 4], "little") for at in range(0, len(unwind), _UNWIND_ENTRY_SIZE))
