"""What the page holds of a comparison. It is judged once, here, for the two sides as wholes."""

from collections.abc import Sequence
from dataclasses import replace

from aps5conv.api import Comparison, Detail, DiffTree, Function, Measure, diff_tree
from aps5conv_plugins.outputs.flamegraph import colours
from aps5conv_plugins.outputs.flamegraph.inlined import inlined_in_diff
from aps5conv_plugins.outputs.html.code import line_remarks
from aps5conv_plugins.outputs.html.functions import FunctionList, Json
from aps5conv_plugins.outputs.html.summary import change_summary
from aps5conv_plugins.outputs.verdict import diff_caveats, diff_remarks

_DIGITS = 6

Cells = tuple[float, float, bool]
"""Before, after, and whether the change is beyond noise."""


def change_data(
    comparison: Comparison, details: Sequence[Detail], functions: FunctionList, top: int
) -> tuple[Json, list[Function]]:
    """The data, and the functions that changed most."""
    own = _rows(comparison, "self")
    changed = sorted(own, key=lambda function: -abs(own[function][1] - own[function][0]))[: top or None]
    causes = [cause.function for cause in comparison.time.causes] if comparison.time else []
    before, after = details
    data = {
        "summary": change_summary(comparison, functions) | {"caveats": list(diff_caveats(comparison))},
        "remarks": [*diff_remarks(comparison), *line_remarks(details)],
        "isTested": comparison.is_tested,
        "isTime": comparison.time is not None,
        "self": [[functions[function], *cells] for function, cells in own.items()],
        "inclusive": [[functions[function], *cells] for function, cells in _rows(comparison, "inclusive").items()],
        **_graph(replace(comparison, before=before.drawn, after=after.drawn), functions),
    }
    return data, causes + changed


def _rows(comparison: Comparison, measure: Measure) -> dict[Function, Cells]:
    if comparison.time:
        shifts = comparison.time.shifts(measure)
        return {each.function: (each.busy.before, each.busy.after, each.busy.significant) for each in shifts}
    changes = comparison.changes(measure)
    return {each.function: (each.before_percent, each.after_percent, each.significant) for each in changes}


def _graph(comparison: Comparison, functions: FunctionList) -> Json:
    """Its first node is a root, which stands for all."""
    found = diff_tree(comparison)
    tree, full = found.tree, colours.full_change(found)
    order, depths = tree.widest_first()
    roots = [node for node in order if tree.parent[node] < 0]
    index_of, is_inlined = [functions[function] for function in found.functions], inlined_in_diff(comparison, found)
    inlined_blame = _blame_of_inlined_code(found, order, is_inlined)

    def summed(values: Sequence[float]) -> list[float]:
        column = [sum(values[root] for root in roots), *(values[node] for node in order)]
        return [round(value, _DIGITS) for value in column]

    return {
        "fullChange": full,
        "tree": {
            "function": [-1, *(index_of[tree.item[node]] for node in order)],
            "depth": [0, *(depth + 1 for depth in depths)],
            "inlined": [0, *(int(is_inlined[node]) for node in order)],
        },
        "nodes": {
            "width": summed(tree.totals()),
            "before": summed(found.before),
            "after": summed(found.after),
            "afterCount": summed(found.after_samples),
            "blame": [0, *(round(found.blame[node], _DIGITS) for node in order)],
            "inlinedBlame": [0, *(round(inlined_blame[node], _DIGITS) for node in order)],
            "strength": [0, *(round(colours.strength(found.blame[node] / full), 2) for node in order)],
            "isWaiting": [0, *(int(found.is_waiting[node]) for node in order)],
        },
    }


def _blame_of_inlined_code(found: DiffTree, callers_first: Sequence[int], is_inlined: Sequence[bool]) -> list[float]:
    """For each node, that of all the functions that are inlined in it. Library code's is in its caller's already."""
    sums = [0.0] * len(is_inlined)
    for node in reversed(callers_first):
        if is_inlined[node]:
            is_library = found.functions[found.tree.item[node]].is_library
            sums[found.tree.parent[node]] += sums[node] + (0 if is_library else found.blame[node])
    return sums
