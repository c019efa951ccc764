"""A flame graph in one self-contained SVG: what each box says, and its colour."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache

from aps5conv.api import CallTree, Comparison, Context, Function, Module, Profile, Stack, percent, project
from aps5conv_plugins.outputs.flamegraph.layout import Layout
from aps5conv_plugins.outputs.flamegraph.svg import Look, draw
from aps5conv_plugins.outputs.remarks import duration, filtered, ms_of_frame
from aps5conv_plugins.outputs.tables import sampled_lines

_PALETTE = (
    "#f6a15b", "#f2d15c", "#9ccf86", "#ee8f86", "#c4a6e0", "#6fcbc0", "#f2a9cf", "#c9b48c", "#cbdb6a", "#8fb0f0",
    "#ffc9a3", "#b7e3c8", "#d98fb8", "#e0c6f2",
)  # fmt: skip
_WARM_COLOURS = 2  # The first ones, for a file without modules.
_NO_MODULE, _WAITING, _UNCHANGED = "#dcd6cf", "#b9dcf2", "#ececec"
_RED, _BLUE = (0xF0, 0x5A, 0x50), (0x50, 0x8C, 0xF0)


def write(profile: Profile, context: Context) -> Iterator[str]:
    functions, stacks, waiting = _with_threads(profile)
    layout = Layout(CallTree(stacks), functions)
    waited = {layout.tree.node_of[stack]: count for stack, count in waiting.items()}
    widths: Counter[Module] = Counter()
    for _, _, node, samples in layout.boxes:
        if module := functions[layout.tree.item[node]].module:
            widths[module] += samples
    colours = {module: _PALETTE[rank % len(_PALETTE)] for rank, (module, _) in enumerate(widths.most_common())}
    legend = [(module.name, colour) for module, colour in colours.items()] + [("waiting", _WAITING)] * bool(waited)
    total, interval = profile.total, profile.sampling.interval_ms
    ms_a_sample = ms_of_frame(profile, context)
    places = {
        function: f", {file}:{first}" + (f"-{last}" if last > first else "")
        for function, (file, first, last) in sampled_lines(profile).items()
    }

    @cache  # Most boxes are narrow, and share their few counts with many others.
    def facts(samples: int, own: int, waits: int) -> str:
        parts = [f"{samples:,} samples ({percent(samples, total):.2f}%)", f"self {own:,}"]
        parts += [f"waiting {waits:,}"] if waits else []
        parts += [duration(samples * interval)] if interval else []
        parts += [f"{samples * ms_a_sample:.2f} ms/frame"] if ms_a_sample else []
        return ", ".join(parts)

    @cache
    def colour_of(index: int) -> str:
        if module := functions[index].module:
            return colours[module]
        return _NO_MODULE if colours else _PALETTE[sum(functions[index].name.encode()) % _WARM_COLOURS]

    def look(node: int, samples: int) -> Look:
        index, waits = layout.tree.item[node], waited.get(node, 0)
        text = facts(samples, layout.tree.own[node], waits) + places.get(index, "")
        return text, _WAITING if waits * 2 > samples else colour_of(index)

    notes = [f"{total:,} samples"] + [filtered(profile)] * (total < profile.captured)
    notes += [f"{percent(profile.waiting, total):.1f}% waiting"] * bool(waited) + ["no stacks"] * profile.is_flat
    return draw(layout, look, context.options.get("title") or profile.title, notes, legend)


def write_diff(comparison: Comparison, context: Context) -> Iterator[str]:
    """The later profile, coloured by how the share of each call path changed."""
    before, after = comparison.before, comparison.after
    functions = list(dict.fromkeys([*after.functions, *before.functions]))
    index_of = {function: index for index, function in enumerate(functions)}
    old_stacks = project(before.function_stacks(), [(index_of[function],) for function in before.functions])
    new_stacks = after.function_stacks()
    # The same stacks give two trees the same nodes.
    old_totals = CallTree(dict.fromkeys(new_stacks, 0) | old_stacks).totals()
    layout = Layout(CallTree(dict.fromkeys(old_stacks, 0) | new_stacks), functions)
    old_total, new_total = before.total, after.total
    rise = {node: percent(new, new_total) - percent(old_totals[node], old_total) for _, _, node, new in layout.boxes}
    largest = max(1.0, *map(abs, rise.values()))

    def look(node: int, samples: int) -> Look:
        old = old_totals[node]
        facts = f"{rise[node]:+.2f} points: {old:,} samples ({percent(old, old_total):.2f}%) before, "
        return f"{facts}{samples:,} ({percent(samples, new_total):.2f}%) after", _shade(rise[node] / largest)

    gone = sum(count for stack, count in old_stacks.items() if not layout.totals[layout.tree.node_of[stack]])
    notes = [f"{old_total:,} samples before, {new_total:,} after", "widths are after"]
    notes += [f"{percent(gone, old_total):.1f}% of before is in paths that are gone"] * bool(gone)
    legend = [
        (f"rose {largest:.1f} points", _shade(1)),
        ("unchanged", _shade(0)),
        (f"fell {largest:.1f} points", _shade(-1)),
    ]
    return draw(layout, look, context.options.get("title") or f"{before.title} to {after.title}", notes, legend)


def _with_threads(profile: Profile) -> tuple[list[Function], Mapping[Stack, int], Mapping[Stack, int]]:
    """The functions, all stacks and the waiting ones. Several threads each become a root."""
    functions = list(profile.functions)
    stacks: dict[Stack, int] = {}
    waiting: dict[Stack, int] = {}
    for thread, label in zip(profile.threads, profile.thread_labels(), strict=True):
        root = (len(functions),) if len(profile.threads) > 1 else ()
        functions.append(Function(label, kind="group"))
        for into, part in ((stacks, thread.stacks), (waiting, thread.waiting or {})):
            projected = project(part, profile.function_table)
            into.update({root + stack: count for stack, count in projected.items()} if root else projected)
    return functions, stacks, waiting


def _shade(strength: float) -> str:
    """From full blue at -1, through grey, to full red at 1."""
    grey, weight = int(_UNCHANGED[1:3], 16), abs(strength) ** 0.7
    return "#" + "".join(f"{round(grey + (full - grey) * weight):02x}" for full in (_RED if strength > 0 else _BLUE))
