"""The flame graph of a comparison: the later run and the paths that are gone, coloured where the change is."""

from collections.abc import Iterator

from aps5conv.api import Comparison, Context, DiffTree, diff_tree, percent
from aps5conv_plugins.outputs.flamegraph.layout import Layout
from aps5conv_plugins.outputs.flamegraph.svg import WAITING, Look, draw
from aps5conv_plugins.outputs.verdict import headline

_GREY, _RED, _BLUE = (0xEC, 0xEC, 0xEC), (0xF0, 0x5A, 0x50), (0x50, 0x8C, 0xF0)
# So that noise is not drawn in full colour where nothing changed.
_LEAST_FULL_CHANGE = 1.0


def write_diff(comparison: Comparison, context: Context) -> Iterator[str]:
    before, after, found = comparison.before, comparison.after, diff_tree(comparison)
    layout = Layout(found.tree, found.functions, found.after_samples)
    largest = max(_LEAST_FULL_CHANGE, *(abs(found.blame[node]) for _, _, node, _ in layout.boxes))

    def look(node: int, samples: int) -> Look:
        return _facts(found, node), WAITING if found.is_waiting[node] else _shade(found.blame[node] / largest)

    notes = [
        f"{before.unit.amount(before.total, grouped=True)} before, {after.unit.cell(after.total, grouped=True)} after",
        "widths are after",
    ]
    tree = found.tree
    gone = [node for node, parent in enumerate(tree.parent) if _is_first_gone(found, node, parent)]
    if gone:
        share = percent(sum(found.before_samples[node] for node in gone), before.total)
        notes.append(f"{share:.1f}% of before is in paths that are gone, drawn dashed")
    legend = [
        (f"own cost rose {largest:.1f} {found.unit}", _shade(1)),
        ("unchanged", _shade(0)),
        (f"fell {largest:.1f} {found.unit}", _shade(-1)),
    ]
    if any(found.is_waiting):
        legend.append(("waiting, not judged", WAITING))
    title = f"{before.title} to {after.title}"
    verdict = headline(comparison.time) if comparison.time else ""
    return draw(layout, look, context.options.get("title") or title, notes, legend, verdict)


def _is_first_gone(found: DiffTree, node: int, parent: int) -> bool:
    return not found.after_samples[node] and (parent < 0 or found.after_samples[parent] > 0)


def _facts(found: DiffTree, node: int) -> str:
    old, new = found.before[node], found.after[node]
    mark = "%" if found.unit == "points" else " ms"
    facts = f"{new - old:+.2f} {found.unit}, {found.blame[node]:+.2f} its own: "
    facts += f"{found.before_samples[node]:,} samples ({old:.2f}{mark}) before, "
    return facts + (f"{found.after_samples[node]:,} ({new:.2f}{mark}) after" if new else "gone after")


def _shade(strength: float) -> str:
    """From full blue at -1, through grey, to full red at 1."""
    weight, full = abs(strength) ** 0.7, _RED if strength > 0 else _BLUE
    return "#" + "".join(f"{round(low + (high - low) * weight):02x}" for low, high in zip(_GREY, full, strict=True))
