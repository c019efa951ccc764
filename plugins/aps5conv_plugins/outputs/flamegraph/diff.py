"""The flame graph of a comparison."""

from collections.abc import Iterator

from aps5conv.api import CallTree, Comparison, Context, percent, project
from aps5conv_plugins.outputs.flamegraph.layout import Layout
from aps5conv_plugins.outputs.flamegraph.svg import Look, draw

_UNCHANGED = "#ececec"
_RED, _BLUE = (0xF0, 0x5A, 0x50), (0x50, 0x8C, 0xF0)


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
    if gone:
        notes.append(f"{percent(gone, old_total):.1f}% of before is in paths that are gone")
    legend = [
        (f"rose {largest:.1f} points", _shade(1)),
        ("unchanged", _shade(0)),
        (f"fell {largest:.1f} points", _shade(-1)),
    ]
    return draw(layout, look, context.options.get("title") or f"{before.title} to {after.title}", notes, legend)


def _shade(strength: float) -> str:
    """From full blue at -1, through grey, to full red at 1."""
    grey, weight = int(_UNCHANGED[1:3], 16), abs(strength) ** 0.7
    return "#" + "".join(f"{round(grey + (full - grey) * weight):02x}" for full in (_RED if strength > 0 else _BLUE))
