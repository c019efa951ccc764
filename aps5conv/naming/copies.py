"""Which called function an inlined copy counts for."""

import ntpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from aps5conv.model.names import MANGLED, display_name
from aps5conv.naming.answers import SourceLines
from aps5conv.naming.chain import Verdict


def called_by_symbol(whole: Mapping[Verdict, int], sampled: Collection[tuple[int, SourceLines]]) -> dict[str, int]:
    """By symbol, the called function for which inlined code of that symbol counts.

    `whole` has the called functions, and `sampled` the lines that were found in each.
    """
    count = Counter(verdict.symbol for verdict in whole)
    symbol_of = {function: v.symbol for v, function in whole.items() if v.kind == "named" and count[v.symbol] == 1}
    # A source of lines tells namesakes apart only if it knows both by name.
    named_by_source = {lines[0].symbol for host, lines in sampled if lines[0].symbol == symbol_of.get(host)}
    unchecked = {symbol for symbol in symbol_of.values() if not symbol.startswith(MANGLED)} - named_by_source
    kept_apart = _inlined_from_other_files(unchecked, symbol_of, sampled)
    return {symbol: function for function, symbol in symbol_of.items() if symbol not in kept_apart}


def as_any_variant(symbol: str) -> str:
    """A constructor or destructor has several symbols, and its inlined copies may have any. Their name is one."""
    may_be_one = symbol.startswith("_ZN") and re.search("[CD][1-5][EIB]", symbol)
    return display_name(symbol, "full") if may_be_one else symbol


def _inlined_from_other_files(
    symbols: Collection[str], symbol_of: Mapping[int, str], sampled: Collection[tuple[int, SourceLines]]
) -> set[str]:
    """Those of the symbols whose inlined code has no file in common with the called function."""
    files_of_called: dict[str, set[str]] = defaultdict(set)
    files_of_inlined: dict[str, set[str]] = defaultdict(set)
    for host, lines in sampled:
        if symbol_of.get(host) in symbols:
            files_of_called[symbol_of[host]].add(lines[0].file)
        for level in lines[1:]:
            if level.symbol in symbols:
                files_of_inlined[level.symbol].add(level.file)
    return {
        symbol
        for symbol, files in files_of_inlined.items()
        if _normalised(files).isdisjoint(_normalised(files_of_called[symbol]))
    }


def _normalised(paths: Collection[str]) -> set[str]:
    """Each unit may reach a header through other folders. Windows' rules take both kinds of separator."""
    return {ntpath.normpath(path) for path in paths}
