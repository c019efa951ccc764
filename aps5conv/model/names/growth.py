"""How much longer than its symbol a name can be, told without parsing the symbol.

Every mangling can refer to an earlier part of the symbol, and each reference can double the name. Text that only looks
like a reference counts too, so the estimate errs on the high side.
"""

import math
import re
from collections import Counter

_HUGE = 100_000_000
"""A name of this many characters takes the demangler about half a second."""
_RUST_DEEPEST_RECURSION = 500
_ITANIUM_HARMLESS_REFERENCES = 14
"""So many cannot make even the longest symbol's name huge."""
_FOLD = r"f[lrLR](?:a[anNS]|cm|d[svV]|e[oOq]|g[et]|l[esSt]|m[iIlL]|ne|o[orR]|p[lLm]|r[mMsS]|ss)"
_USE_OF_A_PACK = rf"D[py]|s[pyZ]|{_FOLD}"
"""An expansion, an index, a `sizeof...` or a fold. Its pattern is written once for each of the pack's members."""


def may_be_huge(symbol: str) -> bool:
    if symbol.startswith("?"):
        copies = _copies_in_msvc(symbol)
    elif symbol.startswith("_R"):
        copies = _copies_in_rust(symbol)
    elif "J" not in symbol and symbol.count("_") <= _ITANIUM_HARMLESS_REFERENCES:  # As for most, and quicker.
        return False
    else:
        copies = _copies_in_itanium(symbol)
    return len(symbol) * copies > _HUGE


def _copies_in_msvc(symbol: str) -> int:
    """A digit repeats a name or a parameter, and a conversion operator, `?B`, repeats its return type."""
    return 1 << len(re.findall(r"[0-9]|\?B", symbol))


def _copies_in_rust(symbol: str) -> int:
    """`B3_` repeats what begins at a position. That may hold the reference itself, until the demangler gives up."""
    return _RUST_DEEPEST_RECURSION << len(re.findall(r"B[0-9a-zA-Z]*+_", symbol))


def _copies_in_itanium(symbol: str) -> int:
    """The mangling of GCC and Clang."""
    # `S3_` is always the same part, so several of it add up. What `T0_` is depends on the template around it.
    substitutions = Counter(re.findall(r"S[0-9A-Z]*+_", symbol))
    template_parameters = re.findall(r"TL?[0-9]*+_", symbol)
    copies = math.prod(uses + 1 for uses in substitutions.values()) << len(template_parameters)
    most_members = max(1, len(symbol.partition("J")[2]))  # `J` begins a pack.
    return copies * math.prod(most_members for _ in re.findall(_USE_OF_A_PACK, symbol))
