"""Call trees for the terminal: top-down, and bottom-up."""

from collections.abc import Iterator, Sequence

from aps5conv.api import Branch, Context, Function, Profile, Unit, call_tree, caller_tree, matching, percent
from aps5conv_plugins.outputs.remarks import count_cell, count_heading, count_width, duration, remarks

_DEEPEST_INDENT = 40
_LONGEST_RUN = 6


def write_tree(profile: Profile, context: Context) -> Iterator[str]:
    total, unit = profile.total, profile.unit
    yield f"{unit.amount(total)}, callers above what they call\n"
    yield f"{count_heading(unit):>{count_width(unit, 10)}} {'total':>6} {'self':>6}\n"
    for branch in call_tree(profile, context.options["min"]):
        yield _line(branch, total, unit, top_down=True)
    yield from (f"{remark}\n" for remark in remarks(profile))


def write_callers(profile: Profile, context: Context) -> Iterator[str]:
    total, unit, focus = profile.total, profile.unit, matching(profile, context.settings.focus)
    yield f"{unit.amount(total)}, {'matching' if focus else 'hottest'} functions above their callers\n"
    yield f"{count_heading(unit):>{count_width(unit, 10)}} {'total':>6}\n"
    for branch in caller_tree(profile, context.options["min"], context.settings.top, focus):
        yield _line(branch, total, unit, top_down=False)
    yield from (f"{remark}\n" for remark in remarks(profile))


def _line(branch: Branch, total: int, unit: Unit, *, top_down: bool) -> str:
    cells = [count_cell(unit, branch.samples, 10), f"{percent(branch.samples, total):5.1f}%"]
    if top_down:
        cells.append(f"{percent(branch.own, total):5.1f}%" if branch.own else " " * 6)
    if branch.ms is not None:
        cells.append(f"{duration(branch.ms):>9}")
    if branch.ms_per_frame is not None:
        cells.append(f"{branch.ms_per_frame:6.2f} ms/frame")
    indent = "  " * min(branch.depth, _DEEPEST_INDENT)
    if branch.depth > _DEEPEST_INDENT:
        indent += f"[{branch.depth}] "
    label = _label(branch.functions, top_down) if branch.functions else f"... {branch.siblings} more"
    return f"{' '.join(cells)}  {indent}{label}\n"


def _label(functions: Sequence[Function], top_down: bool) -> str:
    if len(functions) == 1:
        return functions[0].spelling
    if len(set(functions)) == 1:
        return f"{functions[0].spelling} (recursive, up to {len(functions)} deep)"
    names = [function.short_name for function in functions]
    if len(names) > _LONGEST_RUN:
        names = [*names[:2], f"({len(names) - 4} more)", *names[-2:]]
    innermost = -1 if top_down else 0
    names[innermost] = functions[innermost].spelling
    return (" > " if top_down else " < ").join(names)
