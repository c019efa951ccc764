"""Call trees that are short enough to read: top-down, and bottom-up."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from aps5conv.model.clock import Stack
from aps5conv.model.function import TRUNCATED, Function
from aps5conv.model.profile import Profile

_ROOTS_IF_ALL_ARE_SMALL = 10


@dataclass(frozen=True, kw_only=True)
class Branch:
    """A line of a tree. Lines are in depth-first order, the largest sibling first."""

    depth: int
    functions: tuple[Function, ...]
    """Several share a line if they are one function calling itself, or are frames that every stack has.

    Empty for the line that stands for small siblings.
    """
    siblings: int = 1
    """How many branches the line stands for."""
    samples: int
    own: int
    """The samples whose stacks end here. In a tree of callers, that is at their root."""
    ms: float | None
    ms_per_frame: float | None


def call_tree(profile: Profile, least_percent: float = 1.0) -> Iterator[Branch]:
    """Callers above what they call. Branches below `least_percent` share a line, or are left out."""
    return _Tree(profile, None, least_percent).branches(0)


def caller_tree(
    profile: Profile, least_percent: float = 1.0, top: int = 0, roots: Collection[int] = ()
) -> Iterator[Branch]:
    """Functions above their callers: the `top` hottest, or those whose indexes are in `roots`."""
    return _Tree(profile, roots, least_percent).branches(top)


class _Row(NamedTuple):
    stack: Stack
    samples: int
    ms_per_frame: float


class _Node(NamedTuple):
    function: int
    rows: list[_Row]
    """The stacks that go through it."""
    length: int
    """How many of their frames lead here, this one included."""
    samples: int


class _Tree:
    """A node's children are found only when it is shown. A whole bottom-up tree has a node for nearly every frame."""

    def __init__(self, profile: Profile, upwards_from: Collection[int] | None, least_percent: float) -> None:
        self._profile = profile
        self._upwards_from = upwards_from
        self._least = least_percent / 100 * profile.total
        stacks = profile.function_stacks()
        self._trunk = _trunk(profile, stacks)
        times = self._frame_times()
        self._has_time = bool(times)
        self._rows = [
            _Row(stack, count, times[stack] if times else 0.0) for stack, count in self._oriented(stacks).items()
        ]

    def branches(self, most_roots: int) -> Iterator[Branch]:
        above_the_roots = _Node(-1, self._rows, 0, self._profile.total)
        pending = self._lines_for(self._children(above_the_roots), 0, most_roots)
        while pending:
            node_or_rest, depth = pending.pop()
            if isinstance(node_or_rest, list):
                yield self._branch(depth, [], node_or_rest, own=0)
            else:
                run, children = self._run_from(node_or_rest, depth)
                own = node_or_rest.samples - sum(child.samples for child in children)
                yield self._branch(depth, run, [node_or_rest], own)
                pending += self._lines_for(children, depth + 1, 0)

    def _oriented(self, stacks: dict[Stack, int]) -> dict[Stack, int]:
        roots = self._upwards_from
        if roots is None:
            return stacks
        if not roots:
            return {stack[::-1]: count for stack, count in stacks.items()}
        upwards: dict[Stack, int] = defaultdict(int)
        for stack, count in stacks.items():
            # Starting at the outermost match counts a recursive function once, for the caller that entered it.
            matches = (depth for depth, function in enumerate(stack) if function in roots)
            upwards[stack[next(matches, len(stack) - 1) :: -1]] += count
        return upwards

    def _frame_times(self) -> dict[Stack, float] | None:
        """For each stack, its milliseconds a frame. A sample's worth differs between captures of different lengths."""
        profile = self._profile
        costs = [(thread, profile.frame_ms_a_sample(thread)) for thread in profile.threads if thread.total]
        if not costs or not all(cost for _, cost in costs):
            return None
        times: dict[Stack, float] = defaultdict(float)
        for thread, cost in costs:
            for stack, count in self._oriented(profile.function_stacks(thread)).items():
                times[stack] += count * (cost or 0)
        return times

    def _children(self, parent: _Node) -> list[_Node]:
        length = parent.length
        by_function: dict[int, list[_Row]] = defaultdict(list)
        for row in parent.rows:
            if len(row.stack) > length:
                by_function[row.stack[length]].append(row)
        return [
            _Node(function, rows, length + 1, sum(row.samples for row in rows))
            for function, rows in sorted(by_function.items())
        ]

    def _lines_for(self, siblings: list[_Node], depth: int, most: int) -> list[tuple[_Node | list[_Node], int]]:
        """What to show of them, last first: nodes, and a list of the small ones if they matter together."""
        shown = [node for node in siblings if node.samples >= self._least]
        if not depth and not shown:
            shown = sorted(siblings, key=lambda node: -node.samples)[:_ROOTS_IF_ALL_ARE_SMALL]
        shown.sort(key=lambda node: (-node.samples, self._profile.functions[node.function].spelling))
        shown = shown[: most or None]
        shown_functions = {node.function for node in shown}
        rest = [node for node in siblings if node.function not in shown_functions]
        lines: list[tuple[_Node | list[_Node], int]] = [(node, depth) for node in shown]
        if rest and (not depth or sum(node.samples for node in rest) >= self._least):
            lines.append((rest, depth))
        return lines[::-1]

    def _run_from(self, node: _Node, depth: int) -> tuple[list[int], list[_Node]]:
        """The functions that share this node's line, and the children of the last."""
        run = [node.function]
        may_fold_trunk = node.function in self._trunk and (self._upwards_from is None or depth > 0)
        children = self._children(node)
        while len(children) == 1:
            (child,) = children
            recurses = child.function == run[-1] == node.function
            in_trunk = may_fold_trunk and child.function in self._trunk and child.samples == node.samples
            if not recurses and not in_trunk:
                break
            run.append(child.function)
            children = self._children(child)
        return run, children

    def _branch(self, depth: int, run: list[int], siblings: list[_Node], own: int) -> Branch:
        samples = sum(node.samples for node in siblings)
        interval = self._profile.sampling.interval_ms
        return Branch(
            depth=depth,
            functions=tuple(self._profile.functions[function] for function in run),
            siblings=len(siblings),
            samples=samples,
            own=own,
            ms=samples * interval if interval else None,
            ms_per_frame=sum(row.ms_per_frame for node in siblings for row in node.rows) if self._has_time else None,
        )


def _trunk(profile: Profile, stacks: Mapping[Stack, int]) -> set[int]:
    """The functions with which every whole stack begins."""
    whole = [stack for stack in stacks if profile.functions[stack[0]].symbol != TRUNCATED.symbol]
    # What the first and the last in order share, all share.
    first, last = min(whole, default=()), max(whole, default=())
    shared = set()
    for one, other in zip(first, last, strict=False):
        if one != other:
            break
        shared.add(one)
    # A function that has samples of its own keeps its own line.
    return shared - {stack[-1] for stack in whole}
