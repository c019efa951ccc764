"""`--to waits`: who waits."""

from collections.abc import Iterator

from aps5conv.api import Context, Profile, percent, waits
from aps5conv_plugins.outputs.remarks import time_cells


def write(profile: Profile, context: Context) -> Iterator[str]:
    total, found = profile.total, waits(profile)
    yield f"{total} samples, {profile.waiting} of them waiting ({percent(profile.waiting, total):.1f}%)\n"
    for is_certain, heading in (
        (True, "waiting, by the first caller that is not system code:"),
        (False, "perhaps waiting, in system code that has no names (see aps5conv doctor):"),
    ):
        rows = [wait for wait in found if wait.is_certain == is_certain][: context.settings.top or None]
        if rows:
            yield f"{heading}\n"
        for wait in rows:
            cells = f"{wait.samples:8d} {percent(wait.samples, total):5.1f}%  {time_cells(wait.ms, wait.ms_per_frame)}"
            called = f", in {wait.called.spelling}" if wait.called else ""
            yield f"  {cells}{wait.caller.spelling}{called}\n"
