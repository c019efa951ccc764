"""`--to waits`: who waits."""

from collections.abc import Iterator

from aps5conv.api import Context, Profile, percent, waits
from aps5conv_plugins.outputs.remarks import count_cell, time_cells


def write(profile: Profile, context: Context) -> Iterator[str]:
    total, unit, found = profile.total, profile.unit, waits(profile)
    share = percent(profile.waiting, total)
    yield f"{unit.amount(total)}, {unit.cell(profile.waiting)} of them waiting ({share:.1f}%)\n"
    if any(thread.never_waits for thread in profile.threads):
        but = ", but for those of idle processors" if profile.waiting else ""
        yield f"this recorder samples a thread only while it runs, so its waits are not seen{but}\n"
    for is_certain, heading in (
        (True, "waiting, by the first caller that is not system code:"),
        (False, "perhaps waiting, in system code that has no names (see aps5conv doctor):"),
    ):
        rows = [wait for wait in found if wait.is_certain == is_certain][: context.settings.top or None]
        if rows:
            yield f"{heading}\n"
        for wait in rows:
            cells = f"{count_cell(unit, wait.samples)} {percent(wait.samples, total):5.1f}%  "
            cells += time_cells(wait.ms, wait.ms_per_frame)
            called = f", in {wait.called.spelling}" if wait.called else ""
            yield f"  {cells}{wait.caller.spelling}{called}\n"
