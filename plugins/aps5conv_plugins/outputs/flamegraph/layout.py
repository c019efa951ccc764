"""Which nodes of a call tree get a box, and where."""

from collections import defaultdict
from collections.abc import Sequence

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
        crowded = sorted(totals, reverse=True)[_MOST_BOXES] if len(totals) > _MOST_BOXES else 0
        self.least = 1 + min(crowded, int(self.total * _ALWAYS_DRAWN))
        """The samples of the narrowest box that is drawn."""
        least, item = self.least, tree.item
        drawn = [node for node, total in enumerate(totals) if total >= least]
        self.spellings = {index: functions[index].spelling for index in {item[node] for node in drawn}}
        """Of each item that is drawn."""
        self.boxes = self._placed(drawn)
        self.depth = max([depth for _, depth, _, _ in self.boxes], default=0)

    def _placed(self, drawn: Sequence[int]) -> list[Box]:
        item, parents, totals, spellings = self.tree.item, self.tree.parent, self.totals, self.spellings
        children: dict[int, list[int]] = defaultdict(list)
        for node in drawn:
            children[parents[node]].append(node)

        boxes: list[Box] = []
        box_of = {-1: (0, 0, -1, self.total)}
        for parent, nodes in children.items():  # A parent is placed before its children.
            offset, depth, _, _ = box_of[parent]
            if len(nodes) > 1:
                nodes.sort(key=lambda node: spellings[item[node]])
            for node in nodes:
                box_of[node] = box = offset, depth + 1, node, totals[node]
                boxes.append(box)
                offset += totals[node]
        return sorted(boxes)
