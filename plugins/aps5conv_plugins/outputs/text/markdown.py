"""The summary and the diff as GitHub's Markdown, short enough for a pull request."""

import re
from collections.abc import Iterable, Iterator, Sequence

from aps5conv.api import Comparison, Context, Function, Profile, Row, percent
from aps5conv_plugins.outputs.remarks import MEASURES, busiest_threads, diff_remarks, duration, remarks, waiting_share

_IN_VIEW = 10
_LONGEST_NAME = 200


def write(profile: Profile, context: Context) -> Iterator[str]:
    total, top = profile.total, context.settings.top
    yield f"### {_code(profile.title)}: {total} samples\n\n"
    said = list(remarks(profile))
    if not profile.waiting and not profile.maybe_waiting():
        said.append("waiting: 0.0%")
    if not profile.truncated and not profile.is_flat:
        said.append("truncated: 0.0%")
    yield from (f"- {remark}\n" for remark in said)
    modules = [
        [_share(own, total), _share(named, own) if own else "", _code(module.name)]
        for module, own, named in profile.module_rows()
    ]
    yield from _table(["Self", "Named", "Module"], modules[: top or None])
    if len(profile.threads) > 1:
        threads = [
            [str(thread.total), waiting_share(profile, thread), _code(label)]
            for label, thread in busiest_threads(profile, top)
        ]
        yield from _table(["Samples", "Waiting", "Thread"], threads)
    for measure in MEASURES:
        hottest = profile.hottest(measure, top)
        rows = [
            [_share(row.samples, total), str(row.samples), *_times(row).values(), _name(row.function)]
            for row in hottest
        ]
        if hottest:
            yield from _table([measure.title(), "Samples", *_times(hottest[0]), "Function"], rows)


def write_diff(comparison: Comparison, context: Context) -> Iterator[str]:
    before, after = comparison.before, comparison.after
    yield f"### {_code(before.title)} ({before.total} samples) to {_code(after.title)} ({after.total} samples)\n"
    for measure in MEASURES:
        changes = comparison.changes(measure, context.settings.top)
        rows = [
            [
                f"**{change.points:+.2f}** \\*" if change.significant else f"{change.points:+.2f}",
                f"{change.before_percent:.1f}%",
                f"{change.after_percent:.1f}%",
                _name(change.function),
            ]
            for change in changes
        ]
        largest = comparison.changes(measure, _IN_VIEW)
        ordered = sorted(zip(changes, rows, strict=True), key=lambda pair: pair[0] not in largest)
        yield from _table([f"{measure.title()}, points", "Before", "After", "Function"], [row for _, row in ordered])
    yield "\n"
    yield from ("- " + remark.replace("*", "\\*") + "\n" for remark in diff_remarks(comparison))


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """The first rows in view, and the rest folded away."""

    def lines(part: Iterable[Sequence[str]]) -> Iterator[str]:
        yield f"\n| {' | '.join(headings)} |\n|{'--:|' * (len(headings) - 1)}:--|\n"
        # A table takes the backslash out again before it reads a cell's code.
        yield from ("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |\n" for row in part)

    if rows:
        yield from lines(rows[:_IN_VIEW])
    if rest := rows[_IN_VIEW:]:
        yield f"\n<details><summary>{len(rest)} more</summary>\n"
        yield from lines(rest)
        yield "\n</details>\n"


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
    return _code(spelling)


def _code(text: str) -> str:
    """A code span, inside which nothing is markup."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if text.strip() and (text[0] in "` " or text[-1] in "` ") else ""
    return f"{fence}{padding}{text}{padding}{fence}"
