"""Which called function an inlined copy counts for."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from aps5conv.model.names import MANGLED, display_name
from aps5conv.naming.answers import SourceLines
from aps5conv.naming.chain import Verdict


def called_by_symbol(whole: Mapping[Verdict, int], sampled: Collection[tuple[int, SourceLines]]) -> dict[str, int]:
    """By symbol, the called function of which the inlined code of that symbol is surely a copy.

    `whole` has the called functions, and `sampled` the lines that were found in each.
    """
    count = Counter(verdict.symbol for verdict in whole)
    own = {v.symbol: function for v, function in whole.items() if v.kind == "named" and count[v.symbol] == 1}
    bare = {function: symbol for symbol, function in own.items() if not symbol.startswith(MANGLED)}
    in_doubt = _may_be_namesakes(bare, sampled)
    return {symbol: function for symbol, function in own.items() if symbol not in in_doubt}


def as_any_variant(symbol: str) -> str:
    """A constructor or destructor has several symbols, and its inlined copies may have any. Their name is one."""
    may_be_one = symbol.startswith("_ZN") and re.search("[CD][1-5][EIB]", symbol)
    return display_name(symbol, "full") if may_be_one else symbol


def _may_be_namesakes(bare: Mapping[int, str], sampled: Collection[tuple[int, SourceLines]]) -> set[str]:
    """A source of lines tells namesakes apart only if it knows both by name. Failing that, they must share a file."""
    known = {host for host, lines in sampled if lines[0].symbol == bare.get(host)}
    unknown = {symbol for function, symbol in bare.items() if function not in known}
    files_of_called: dict[str, set[str]] = defaultdict(set)
    files_of_inlined: dict[str, set[str]] = defaultdict(set)
    for host, lines in sampled:
        if host in bare:
            files_of_called[bare[host]].add(lines[0].file)
        for level in lines[1:]:
            if level.symbol in unknown:
                files_of_inlined[level.symbol].add(level.file)
    return {symbol for symbol, files in files_of_inlined.items() if files.isdisjoint(files_of_called[symbol])}
