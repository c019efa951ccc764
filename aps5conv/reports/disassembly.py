"""A function's samples beside its instructions."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from aps5conv.analysis.grouping import without_line_rows
from aps5conv.base.text import printable
from aps5conv.model.function import Function
from aps5conv.model.module import Module
from aps5conv.model.profile import Profile
from aps5conv.naming.answers import SourceLine
from aps5conv.naming.binary import Binary
from aps5conv.naming.code import Code, Spot, is_x86_64
from aps5conv.naming.decoding import Decoded, can_decode
from aps5conv.naming.readmit import binary_again
from aps5conv.reports.annotation import Visits, near, visits_of
from aps5conv.run.context import Context

_NEIGHBOURS_BYTES = 64


@dataclass(frozen=True, kw_only=True)
class Instruction:
    rva: int
    size: int
    own: int
    inclusive: int
    """A call has the samples of what it called."""
    text: str
    """Intel's syntax. Empty if the file does not give it."""
    target: int | None = None
    """Where a direct branch or call goes."""
    target_name: str = ""
    """Empty for a jump within the function."""
    file: str = ""
    line: int = 0
    inlined: str = ""
    """The function that the line is in, if that is not the listing's own."""
    host: str = ""
    """The function that holds it, if the listing's own is inlined here."""


@dataclass(frozen=True, kw_only=True)
class Disassembly:
    function: Function
    functions: tuple[Function, ...]
    """All that it stands for: an address in no known function is listed with its neighbours."""
    own: int
    """With what is inlined in it. Its instructions add up to this, unless it has no addresses."""
    inclusive: int
    is_decoded: bool
    remark: str
    """Why it is not decoded, and the way out."""
    instructions: list[Instruction]
    """Ascending: those that have samples, and those around them."""


def disassemble(profile: Profile, functions: Sequence[Function], context: Context, around: int) -> list[Disassembly]:
    profile = without_line_rows(profile)
    groups = _with_neighbours([function.whole for function in functions], profile)
    drafts = [_Draft(profile, *each) for each in zip(groups, visits_of(profile, groups), strict=True)]
    drafts_in: dict[Module, list[_Draft]] = defaultdict(list)
    for draft in drafts:
        if draft.function.module and draft.spots:
            drafts_in[draft.function.module].append(draft)
        else:
            draft.remark = "the capture has no addresses for it"
    for module, in_module in drafts_in.items():
        _decode(in_module, _binary_of(profile, module, context), context, around)
    return [draft.finished() for draft in drafts]


class _Draft:
    """A disassembly, while its module's bytes are at hand."""

    def __init__(self, profile: Profile, functions: tuple[Function, ...], visits: Visits) -> None:
        self.profile, self.functions, self.function, self.visits = profile, functions, functions[0], visits
        uses = [(leaf, True) for leaf in visits.leaves] + [(caller, False) for caller in visits.callers]
        spots = {use: _spot(profile, *use) for use in uses}
        self.spots = {use: spot for use, spot in spots.items() if spot} if all(spots.values()) else {}
        self.rows: list[Decoded] = []
        self.hosts: dict[int, str] = {}
        self.local_jumps: set[int] = set()
        self.remark = ""
        self.lines: Mapping[int, Sequence[SourceLine]] = {}
        self.target_names: Mapping[int, str] = {}

    def decode(self, code: Code, around: int) -> None:
        spots_in: dict[str, set[Spot]] = defaultdict(set)
        for spot in self.spots.values():
            spots_in[code.host_of(spot, self.function)].add(spot)
        shown = set()
        for host, spots in spots_in.items():
            rows = code.around(spots, self.function)
            starts = {row.rva for row in rows}
            sampled = {index for spot in spots if (index := _index_of(rows, spot.rva)) is not None}
            for index in near(sampled, around, 0, len(rows) - 1):
                row = rows[index]
                shown.add(row)
                self.hosts[row.rva] = host
                if row.target in starts and row.operation != "call":
                    self.local_jumps.add(row.rva)
        self.rows = sorted(shown)
        if not self.rows:
            self.remark = "its module's file has no code at these addresses"

    def leave_out_its_hosts(self) -> None:
        """Where it is inlined, only some of the instructions around its samples are its own."""
        sampled = {_index_of(self.rows, spot.rva) for spot in self.spots.values()}
        kept = []
        for index, row in enumerate(self.rows):
            is_inlined_here = any(line.symbol == self.function.symbol for line in self.lines.get(row.rva, ()))
            if index in sampled or is_inlined_here or not self.hosts[row.rva]:
                kept.append(row)
        self.rows = kept

    def finished(self) -> Disassembly:
        rows = {row.rva: row for row in self.rows}
        row_at: dict[tuple[int, bool], int] = {}
        location_at: dict[int, int] = {}
        for (location, is_leaf), spot in sorted(self.spots.items()):
            index = _index_of(self.rows, spot.rva)
            row = Decoded(spot.rva, 1, "", "") if index is None else self.rows[index]
            rows[row.rva], row_at[location, is_leaf], location_at[row.rva] = row, row.rva, location
        instructions = []
        if self.spots:
            own, inclusive = self.visits.by(lambda location, is_leaf: [row_at[location, is_leaf]])
            for rva, row in sorted(rows.items()):
                file, line, inlined = self._line_of(rva, location_at.get(rva))
                instruction = Instruction(
                    rva=rva,
                    size=row.size,
                    own=own[rva],
                    inclusive=inclusive[rva],
                    text=row.text,
                    target=row.target,
                    target_name="" if rva in self.local_jumps else printable(self.target_names.get(rva, "")),
                    file=file,
                    line=line,
                    inlined=inlined,
                    host=self.hosts.get(rva, ""),
                )
                instructions.append(instruction)
        return Disassembly(
            function=self.function,
            functions=self.functions,
            own=self.visits.own,
            inclusive=self.visits.total(),
            is_decoded=bool(self.rows),
            remark=printable(self.remark),
            instructions=instructions,
        )

    def _line_of(self, rva: int, location: int | None) -> tuple[str, int, str]:
        """The file, line and inlined function: the binary's own, or else the profile's for a sampled address."""
        if lines := self.lines.get(rva):
            symbol, file, line = lines[-1]
            is_own = len(lines) == 1 or symbol == self.function.symbol
            inner = self.function if is_own else Function(symbol, style=self.function.style)
        elif location is not None:
            index, file, line = self.profile.frames[location][-1]
            inner = self.profile.functions[index]
        else:
            return "", 0, ""
        inlined = "" if inner in self.functions else inner.short_name
        return printable(file), line, inlined


def _binary_of(profile: Profile, module: Module, context: Context) -> Binary | str:
    """The binary to decode, or why there is none."""
    if not can_decode():
        return "Capstone is not installed; use a Python for x86-64, or run: python -m pip install capstone"
    binary = binary_again(profile, module, context)
    if isinstance(binary, Binary) and not is_x86_64(binary):
        return f"{module.name} is not x86-64 code, and no other is decoded"
    return binary


def _decode(drafts: Sequence[_Draft], binary: Binary | str, context: Context, around: int) -> None:
    """Fill in the drafts of one module."""
    if isinstance(binary, str):
        for draft in drafts:
            draft.remark = binary
        return
    code = Code(binary, (spot for draft in drafts for spot in draft.spots.values()), context)
    for draft in drafts:
        draft.decode(code, around)
    rows = [row for draft in drafts for row in draft.rows]
    lines = code.lines(row.rva for row in rows) if context.settings.inline else {}
    target_names = code.target_names(rows)
    for draft in drafts:
        draft.lines, draft.target_names = lines, target_names
        draft.leave_out_its_hosts()


def _spot(profile: Profile, location: int, is_leaf: bool) -> Spot | None:
    """A return address stands for its call, which ends just before it.

    Any other caller was interrupted, or its recorder has moved the address into the call, so it may be any byte.
    """
    _, rva, is_return = profile.locations[location]
    if rva is None:
        return None
    if is_return:
        return Spot(max(0, rva - 1), is_first=False, is_last=location not in profile.guessed_callers)
    return Spot(rva, is_first=is_leaf, is_last=False)


def _index_of(rows: Sequence[Decoded], rva: int) -> int | None:
    index = bisect_right(rows, rva, key=lambda row: row.rva) - 1
    return index if index >= 0 and rva < rows[index].end else None


def _with_neighbours(functions: Sequence[Function], profile: Profile) -> list[tuple[Function, ...]]:
    """Each function alone; but each address of no known function with those close to it, and only once."""
    modules = {function.module for function in functions if function.kind == "address"}
    addresses = [each for each in profile.functions if each.kind == "address" and each.module in modules]
    run_of: dict[Function, list[Function]] = {}
    run: list[Function] = []
    for address in sorted(addresses, key=lambda each: (str(each.module), each.start)):
        if (
            not run
            or run[-1].module != address.module
            or (address.start or 0) - (run[-1].start or 0) > _NEIGHBOURS_BYTES
        ):
            run = []
        run.append(address)
        run_of[address] = run
    groups = []
    listed: set[Function] = set()
    for function in functions:
        if function not in listed:
            groups.append((function, *(other for other in run_of.get(function, ()) if other != function)))
            listed.update(groups[-1])
    return groups
