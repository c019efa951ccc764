"""Evidence of which build ran: in the right one, return addresses follow calls.

In the build that ran, about one in four hundred does not: a signal frame, or a stray word in a truncated stack.
In a build whose code has moved, over half do not.

perf follows frame pointers even in code that has none. It then finds pointers to data and to functions, as in a
vtable, and numbers that happen to lie in code, and soon loses its way. So in a recording, an address is no evidence
if it looks like such a pointer, or if the walk did not go on from it through two more frames in modules, or to
the frame at which many walks end. That is how `main` is reached from a libc without frame pointers.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property, partial
from itertools import islice
from typing import NamedTuple

from aps5conv.model.capture import Capture
from aps5conv.model.module import NO_MODULE, Module
from aps5conv.naming.addresses import to_rva
from aps5conv.naming.binary import Binary, Section
from aps5conv.naming.wanted import Wanted

_CALL_RELATIVE, _GROUP_5, _CALL_INDIRECT = 0xE8, 0xFF, 2
_LONGEST_CALL = 7  # Without its prefixes.
_FUNCTION_ALIGNMENT = 16
_END_OF_A_FUNCTION = rb"(?s)(?:[\xc3\xcc\x90]|\xeb.|\xff[\xe0-\xe7]|\xe9....)\Z"  # ret, int3, nop, and three jumps.
_FEWEST_STRAYS_TO_REFUSE, _SHARE_TO_REFUSE = 3, 1 / 3
# Builds share a timestamp only if it was fixed, as SOURCE_DATE_EPOCH does, and every run pays for this check.
_MOST_BESIDE_A_TIMESTAMP = 32
_SHARE_OF_A_TRUE_ROOT = 1 / 4

Returns = Callable[[], Sequence[Collection[int]]]
"""Gives a module's return addresses, for each of the captures that were merged. Most build ids need none."""


class CallEvidence(NamedTuple):
    checked: int
    strays: int
    """The return addresses that follow no call."""

    @property
    def refutes(self) -> bool:
        return self.strays >= max(_FEWEST_STRAYS_TO_REFUSE, _SHARE_TO_REFUSE * self.checked)


def returns_in(capture: Capture, locations_of: Mapping[int, Collection[int]]) -> dict[int, Returns]:
    """By module, the return addresses among its locations that are evidence."""
    witness = _Witness(capture)
    return {
        index: partial(witness.returns, capture.modules[index], locations) for index, locations in locations_of.items()
    }


class _Witness:
    """Goes through a capture's stacks at most once for all its modules."""

    def __init__(self, capture: Capture) -> None:
        self._capture = capture

    def returns(self, module: Module, locations: Collection[int]) -> list[set[int]]:
        if module.path:
            locations = self._walked_through.intersection(locations)
        most = _MOST_BESIDE_A_TIMESTAMP if module.is_identified and not module.build_id else None
        groups: Sequence[Collection[int]] = [used.intersection(locations) for used in self._locations_by_source]
        return [self._returns_among(group, most) for group in groups or [locations]]

    def _returns_among(self, locations: Collection[int], most: int | None) -> set[int]:
        capture = self._capture
        sure = (capture.locations[index] for index in locations if index not in capture._guessed)
        return set(islice((rva for _, rva, is_return in sure if rva and is_return), most))

    @cached_property
    def _locations_by_source(self) -> list[set[int]]:
        """Empty unless it is a merge."""
        used: dict[str, set[int]] = defaultdict(set)
        if len({thread.source for thread in self._capture.threads}) > 1:
            for thread in self._capture.threads:
                used[thread.source].update(*thread.stacks, thread.returns or ())
        return list(used.values())

    @cached_property
    def _walked_through(self) -> set[int]:
        """The locations beyond which the walk found two frames in modules, or a true root."""
        capture = self._capture
        modules = {index for index, module in enumerate(capture.modules) if module.name != NO_MODULE}
        placed = {index for index, location in enumerate(capture.locations) if location.module in modules}
        stacks = [stack for thread in capture.threads for stack in thread.stacks]
        roots = _frequent_roots(capture) & placed
        next_to_a_root = {stack[1] for stack in stacks if len(stack) > 1 and stack[0] in roots}
        return next_to_a_root | {
            location
            for stack in stacks
            for outer, caller, location in zip(stack, stack[1:], stack[2:], strict=False)
            if outer in placed and caller in placed
        }


def _frequent_roots(capture: Capture) -> set[int]:
    samples: Counter[int] = Counter()
    for thread in capture.threads:
        for stack, count in thread.stacks.items():
            if stack:
                samples[stack[0]] += count
    fewest = _SHARE_OF_A_TRUE_ROOT * samples.total()
    return {root for root, count in samples.items() if count > fewest}


def weigh(binary: Binary, wanted: Wanted) -> CallEvidence:
    """Of all captures together, unless one of them tells against the file: the others would drown its evidence."""
    returns = wanted._returns()
    every = set[int]().union(*returns)
    strays: set[int] = set()
    pointers: set[int] = set()
    for address in every:
        rva = to_rva(binary, wanted._addresses, address, is_return=True)
        if rva is not None and _follows_a_call(binary, rva):
            continue
        if wanted.loaded_from and _may_be_pointed_to(binary, address, rva):
            pointers.add(address)
        else:
            strays.add(address)

    def evidence_of(addresses: Collection[int]) -> CallEvidence:
        return CallEvidence(len(set(addresses) - pointers), len(strays.intersection(addresses)))

    return next((each for each in map(evidence_of, returns) if each.refutes), evidence_of(every))


def _may_be_pointed_to(binary: Binary, address: int, rva: int | None) -> bool:
    """Whether it is in data, or where a function may begin. Without an RVA, it is a file offset outside the code."""
    if rva is None:
        return any(0 <= address - segment.offset < segment.size for segment in binary.segments)
    section = binary.section_at(rva - 1)
    if section is None:
        return False
    if not section.is_code or rva % _FUNCTION_ALIGNMENT == 0:
        return True
    return bool(re.search(_END_OF_A_FUNCTION, _code_before(binary, section, rva)))


def _code_before(binary: Binary, section: Section, rva: int) -> bytes:
    size = min(_LONGEST_CALL, rva - section.rva)
    return binary.read(rva - size, size)


def _follows_a_call(binary: Binary, rva: int) -> bool:
    section = binary.section_at(rva - 1)
    if section is None or not section.is_code:
        return False
    before = _code_before(binary, section, rva)
    size = len(before)
    if size >= 5 and before[-5] == _CALL_RELATIVE:
        return True
    return any(before[-length] == _GROUP_5 and _is_a_whole_call(before[1 - length :]) for length in range(2, size + 1))


def _is_a_whole_call(operand: bytes) -> bool:
    """Whether these are the ModRM byte of an indirect call and exactly the bytes that it asks for."""
    mode, operation, register = operand[0] >> 6, operand[0] >> 3 & 7, operand[0] & 7
    if operation != _CALL_INDIRECT:
        return False
    if mode == 3:
        return len(operand) == 1
    has_index_byte = register == 4
    base = operand[1] & 7 if has_index_byte and len(operand) > 1 else register
    displacement = 4 if mode == 2 or (mode == 0 and base == 5) else mode
    return len(operand) == (2 if has_index_byte else 1) + displacement
