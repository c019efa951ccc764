"""The chain of symbol sources for one binary: bounds first, then names, falling back address by address."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import index
from typing import NamedTuple, TypeVar

from aps5conv.binary.answers import Bounds, SourceLine, Symbol
from aps5conv.binary.image import Binary
from aps5conv.context import Context
from aps5conv.descriptors import SymbolSource
from aps5conv.errors import PLUGIN_FAILURES, explain
from aps5conv.model.function import Kind
from aps5conv.model.module import ModuleReport
from aps5conv.registry import context_for

T = TypeVar("T")


class Verdict(NamedTuple):
    symbol: str
    start: int
    kind: Kind
    source: str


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
        self._bounds_are_missing = False

    def functions(self, addresses: Sequence[int]) -> dict[int, Verdict]:
        """The function of each address that anything is known of. `addresses` are sorted and distinct."""
        self._gather_bounds(addresses)
        parents = {bounds.function_start for bounds, _ in self._bounds.values() if bounds.function_start is not None}
        certain, guesses = self._names(sorted({*addresses, *parents}) if parents else addresses)

        verdicts = guesses | certain
        uncertain = [address for address in addresses if address not in certain]
        for (bounds, source), run in _runs(self._starts, list(map(self._bounds.__getitem__, self._starts)), uncertain):
            start = bounds.start if bounds.function_start is None else bounds.function_start
            is_part = start != bounds.start
            verdict = (is_part and certain.get(start)) or Verdict("", start, "unnamed", source)
            covered = run[: bisect_left(run, bounds.end)]
            # A part that has no name of its own takes its function's, rather than a guess.
            verdicts.update(dict.fromkeys(covered if is_part else (a for a in covered if a not in guesses), verdict))
        for parent in parents.difference(addresses):
            verdicts.pop(parent, None)
        return verdicts

    def inlines(self, addresses: Sequence[int]) -> dict[int, Sequence[SourceLine]]:
        found: dict[int, Sequence[SourceLine]] = {}
        for source in self._sources:
            remaining = [address for address in addresses if address not in found]
            if source.inlines and remaining:
                answers = self._ask(source, source.inlines, remaining, _checked_inlines) or {}
                found |= {address: answers[address] for address in remaining if answers.get(address)}
                if answered := len(found) - (len(addresses) - len(remaining)):
                    self._report.sources[source.name] = self._report.sources.get(source.name, 0) + answered
        return found

    def _gather_bounds(self, addresses: Sequence[int]) -> None:
        for source in self._sources:
            if source.bounds:
                answers = self._ask(source, source.bounds, addresses, _checked_bounds)
                self._bounds_are_missing |= answers is None
                for bounds in answers or ():
                    self._bounds.setdefault(bounds.start, (bounds, source.name))
        self._starts = sorted(self._bounds)
        known = [bounds for bounds, _ in self._bounds.values()]
        self._confirmed = {*self._starts, *(b.function_start for b in known if b.function_start is not None)}
        self._edges = sorted({*self._confirmed, *(bounds.end for bounds in known)})

    def _names(self, remaining: Sequence[int]) -> tuple[dict[int, Verdict], dict[int, Verdict]]:
        certain: dict[int, Verdict] = {}
        guesses: dict[int, Verdict] = {}
        for source in self._sources:
            if not source.names or not remaining:
                continue
            symbols = list(self._ask(source, source.names, remaining, _checked_symbols) or ())
            if ends := {edge for symbol in symbols if symbol.evidence == "sized" for edge in symbol[:2]}:
                self._edges = sorted(ends.union(self._edges))
            by_start = {s.start: s for s in reversed(symbols) if s.evidence != "label" or not self._is_inside(s.start)}
            starts = sorted(by_start)
            for symbol, run in _runs(starts, [by_start[start] for start in starts], remaining):
                covered = run[: bisect_left(run, self._reach(symbol))]
                if self._is_certain(symbol):
                    certain.update(dict.fromkeys(covered, Verdict(symbol.name, symbol.start, "named", source.name)))
                else:
                    guess = Verdict(symbol.name, symbol.start, "guess", source.name)
                    guesses.update({a: guess for a in covered if a not in guesses or guesses[a].start < guess.start})
            remaining = [address for address in remaining if address not in certain]
        return certain, guesses

    def _reach(self, symbol: Symbol) -> int:
        """Where a symbol stops naming code: without a size, at the first start or end of a function after it."""
        following = bisect_right(self._edges, symbol.start)
        if symbol.evidence == "sized" or following == len(self._edges):
            return symbol.end
        return min(symbol.end, self._edges[following])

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
        check: Callable[[T], T],
    ) -> T | None:
        """A source's whole answer, or None if it fails at any point: half an answer could give wrong names."""
        try:
            return check(question(self._binary, tuple(addresses), context_for(source, self._context)))
        except PLUGIN_FAILURES as failure:
            self._report.failures[source.name] = explain(failure)
            return None


def _runs(starts: Sequence[int], items: Sequence[T], addresses: Sequence[int]) -> Iterator[tuple[T, Sequence[int]]]:
    """Each item with the addresses from its start up to the next item's, if there are any."""
    cuts = [bisect_left(addresses, start) for start in starts]
    for item, first, last in zip(items, cuts, [*cuts[1:], len(addresses)], strict=False):
        if first < last:
            yield item, addresses[first:last]


def _checked_bounds(answers: Iterable[Bounds]) -> Iterable[Bounds]:
    """`index` raises for an address that is no integer, here where the fault is known to be the source's."""
    return [b for b in answers if 0 <= index(b.start) < index(b.end) and index(b.function_start or 0) >= 0]


def _checked_symbols(answers: Iterable[Symbol]) -> Iterable[Symbol]:
    return [symbol for symbol in answers if 0 <= index(symbol.start) < index(symbol.end) and str.strip(symbol.name)]


def _checked_inlines(answers: Mapping[int, Sequence[SourceLine]]) -> Mapping[int, Sequence[SourceLine]]:
    return {
        address: [SourceLine(str(line.symbol), str(line.file), int(line.line)) for line in lines]
        for address, lines in answers.items()
    }
