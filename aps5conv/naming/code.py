"""What a checked binary says of its code: the instructions around some addresses, their lines and their targets."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from aps5conv.base import limits
from aps5conv.model.function import Function
from aps5conv.model.module import ModuleReport
from aps5conv.model.names import NameStyle, display_name
from aps5conv.naming.answers import SourceLine
from aps5conv.naming.binary import Binary
from aps5conv.naming.chain import Chain, Verdict
from aps5conv.naming.decoding import Decoded, Footholds, decode
from aps5conv.naming.descriptors import SymbolSource
from aps5conv.naming.headers import elf, pe
from aps5conv.run.context import Context

# How far from a sample its code is followed, where the function's ends are unknown.
_REACH_BACK, _REACH_ON = 256, 1024


class Spot(NamedTuple):
    """A byte of an instruction that has samples."""

    rva: int
    is_first: bool
    """Whether it is known to be that instruction's first."""
    is_last: bool
    """Whether it is known to be a call's last."""


class _Piece(NamedTuple):
    start: int
    end: int
    entry: int | None
    is_whole: bool


def is_x86_64(binary: Binary) -> bool:
    return pe.is_x86_64(binary._file, binary.sections) if binary.format == "pe" else elf.is_x86_64(binary._file)


class Code:
    def __init__(self, binary: Binary, spots: Iterable[Spot], context: Context) -> None:
        """`spots` are all that will be asked about."""
        self._binary, self._context = binary, context
        self._style: NameStyle = context.settings.names or "full"
        self._chain = self._new_chain(context._silenced())  # Naming has said all that there is to say.
        self._verdicts = self._chain.functions(sorted({spot.rva for spot in spots}))

    def host_of(self, spot: Spot, function: Function) -> str:
        """If the code here is another function's, in which this one can only be inlined, that one's name."""
        verdict = self._verdicts.get(spot.rva)
        if verdict is None or verdict.kind == "guess" or function.kind != "named":
            return ""
        return "" if verdict.start == function.start or verdict.symbol == function.symbol else self._name(verdict)

    def around(self, spots: Collection[Spot], function: Function) -> list[Decoded]:
        """The parts of a function that hold these spots, ascending."""
        spots_in: dict[_Piece, list[Spot]] = defaultdict(list)
        loose = []
        for spot in sorted(spots):
            verdict = self._verdicts.get(spot.rva)
            extent = self._chain.extent(spot.rva, verdict) if verdict else None
            if extent and extent[1] - extent[0] <= limits.FUNCTION_BYTES:
                spots_in[_Piece(*extent, extent[0], is_whole=True)].append(spot)
            else:
                loose.append(spot)
        for run in _runs(loose):
            entry = None if function.kind == "address" else function.start
            if entry is not None and not 0 <= run[0].rva - entry <= limits.FUNCTION_BYTES:
                entry = None
            start = run[0].rva - _REACH_BACK if entry is None else entry
            spots_in[_Piece(start, run[-1].rva + _REACH_ON, entry, is_whole=False)] = run
        found = {each.rva: each for piece, inside in spots_in.items() for each in self._decoded(piece, inside)}
        return sorted(found.values())

    def lines(self, addresses: Iterable[int]) -> Mapping[int, Sequence[SourceLine]]:
        """Code can be read without its lines, so what they lack is no fault."""
        return self._new_chain(self._context._lenient()).inlines(sorted(set(addresses)))

    def target_names(self, instructions: Sequence[Decoded]) -> dict[int, str]:
        """By a branch's own address, the name of where it goes."""
        targets = {each.rva: target for each in instructions if (target := each.target) is not None}
        in_the_image = sorted(filter(self._binary.section_at, set(targets.values())))
        verdicts = self._new_chain(self._context._silenced()).functions(in_the_image) if in_the_image else {}
        names = {}
        for rva, target in targets.items():
            if verdict := verdicts.get(target):
                name = self._name(verdict)
                names[rva] = name if target == verdict.start else f"{name}{target - verdict.start:+#x}"
        slots = {each.rva: slot for each in instructions if (slot := each.slot) is not None}
        if slots and self._binary.format == "pe":
            imports = pe.imports(self._binary.data)
            for rva, slot in slots.items():
                if slot in imports:
                    library, symbol = imports[slot]
                    names[rva] = f"{library}!{display_name(symbol, self._style)}"
        return names

    def _decoded(self, piece: _Piece, spots: Sequence[Spot]) -> list[Decoded]:
        section = self._binary.section_at(spots[0].rva)
        if section is None or not section.is_code:
            return []
        start, end = max(piece.start, section.rva), min(piece.end, section.rva + section.file_size)
        spots = [spot for spot in spots if start <= spot.rva < end]
        if not spots:  # The file does not hold this code: it was unpacked or made as the program ran.
            return []
        sampled, returns = {s.rva for s in spots if s.is_first}, {s.rva + 1 for s in spots if s.is_last}
        code = self._binary.read(start, end - start)
        return decode(code, start, Footholds(sampled, returns, piece.entry), is_whole=piece.is_whole)

    def _name(self, verdict: Verdict) -> str:
        return Function(verdict.symbol, None, verdict.start, verdict.kind, self._style).name

    def _new_chain(self, context: Context) -> Chain:
        return Chain(context._plugins.all(SymbolSource), self._binary, ModuleReport(), context)


def _runs(spots: Sequence[Spot]) -> list[list[Spot]]:
    """Ascending spots, split where the code that is followed from them cannot meet."""
    runs: list[list[Spot]] = []
    for spot in spots:
        if not runs or spot.rva - runs[-1][-1].rva > _REACH_BACK + _REACH_ON:
            runs.append([])
        runs[-1].append(spot)
    return runs
