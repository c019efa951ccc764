"""Call trees for the terminal: top-down, and bottom-up."""

from collections.abc import Iterator, Mapping, Sequence

from aps5conv.api import CallTree, Context, Profile, Stack, matching, percent
from aps5conv_plugins.outputs.remarks import duration, ms_of_frame, remarks

_DEEPEST_INDENT = 40


def write_tree(profile: Profile, context: Context) -> Iterator[str]:
    stacks = profile.function_stacks()
    yield f"{profile.total} samples, callers above what they call\n"
    yield from _Printer(profile, stacks, context, top_down=True).lines(0)
    yield from (f"{remark}\n" for remark in remarks(profile))


def write_callers(profile: Profile, context: Context) -> Iterator[str]:
    focus = matching(profile.functions, context.settings.focus)
    stacks: dict[Stack, int] = {}
    for stack, count in profile.function_stacks().items():
        # Starting at the outermost match counts a recursive function once, for the caller that entered it.
        depth = next((depth for depth, function in enumerate(stack) if function in focus), len(stack) - 1)
        upwards = stack[depth::-1]
        stacks[upwards] = stacks.get(upwards, 0) + count
    yield f"{profile.total} samples, {'matching' if focus else 'hottest'} functions above their callers\n"
    yield from _Printer(profile, stacks, context, top_down=False).lines(context.settings.top)
    yield from (f"{remark}\n" for remark in remarks(profile))


class _Printer:
    def __init__(self, profile: Profile, stacks: Mapping[Stack, int], context: Context, *, top_down: bool) -> None:
        self._profile, self._top_down = profile, top_down
        self._total = profile.total
        self._least = context.options["min"] / 100 * self._total
        self._ms_of_frame = ms_of_frame(profile, context)
        self._tree = tree = CallTree(stacks)
        self._totals = tree.totals()
        self._children: dict[int, list[int]] = {}
        for node, parent in enumerate(tree.parent):
            self._children.setdefault(parent, []).append(node)
        self._trunk = _trunk(profile)

    def lines(self, most_roots: int) -> Iterator[str]:
        own = f" {'self':>6}" * self._top_down
        yield f"{'samples':>10} {'total':>6}{own}\n"
        pending = self._branches(-1, 0, most_roots)
        while pending:
            nodes, depth, is_rest = pending.pop()
            if is_rest:
                yield self._line(sum(self._totals[node] for node in nodes), None, depth, f"... {len(nodes)} more")
                continue
            run = self._run_from(nodes[0], depth)
            yield self._line(self._totals[run[0]], sum(self._tree.own[node] for node in run), depth, self._label(run))
            pending += self._branches(run[-1], depth + 1, 0)

    def _branches(self, parent: int, depth: int, most: int) -> list[tuple[list[int], int, bool]]:
        """What to print under a node, last first. Small branches share one line."""
        children = self._children.get(parent, [])
        shown = [node for node in children if self._totals[node] >= self._least]
        if parent < 0 and not shown:
            shown = sorted(children, key=lambda node: -self._totals[node])[:10]
        shown = sorted(shown, key=lambda node: (-self._totals[node], self._name(node)))[: most or None]
        rest = sorted(set(children) - set(shown))
        rest_matters = rest and (parent < 0 or sum(self._totals[node] for node in rest) >= self._least)
        return [(rest, depth, True)] * bool(rest_matters) + [([node], depth, False) for node in reversed(shown)]

    def _run_from(self, node: int, depth: int) -> list[int]:
        """The nodes that share a line: a function that only calls itself, or frames that every stack has."""
        item, run = self._tree.item, [node]
        while len(children := self._children.get(run[-1], [])) == 1:
            child = children[0]
            recurses = item[child] == item[run[-1]] == item[node]
            in_trunk = item[node] in self._trunk and item[child] in self._trunk and (self._top_down or depth > 0)
            if not recurses and not (in_trunk and self._totals[child] == self._totals[node]):
                break
            run.append(child)
        return run

    def _label(self, run: Sequence[int]) -> str:
        if len(run) == 1:
            return self._name(run[0])
        if len({self._tree.item[node] for node in run}) == 1:
            return f"{self._name(run[0])} (recursive, up to {len(run)} deep)"
        names = [self._profile.functions[self._tree.item[node]].short_name for node in run]
        names = names if len(names) <= 6 else [*names[:2], f"({len(names) - 4} more)", *names[-2:]]
        innermost = -1 if self._top_down else 0
        names[innermost] = self._name(run[innermost])
        return (" > " if self._top_down else " < ").join(names)

    def _name(self, node: int) -> str:
        return self._profile.functions[self._tree.item[node]].spelling

    def _line(self, count: int, own: int | None, depth: int, label: str) -> str:
        cells = f"{count:10d} {percent(count, self._total):5.1f}%"
        if self._top_down:
            cells += f" {percent(own, self._total):5.1f}%" if own else " " * 7
        if interval := self._profile.sampling.interval_ms:
            cells += f" {duration(count * interval):>9}"
        if self._ms_of_frame:
            cells += f" {count * self._ms_of_frame:6.2f} ms/frame"
        indent = "  " * depth if depth <= _DEEPEST_INDENT else f"{'  ' * _DEEPEST_INDENT}[{depth}] "
        return f"{cells}  {indent}{label}\n"


def _trunk(profile: Profile) -> set[int]:
    """The functions with which every whole stack begins."""
    functions = profile.functions
    whole = [stack for stack in profile.function_stacks() if functions[stack[0]].spelling != "[truncated]"]
    first, last = min(whole, default=()), max(whole, default=())
    shared = next((i for i, (one, other) in enumerate(zip(first, last, strict=False)) if one != other), len(first))
    # A function that has samples of its own keeps its own line.
    return set(first[:shared]) - {stack[-1] for stack in whole}
