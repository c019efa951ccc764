"""Demangles a symbol, unless that would overflow the stack or fill the memory."""

from collections.abc import Callable
from functools import cache

from aps5conv.model.names.growth import may_be_huge

# The demangler recurses on the C stack, which a longer symbol could overflow.
_LONGEST_MANGLED = 4096
_LONGEST_DEMANGLED = 100_000


def demangle(symbol: str) -> str | None:
    """None if it is not understood, or too long."""
    demangler = _demangler()
    if demangler is None or len(symbol) > _LONGEST_MANGLED:
        return None
    if may_be_huge(symbol) and not _proves_short(symbol):
        return None
    try:
        name = demangler(symbol)
    except ValueError:
        return None
    return name if len(name or "") <= _LONGEST_DEMANGLED else None


def _proves_short(symbol: str) -> bool:
    from aps5conv.model.names.trial import length_of_name  # Few runs need it, and subprocess is slow to import.

    length = length_of_name(symbol)
    return length is not None and length <= _LONGEST_DEMANGLED


@cache
def _demangler() -> Callable[[str], str | None] | None:
    try:
        from pycxxfilt import demangle
    except ImportError:
        return None
    return demangle
