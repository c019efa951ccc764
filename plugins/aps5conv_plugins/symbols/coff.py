"""Names from a PE file's COFF symbol table, for which pefile has no reader."""

import struct
from collections.abc import Container, Iterator, Sequence
from itertools import islice

from aps5conv.api import Binary, Context, Error, Symbol, best_alias, c_string, nearest_indexes

_RECORD = struct.Struct("<8sIhHBB")
_EXTERNAL, _STATIC, _LABEL = 2, 3, 6
_FUNCTION_TYPE = 0x20
_UNWIND_ENTRY_SIZE = 12


def names(binary: Binary, addresses: Sequence[int], context: Context) -> Iterator[Symbol]:
    strings = binary.contents(binary.tables["strings"])

    def decode(field: bytes) -> str:
        if field.startswith(b"\0\0\0\0"):
            return c_string(strings, int.from_bytes(field[4:], "little"))
        return field.partition(b"\0")[0].decode("utf-8", "backslashreplace")

    code = {number: section for number, section in enumerate(binary.sections, 1) if section.is_code}
    # By section and RVA. The names of functions, which are the bulk, stay undecoded until one is asked for.
    functions: dict[int, dict[int, list[bytes]]] = {number: {} for number in code}
    others: dict[int, dict[int, list[str]]] = {number: {} for number in code}
    labels: dict[int, list[str]] = {}
    has_statics = False
    section_count = len(binary.sections)
    records = _RECORD.iter_unpack(binary.contents(binary.tables["symbols"]))
    for field, value, number, kind, storage, extra in records:
        if extra:  # Auxiliary records follow.
            next(records if extra == 1 else islice(records, extra - 1, None), None)
        if number not in code:
            if not -2 <= number <= section_count:
                raise Error(f"a symbol is in section {number}, which does not exist")
        elif value >= code[number].size or storage not in (_EXTERNAL, _STATIC, _LABEL):
            continue
        elif kind == _FUNCTION_TYPE and storage != _LABEL:
            has_statics = has_statics or storage == _STATIC
            functions[number].setdefault(code[number].rva + value, []).append(field)
        elif not (storage == _STATIC and extra) and (name := _name_of_code(decode(field))):
            (others[number] if storage == _EXTERNAL else labels).setdefault(code[number].rva + value, []).append(name)

    is_whole = has_statics or _names_every_unwind_entry(binary, [*functions.values(), *others.values(), labels])
    for number, section in code.items():
        starts = sorted(functions[number].keys() | others[number].keys())
        for index in nearest_indexes(starts, addresses):
            start = starts[index]
            aliases = list(filter(None, map(_name_of_code, map(decode, functions[number].get(start, ())))))
            if aliases := aliases or others[number].get(start, []):
                name = aliases[0] if len(aliases) == 1 else best_alias(aliases)
                yield Symbol(start, section.end, name, "nearest" if is_whole else "sparse")
    for start, aliases in labels.items():
        if home := binary.section_at(start):
            yield Symbol(start, home.end, best_alias(aliases), "label")


def _names_every_unwind_entry(binary: Binary, tables: Sequence[Container[int]]) -> bool:
    """If not, `strip -x` has taken the static functions out, and the nearest symbol is only a guess."""
    unwind = binary.contents(binary.tables["exceptions"]) if "exceptions" in binary.tables else b""
    starts = (int.from_bytes(unwind[at : at + 4], "little") for at in range(0, len(unwind), _UNWIND_ENTRY_SIZE))
    return all(any(start in table for table in tables) for start in starts if start)


def _name_of_code(symbol: str) -> str | None:
    """None for section symbols, dotted labels and the linker's lists."""
    if symbol.startswith(".weak."):  # `.weak.NAME.other` can be the only symbol for NAME.
        return symbol.split(".")[2]
    return None if symbol.startswith(".") or symbol.endswith(("_CTOR_LIST__", "_DTOR_LIST__")) else symbol
