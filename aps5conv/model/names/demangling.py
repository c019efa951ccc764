"""Demangles a symbol, unless that would overflow the stack or fill the memory."""

import re
from collections.abc import Callable
from functools import cache

# The demangler recurses on the C stack, which a longer symbol could overflow.
_LONGEST_MANGLED = 4096
_LONGEST_DEMANGLED = 100_000
# In GCC's and Clang's symbols, `S3_` repeats an earlier type. Each one can double the name's length.
_REPEAT = re.compile(r"S[0-9A-Z]{1,3}_")
_REPEATS_AT_A_TIME = 10


def demangle(symbol: str) -> str | None:
    """None if it is not understood, or too long."""
    if len(symbol) > _LONGEST_MANGLED:
        return None
    if symbol.count("S") > _REPEATS_AT_A_TIME and _grows_too_long(symbol):
        return None
    name = _demangled(symbol)
    return name if len(name or "") <= _LONGEST_DEMANGLED else None


def _grows_too_long(symbol: str) -> bool:
    """The demangler cannot be stopped, so it gets the repeats a few at a time. The rest repeat a short, early type."""
    for repeat in list(_REPEAT.finditer(symbol))[_REPEATS_AT_A_TIME::_REPEATS_AT_A_TIME]:
        rest = _REPEAT.sub(_of_the_second_type, symbol[repeat.start() :])
        if len(_demangled(symbol[: repeat.start()] + rest) or "") > _LONGEST_DEMANGLED:
            return True
    return False


def _of_the_second_type(repeat: re.Match[str]) -> str:
    """It keeps its length, since the match may be a part of a name, whose length the symbol states."""
    return "S".ljust(len(repeat[0]) - 1, "0") + "_"


def _demangled(symbol: str) -> str | None:
    try:
        return _demangler()(symbol)
    except ValueError:
        return None


@cache
def _demangler() -> Callable[[str], str | None]:
    try:
        from pycxxfilt import demangle
    except ImportError:
        return lambda symbol: None
    return demangle
