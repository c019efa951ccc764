"""Operations on counted stacks, whatever their items stand for."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from aps5conv.model.clock import Stack

K = TypeVar("K")


def project(stacks: Mapping[Stack, int], table: Sequence[Stack]) -> dict[Stack, int]:
    """Replace each item by its entry in `table`. Stacks that become equal add up, and empty ones go."""
    projected: dict[Stack, int] = {}
    for callers, leaves in by_callers(stacks, table):
        for leaf, count in leaves.items():
            key = callers + leaf
            projected[key] = projected.get(key, 0) + count
    projected.pop((), None)
    return projected


def by_callers(stacks: Mapping[Stack, int], table: Sequence[Stack]) -> Iterator[tuple[Stack, dict[Stack, int]]]:
    """Each run of stacks that differ only in their last item: its callers' entries, and the samples by last entry.

    Such runs are the rule, so that most of the work is done once for several stacks.
    """
    callers: Stack = ()
    leaves: dict[Stack, int] = {}
    for stack, count in stacks.items():
        if stack[:-1] != callers:
            yield _entries(callers, table), leaves
            callers, leaves = stack[:-1], {}
        leaf = table[stack[-1]]
        leaves[leaf] = leaves.get(leaf, 0) + count
    yield _entries(callers, table), leaves


def _entries(items: Stack, table: Sequence[Stack]) -> Stack:
    entries: list[int] = []
    for item in items:
        entries += table[item]
    return tuple(entries)


def add_up(many: Iterable[Mapping[K, int]]) -> dict[K, int]:
    total: dict[K, int] = {}
    for counts in many:
        if not total:
            total.update(counts)
            continue
        for key, count in counts.items():
            total[key] = total.get(key, 0) + count
    return total


class CallTree:
    """Stacks merged by their common beginnings, as columns with a row for each node.

    Nodes are in depth-first order, so a parent comes before its children. A root's parent is -1.
    """

    def __init__(self, stacks: Mapping[Stack, int]) -> None:
        self.item: list[int] = []
        self.parent: list[int] = []
        self.node_of: dict[Stack, int] = {}
        """The node in which each stack ends."""
        path = [-1]  # The nodes of the previous stack, after the roots' parent.
        previous: Stack = ()
        for stack in sorted(stacks):
            shared = 0
            for old, new in zip(previous, stack, strict=False):
                if old != new:
                    break
                shared += 1
            first = len(self.item)
            path[shared + 1 :] = range(first, first + len(stack) - shared)
            self.item += stack[shared:]
            self.parent += path[shared:-1]
            self.node_of[stack] = path[-1]
            previous = stack
        self.own: list[int] = [0] * len(self.item)
        for stack, node in self.node_of.items():
            self.own[node] = stacks[stack]

    def totals(self) -> list[int]:
        """For each node, the samples in it and below it."""
        totals = [*self.own, 0]  # The extra cell is index -1, the roots' parent.
        for node in reversed(range(len(self.own))):
            totals[self.parent[node]] += totals[node]
        return totals[:-1]

    def _summed(self, values: Mapping[Stack, float]) -> list[float]:
        """The same for another measure of its stacks."""
        totals = [0.0] * (len(self.item) + 1)
        for stack, value in values.items():
            totals[self.node_of[stack]] += value
        for node in reversed(range(len(self.item))):
            totals[self.parent[node]] += totals[node]
        return totals[:-1]

    def widest_first(self) -> tuple[list[int], list[int]]:
        """The nodes depth first, but with the widest sibling first; and the depth of each, from 0."""
        children: dict[int, list[int]] = defaultdict(list)
        for node in sorted(range(len(self.own)), key=self.totals().__getitem__, reverse=True):
            children[self.parent[node]].append(node)
        order, pending = [], children[-1][::-1]
        while pending:
            node = pending.pop()
            order.append(node)
            pending += reversed(children.get(node, ()))
        depths = [-1] * (len(order) + 1)  # The extra cell is index -1, the roots' parent.
        for node, parent in enumerate(self.parent):
            depths[node] = depths[parent] + 1
        return order, [depths[node] for node in order]
