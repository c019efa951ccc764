"""The procedures among an object file's symbols in a PDB, and the calls that were inlined into them."""

import struct
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from purepdb import PDB, ModuleInfo

from aps5conv.api import Error
from aps5conv_plugins.symbols.codeview.annotations import Place, steps_by_piece
from aps5conv_plugins.symbols.codeview.records import Procedure, pieces_in, record_at, records_of
from aps5conv_plugins.symbols.codeview.stretches import covered, within_each

DEEPEST_INLINING = 1000

_CALL = struct.Struct("<8xII")  # Where its last record is, and the id of the inlined function.
_ANNOTATIONS_AT = {0x114D: 16, 0x115D: 20}  # In S_INLINESITE, and in S_INLINESITE2, which also has a count.


class InlinedCode(NamedTuple):
    inlinee: int
    place: Place
    addresses: Sequence[int]


class _Scope(NamedTuple):
    last_record: int
    addresses: list[int]
    """Those that are in it, and so far in no call inside it."""


class Procedures:
    def __init__(self, pdb: PDB, unit: ModuleInfo) -> None:
        self._pdb = pdb
        self._records = records_of(pdb, unit)

    def at(self, addresses: Sequence[int]) -> Iterator[tuple[str, Sequence[int], Iterator[InlinedCode]]]:
        """A procedure's name, its addresses, and their inlined code. A call comes before those inside it."""
        pieces = (piece for piece in pieces_in(self._pdb, self._records) if piece.procedure.kind != "thunk")
        stretches = ((piece.start, piece.start + piece.size, piece) for piece in pieces)
        starts: dict[Procedure, dict[int, int]] = defaultdict(dict)
        sampled: dict[Procedure, list[int]] = defaultdict(list)
        for start, _, piece, inside in within_each(stretches, addresses):
            starts[piece.procedure][piece.number] = start
            sampled[piece.procedure] += inside
        for procedure, inside in sampled.items():
            yield procedure.name, inside, self._inlined_code(procedure, starts[procedure], inside)

    def _inlined_code(
        self, procedure: Procedure, starts: Mapping[int, int], addresses: list[int]
    ) -> Iterator[InlinedCode]:
        """A call's records lie between its own and its last. One that has none of the addresses is passed over."""
        _, position = record_at(self._records, procedure.record)
        end = self._not_before(position, procedure.last_record)
        scopes = [_Scope(end, addresses.copy())]
        while position < end:
            while scopes[-1].last_record <= position:
                scopes.pop()
            kind, following = record_at(self._records, position)
            if not scopes[-1].addresses:
                following = scopes[-1].last_record
            elif kind in _ANNOTATIONS_AT:
                last_record, inlinee = _CALL.unpack_from(self._records, position)
                last_record = self._not_before(following, last_record)
                annotations = self._records[position + _ANNOTATIONS_AT[kind] : following]
                if taken := _take(scopes[-1].addresses, annotations, starts):
                    yield from (InlinedCode(inlinee, place, run) for place, run in taken)
                    scopes.append(_Scope(last_record, sorted(address for _, run in taken for address in run)))
                    if len(scopes) - 1 > DEEPEST_INLINING:
                        raise Error(f"its inlined calls are nested over the limit of {DEEPEST_INLINING:,} deep")
                else:
                    following = last_record
            position = following

    def _not_before(self, following: int, last_record: int) -> int:
        if not following <= last_record < len(self._records):
            raise ValueError("a scope ends before it begins, or never")
        return last_record


def _take(addresses: list[int], annotations: bytes, starts: Mapping[int, int]) -> list[tuple[Place, Sequence[int]]]:
    """Removes a call's addresses from these, so that no later call gets them too. `starts` are the pieces'."""
    taken = []
    for piece, steps in steps_by_piece(annotations).items():
        if piece in starts:
            for place, run in list(covered(steps, addresses, starts[piece])):
                first = bisect_left(addresses, run[0])
                del addresses[first : first + len(run)]
                taken.append((place, run))
    return taken
