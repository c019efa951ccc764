"""V8's profiles, as Node.js and Chrome save them."""

from collections.abc import Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from aps5conv.api import Capture, CaptureBuilder, Clock, Context, Source, Stack, Thread, Unit
from aps5conv_plugins.inputs.json_profiles import checked
from aps5conv_plugins.inputs.json_profiles.names import Definition, Names
from aps5conv_plugins.inputs.json_profiles.rows import TIME, Threads, interned, weights_of
from aps5conv_plugins.inputs.json_profiles.tree import Budget, Tree

VALUES = ("time", "samples")

_NO_FRAME = ("(root)", "(idle)")
# V8 gives these no callers. As in speedscope, they count as called by what ran before them.
_INTERRUPTIONS = ("(garbage collector)", "(program)")


class Sampled(NamedTuple):
    """One thread's samples in order of time. Each lasts until the next."""

    thread: Thread
    microseconds: list[float]
    stack_ids: list[int]
    stacks: list[Stack]


def read(root: Any, source: Source, context: Context) -> Capture:
    builder = CaptureBuilder()
    threads = Threads(builder)
    profile = _in_the_new_form(root) if "head" in root else root
    calls = Calls(builder, [profile], Budget(source))
    remark_on_lines(source, context)
    if "timeDeltas" not in profile and not source.is_cut_off:
        hits = weights_of([node.get("hitCount", 0) for node in profile["nodes"]], source)
        tree = calls.tree(profile)
        rows = (
            (tree.stack(node["id"]), round(count)) for node, count in zip(profile["nodes"], hits, strict=True) if count
        )
        threads.add_untimed(threads.new(), rows)
        return threads.build(Unit())
    sampled = calls.sampled(threads.new(), profile)
    start = checked.number(profile["startTime"], "startTime")
    return capture_of(threads, [sampled], start, source.choose_value(VALUES, "time"))


def remark_on_lines(source: Source, context: Context) -> None:
    if context.settings.inline:
        context.note(f"{source.name}: V8 gives each frame the line where its function begins, not the one that ran")


class Calls:
    """The call trees of one file's profiles."""

    def __init__(self, builder: CaptureBuilder, profiles: Sequence[Any], budget: Budget) -> None:
        self._budget = budget
        self._names = Names(builder, (_definition(node) for profile in profiles for node in profile["nodes"]))
        self._interruptions = set(map(builder.label, _INTERRUPTIONS))

    def tree(self, profile: Any) -> Tree:
        nodes, parents = _nodes_and_parents(profile["nodes"])

        def node_at(id: Any) -> tuple[Any, int | None]:
            if id not in nodes:
                raise checked.DamagedError(f"there is no node {id!r:.40}")
            definition = _definition(nodes[id])
            is_frame = definition.name not in _NO_FRAME
            location = self._names.location(definition, definition.first_line) if is_frame else None
            return parents.get(id, nodes[id].get("parent")), location

        return Tree(node_at, self._budget)

    def sampled(self, thread: Thread, profile: Any) -> Sampled:
        ids, deltas = profile["samples"], checked.numbers(profile["timeDeltas"], "a time")
        if self._budget.source.is_cut_off:
            ids, deltas = ids[: len(deltas)], deltas[: len(ids)]
        checked.same_length(ids, deltas)
        # A delta is negative where samples were written out of order.
        times = list(accumulate(deltas, initial=checked.number(profile["startTime"], "startTime")))[1:]
        order = sorted(range(len(times)), key=times.__getitem__)
        stack_ids, nodes = interned([ids[row] for row in order])
        stacks = list(map(self.tree(profile).stack, nodes))
        self._give_interruptions_callers(stack_ids, stacks)
        return Sampled(thread, sorted(times), stack_ids, stacks)

    def _give_interruptions_callers(self, stack_ids: list[int], stacks: list[Stack]) -> None:
        leaves = {id: stack[-1] for id, stack in enumerate(stacks) if stack and stack[-1] in self._interruptions}
        id_of = {stack: id for id, stack in enumerate(stacks)}

        @cache
        def interrupted(before_id: int, leaf: int) -> int:
            before = stacks[before_id]
            stack = before[: before.index(leaf) + 1] if leaf in before else (*before, leaf)
            self._budget.spend(len(stack))
            if id_of.setdefault(stack, len(stacks)) == len(stacks):
                stacks.append(stack)
            return id_of[stack]

        for row in range(1, len(stack_ids)):
            if stack_ids[row] in leaves:
                stack_ids[row] = interrupted(stack_ids[row - 1], leaves[stack_ids[row]])


def capture_of(threads: Threads, profiles: Sequence[Sampled], start_us: float, value: str) -> Capture:
    profiles = [profile for profile in profiles if profile.microseconds]
    start_us = min([start_us, *(profile.microseconds[0] for profile in profiles)])
    end_us = max([start_us, *(profile.microseconds[-1] for profile in profiles)])
    for thread, microseconds, stack_ids, stacks in profiles:
        counts = None
        if value == "time":
            nanoseconds = [round(1000 * (time - start_us)) for time in microseconds]
            counts = [*(later - earlier for earlier, later in pairwise(nanoseconds)), 0]
        threads.add_instants(thread, [(time - start_us) / 1e6 for time in microseconds], stack_ids, stacks, counts)
    unit, interval_ms = TIME, None
    if value == "samples":
        sampled_us = sum(profile.microseconds[-1] - profile.microseconds[0] for profile in profiles)
        steps = sum(len(profile.microseconds) - 1 for profile in profiles)
        unit, interval_ms = Unit(), sampled_us / 1000 / steps if sampled_us else None
    threads.set_rate(unit, interval_ms)
    return threads.build(unit, interval_ms, Clock(start_s=0, end_s=(end_us - start_us) / 1e6))


def _nodes_and_parents(listed: list[Any]) -> tuple[dict[Any, Any], dict[Any, Any]]:
    """By id. One may be repeated, but not with another meaning: nothing would say which of them a sample has."""
    nodes: dict[Any, Any] = {}
    parents: dict[Any, Any] = {}
    for node in listed:
        id = node["id"]
        first = nodes.setdefault(id, node)
        if first is not node and (_definition(first), first.get("parent")) != (_definition(node), node.get("parent")):
            raise checked.DamagedError(f"node {id!r:.40} has two definitions")
        for child in node.get("children") or ():
            if parents.setdefault(child, id) != id:
                raise checked.DamagedError(f"node {child!r:.40} has two callers")
    return nodes, parents


def _definition(node: Any) -> Definition:
    """In a call frame, lines and columns count from 0."""
    frame, first = (node["callFrame"], 0) if "callFrame" in node else (node, 1)
    line, column = (checked.line(frame.get(key, -1) + 1 - first) for key in ("lineNumber", "columnNumber"))
    return Definition(
        checked.text(frame.get("functionName")) or "(anonymous)", checked.text(frame.get("url")), line, column
    )


def _in_the_new_form(old: Any) -> dict[str, Any]:
    """The old form nests its nodes, has each sample's own time, and gives its start in seconds."""
    nodes, waiting = [], [old["head"]]
    while waiting:
        node = waiting.pop()
        children = node.get("children") or []
        nodes.append({**node, "children": [child["id"] for child in children]})
        waiting += children
    start = 1e6 * checked.number(old["startTime"], "startTime")
    new = {"nodes": nodes, "startTime": start}
    if "timestamps" in old:
        times = checked.numbers(old["timestamps"], "a time")
        new |= {"samples": old["samples"], "timeDeltas": [b - a for a, b in pairwise([start, *times])]}
    return new
