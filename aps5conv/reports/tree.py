"""Call trees that are short enough to read: top-down, and bottom-up."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from aps5conv.model.clock import Stack
from aps5conv.model.function import TRUNCATED, Function
from aps5conv.model.profile import Profile
from aps5conv.model.stacks import CallTree

_ROOTS_PARENT = -1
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


class _Tree:
    def __init__(self, profile: Profile, upwards_from: Collection[int] | None, least_percent: float) -> None:
        self._profile = profile
        self._upwards_from = upwards_from
        self._least = least_percent / 100 * profile.total
        stacks = profile.function_stacks()
        self._trunk = _trunk(profile, stacks)
        self._tree = CallTree(self._oriented(stacks))
        self._totals = self._tree.totals()
        self._ms_per_frame = self._frame_times()
        self._children: dict[int, list[int]] = defaultdict(list)
        for node, parent in enumerate(self._tree.parent):
            self._children[parent].append(node)

    def branches(self, most_roots: int) -> Iterator[Branch]:
        pending = self._below(_ROOTS_PARENT, 0, most_roots)
        while pending:
            node_or_rest, depth = pending.pop()
            if isinstance(node_or_rest, list):
                yield self._branch(depth, [], node_or_rest)
            else:
                run = self._run_from(node_or_rest, depth)
                yield self._branch(depth, run, [node_or_rest])
                pending += self._below(run[-1], depth + 1, 0)

    def _oriented(self, stacks: dict[Stack, int]) -> dict[Stack, int]:
        roots = self._upwards_from
        if roots is None:
            return stacks
        upwards: dict[Stack, int] = defaultdict(int)
        for stack, count in stacks.items():
            # Starting at the outermost match counts a recursive function once, for the caller that entered it.
            matches = (depth for depth, function in enumerate(stack) if function in roots) if roots else iter(())
            upwards[stack[next(matches, len(stack) - 1) :: -1]] += count
        return upwards

    def _frame_times(self) -> list[float] | None:
        """For each node, its milliseconds a frame. A sample's worth differs between captures of different lengths."""
        profile, tree = self._profile, self._tree
        costs = [(thread, profile.frame_ms_a_sample(thread)) for thread in profile.threads if thread.total]
        if not costs or not all(cost for _, cost in costs):
            return None
        times: dict[Stack, float] = defaultdict(float)
        for thread, cost in costs:
            for stack, count in self._oriented(profile.function_stacks(thread)).items():
                times[stack] += count * (cost or 0)
        return tree._summed(times)

    def _below(self, parent: int, depth: int, most: int) -> list[tuple[int | list[int], int]]:
        """What to show under a node, last first: nodes, and a list of the small ones if they matter together."""
        totals, children = self._totals, self._children.get(parent, [])
        shown = [node for node in children if totals[node] >= self._least]
        if parent == _ROOTS_PARENT and not shown:
            shown = sorted(children, key=lambda node: -totals[node])[:_ROOTS_IF_ALL_ARE_SMALL]
        shown.sort(key=lambda node: (-totals[node], self._function(node).spelling))
        shown = shown[: most or None]
        rest = sorted(set(children) - set(shown))
        lines: list[tuple[int | list[int], int]] = [(node, depth) for node in shown]
        if rest and (parent == _ROOTS_PARENT or sum(totals[node] for node in rest) >= self._least):
            lines.append((rest, depth))
        return lines[::-1]

    def _run_from(self, node: int, depth: int) -> list[int]:
        """The nodes that share this one's line."""
        item, run = self._tree.item, [node]
        may_fold_trunk = item[node] in self._trunk and (self._upwards_from is None or depth > 0)
        while len(children := self._children.get(run[-1], [])) == 1:
            child = children[0]
            recurses = item[child] == item[run[-1]] == item[node]
            in_trunk = may_fold_trunk and item[child] in self._trunk and self._totals[child] == self._totals[node]
            if not recurses and not in_trunk:
                break
            run.append(child)
        return run

    def _branch(self, depth: int, run: list[int], siblings: list[int]) -> Branch:
        samples = sum(self._totals[node] for node in siblings)
        interval, per_frame = self._profile.sampling.interval_ms, self._ms_per_frame
        return Branch(
            depth=depth,
            functions=tuple(map(self._function, run)),
            siblings=len(siblings),
            samples=samples,
            own=sum(self._tree.own[node] for node in run),
            ms=samples * interval if interval else None,
            ms_per_frame=sum(per_frame[node] for node in siblings) if per_frame else None,
        )

    def _function(self, node: int) -> Function:
        return self._profile.functions[self._tree.item[node]]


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
