"""Names for the stubs through which a module calls what it imports: `NAME@plt`, as objdump has them."""

import json
import re
import struct
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence

from aps5conv.api import MODULE_BYTES, Binary, Context, Error, Section, Symbol, c_string

STUB_TABLES = (".plt", ".plt.sec", ".plt.got", ".iplt")

_RELOCATION = struct.Struct("<QIIq")
_GLOBAL_DATA, _JUMP_SLOT, _INDIRECT = 6, 7, 37
_SYMBOL_SIZE = 24
# `jmp [rip+OFFSET]`, perhaps after endbr64, mold's `mov r11d, INDEX` and bnd.
_JUMP = re.compile(rb"(?:\xf3\x0f\x1e\xfa)?(?:\x41\xbb....)?\xf2?\xff\x25(....)", re.S)
_LAZY_BINDING = re.compile(rb"\x68....\xe9....", re.S)
_ALIGNMENT, _LONGEST_STUB = 8, 16
_GUEST_BIAS, _USUAL_FIXED_BASE, _PAGE = 0x10000, 0x400000, 0x1000
# `jmp OFFSET` and `nop`s, in place of instructions that the relinker moved. The look-ahead finds overlapping ones too.
_DETOUR = re.compile(rb"\xe9(?=(....)(\x90*))", re.S)
_LONGEST_DETOUR = 64


def plt_names(binary: Binary, addresses: Sequence[int], context: Context) -> Iterator[Symbol]:
    tables = [section for section in binary.sections if section.name in STUB_TABLES]
    inside = [address for address in addresses if any(table.rva <= address < table.end for table in tables)]
    return _stubs(binary, inside, _relocated_slots(binary) if inside else {})


def registry_names(binary: Binary, addresses: Sequence[int], context: Context) -> Iterator[Symbol]:
    """A guest image has no import table. The relinker's registry lists its slots, and is used if the image fits it."""
    path = binary.path.with_name(f"{binary.path.stem}.registry.json")
    if not path.is_file() or path.stat().st_size > MODULE_BYTES:
        return iter(())
    try:
        imports = parse_registry(path.read_bytes())
    except Error as problem:
        context.warn(f"{path} is not used: {problem}")
        return iter(())
    for bias in _possible_biases(binary):
        slots = {slot + bias: nid for slot, (nid, _) in imports.items()}
        sites = [(site + bias, slot + bias) for slot, (_, call_sites) in imports.items() for site in call_sites]
        strays = [site for site, slot in sites if not _leads_to(binary, site, slot)]
        if all(_was_moved(binary, site) for site in strays) and all(map(binary.section_at, slots)):
            stubs = _stubs(binary, addresses, slots)
            if len(sites) == len(strays):  # Then nothing shows that the slots are in this order in this build.
                return map(_as_a_guess, stubs)
            return _without_trust_in_bare_jumps(stubs, {_branch_target(binary, site) for site, _ in sites})
    context.warn(f"{path} is not used: it is another build's; relink with --registry")
    return iter(())


def _without_trust_in_bare_jumps(stubs: Iterable[Symbol], called: Container[int]) -> Iterator[Symbol]:
    """After -fno-plt, a function may end in a jump through a slot. A guest has no section that tells it from a stub."""
    for stub in stubs:
        yield stub if stub.end - stub.start == _LONGEST_STUB or stub.start in called else _as_a_guess(stub)


def _as_a_guess(stub: Symbol) -> Symbol:
    return stub._replace(evidence="sparse")


def _branch_target(binary: Binary, site: int) -> int:
    """Where the instruction here leads, if it is a direct call or jump."""
    return site + 5 + int.from_bytes(_code_at(binary, site)[1:5], "little", signed=True)


def _possible_biases(binary: Binary) -> list[int]:
    """The registry has the original's addresses. On Linux the relinker may have moved those from 0 to a fixed base."""
    if binary.format == "pe":
        return [_GUEST_BIAS, _GUEST_BIAS - _USUAL_FIXED_BASE]
    base = min((segment.rva for segment in binary.segments), default=0) // _PAGE * _PAGE
    return [base, 0] if base else [0]


def _was_moved(binary: Binary, site: int) -> bool:
    """Whether a jump to the relinker's own code has replaced the instruction here, perhaps with some before it."""
    section = binary.section_at(site)
    if section is None or not section.is_code:
        return False
    start = max(section.rva, site - _LONGEST_DETOUR)
    for jump in _DETOUR.finditer(binary.read(start, min(site + _LONGEST_STUB, section.end) - start)):
        target = binary.section_at(start + jump.end(1) + int.from_bytes(jump[1], "little", signed=True))
        if jump.start() <= site - start < jump.end(2) and target and target.is_code and target != section:
            return True
    return False


def parse_registry(data: bytes) -> dict[int, tuple[str, list[int]]]:
    """By a slot's ELF address, its NID and its call sites."""
    try:
        return {
            int(entry["targetOffset"], 16): (str(entry["nid"]), [int(site, 16) for site in entry.get("callSites", ())])
            for entry in json.loads(data)
        }
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise Error("it is damaged, or no registry", "relink with --registry") from None


def _leads_to(binary: Binary, site: int, slot: int) -> bool:
    """Whether the instruction here uses the slot, or calls or jumps to a stub that does."""
    code = _code_at(binary, site)
    for length in range(5, min(len(code), 11) + 1):  # An offset from the next instruction ends this one.
        if site + length + int.from_bytes(code[length - 4 : length], "little", signed=True) == slot:
            return True
    return len(code) >= 5 and _slot_of_stub(binary, _branch_target(binary, site)) == slot


def _stubs(binary: Binary, addresses: Sequence[int], slots: Mapping[int, str]) -> Iterator[Symbol]:
    if not slots:
        return
    for aligned in sorted({address - address % _ALIGNMENT for address in addresses}):
        for start in (aligned - _ALIGNMENT, aligned):
            code = _code_at(binary, start)
            if (jump := _JUMP.match(code)) and (name := slots.get(_slot_of_stub(binary, start) or -1)):
                is_long = jump.end() > _ALIGNMENT or _LAZY_BINDING.match(code, jump.end())
                yield Symbol(start, start + (_LONGEST_STUB if is_long else _ALIGNMENT), f"{name}@plt")


def _slot_of_stub(binary: Binary, start: int) -> int | None:
    jump = _JUMP.match(_code_at(binary, start))
    return start + jump.end() + int.from_bytes(jump[1], "little", signed=True) if jump else None


def _code_at(binary: Binary, rva: int) -> bytes:
    section = binary.section_at(rva)
    return binary.read(rva, min(_LONGEST_STUB, section.end - rva)) if section and section.is_code else b""


def _relocated_slots(binary: Binary) -> dict[int, str]:
    """What the dynamic linker puts in each slot."""
    nothing = Section("", 0, 0, 0, 0)
    symbols, strings = (
        binary.contents(binary.tables.get(name, nothing)) for name in ("dynamic_symbols", "dynamic_strings")
    )
    slots = {}
    for section in binary.sections:
        if section.name in (".rela.plt", ".rela.dyn"):
            table = binary.contents(section)
            for slot, kind, symbol, addend in _RELOCATION.iter_unpack(
                table[: len(table) - len(table) % _RELOCATION.size]
            ):
                if kind == _INDIRECT:
                    slots[slot] = f"*ABS*+{addend:#x}"
                elif kind in (_GLOBAL_DATA, _JUMP_SLOT) and (
                    record := symbols[symbol * _SYMBOL_SIZE : symbol * _SYMBOL_SIZE + 4]
                ):
                    slots[slot] = c_string(strings, int.from_bytes(record, "little"))
    return slots
