"""Gives code the best name that any of several profiles has for it. They may have been named on different machines."""

from collections import defaultdict
from collections.abc import Sequence

from aps5conv.analysis.rewrite import rewrite_functions
from aps5conv.model.function import Function
from aps5conv.model.module import Module
from aps5conv.model.names import MANGLED, looks_like_a_nid
from aps5conv.model.profile import Profile


def with_true_names(profiles: Sequence[Profile]) -> list[Profile]:
    """A NID that some of the profiles lack gets the name that any of them has for it in that module."""
    nids = [
        {(_module_of(function), function.symbol) for function in profile.functions if looks_like_a_nid(function.symbol)}
        for profile in profiles
    ]
    with_nids = {module for module, _ in set.union(*nids) - set.intersection(*nids) if module}
    if not with_nids:
        return list(profiles)
    from aps5conv.model.names.nids import nid_of  # hashlib takes a while to load.

    true_names = {}
    for function in (function for profile in profiles for function in profile.functions):
        if _module_of(function) in with_nids:
            name = function.symbol.removesuffix("@plt")
            true_names[_module_of(function), nid_of(name.encode(errors="replace"))] = name

    def renamed(function: Function) -> Function:
        nid = function.symbol.removesuffix("@plt").partition("#")[0]
        name = true_names.get((_module_of(function), nid))
        if name is None:
            return function
        return function._replace(symbol=f"{name}@plt" if function.symbol.endswith("@plt") else name, given_name="")

    results = []
    for profile in profiles:
        new = list(map(renamed, profile.functions))
        results.append(profile if new == profile.functions else rewrite_functions(profile, new))
    return results


def with_one_name_each(merged: Profile) -> Profile:
    """In one build of a module, the functions that start at one address are one, whatever each capture called it."""
    at_start: dict[tuple[Module, int], list[Function]] = defaultdict(list)
    for function in merged.functions:
        if function.module and function.start is not None and function.kind in ("named", "unnamed"):
            at_start[function.module, function.start].append(function)
    best = {each: min(same, key=_rank) for same in at_start.values() if len(same) > 1 for each in same}
    return rewrite_functions(merged, [best.get(each, each) for each in merged.functions]) if best else merged


def _rank(function: Function) -> tuple[bool, bool, bool, str]:
    """A mangled symbol can be shown in any style."""
    symbol = function.symbol
    return function.kind != "named", looks_like_a_nid(symbol), not symbol.startswith(MANGLED), symbol


def _module_of(function: Function) -> str:
    return function.module.name.lower() if function.module else ""
