"""Finds the modules that one side of a diff has better names for. Their functions would seem to come and go."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import permutations

from aps5conv.model.function import Function
from aps5conv.model.module import Naming
from aps5conv.model.profile import Profile

_LEAST_SHARE = 0.01

_Shares = dict[Function, float]


def named_unequally(profiles: Sequence[Profile]) -> set[str]:
    """The modules for which only some profiles had the file, or its symbols."""
    levels: dict[str, set[Naming]] = defaultdict(set)
    for profile in profiles:
        for name, level in profile._naming.items():
            levels[name].add(level)
    # Names that were given may be of any level, and a file may name none of the addresses that were sampled.
    with_names = {
        function.module.name.lower()
        for profile in profiles
        for function in profile.functions
        if function.module and function.kind != "address"
    }
    unequal = {
        name
        for name, found in levels.items()
        if {"exports", "symbols"} <= found or ("none" in found and len(found) > 1 and name in with_names)
    }
    # Nothing records that symbols are partial, as after `strip -x`, or where a text or a viewer's file had names from.
    for one, other in permutations(map(_self_shares, profiles), 2):
        unequal |= {name for name in one if levels[name] != {"exports"} and _gained_names(one[name], other[name])}
    return unequal


def _self_shares(profile: Profile) -> dict[str, _Shares]:
    """By module, for each of its functions. Inlined code counts for the function that holds it."""
    own: Counter[int] = Counter()
    for thread in profile.threads:
        for stack, count in thread.stacks.items():
            own[profile.frames[stack[-1]][0].function] += count
    shares: dict[str, _Shares] = defaultdict(dict)
    total = profile.total or 1
    for index, function in enumerate(profile.functions):
        if function.module and function.kind != "group":
            shares[function.module.name.lower()][function] = own[index] / total
    return shares


def _gained_names(one: _Shares, other: _Shares) -> bool:
    """Whether nearly all that has no name on one side is gone on the other, which has as much under new names."""
    nameless = _without_a_name(one)
    if nameless < _LEAST_SHARE or _without_a_name(other) > nameless / 10:
        return False
    known = {function.name for function in one if function.kind == "named"}
    new = sum(share for function, share in other.items() if function.kind == "named" and function.name not in known)
    return new > nameless / 2


def _without_a_name(shares: _Shares) -> float:
    return sum(share for function, share in shares.items() if function.kind != "named")
