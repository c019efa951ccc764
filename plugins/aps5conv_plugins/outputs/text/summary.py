"""The hottest functions as text. The two tables have the layout of symbolize_samples.py; all else comes after."""

from collections.abc import Iterator

from aps5conv.api import Context, Profile, percent
from aps5conv_plugins.outputs.remarks import (
    MEASURES,
    busiest_threads,
    count_cell,
    remarks,
    shared_code,
    time_cells,
    waiting_share,
)


def write(profile: Profile, context: Context) -> Iterator[str]:
    total, unit = profile.total, profile.unit
    yield f"{unit.amount(total)}\n"
    shown = []
    for measure in MEASURES:
        yield f"hottest by {measure}:\n"
        for row in profile.hottest(measure, context.settings.top):
            shown.append(row.function)
            count, times = count_cell(unit, row.samples), time_cells(row.ms, row.ms_per_frame)
            yield f"  {count} {percent(row.samples, total):5.1f}%  {times}{row.function.spelling}\n"
    yield from (f"{remark}\n" for remark in (*remarks(profile), *shared_code(shown)))
    yield from _processes(profile, context.settings.top)
    yield from _threads(profile, context.settings.top)


def _processes(profile: Profile, top: int) -> Iterator[str]:
    processes = profile.processes()
    if len(processes) > 1:
        yield "processes, of which --process picks one:\n"
        for process in processes[: top or None]:
            yield f"  {process.label}: {profile.unit.amount(process.samples)}\n"
        if top and len(processes) > top:
            yield f"  ... {len(processes) - top} more\n"


def _threads(profile: Profile, top: int) -> Iterator[str]:
    if len(profile.threads) > 1:
        yield "threads:\n"
        threads = busiest_threads(profile, top)
        for label, thread in threads:
            waiting = "" if thread.never_waits else f", {waiting_share(profile, thread)} waiting"
            yield f"  {label}: {profile.unit.amount(thread.total)}{waiting}\n"
        if more := len(profile.threads) - len(threads):
            yield f"  ... {more} more\n"
