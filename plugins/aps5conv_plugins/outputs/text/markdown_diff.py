"""A comparison as a comment for a pull request: the verdict, and only the rows that are beyond noise."""

from collections.abc import Iterable, Iterator

from aps5conv.api import Comparison, Context, FrameTimes, Function, Profile, Shift, TimeComparison
from aps5conv_plugins.outputs.remarks import MEASURES, shared_code
from aps5conv_plugins.outputs.text.lines_diff import hottest_lines
from aps5conv_plugins.outputs.text.markup import code, literal, table
from aps5conv_plugins.outputs.verdict import cause_name, diff_caveats, frame_rows, headline, stands_out
from aps5conv_plugins.outputs.wording import short, when


def write_diff(comparison: Comparison, context: Context) -> Iterator[str]:
    top = context.settings.top
    if time := comparison.time:
        yield f"### {headline(time, _name)}\n\n"
        yield f"{_side(comparison.before, time.before_frames)} to {_side(comparison.after, time.after_frames)}\n"
        yield from _frames(time)
        yield from _causes(time, top)
        changed = [cause.function for cause in time.causes]
        changed += [shift.function for shift in time.shifts("self", top) if shift.busy.significant]
    else:
        yield f"### {_side(comparison.before, None)} to {_side(comparison.after, None)}\n"
        yield from _shares(comparison, top)
        changed = [change.function for change in comparison.changes("self", top) if stands_out(change, comparison)]
    yield from _lines(comparison, changed[: top or None])
    yield from (f"\n{remark}.\n" for remark in shared_code(changed, code))
    method = time.method if time else f"{comparison.method} in {comparison.tests} comparisons"
    listed = f"only changes beyond noise are listed ({method})" if comparison.is_tested else comparison.method
    small_print = [listed, *diff_caveats(comparison)]
    yield "\n<sub>" + literal(". ".join(map(_sentence, small_print))) + ".</sub>\n"


def _lines(comparison: Comparison, functions: Iterable[Function]) -> Iterator[str]:
    rows = []
    for function in dict.fromkeys(functions):
        if sides := dict(hottest_lines(comparison, function, code)):
            rows.append([sides.get("before", ""), sides.get("after", ""), _name(function)])
    return table(["Hottest lines before", "After", "Function"], rows)


def _sentence(text: str) -> str:
    return text[0].upper() + text[1:]


def _name(function: Function) -> str:
    return code(short(function))


def _side(profile: Profile, frames: FrameTimes | None) -> str:
    facts = [literal(profile.unit.amount(profile.total))]
    if profile.runs > 1:
        facts.insert(0, f"{profile.runs} runs")
    if frames and frames.commit:
        facts.insert(0, f"commit {code(frames.commit)}")
    return f"{code(profile.title)} ({', '.join(facts)})"


def _frames(time: TimeComparison) -> Iterator[str]:
    rows = [[*(cell.replace("~", "\\~") for cell in cells), label] for label, *cells in frame_rows(time, code)]
    return table(["Before", "After", "Change", ""], rows)


def _causes(time: TimeComparison, top: int) -> Iterator[str]:
    rows = []
    for cause in time.causes:
        name = cause_name(cause, _name)
        rows.append(_row(cause.busy, f"{name} {when(cause.onset)}" if cause.onset else name))
    named = {function for cause in time.causes for function in (cause.function, cause.called)}
    in_library_calls = sum(abs(cause.busy.ms) for cause in time.causes if cause.called)
    for shift in time.shifts("self"):
        is_with_its_callers = shift.function.is_library and in_library_calls >= abs(shift.busy.ms) / 2
        if shift.busy.significant and shift.function not in named and not is_with_its_callers:
            rows.append(_row(shift.busy, _name(shift.function)))
    return table(["Busy ms/frame", "Before", "After", "Function"], rows[: top or None])


def _row(shift: Shift, name: str) -> list[str]:
    return [f"**{shift.ms:+.2f}**", f"{shift.before:.2f}", f"{shift.after:.2f}", name]


def _shares(comparison: Comparison, top: int) -> Iterator[str]:
    shown: set[tuple[int, int]] = set()
    for measure in MEASURES:
        rows = []
        for change in sorted(comparison.changes(measure), key=lambda change: -abs(change.points)):
            is_a_wrapper = measure == "inclusive" and (change.before, change.after) in shown
            if stands_out(change, comparison) and not is_a_wrapper:
                shown.add((change.before, change.after))
                shares = f"{change.before_percent:.1f}%", f"{change.after_percent:.1f}%"
                rows.append([f"**{change.points:+.2f}**", *shares, _name(change.function)])
        yield from table([f"{measure.title()} share, points", "Before", "After", "Function"], rows[: top or None])
    if not shown:
        words = "share of the samples changed beyond noise" if comparison.is_tested else "share changed"
        yield f"\nNo function's {words}.\n"
