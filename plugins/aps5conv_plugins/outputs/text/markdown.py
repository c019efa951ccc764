"""The summary as GitHub's Markdown, short enough for a pull request."""

from collections.abc import Iterator

from aps5conv.api import Context, Function, Profile, Row, percent
from aps5conv_plugins.outputs.remarks import (
    MEASURES,
    busiest_threads,
    count_heading,
    duration,
    remarks,
    shared_code,
    waiting_share,
)
from aps5conv_plugins.outputs.text.markup import code, literal, table

_LONGEST_NAME = 200


def write(profile: Profile, context: Context) -> Iterator[str]:
    total, unit, top = profile.total, profile.unit, context.settings.top
    counts = literal(count_heading(unit).capitalize())
    yield f"### {code(profile.title)}: {literal(unit.amount(total))}\n\n"
    said = [*map(literal, remarks(profile)), *shared_code((row.function for row in profile.hottest("self", top)), code)]
    can_wait = unit.is_time and not all(thread.never_waits for thread in profile.threads)
    if can_wait and not profile.waiting and not profile.maybe_waiting():
        said.append("waiting: 0.0%")
    if not profile.truncated and not profile.is_flat:
        said.append("truncated: 0.0%")
    yield from (f"- {remark}\n" for remark in said)
    yield from _modules(profile, top)
    if len(processes := profile.processes()) > 1:
        rows = [[unit.cell(process.samples), code(process.label)] for process in processes]
        yield from table([counts, "Process"], rows[: top or None])
    if len(profile.threads) > 1:
        threads = [
            [unit.cell(thread.total), "" if thread.never_waits else waiting_share(profile, thread), code(label)]
            for label, thread in busiest_threads(profile, top)
        ]
        yield from table([counts, "Waiting", "Thread"], threads)
    for measure in MEASURES:
        hottest = profile.hottest(measure, top)
        rows = [
            [_share(row.samples, total), unit.cell(row.samples), *_times(row).values(), _name(row.function)]
            for row in hottest
        ]
        if hottest:
            yield from table([measure.title(), counts, *_times(hottest[0]), "Function"], rows)


def _modules(profile: Profile, top: int) -> Iterator[str]:
    modules = profile.module_rows()[: top or None]
    if profile.grouping in ("module", "address"):  # Such rows do not say what had a name.
        return table(["Self", "Module"], [[_share(own, profile.total), code(each.name)] for each, own, _ in modules])
    rows = [
        [_share(own, profile.total), _share(named, own) if own else "", code(module.name)]
        for module, own, named in modules
    ]
    return table(["Self", "Named", "Module"], rows)


def _share(part: int, whole: int) -> str:
    return f"{percent(part, whole):.1f}%"


def _times(row: Row) -> dict[str, str]:
    """The times that are known, by their headings."""
    cells = {}
    if row.ms is not None:
        cells["Time"] = duration(row.ms)
    if row.ms_per_frame is not None:
        cells["ms/frame"] = f"{row.ms_per_frame:.2f}"
    return cells


def _name(function: Function) -> str:
    spelling = function.spelling
    if len(spelling) > _LONGEST_NAME:  # A few template names would fill a whole comment.
        spelling = spelling.removesuffix(function.name) + function.short_name
    return code(spelling)
