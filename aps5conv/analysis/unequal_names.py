"""Finds the modules that some profiles have better names for. In a diff their functions would seem to come and go."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import permutations

from aps5conv.base.text import listed
from aps5conv.model.function import Function
from aps5conv.model.module import Naming
from aps5conv.model.profile import Profile
from aps5conv.run.context import Context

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
    """Those in which the samples that have no name on one side seem to be what the other has under new names.

    Nothing records that symbols are partial, as after `strip -x`, or what named a text or a viewer's file. A real
    change can look the same, so this must only be said, and never change a row.
    """
    pairs = permutations(map(_Side, profiles), 2)
    return {
        module
        for one, other in pairs
        for module, share in one.nameless.items()
        if share >= _LEAST_SHARE and (_gained_names(module, one, other) or _named_its_starts(module, one, other))
    }


def warn_of_spelled_addresses(merged: Profile, context: Context) -> None:
    """A viewer's file keeps an address only as a name, and no report on its module. So nothing names it later."""
    named: set[tuple[str, str]] = set()
    spelled: dict[tuple[str, str], int] = defaultdict(int)
    for thread in merged.threads:
        for stack, count in thread.stacks.items():
            function = merged.functions[merged.frames[stack[-1]][0].function]
            if function.module and function.kind == "named":
                named.add((thread.source, function.module.name))
            elif function.module and function.kind == "address" and merged.locations[stack[-1]].rva is None:
                spelled[thread.source, function.module.name] += count
    least = _LEAST_SHARE * merged.total
    nameless = {
        module for (source, module), count in spelled.items() if count >= least and (source, module) not in named
    }
    if modules := nameless & {module for _, module in named}:
        context.warn(
            f"{listed(sorted(modules))}: a viewer's file was saved without names, so its samples are missing from the "
            "functions; merge the capture itself, or a pprof file"
        )


def self_shares(profile: Profile) -> list[tuple[Function, float]]:
    total = profile.total
    return [(function, count / total) for function, count in profile._own_by_host()]


class _Side:
    def __init__(self, profile: Profile) -> None:
        self._functions = profile.functions
        self.shares = self_shares(profile)
        self.nameless: dict[str, float] = defaultdict(float)
        """By module, the share that has no certain name."""
        for function, share in self.shares:
            if function.kind not in ("named", "group") and function.module:
                self.nameless[function.module.name.lower()] += share

    def names_in(self, module: str) -> set[str]:
        return {function.name for function in self._functions if _is_named_in(module, function)}


def _gained_names(module: str, one: _Side, other: _Side) -> bool:
    """Whether the other side has hardly any nameless samples, and about as many under new names."""
    nameless = one.nameless[module]
    if other.nameless.get(module, 0) > nameless / 10:
        return False
    known = one.names_in(module)
    new = sum(
        share for function, share in other.shares if _is_named_in(module, function) and function.name not in known
    )
    return nameless / 2 < new < 2 * nameless


def _named_its_starts(module: str, one: _Side, other: _Side) -> bool:
    """Whether the other side has names for the same places, as when one file names a few of many functions."""
    named = {(function.module, function.start) for function, _ in other.shares if _is_named_in(module, function)}
    nameless = ((function, share) for function, share in one.shares if function.kind != "named")
    gained = sum(share for each, share in nameless if each.start is not None and (each.module, each.start) in named)
    return gained >= _LEAST_SHARE


def _is_named_in(module: str, function: Function) -> bool:
    return function.kind == "named" and function.module is not None and function.module.name.lower() == module
