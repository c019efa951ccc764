"""The hottest functions as text. The two tables have the layout of symbolize_samples.py; all else comes after."""

from collections.abc import Iterator

from aps5conv.api import Context, Profile, percent
from aps5conv_plugins.outputs.remarks import (
    MEASURES,
    busiest_threads,
    remarks,
    shared_code,
    time_cells,
    waiting_share,
)


def write(profile: Profile, context: Context) -> Iterator[str]:
    total = profile.total
    yield f"{total} samples\n"
    shown = []
    for measure in MEASURES:
        yield f"hottest by {measure}:\n"
        for row in profile.hottest(measure, context.settings.top):
            shown.append(row.function)
            times = time_cells(row.ms, row.ms_per_frame)
            yield f"  {row.samples:8d} {percent(row.samples, total):5.1f}%  {times}{row.function.spelling}\n"
    yield from (f"{remark}\n" for remark in (*remarks(profile), *shared_code(shown)))
    if len(profile.threads) > 1:
        yield "threads:\n"
        threads = busiest_threads(profile, context.settings.top)
        for label, thread in threads:
            yield f"  {label}: {thread.total} samples, {waiting_share(profile, thread)} waiting\n"
        if more := len(profile.threads) - len(threads):
            yield f"  ... {more} more\n"
