"""The flame graph of a comparison: the later run and the paths that are gone, coloured where the change is."""

from collections.abc import Iterator

from aps5conv.api import Comparison, Context, DiffTree, Unit, diff_tree, percent
from aps5conv_plugins.outputs.flamegraph import colours
from aps5conv_plugins.outputs.flamegraph.inlined import inlined_in_diff
from aps5conv_plugins.outputs.flamegraph.layout import Layout
from aps5conv_plugins.outputs.flamegraph.svg import Heading, Key, Look, draw
from aps5conv_plugins.outputs.verdict import headline


def write_diff(comparison: Comparison, context: Context) -> Iterator[str]:
    before, after, found = comparison.before, comparison.after, diff_tree(comparison)
    unit, largest, is_inlined = after.unit, colours.full_change(found), inlined_in_diff(comparison, found)

    def look(node: int, samples: int) -> Look:
        colour = colours.WAITING if found.is_waiting[node] else colours.of_change(found.blame[node] / largest)
        return Look(_facts(found, node, unit), colour, is_inlined[node])

    sizes = f"{unit.amount(before.total, grouped=True)} before, {unit.cell(after.total, grouped=True)} after"
    notes = [sizes, "widths are after"]
    gone = [node for node, parent in enumerate(found.tree.parent) if _is_first_gone(found, node, parent)]
    if gone:
        share = percent(sum(found.before_samples[node] for node in gone), before.total)
        notes.append(f"{share:.1f}% of before is in paths that are gone, drawn dashed")
    legend = [
        Key(f"own cost rose {largest:.1f} {found.unit}", colours.of_change(1)),
        Key("unchanged", colours.of_change(0)),
        Key(f"fell {largest:.1f} {found.unit}", colours.of_change(-1)),
    ]
    if any(found.is_waiting):
        legend.append(Key("waiting, not judged", colours.WAITING))
    if any(is_inlined):
        legend.append(Key("inlined", colours.of_change(0), is_inlined=True))
    title = context.options.get("title") or f"{before.title} to {after.title}"
    heading = Heading(title, notes, legend, headline(comparison.time) if comparison.time else "")
    return draw(Layout(found.tree, found.functions, found.after_samples), look, heading, unit)


def _is_first_gone(found: DiffTree, node: int, parent: int) -> bool:
    return not found.after_samples[node] and (parent < 0 or found.after_samples[parent] > 0)


def _facts(found: DiffTree, node: int, unit: Unit) -> str:
    old, new = found.before[node], found.after[node]
    mark = "%" if found.unit == "points" else " ms"
    facts = f"{new - old:+.2f} {found.unit}, {found.blame[node]:+.2f} its own: "
    facts += f"{unit.amount(found.before_samples[node], grouped=True)} ({old:.2f}{mark}) before, "
    if not new:
        return f"{facts}gone after"
    return f"{facts}{unit.cell(found.after_samples[node], grouped=True)} ({new:.2f}{mark}) after"
