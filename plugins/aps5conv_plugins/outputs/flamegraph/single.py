"""The flame graph of one profile: what each box says, and its colour."""

from collections.abc import Iterator
from functools import cache

from aps5conv.api import CallTree, Context, Function, Module, Profile, Stack, percent, project
from aps5conv_plugins.outputs.flamegraph import colours
from aps5conv_plugins.outputs.flamegraph.inlined import table_with_inlined_apart
from aps5conv_plugins.outputs.flamegraph.layout import Layout
from aps5conv_plugins.outputs.flamegraph.svg import Heading, Key, Look, draw
from aps5conv_plugins.outputs.remarks import duration, filtered
from aps5conv_plugins.outputs.tables import sampled_lines

_Style = tuple[str, str, bool]
"""What all of an item's boxes share: words for its source lines, its colour, and whether it is inlined."""


def write(profile: Profile, context: Context) -> Iterator[str]:
    graph = _Graph(profile)
    heading = Heading(context.options.get("title") or profile.title, _notes(profile), graph.legend())
    return draw(graph.layout, graph.looks(), heading, profile.unit)


class _Graph:
    """Its items are the profile's functions, then the same where they are inlined, then processes and threads."""

    def __init__(self, profile: Profile) -> None:
        self._profile, self._total = profile, profile.total
        self._items = profile.functions * 2
        self._inlined_items = range(len(profile.functions), len(self._items))
        self._roots = self._add_roots()
        stacks, waiting = self._stacks()
        self.layout = Layout(CallTree(stacks), self._items)
        self._waited = {self.layout.tree.node_of[stack]: count for stack, count in waiting.items()}
        self._has_modules = any(function.module for function in profile.functions)
        self._frame_ms_a_sample = self._frame_costs()
        self._places = {
            function: f", {file}:{first}-{last}" if last > first else f", {file}:{first}"
            for function, (file, first, last) in sampled_lines(profile).items()
        }
        self._amount, self._own = cache(self._new_amount), cache(self._new_own)

    def looks(self) -> list[Look]:
        """One for each box. Most are narrow, and share their few counts and their style with many others."""
        own, item, waited, costs = self.layout.tree.own, self.layout.tree.item, self._waited, self._frame_ms_a_sample
        look, styles = cache(self._new_look), {drawn: self._style(drawn) for drawn in self.layout.spellings}
        return [
            look(samples, own[node], waited.get(node, 0), costs.get(node), styles[item[node]])
            for _, _, node, samples in self.layout.boxes
        ]

    def legend(self) -> list[Key]:
        """The widest module comes first."""
        items = self.layout.tree.item
        drawn: dict[int, int] = {}
        for _, _, node, samples in self.layout.boxes:
            drawn[items[node]] = drawn.get(items[node], 0) + samples
        widths: dict[Module, int] = {}
        for item, samples in drawn.items():
            if module := self._items[item].module:
                widths[module] = widths.get(module, 0) + samples
        widest_first = sorted(widths, key=widths.__getitem__, reverse=True)
        legend = [Key(module.name, colours.of_module(module)) for module in widest_first]
        if self._waited:
            legend.append(Key("waiting", colours.WAITING))
        if any(map(self._inlined_items.__contains__, drawn)):
            legend.append(Key("inlined", colours.ROOT, is_inlined=True))
        return legend

    def _add_roots(self) -> list[Stack]:
        """For each thread the items above its stacks: its process and itself, where there are several of either."""
        threads = self._profile.threads
        if len(threads) == 1:
            return [()]
        processes = [process.label for process in self._profile.processes()]
        above = {label: (self._add_group(label),) for label in processes} if len(processes) > 1 else {}
        return [
            (*above.get(thread.process_label, ()), self._add_group(label.removeprefix(f"{thread.process_label}: ")))
            for thread, label in zip(threads, self._profile.thread_labels(), strict=True)
        ]

    def _add_group(self, label: str) -> int:
        self._items.append(Function(label, kind="group"))
        return len(self._items) - 1

    def _stacks(self) -> tuple[dict[Stack, int], dict[Stack, int]]:
        """All stacks, and the waiting ones."""
        table = table_with_inlined_apart(self._profile)
        if self._roots == [()]:
            (thread,) = self._profile.threads
            return project(thread.stacks, table), project(thread.waiting or {}, table)
        stacks: dict[Stack, int] = {}
        waiting: dict[Stack, int] = {}
        for root, thread in zip(self._roots, self._profile.threads, strict=True):
            stacks.update({root + stack: count for stack, count in project(thread.stacks, table).items()})
            waiting.update({root + stack: count for stack, count in project(thread.waiting or {}, table).items()})
        return stacks, waiting

    def _frame_costs(self) -> dict[int, float | None]:
        """For each box, what a sample of its thread adds to a frame."""
        tree = self.layout.tree
        by_thread = list(map(self._profile.frame_ms_a_sample, self._profile.threads))
        if not any(by_thread):
            return {}
        by_item = {root[-1]: cost for root, cost in zip(self._roots, by_thread, strict=True) if root}
        costs = {-1: None if by_item else by_thread[0]}
        for _, _, node, _ in self.layout.boxes:
            costs[node] = by_item.get(tree.item[node], costs[tree.parent[node]])
        return costs

    def _new_look(self, samples: int, own: int, waited: int, frame_ms_a_sample: float | None, style: _Style) -> Look:
        parts = [self._amount(samples), self._own(own)]
        if waited:
            parts.append(f"waiting {self._profile.unit.cell(waited, grouped=True)}")
        if interval := self._profile.sampling.interval_ms:
            parts.append(duration(samples * interval))
        if frame_ms_a_sample:
            parts.append(f"{samples * frame_ms_a_sample:.2f} ms/frame")
        place, colour, is_inlined = style
        return Look(", ".join(parts) + place, colours.WAITING if waited * 2 > samples else colour, is_inlined)

    def _new_amount(self, samples: int) -> str:
        return f"{self._profile.unit.amount(samples, grouped=True)} ({percent(samples, self._total):.2f}%)"

    def _new_own(self, own: int) -> str:
        return f"self {self._profile.unit.cell(own, grouped=True)}"

    def _style(self, item: int) -> _Style:
        is_inlined = item in self._inlined_items
        place = self._places.get(item - self._inlined_items.start if is_inlined else item, "")
        return place, colours.of_function(self._items[item], has_modules=self._has_modules), is_inlined


def _notes(profile: Profile) -> list[str]:
    notes = [profile.unit.amount(profile.total, grouped=True)]
    if profile.total < profile.captured:
        notes.append(filtered(profile))
    if profile.waiting:
        notes.append(f"{percent(profile.waiting, profile.total):.1f}% waiting")
    if profile.frame_times:
        notes.append(f"{profile.frame_ms:.1f} ms a frame")
    if profile.is_flat:
        notes.append("no stacks")
    return notes
