"""The hottest functions as text. The two tables have the layout of symbolize_samples.py; all else comes after."""

from collections.abc import Iterator

from aps5conv.api import Comparison, Context, Profile, Row, percent
from aps5conv_plugins.outputs.remarks import MEASURES, busiest_threads, diff_remarks, duration, remarks, waiting_share


def write(profile: Profile, context: Context) -> Iterator[str]:
    total = profile.total
    yield f"{total} samples\n"
    for measure in MEASURES:
        yield f"hottest by {measure}:\n"
        for row in profile.hottest(measure, context.settings.top):
            yield f"  {row.samples:8d} {percent(row.samples, total):5.1f}%  {_times(row)}{row.function.spelling}\n"
    yield from (f"{remark}\n" for remark in remarks(profile))
    if len(profile.threads) > 1:
        yield "threads:\n"
        shown = busiest_threads(profile, context.settings.top)
        for label, thread in shown:
            yield f"  {label}: {thread.total} samples, {waiting_share(profile, thread)} waiting\n"
        if more := len(profile.threads) - len(shown):
            yield f"  ... {more} more\n"


def write_diff(comparison: Comparison, context: Context) -> Iterator[str]:
    yield f"before: {comparison.before.total} samples in {comparison.before.title}\n"
    yield f"after:  {comparison.after.total} samples in {comparison.after.title}\n"
    for measure in MEASURES:
        if changes := comparison.changes(measure, context.settings.top):
            yield f"change in {measure} share:\n    points    before   after\n"
        for change in changes:
            mark = "*" if change.significant else " "
            shares = f"{change.before_percent:6.1f}% {change.after_percent:6.1f}%"
            yield f"  {change.points:+8.2f} {mark} {shares}  {change.function.spelling}\n"
    yield from (f"{remark}\n" for remark in diff_remarks(comparison))


def _times(row: Row) -> str:
    wall = "" if row.ms is None else f"{duration(row.ms):>9}  "
    return wall + ("" if row.ms_per_frame is None else f"{row.ms_per_frame:6.2f} ms/frame  ")
