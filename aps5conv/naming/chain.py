"""The chain of symbol sources for one binary: bounds first, then names, falling back address by address."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise
from operator import index
from typing import NamedTuple, TypeVar

from aps5conv.base.errors import PLUGIN_FAILURES, explain_plugin
from aps5conv.model import libraries
from aps5conv.model.function import Kind
from aps5conv.model.module import ModuleReport
from aps5conv.model.names import folded_into
from aps5conv.naming.answers import Bounds, SourceLine, SourceLines, Symbol
from aps5conv.naming.binary import Binary
from aps5conv.naming.descriptors import SymbolSource
from aps5conv.run.context import Context
from aps5conv.run.plugins import context_for

T = TypeVar("T")
A = TypeVar("A")


class Verdict(NamedTuple):
    """The function that an address lies in, and the source that said so."""

    symbol: str
    start: int
    kind: Kind
    source: str
    aliases: tuple[str, ...] = ()


class Chain:
    def __init__(self, sources: Sequence[SymbolSource], binary: Binary, report: ModuleReport, context: Context) -> None:
        self._sources = sources
        self._binary = binary
        self._report = report
        self._context = context
        self._bounds: dict[int, tuple[Bounds, str]] = {}
        self._starts: list[int] = []
        self._confirmed: set[int] = set()
        """Where functions, and parts of them, are known to start."""
        self._edges: list[int] = []
        """Where they start or end."""
        self._symbol_ends: dict[int, int] = {}
        """By their starts, for the symbols that have a size."""
        self._bounds_are_missing = False
        self._guessed_bounds: dict[int, tuple[Bounds, str]] = {}

    def functions(self, addresses: Sequence[int]) -> dict[int, Verdict]:
        """The function of each address that anything is known of. `addresses` are sorted and distinct."""
        self._gather_bounds(addresses)
        parents = {bounds.function_start for bounds, _ in self._bounds.values() if bounds.function_start is not None}
        certain, guesses, uncertain = self._names(sorted({*addresses, *parents}) if parents else addresses)

        if parents:
            self._join_parts(certain, addresses)
        verdicts = guesses | certain
        in_order = [self._bounds[start] for start in self._starts]
        for (bounds, source), run in _runs(self._starts, in_order, uncertain):
            covered = run[: bisect_left(run, bounds.end)]
            parent = bounds.function_start
            if parent is not None and parent != bounds.start:
                # A part that has no name of its own takes its function's, rather than a guess.
                verdict = certain.get(parent) or Verdict("", parent, "unnamed", source)
            else:
                verdict = Verdict("", bounds.start, "unnamed", source)
                covered = [address for address in covered if address not in guesses]
            verdicts.update(dict.fromkeys(covered, verdict))
        self._add_guessed_bounds(verdicts, uncertain)
        for parent in parents.difference(addresses):
            verdicts.pop(parent, None)
        return verdicts

    def extent(self, address: int, verdict: Verdict) -> tuple[int, int] | None:
        """After `functions`: the start and end, if known, of the function or the part of one that holds an address."""
        if verdict.start <= address < self._symbol_ends.get(verdict.start, 0):
            return verdict.start, self._symbol_ends[verdict.start]
        if nearest := bisect_right(self._starts, address):
            bounds, _ = self._bounds[self._starts[nearest - 1]]
            if address < bounds.end:
                return bounds.start, bounds.end
        return None

    def inlines(self, addresses: Sequence[int]) -> dict[int, SourceLines]:
        found: dict[int, SourceLines] = {}
        remaining = addresses
        for source in self._sources:
            if not source.inlines or not remaining:
                continue
            answers = dict(reversed(self._ask(source, source.inlines, remaining, _checked_inlines) or []))
            answered = {address: answers[address] for address in remaining if answers.get(address)}
            if answered:
                self._report.sources[source.name] = self._report.sources.get(source.name, 0) + len(answered)
                remaining = [address for address in remaining if address not in answered]
            found |= answered
        return found

    def _gather_bounds(self, addresses: Sequence[int]) -> None:
        for source in self._sources:
            if source.bounds:
                answers = self._ask(source, source.bounds, addresses, _checked_bounds)
                self._bounds_are_missing |= answers is None
                for bounds in answers or ():
                    if not source.guesses_bounds:
                        self._bounds.setdefault(bounds.start, (bounds, source.name))
                    elif (
                        bounds.start not in self._guessed_bounds
                        or self._guessed_bounds[bounds.start][0].end < bounds.end
                    ):
                        self._guessed_bounds[bounds.start] = bounds, source.name
        self._starts = sorted(self._bounds)
        known = [bounds for bounds, _ in self._bounds.values()]
        self._confirmed = {*self._starts, *(b.function_start for b in known if b.function_start is not None)}
        self._edges = sorted({*self._confirmed, *(bounds.end for bounds in known)})

    def _join_parts(self, certain: dict[int, Verdict], addresses: Sequence[int]) -> None:
        """A part that has the name of its function is no second function of that name."""
        for bounds, _ in self._bounds.values():
            if bounds.function_start is not None and (whole := certain.get(bounds.function_start)):
                for address in addresses[bisect_left(addresses, bounds.start) : bisect_left(addresses, bounds.end)]:
                    if address in certain and certain[address].symbol == whole.symbol:
                        certain[address] = whole

    def _add_guessed_bounds(self, verdicts: dict[int, Verdict], uncertain: Sequence[int]) -> None:
        """For the addresses of which nothing is known, or only a name that is further off."""
        starts = sorted(self._guessed_bounds)
        for (bounds, source), run in _runs(starts, [self._guessed_bounds[start] for start in starts], uncertain):
            guess = Verdict(f"sub_{bounds.start:x}", bounds.start, "guess", source)
            reach = self._reach(Symbol(bounds.start, bounds.end, "", "sparse"))
            for address in run[: bisect_left(run, reach)]:
                known = verdicts.get(address)
                is_better = known is None or (known.kind == "guess" and known.start < bounds.start)
                if is_better and not self._is_inside(address):
                    verdicts[address] = guess

    def _names(self, remaining: Sequence[int]) -> tuple[dict[int, Verdict], dict[int, Verdict], Sequence[int]]:
        """By address, the names that are certain and those that are guesses; and the addresses with no certain one."""
        certain: dict[int, Verdict] = {}
        guesses: dict[int, Verdict] = {}
        for source in self._sources:
            if not source.names or not remaining:
                continue
            symbols, other_names = _first_names(self._ask(source, source.names, remaining, _checked_symbols) or ())
            for symbol, covered in self._covering(symbols, remaining):
                if self._is_certain(symbol):
                    aliases = self._folded_into(symbol, other_names[symbol]) if symbol in other_names else ()
                    verdict = Verdict(symbol.name, symbol.start, "named", source.name, aliases)
                    for address in covered:
                        certain[address] = verdict
                    if symbol.evidence == "sized":
                        self._symbol_ends.setdefault(symbol.start, symbol.end)
                else:
                    guess = Verdict(symbol.name, symbol.start, "guess", source.name)
                    for address in covered:
                        if address not in guesses or guesses[address].start < guess.start:  # The nearest wins.
                            guesses[address] = guess
            remaining = [address for address in remaining if address not in certain]
        return certain, guesses, remaining

    def _covering(self, symbols: Sequence[Symbol], addresses: Sequence[int]) -> Iterator[tuple[Symbol, Sequence[int]]]:
        """Each symbol with the addresses that it reaches. The ends of those with a size become edges for all."""
        sized = [symbol for symbol in symbols if symbol.evidence == "sized"]
        if sized:
            self._edges = sorted({*self._edges, *(s.start for s in sized), *(s.end for s in sized)})
        by_start: dict[int, Symbol] = {}
        for symbol in symbols:
            if symbol.evidence != "label" or not self._is_inside(symbol.start):
                by_start.setdefault(symbol.start, symbol)
        starts = sorted(by_start)
        nearest = _runs(starts, [by_start[start] for start in starts], addresses)
        for symbol, run in (*_enclosing(sized, addresses), *nearest):
            yield symbol, run[: bisect_left(run, self._reach(symbol))]

    def _folded_into(self, symbol: Symbol, aliases: Sequence[str]) -> tuple[str, ...]:
        """The system's libraries have many names for one function, such as NtClose and ZwClose."""
        return () if libraries.is_system(self._binary.name) else folded_into(symbol.name, aliases)

    def _reach(self, symbol: Symbol) -> int:
        """Where a symbol stops naming code: without a size, at the first start or end of a function after it."""
        start, end, _, evidence = symbol
        following = bisect_right(self._edges, start)
        if evidence == "sized" or following == len(self._edges) or end < self._edges[following]:
            return end
        return self._edges[following]

    def _is_certain(self, symbol: Symbol) -> bool:
        if symbol.evidence == "sized" or symbol.start in self._confirmed:
            return True
        # The bounds that could not be read might have refuted it.
        return symbol.evidence != "sparse" and not self._bounds_are_missing

    def _is_inside(self, address: int) -> bool:
        nearest = bisect_right(self._starts, address) - 1
        return nearest >= 0 and self._starts[nearest] < address < self._bounds[self._starts[nearest]][0].end

    def _ask(
        self,
        source: SymbolSource,
        question: Callable[[Binary, Sequence[int], Context], T],
        addresses: Sequence[int],
        check: Callable[[T, int], list[A]],
    ) -> list[A] | None:
        """A source's answers for the debug file and then for the module, as the module's addresses.

        A file's whole answer goes if the source fails at any point: half of one could give wrong names. None says
        that this befell the module itself.
        """
        binary, context = self._binary, context_for(source, self._context)
        answers: list[A] = []
        if binary.debug and source.reads_debug_files:
            bias = binary.debug_bias
            try:
                answers += check(question(binary.debug, tuple(a - bias for a in addresses if a >= bias), context), bias)
            except PLUGIN_FAILURES as failure:
                self._report.failures[source.name] = f"in {binary.debug.path}: {explain_plugin(failure)}"
        try:
            return answers + check(question(binary, tuple(addresses), context), 0)
        except PLUGIN_FAILURES as failure:
            self._report.failures[source.name] = explain_plugin(failure)
            return answers or None


def _first_names(symbols: Iterable[Symbol]) -> tuple[list[Symbol], dict[Symbol, list[str]]]:
    """The first symbol for each piece of code, and the other names of those that have any."""
    firsts: dict[tuple[int, int, str], Symbol] = {}
    other_names: dict[Symbol, list[str]] = {}
    for symbol in symbols:
        first = firsts.setdefault((symbol.start, symbol.end, symbol.evidence), symbol)
        if first.name != symbol.name:
            other_names.setdefault(first, []).append(symbol.name)
    return list(firsts.values()), other_names


def _runs(starts: Sequence[int], items: Sequence[T], addresses: Sequence[int]) -> Iterator[tuple[T, Sequence[int]]]:
    """Each item with the addresses from its start up to the next item's, if there are any."""
    cuts = [bisect_left(addresses, start) for start in starts] if addresses else []
    for item, first, last in zip(items, cuts, [*cuts[1:], len(addresses)], strict=False):
        if first < last:
            yield item, addresses[first:last]


def _enclosing(sized: Sequence[Symbol], addresses: Sequence[int]) -> Iterator[tuple[Symbol, Sequence[int]]]:
    """The symbols that have another inside them, outermost first, each with its addresses."""
    for symbol, following in pairwise(sorted(sized, key=lambda symbol: (symbol.start, -symbol.end))):
        if following.start < symbol.end:
            yield symbol, addresses[bisect_left(addresses, symbol.start) : bisect_left(addresses, symbol.end)]


def _checked_bounds(answers: Iterable[Bounds], bias: int) -> list[Bounds]:
    """`index` raises for an address that is no integer, here where the fault is known to be the source's."""
    found = [b for b in answers if 0 <= index(b.start) < index(b.end) and index(b.function_start or 0) >= 0]
    if not bias:
        return found
    return [
        b._replace(start=b.start + bias, end=b.end + bias, function_start=b.function_start and b.function_start + bias)
        for b in found
    ]


def _checked_symbols(answers: Iterable[Symbol], bias: int) -> list[Symbol]:
    found = [symbol for symbol in answers if 0 <= index(symbol.start) < index(symbol.end) and str.strip(symbol.name)]
    if not all(isinstance(symbol.evidence, str) for symbol in found):
        raise TypeError("a symbol's evidence is no text")
    return [s._replace(start=s.start + bias, end=s.end + bias) for s in found] if bias else found


def _checked_inlines(answers: Mapping[int, Sequence[SourceLine]], bias: int) -> list[tuple[int, SourceLines]]:
    level = cache(SourceLine)  # Most stand at many addresses.
    found = []
    previous, checked = None, SourceLines()
    for address, lines in answers.items():
        if lines is not previous:  # Neighbours mostly share theirs.
            previous = lines
            checked = tuple([level(_text(line.symbol), _text(line.file), int(line.line)) for line in lines])
        found.append((address + bias, checked))
    return found


def _text(value: object) -> str:
    """Libraries that read DWARF give None and bytes, whose spellings would pass for names."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return "" if value is None else str(value)
