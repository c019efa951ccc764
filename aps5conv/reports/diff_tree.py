"""A comparison by call path: where in the tree the change is, and which paths are gone."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from aps5conv.model import samples
from aps5conv.model.clock import Stack
from aps5conv.model.function import Function
from aps5conv.model.profile import Profile
from aps5conv.model.stacks import CallTree, project
from aps5conv.reports.comparison import Comparison
from aps5conv.reports.owners import Owners


@dataclass(frozen=True, kw_only=True, eq=False)
class DiffTree:
    """Columns with a row for each node of `tree`."""

    functions: list[Function]
    tree: CallTree
    """The later profile's samples, and for the paths that are gone, as many as would show their former size."""
    unit: Literal["ms/frame", "points"]
    before: list[float]
    after: list[float]
    """In and below the node: milliseconds a frame, or percentages."""
    before_samples: list[int]
    after_samples: list[int]
    blame: list[float]
    """The change in the node's own busy time and that of the library code that it calls. A wrapper has none."""
    is_waiting: list[bool]
    """Whether its samples are mostly waits of its own."""


def diff_tree(comparison: Comparison) -> DiffTree:
    before, after = comparison.before, comparison.after
    functions = list(dict.fromkeys([*after.functions, *before.functions]))
    old, new = (_Side(side, functions, has_time=comparison.time is not None) for side in (before, after))
    tree = CallTree(dict.fromkeys(old.samples, 0) | new.samples)
    after_samples = tree.totals()
    samples_a_unit = after.total / sum(new.values.values())
    for stack, value in old.values.items():
        node = tree.node_of[stack]
        if not after_samples[node]:  # The path is gone.
            tree.own[node] = max(1, round(value * samples_a_unit))

    owners = Owners(functions)
    blame = [0.0] * len(tree.item)
    for side, sign in ((old, -1), (new, 1)):
        for stack, value in side.busy.items():
            node = tree.node_of[stack]
            for _ in stack[owners.depth(stack) :]:
                blame[node] += sign * value
                node = tree.parent[node]
    is_waiting = [False] * len(tree.item)
    for side in (old, new):
        for stack, value in side.values.items():
            is_waiting[tree.node_of[stack]] = side.busy.get(stack, 0.0) < value / 2
    return DiffTree(
        functions=functions,
        tree=tree,
        unit="ms/frame" if comparison.time else "points",
        before=tree._summed(old.values),
        after=tree._summed(new.values),
        before_samples=list(map(round, tree._summed(old.samples))),
        after_samples=after_samples,
        blame=blame,
        is_waiting=is_waiting,
    )


class _Side:
    """One profile's stacks, of indexes into the functions of both."""

    def __init__(self, profile: Profile, functions: list[Function], *, has_time: bool) -> None:
        index_of = {function: index for index, function in enumerate(functions)}
        moved = [index_of[function] for function in profile.functions]
        entries = {inside: tuple([moved[index] for index in inside]) for inside in set(profile.function_table)}
        table = [entries[inside] for inside in profile.function_table]
        self.samples: dict[Stack, int] = defaultdict(int)
        self.values: dict[Stack, float] = defaultdict(float)
        self.busy: dict[Stack, float] = defaultdict(float)
        percent_a_sample = 100 / profile.total
        for thread in profile.threads:
            worth = (profile.frame_ms_a_sample(thread) or 0) if has_time else percent_a_sample
            for stack, count in project(thread.stacks, table).items():
                self.samples[stack] += count
                self.values[stack] += count * worth
            for stack, count in project(samples.busy(thread), table).items():
                self.busy[stack] += count * worth
