"""Finds the modules that one side of a diff has better names for. Their functions would seem to come and go."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import permutations

from aps5conv.model.function import Function
from aps5conv.model.module import Naming
from aps5conv.model.profile import Profile

_LEAST_SHARE = 0.01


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
    return {
        name
        for name, found in levels.items()
        if {"exports", "symbols"} <= found or ("none" in found and len(found) > 1 and name in with_names)
    }


def seem_named_unequally(profiles: Sequence[Profile]) -> set[str]:
    """Those in which the samples that have no name on one side are about as many as the other has under new names.

    Nothing records that symbols are partial, as after `strip -x`, or what named a text or a viewer's file. A real
    change can look the same, so this must only be said, and never change a row.
    """
    pairs = permutations(map(_Side, profiles), 2)
    return {module for one, other in pairs for module in one.nameless if _gained_names(module, one, other)}


class _Side:
    """Shares of the self samples. Inlined code counts for the function that holds it."""

    def __init__(self, profile: Profile) -> None:
        self._functions = profile.functions
        own: dict[int, int] = defaultdict(int)
        for thread in profile.threads:
            for stack, count in thread.stacks.items():
                own[profile.frames[stack[-1]][0].function] += count
        total = profile.total
        self.shares = [(profile.functions[index], count / total) for index, count in own.items()]
        self.nameless: dict[str, float] = defaultdict(float)
        """By module, the share that has no certain name."""
        for function, share in self.shares:
            if function.kind not in ("named", "group") and function.module:
                self.nameless[function.module.name.lower()] += share

    def names_in(self, module: str) -> set[str]:
        return {function.name for function in self._functions if _is_named_in(module, function)}


def _gained_names(module: str, one: _Side, other: _Side) -> bool:
    nameless = one.nameless[module]
    if nameless < _LEAST_SHARE or other.nameless.get(module, 0) > nameless / 10:
        return False
    known = one.names_in(module)
    new = sum(
        share for function, share in other.shares if _is_named_in(module, function) and function.name not in known
    )
    return nameless / 2 < new < 2 * nameless


def _is_named_in(module: str, function: Function) -> bool:
    return function.kind == "named" and function.module is not None and function.module.name.lower() == module
