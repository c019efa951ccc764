"""The flame graph of one profile: what each box says, and its colour."""

from collections import Counter
from collections.abc import Iterator
from functools import cache

from aps5conv.api import CallTree, Context, Function, Module, Profile, Stack, percent, project
from aps5conv_plugins.outputs.flamegraph.layout import Layout
from aps5conv_plugins.outputs.flamegraph.svg import WAITING, Look, draw
from aps5conv_plugins.outputs.remarks import duration, filtered
from aps5conv_plugins.outputs.tables import sampled_lines

_PALETTE = (
    "#f6a15b", "#f2d15c", "#9ccf86", "#ee8f86", "#c4a6e0", "#6fcbc0", "#f2a9cf", "#c9b48c", "#cbdb6a", "#8fb0f0",
    "#ffc9a3", "#b7e3c8", "#d98fb8", "#e0c6f2",
)  # fmt: skip
_WARM_COLOURS = 2  # The first ones, for a file without modules.
_NO_MODULE = "#dcd6cf"


def write(profile: Profile, context: Context) -> Iterator[str]:
    graph = _Graph(profile)
    title = context.options.get("title") or profile.title
    return draw(graph.layout, graph.look, title, _notes(profile), graph.legend())


class _Graph:
    def __init__(self, profile: Profile) -> None:
        self._profile, self._total = profile, profile.total
        functions, stacks, waiting = _with_threads(profile)
        self.layout = Layout(CallTree(stacks), functions)
        self._waited = {self.layout.tree.node_of[stack]: count for stack, count in waiting.items()}
        self._colours = self._module_colours()
        self._frame_ms_a_sample = self._frame_costs()
        self._places = {
            function: f", {file}:{first}-{last}" if last > first else f", {file}:{first}"
            for function, (file, first, last) in sampled_lines(profile).items()
        }
        # Most boxes are narrow, and share their few counts and their function with many others.
        self._facts = cache(self._describe)
        self._colour_of = cache(self._choose_colour)

    def look(self, node: int, samples: int) -> Look:
        tree = self.layout.tree
        function, waited = tree.item[node], self._waited.get(node, 0)
        facts = self._facts(samples, tree.own[node], waited, self._frame_ms_a_sample.get(node))
        colour = WAITING if waited * 2 > samples else self._colour_of(function)
        return facts + self._places.get(function, ""), colour

    def legend(self) -> list[tuple[str, str]]:
        legend = [(module.name, colour) for module, colour in self._colours.items()]
        if self._waited:
            legend.append(("waiting", WAITING))
        return legend

    def _module_colours(self) -> dict[Module, str]:
        layout = self.layout
        widths: Counter[Module] = Counter()
        for _, _, node, samples in layout.boxes:
            if module := layout.functions[layout.tree.item[node]].module:
                widths[module] += samples
        return {module: _PALETTE[rank % len(_PALETTE)] for rank, (module, _) in enumerate(widths.most_common())}

    def _frame_costs(self) -> dict[int, float | None]:
        """For each box, what a sample of its thread adds to a frame."""
        profile, tree = self._profile, self.layout.tree
        by_thread = [profile.frame_ms_a_sample(thread) for thread in profile.threads]
        if not any(by_thread):
            return {}
        costs: dict[int, float | None] = {}
        for _, _, node, _ in self.layout.boxes:
            if tree.parent[node] >= 0:
                costs[node] = costs[tree.parent[node]]
            elif len(by_thread) == 1:
                costs[node] = by_thread[0]
            else:
                costs[node] = by_thread[tree.item[node] - len(profile.functions)]
        return costs

    def _describe(self, samples: int, own: int, waited: int, frame_ms_a_sample: float | None) -> str:
        unit = self._profile.unit
        amount = unit.amount(samples, grouped=True)
        parts = [f"{amount} ({percent(samples, self._total):.2f}%)", f"self {unit.cell(own, grouped=True)}"]
        if waited:
            parts.append(f"waiting {unit.cell(waited, grouped=True)}")
        if interval := self._profile.sampling.interval_ms:
            parts.append(duration(samples * interval))
        if frame_ms_a_sample:
            parts.append(f"{samples * frame_ms_a_sample:.2f} ms/frame")
        return ", ".join(parts)

    def _choose_colour(self, index: int) -> str:
        function = self.layout.functions[index]
        if function.module:
            return self._colours[function.module]
        return _NO_MODULE if self._colours else _PALETTE[sum(function.name.encode()) % _WARM_COLOURS]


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


def _with_threads(profile: Profile) -> tuple[list[Function], dict[Stack, int], dict[Stack, int]]:
    """The functions, all stacks and the waiting ones. Several threads each become a root, after the functions."""
    table = profile.function_table
    if len(profile.threads) == 1:
        (thread,) = profile.threads
        return profile.functions, project(thread.stacks, table), project(thread.waiting or {}, table)
    stacks: dict[Stack, int] = {}
    waiting: dict[Stack, int] = {}
    for root, thread in enumerate(profile.threads, len(profile.functions)):
        stacks.update({(root, *stack): count for stack, count in project(thread.stacks, table).items()})
        waiting.update({(root, *stack): count for stack, count in project(thread.waiting or {}, table).items()})
    roots = [Function(label, kind="group") for label in profile.thread_labels()]
    return profile.functions + roots, stacks, waiting
