"""Gives code the best name that any of several profiles has for it. They may have been named on different machines."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

from aps5conv.analysis.rewrite import rewrite_functions
from aps5conv.model.function import Function
from aps5conv.model.module import Module
from aps5conv.model.names import MANGLED, display_name, looks_like_a_nid
from aps5conv.model.profile import Profile


def with_true_names(profiles: Sequence[Profile]) -> list[Profile]:
    return _with_nids_resolved(_with_one_name_at_each_start(profiles))


def _with_one_name_at_each_start(profiles: Sequence[Profile]) -> list[Profile]:
    """A function takes a name, or its own name's mangled symbol, from one that starts where it does."""
    at_start: dict[tuple[Module, int], list[Function]] = defaultdict(list)
    for function in _functions_of(profiles):
        module, start = function.module, function.start
        if module and start is not None and function.kind in ("named", "unnamed"):
            at_start[module, start].append(function)
    renamed: dict[Function, Function] = {}
    for same in at_start.values():
        if len({function.symbol for function in same}) > 1:
            best = min(same, key=_rank)
            renamed |= {function: best for function in same if _can_be_called(function, best)}
    return _renamed(profiles, lambda function: renamed.get(function, function)) if renamed else list(profiles)


def _can_be_called(function: Function, best: Function) -> bool:
    """A new name takes proof of one build. A timestamp is none, since builds with a fixed one share it."""
    if function.kind == "unnamed" and (module := function.module):
        return bool(module.build_id) or module.checksum is not None
    return display_name(function.symbol, "full") == display_name(best.symbol, "full")


def _rank(function: Function) -> tuple[bool, bool, bool, str]:
    """A mangled symbol can be shown in any style."""
    symbol = function.symbol
    return function.kind != "named", looks_like_a_nid(symbol), not symbol.startswith(MANGLED), symbol


def _with_nids_resolved(profiles: Sequence[Profile]) -> list[Profile]:
    """In any build, a NID gets the name in its module that hashes to it, from any of the profiles."""
    nids = [
        {(_module_of(function), function.symbol) for function in profile.functions if looks_like_a_nid(function.symbol)}
        for profile in profiles
    ]
    on_every_side = set.intersection(*nids) if len(nids) > 1 else set()  # None has a name for those.
    with_nids = {module for module, _ in set.union(*nids) - on_every_side if module}
    if not with_nids:
        return list(profiles)
    from aps5conv.model.names.nids import nid_of  # hashlib takes a while to load.

    true_names = {}
    for function in _functions_of(profiles):
        if _module_of(function) in with_nids:
            name = function.symbol.removesuffix("@plt")
            true_names[_module_of(function), nid_of(name.encode(errors="replace"))] = name

    def renamed(function: Function) -> Function:
        nid = function.symbol.removesuffix("@plt").partition("#")[0]
        name = true_names.get((_module_of(function), nid))
        if name is None:
            return function
        return function._replace(symbol=f"{name}@plt" if function.symbol.endswith("@plt") else name, given_name="")

    return _renamed(profiles, renamed)


def _renamed(profiles: Sequence[Profile], change: Callable[[Function], Function]) -> list[Profile]:
    results = []
    for profile in profiles:
        new = list(map(change, profile.functions))
        results.append(profile if new == profile.functions else rewrite_functions(profile, new))
    return results


def _functions_of(profiles: Sequence[Profile]) -> Iterator[Function]:
    return chain.from_iterable(profile.functions for profile in profiles)


def _module_of(function: Function) -> str:
    return function.module.name.lower() if function.module else ""
