"""Decodes x86-64 code, following it from the addresses at which instructions are known to start.

A plain sweep would lose its footing at a jump table or other data, and show instructions that are not there.
"""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator
from importlib.util import find_spec
from itertools import pairwise
from typing import NamedTuple

_LONGEST_INSTRUCTION, _BATCH = 15, 32
_CALL_RELATIVE, _CALL_SIZE = 0xE8, 5
_ENDS_THE_FLOW = frozenset(["jmp", "ret", "ud2", "int3", "hlt"])
_PADDING = frozenset(["nop", "int3"])
# Compilers all but never write these, and data is full of them: `add [rax], al`, port access, far returns.
_OPCODES_OF_DATA = frozenset(b"\x00\x6c\x6d\x6e\x6f\xca\xcb\xcf\xe4\xe5\xe6\xe7\xec\xed\xee\xef\xfa\xfb")
_NUMBER = "0x[0-9a-f]+|[0-9]"
_SLOT = re.compile(rf"qword ptr \[rip ([+-]) ({_NUMBER})\]")
_BYTES_SHOWN = 8


class Decoded(NamedTuple):
    """An instruction, or without a mnemonic some bytes that are not known to be one."""

    rva: int
    size: int
    mnemonic: str
    operands: str

    @property
    def end(self) -> int:
        return self.rva + self.size

    @property
    def text(self) -> str:
        return f"{self.mnemonic} {self.operands}".strip()

    @property
    def operation(self) -> str:
        """The mnemonic without prefixes."""
        return self.mnemonic.rpartition(" ")[2]

    @property
    def target(self) -> int | None:
        """Where a direct branch or call goes."""
        is_direct = self.operation.startswith(("j", "call", "loop", "xbegin")) and re.fullmatch(_NUMBER, self.operands)
        return int(self.operands, 16) if is_direct else None

    @property
    def slot(self) -> int | None:
        """Where a jump or call reads its target, if that is a fixed place."""
        slot = _SLOT.fullmatch(self.operands) if self.operation in ("jmp", "call") else None
        return self.end + int(slot[1] + slot[2], 16) if slot else None


class Footholds(NamedTuple):
    """What is known of where instructions start."""

    sampled: Collection[int]
    """A sampled address always starts one."""
    returns: Collection[int]
    """A return address always ends one."""
    entry: int | None


def can_decode() -> bool:
    return find_spec("capstone") is not None


def decode(code: bytes, rva: int, footholds: Footholds, *, is_whole: bool) -> list[Decoded]:
    """The code that lies at `rva`, ascending and without gaps.

    With `is_whole` the bytes are one function's. Without, they are only where to look, and as much of them is
    decoded as the footholds lead to.
    """
    instructions = _Instructions(code, rva)
    footholds = _with_calls_set_apart(instructions, footholds, is_whole)
    decoder = _Decoder(instructions, footholds, is_whole)
    decoder.follow([*sorted(footholds.sampled), *([] if footholds.entry is None else [footholds.entry])])
    for address in sorted(footholds.returns):
        if not decoder.covers(address - 1):
            decoder.follow([address - _CALL_SIZE if decoder.is_after_a_direct_call(address) else address])
    return decoder.with_gaps_filled()


class _Instructions:
    """What the bytes at each address would be, if an instruction started there. Each is decoded once."""

    def __init__(self, code: bytes, rva: int) -> None:
        from capstone import CS_ARCH_X86, CS_MODE_64, Cs  # Here, since some platforms do without it.

        self.code, self.rva = code, rva
        self._capstone = Cs(CS_ARCH_X86, CS_MODE_64)
        self._known: dict[int, Decoded] = {}

    def between(self, start: int, end: int) -> Iterator[Decoded]:
        """One after another, until `end` or bytes that are none."""
        while start < end:
            if start not in self._known:
                self._decode_from(start)
            instruction = self._known.get(start)
            if instruction is None or instruction.end > end:
                return
            yield instruction
            start = instruction.end

    def _decode_from(self, start: int) -> None:
        offset = start - self.rva
        code = self.code[offset : offset + _BATCH * _LONGEST_INSTRUCTION]
        for rva, size, mnemonic, operands in self._capstone.disasm_lite(code, start, _BATCH):
            self._known[rva] = Decoded(rva, size, mnemonic, operands)


def _with_calls_set_apart(instructions: _Instructions, footholds: Footholds, is_whole: bool) -> Footholds:
    """A profile of allocations or locks has no samples of its own, and gives a call's last byte in their place."""
    if footholds.entry is None or not footholds.sampled:
        return footholds
    from_the_entry = _Decoder(instructions, Footholds((), (), footholds.entry), is_whole)
    from_the_entry.follow([footholds.entry])
    in_calls = {each.end - 1 for each in from_the_entry.with_gaps_filled() if each.operation == "call"}
    in_calls.intersection_update(footholds.sampled)
    returns = {*footholds.returns, *(address + 1 for address in in_calls)}
    return Footholds(set(footholds.sampled) - in_calls, returns, footholds.entry)


class _Decoder:
    def __init__(self, instructions: _Instructions, footholds: Footholds, is_whole: bool) -> None:
        self._instructions, self._code, self._rva = instructions, instructions.code, instructions.rva
        self._end = self._rva + len(self._code)
        self._footholds, self._is_whole = footholds, is_whole
        self._edges = sorted({*footholds.sampled, *footholds.returns, self._end})
        self._found: dict[int, Decoded] = {}
        self._covered = bytearray(len(self._code))

    def covers(self, address: int) -> bool:
        return self._rva <= address < self._end and bool(self._covered[address - self._rva])

    def is_after_a_direct_call(self, address: int) -> bool:
        offset = address - _CALL_SIZE - self._rva
        # In a true call's distance, the highest byte is all but always that of a small number.
        return offset >= 0 and self._code[offset] == _CALL_RELATIVE and self._code[offset + 4] in (0x00, 0xFF)

    def follow(self, starts: Iterable[int]) -> None:
        """Decode from each of these, and then from where their branches lead."""
        waiting = list(starts)
        for start in waiting:
            if start in self._found or not self._rva <= start < self._end:
                continue
            for instruction in self._instructions.between(start, self._end):
                if not self._take(instruction):
                    break
                if (target := instruction.target) is not None and self._stays_in_the_function(instruction):
                    waiting.append(target)
                if instruction.operation in _ENDS_THE_FLOW:
                    break

    def with_gaps_filled(self) -> list[Decoded]:
        """What no branch leads to may be padding, the cases of a switch or a handler; or it may be data."""
        found = sorted(self._found.values())
        edges = {*self._footholds.sampled, *self._footholds.returns}
        edges.update(edge for each in found for edge in (each.rva, each.end))
        if self._is_whole:
            edges |= {self._rva, self._end}
        elif edges:  # Samples need a row, even where a call's start or an instruction's end is unknown.
            first, last = min(edges), max(edges)
            if first in self._footholds.returns:
                edges.add(first - 1)
            if last in self._footholds.sampled:
                edges.add(min(last + _BYTES_SHOWN, self._end))
        for start, end in pairwise(sorted(edge for edge in edges if self._rva <= edge <= self._end)):
            if not self.covers(start):
                found += self._swept(start, end)
            elif start in self._footholds.sampled and start not in self._found:
                found.append(self._not_decoded(start, end))
        found.sort()
        last_call = max(self._footholds.returns, default=0)
        while found and found[-1].operation in _PADDING and found[-1].rva not in self._found:
            if found[-1].rva < last_call:
                break
            found.pop()
        return found

    def _stays_in_the_function(self, branch: Decoded) -> bool:
        """Where a function's ends are unknown, a plain jump may be a tail call to its neighbour."""
        return branch.operation != "call" and (self._is_whole or branch.operation != "jmp")

    def _take(self, instruction: Decoded) -> bool:
        """Keep it, unless it overlaps what is known. A sampled one may: code can jump over a `lock` prefix."""
        start, end = instruction.rva - self._rva, instruction.end - self._rva
        if instruction.rva in self._found:
            return False
        crosses_an_edge = self._edges[bisect_right(self._edges, instruction.rva)] < instruction.end
        if (crosses_an_edge or any(self._covered[start:end])) and instruction.rva not in self._footholds.sampled:
            return False
        self._found[instruction.rva] = instruction
        self._covered[start:end] = b"\1" * instruction.size
        return True

    def _swept(self, start: int, end: int) -> list[Decoded]:
        swept = list(self._instructions.between(start, end))
        is_data = any(self._code[each.rva - self._rva] in _OPCODES_OF_DATA for each in swept)
        if swept and swept[-1].end == end and not is_data:
            return swept
        return [self._not_decoded(start, end)]

    def _not_decoded(self, start: int, end: int) -> Decoded:
        shown = self._code[start - self._rva : min(end, start + _BYTES_SHOWN) - self._rva].hex(" ")
        more = f" and {end - start - _BYTES_SHOWN} more" if end - start > _BYTES_SHOWN else ""
        return Decoded(start, end - start, "", f"(not decoded: {shown}{more})")
