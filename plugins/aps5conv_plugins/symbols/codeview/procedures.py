"""The procedures among an object file's symbols in a PDB, and the calls that were inlined into them."""

import struct
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from purepdb import PDB, ModuleInfo

from aps5conv.api import Error, c_string
from aps5conv_plugins.symbols.codeview.annotations import Place, steps_by_piece
from aps5conv_plugins.symbols.codeview.stretches import covered, within_each

DEEPEST_INLINING = 1000

_SIGNATURE_SIZE = 4
_HEADER = struct.Struct("<HH")  # The size of all that follows the size, and the kind.
_PROCEDURES = frozenset([0x110F, 0x1110, 0x1146, 0x1147])  # S_LPROC32, S_GPROC32, and their forms with an id.
_PROCEDURE = struct.Struct("<8xI4xI12xIHx")  # Where its last record is; its size, offset and section. Its name follows.
_SPLIT_OFF = 0x1132  # S_SEPCODE, for the cold code of a profile-guided build.
_SPLIT_OFF_FIELDS = struct.Struct("<12xI4xIIHH")  # Size; its offset and the procedure's; their sections.
_CALL = struct.Struct("<8xII")  # Where its last record is, and the id of the inlined function.
_ANNOTATIONS_AT = {0x114D: 16, 0x115D: 20}  # In S_INLINESITE, and in S_INLINESITE2, which also has a count.


class Piece(NamedTuple):
    """A procedure's body, which is number 0, or code that was split off it."""

    procedure: int
    """Where its record is."""
    number: int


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
        self._records = bytes(_SIGNATURE_SIZE) + pdb.module_symbol_bytes(unit)  # Records' places count it.

    def at(self, addresses: Sequence[int]) -> Iterator[tuple[str, Sequence[int], Iterator[InlinedCode]]]:
        """A procedure's name, its addresses, and their inlined code. A call comes before those inside it."""
        starts: dict[int, dict[int, int]] = defaultdict(dict)
        sampled: dict[int, list[int]] = defaultdict(list)
        for start, _, piece, inside in within_each(self._pieces(), addresses):
            starts[piece.procedure][piece.number] = start
            sampled[piece.procedure] += inside
        for procedure, inside in sampled.items():
            name = c_string(self._records, procedure + _PROCEDURE.size)
            yield name, inside, self._inlined_code(procedure, starts[procedure], inside)

    def _pieces(self) -> Iterator[tuple[int, int, Piece]]:
        """Each with its start and end."""
        latest: dict[tuple[int, int], Piece] = {}
        position = _SIGNATURE_SIZE
        while position < len(self._records):
            kind, following = self._record_at(position)
            piece = None
            if kind in _PROCEDURES:
                last_record, size, offset, section = _PROCEDURE.unpack_from(self._records, position)
                piece = latest[section, offset] = Piece(position, 0)
                following = self._not_before(following, last_record)
            elif kind == _SPLIT_OFF:
                size, offset, own_offset, section, own_section = _SPLIT_OFF_FIELDS.unpack_from(self._records, position)
                if before := latest.get((own_section, own_offset)):
                    piece = latest[own_section, own_offset] = before._replace(number=before.number + 1)
            if piece and (start := self._pdb.to_rva(section, offset)):
                yield start, start + size, piece
            position = following

    def _inlined_code(self, procedure: int, starts: Mapping[int, int], addresses: list[int]) -> Iterator[InlinedCode]:
        """A call's records lie between its own and its last. One that has none of the addresses is passed over."""
        position, end = procedure, _PROCEDURE.unpack_from(self._records, procedure)[0]
        scopes = [_Scope(end, addresses.copy())]
        while position < end:
            while scopes[-1].last_record <= position:
                scopes.pop()
            kind, following = self._record_at(position)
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

    def _record_at(self, position: int) -> tuple[int, int]:
        """Its kind, and where the next one is."""
        size, kind = _HEADER.unpack_from(self._records, position)
        if size < 2:
            raise ValueError("there are zeros in place of a record")
        return kind, position + 2 + size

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
