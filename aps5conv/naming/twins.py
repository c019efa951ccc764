"""Which files that passed the gate are one build, and which of them has the most names."""

from aps5conv.model.names import looks_like_a_nid
from aps5conv.naming.binary import Binary
from aps5conv.naming.companions import has_dwarf
from aps5conv.naming.gate import shares_its_build_id
from aps5conv.naming.wanted import Wanted

_NAME_TABLES = ("symbols", "dynamic_strings", "exports")


def is_same_build(one: Binary, other: Binary, wanted: Wanted, *, trusts_timestamps: bool) -> bool:
    """Twins have the same code, and differ in the names of their exports or in that one is stripped."""
    has_that_name = one.path.name.lower() == wanted.name.lower()
    if one.identity.is_strong and has_that_name and wanted.kind == "module":
        return one.identity == other.identity and (trusts_timestamps or _code(one) == _code(other))
    if wanted._build_id:
        return not shares_its_build_id(one) or _code(one) == _code(other)
    if one.data == other.data:
        return True
    if one.build_id and other.build_id and one.build_id != other.build_id:  # Equal code may have other lines.
        return False
    if one.build_id and other.build_id and has_dwarf(one) != has_dwarf(other):  # As after `strip --strip-debug`.
        return _code(one) == _code(other)
    is_stripped = not ("symbols" in one.tables and "symbols" in other.tables)
    has_same_symbols = is_stripped or all(_table(one, name) == _table(other, name) for name in ("symbols", "strings"))
    has_other_names = any(_table(one, name) != _table(other, name) for name in _NAME_TABLES)
    has_one_id = bool(one.build_id and other.build_id)
    return has_same_symbols and (has_other_names or has_one_id) and _code(one) == _code(other)


def _table(binary: Binary, name: str) -> bytes:
    return binary.contents(binary.tables[name]) if name in binary.tables else b""


def _code(binary: Binary) -> list[tuple[int, bytes]]:
    return [(section.rva, binary.contents(section)) for section in binary.sections if section.is_code]


def wealth_of_names(binary: Binary) -> tuple[int, int, bool]:
    """Its symbols, then how many of its exports' names are no hashes, and then whether it has DWARF."""
    exported = (_table(binary, "dynamic_strings") or _table(binary, "exports")).split(b"\0")
    true_names = sum(len(name) > 3 and not looks_like_a_nid(name.decode("latin-1")) for name in exported)
    return len(_table(binary, "symbols")), true_names, has_dwarf(binary)
