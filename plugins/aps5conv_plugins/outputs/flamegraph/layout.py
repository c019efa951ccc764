"""Which nodes of a call tree get a box, and where."""

from collections.abc import Sequence
from functools import cache

from aps5conv.api import CallTree, Function

# A browser zooms smoothly with this many boxes. Beyond it the narrowest are left out, unless they would be visible.
_MOST_BOXES = 10_000
_ALWAYS_DRAWN = 0.001

Box = tuple[int, int, int, int]
"""The samples to its left, its depth, its node and its samples."""


class Layout:
    """Boxes in depth-first order, with siblings by name."""

    def __init__(self, tree: CallTree, functions: Sequence[Function], real: Sequence[int] | None = None) -> None:
        """`real` has each node's true samples, where the tree also makes room for paths that are gone."""
        self.tree, self.functions = tree, functions
        self.totals = totals = tree.totals()
        self.real = real or totals
        self.total = self.real_total = sum(tree.own)
        if real:
            self.real_total = sum(samples for samples, parent in zip(real, tree.parent, strict=True) if parent < 0)
        self.spelling = cache(lambda index: functions[index].spelling)
        crowded = sorted(totals, reverse=True)[_MOST_BOXES] if len(totals) > _MOST_BOXES else 0
        self.least = 1 + min(crowded, int(self.total * _ALWAYS_DRAWN))
        """The samples of the narrowest box that is drawn."""
        children: dict[int, list[int]] = {}
        least = self.least
        for node, total in enumerate(totals):
            if total >= least:
                children.setdefault(tree.parent[node], []).append(node)

        self.boxes: list[Box] = []
        places = {-1: (0, 0)}
        for parent, nodes in children.items():  # A parent is placed before its children.
            offset, depth = places[parent]
            if len(nodes) > 1:
                nodes.sort(key=lambda node: self.spelling(tree.item[node]))
            for node in nodes:
                places[node] = offset, depth + 1
                self.boxes.append((offset, depth + 1, node, totals[node]))
                offset += totals[node]
        self.boxes.sort()
