"""The chain of symbol sources for one binary: bounds first, then names, falling back address by address."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import index
from typing import NamedTuple, TypeVar

from aps5conv.base.errors import PLUGIN_FAILURES, explain_plugin
from aps5conv.model.function import Kind
from aps5conv.model.module import ModuleReport
from aps5conv.naming.answers import Bounds, SourceLine, Symbol
from aps5conv.naming.binary import Binary
from aps5conv.naming.descriptors import SymbolSource
from aps5conv.run.context import Context
from aps5conv.run.plugins import context_for

T = TypeVar("T")


class Verdict(NamedTuple):
    """The function that an address lies in, and the source that said so."""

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
        for parent in parents.difference(addresses):
            verdicts.pop(parent, None)
        return verdicts

    def inlines(self, addresses: Sequence[int]) -> dict[int, Sequence[SourceLine]]:
        found: dict[int, Sequence[SourceLine]] = {}
        for source in self._sources:
            remaining = [address for address in addresses if address not in found]
            if not source.inlines or not remaining:
                continue
            answers = self._ask(source, source.inlines, remaining, _checked_inlines) or {}
            answered = {address: answers[address] for address in remaining if answers.get(address)}
            if answered:
                self._report.sources[source.name] = self._report.sources.get(source.name, 0) + len(answered)
            found |= answered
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
        """By address, the names that are certain and those that are guesses."""
        certain: dict[int, Verdict] = {}
        guesses: dict[int, Verdict] = {}
        for source in self._sources:
            if not source.names or not remaining:
                continue
            symbols = list(self._ask(source, source.names, remaining, _checked_symbols) or ())
            sized = [symbol for symbol in symbols if symbol.evidence == "sized"]
            if sized:
                self._edges = sorted({*self._edges, *(s.start for s in sized), *(s.end for s in sized)})
            by_start: dict[int, Symbol] = {}
            for symbol in symbols:
                if symbol.evidence != "label" or not self._is_inside(symbol.start):
                    by_start.setdefault(symbol.start, symbol)
            starts = sorted(by_start)
            for symbol, run in _runs(starts, [by_start[start] for start in starts], remaining):
                covered = run[: bisect_left(run, self._reach(symbol))]
                if self._is_certain(symbol):
                    certain.update(dict.fromkeys(covered, Verdict(symbol.name, symbol.start, "named", source.name)))
                else:
                    guess = Verdict(symbol.name, symbol.start, "guess", source.name)
                    for address in covered:
                        if address not in guesses or guesses[address].start < guess.start:  # The nearest wins.
                            guesses[address] = guess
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
            self._report.failures[source.name] = explain_plugin(failure)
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
