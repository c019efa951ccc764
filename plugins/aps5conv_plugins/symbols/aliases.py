from collections.abc import Collection

from aps5conv.api import best_alias

MANGLED = ("?", "_Z", "_R")
"""How a symbol of Microsoft's, of the Itanium ABI and of Rust begins."""


def best_first(names: Collection[str]) -> list[str]:
    """The names of one piece of code, in the order in which a source gives them to the core."""
    if len(names) < 2:
        return list(names)
    best = best_alias(names)
    return [best, *(name for name in names if name != best)]


def without_weak_wrapping(symbol: str) -> str:
    """For Windows, the body of a weak function gets the symbol `.weak.NAME.other`, which may be its only one."""
    return symbol.split(".")[2] if symbol.startswith(".weak.") else symbol
