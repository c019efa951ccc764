"""The flame graph of a comparison: the later run and the paths that are gone, coloured where the change is."""

from collections.abc import Iterator
from functools import cache

from aps5conv.api import Comparison, Context, DiffTree, Unit, diff_tree, percent
from aps5conv_plugins.outputs.flamegraph import colours
from aps5conv_plugins.outputs.flamegraph.inlined import inlined_in_diff
from aps5conv_plugins.outputs.flamegraph.layout import Layout
from aps5conv_plugins.outputs.flamegraph.svg import Heading, Key, Look, draw
from aps5conv_plugins.outputs.verdict import headline

_Size = tuple[float, int]
"""A box on one side: its milliseconds a frame or its percentage, and its samples."""


def write_diff(comparison: Comparison, context: Context) -> Iterator[str]:
    before, after, found = comparison.before, comparison.after, diff_tree(comparison)
    unit, largest, is_inlined = after.unit, colours.full_change(found), inlined_in_diff(comparison, found)

    @cache  # Most boxes are narrow, and share their few figures with many others.
    def look_of(old: _Size, new: _Size, blame: float, is_waiting: bool, is_inlined: bool) -> Look:
        colour = colours.WAITING if is_waiting else colours.of_change(blame / largest)
        return Look(_facts(old, new, blame, found.unit, unit), colour, is_inlined)

    def look(node: int) -> Look:
        old, new = (found.before[node], found.before_samples[node]), (found.after[node], found.after_samples[node])
        return look_of(old, new, found.blame[node], found.is_waiting[node], is_inlined[node])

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
    layout = Layout(found.tree, found.functions, found.after_samples)
    return draw(layout, (look(node) for _, _, node, _ in layout.boxes), heading, unit)


def _is_first_gone(found: DiffTree, node: int, parent: int) -> bool:
    return not found.after_samples[node] and (parent < 0 or found.after_samples[parent] > 0)


def _facts(before: _Size, after: _Size, blame: float, measured_in: str, unit: Unit) -> str:
    (old, old_samples), (new, new_samples) = before, after
    mark = "%" if measured_in == "points" else " ms"
    facts = f"{new - old:+.2f} {measured_in}, {blame:+.2f} its own: "
    facts += f"{unit.amount(old_samples, grouped=True)} ({old:.2f}{mark}) before, "
    if not new:
        return f"{facts}gone after"
    return f"{facts}{unit.cell(new_samples, grouped=True)} ({new:.2f}{mark}) after"
