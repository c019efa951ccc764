from collections.abc import Collection

from aps5conv.api import best_alias

MANGLED = ("?", "_Z", "_R")
"""How a symbol of Microsoft's, of the Itanium ABI and of Rust begins."""


def best_first(names: Collection[str]) -> list[str]:
    """The names of one piece of code, in the order in which a source gives them to the core."""
    if len(names) < 2:
        return list(names)
    kept = without_stand_ins(names)
    best = best_alias(kept)
    return [best, *(name for name in kept if name != best)]


def without_stand_ins(names: Collection[str]) -> list[str]:
    """In Microsoft's ABI, a class without a vector deleting destructor gives that name to its scalar one too."""
    return [name for name in names if not (name.startswith("??_E") and f"??_G{name[4:]}" in names)]


def without_weak_wrapping(symbol: str) -> str:
    """For Windows, the body of a weak function gets the symbol `.weak.NAME.other`, which may be its only one."""
    return symbol.split(".")[2] if symbol.startswith(".weak.") else symbol
