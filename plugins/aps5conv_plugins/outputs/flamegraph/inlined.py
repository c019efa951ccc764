"""Which boxes stand for inlined code."""

from itertools import pairwise
from typing import TYPE_CHECKING

from aps5conv.api import Function, Profile, Stack

if TYPE_CHECKING:  # Only a diff pays for importing them.
    from aps5conv.api import Comparison, DiffTree


def table_with_inlined_apart(profile: Profile) -> list[Stack]:
    """As `function_table`, but where a function is inlined, the number of functions is added to its index."""
    offset, table = len(profile.functions), profile.function_table
    if max(map(len, table), default=0) <= 1:
        return table
    apart = {inside: inside[:1] + tuple(offset + function for function in inside[1:]) for inside in set(table)}
    return list(map(apart.__getitem__, table))


def inlined_in_diff(comparison: "Comparison", found: "DiffTree") -> list[bool]:
    """For each node, whether its caller has it inlined in the later build, or if it is gone, in the earlier.

    A call and an inlined copy share a box here, because the compiler may choose anew in each build.
    """
    before, after = _inlined_calls(comparison.before), _inlined_calls(comparison.after)
    functions = [found.functions[item] for item in found.tree.item]
    return [
        parent >= 0 and (functions[parent], function) in (after if samples else before)
        for function, parent, samples in zip(functions, found.tree.parent, found.after_samples, strict=True)
    ]


def _inlined_calls(profile: Profile) -> set[tuple[Function, Function]]:
    calls = {call for inside in set(profile.function_table) for call in pairwise(inside)}
    return {(profile.functions[caller], profile.functions[called]) for caller, called in calls}
