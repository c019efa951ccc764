"""A folder of snapshots: copies of one capture, each named by the seconds since watching began."""

import os
import re
from pathlib import Path

from aps5conv.base.errors import Error, explain
from aps5conv.run.context import Context

_NAME = re.compile(r"(\d+(?:\.\d+)?)s?(?:\.[a-z]+)?\.txt(?:\.gz)?", re.I)
# A snapshot this early was there when watching began, so the sampler started before that.
_ALREADY_RUNNING = 1.0


def snapshot_name(seconds: float) -> str:
    return f"{seconds:07.1f}.txt"


def list_snapshots(folder: Path) -> dict[float, Path]:
    """By time, earliest first."""
    try:
        matches = filter(None, map(_NAME.fullmatch, os.listdir(folder)))
    except OSError as failure:
        fix = "give a folder for the snapshots of aps5conv watch"
        raise Error(f"cannot list snapshots here: {explain(failure)}", fix, path=folder) from None
    return dict(sorted((float(match[1]), folder / match[0]) for match in matches))


def choose_window(folder: Path, window: tuple[float, float], context: Context) -> tuple[Path | None, Path]:
    """The snapshots nearest the window's ends. None is the sampler's start, when all its counts were zero."""
    snapshots = list_snapshots(folder)
    if not snapshots:
        raise Error(
            "there are no snapshots here", "fill the folder with aps5conv watch CAPTURE --into DIR", path=folder
        )
    times = list(snapshots)
    starts = [0.0, *times] if times[0] > _ALREADY_RUNNING else times
    start = min(starts, key=lambda time: abs(time - window[0]))
    end = min(reversed(times), key=lambda time: abs(time - min(window[1], times[-1])))
    if start >= end:
        fix = f"widen the window: the {len(times)} snapshots go from {times[0]:g} s to {times[-1]:g} s"
        raise Error(f"both ends of the window are nearest the snapshot at {end:g} s", fix, path=folder)
    early = snapshots.get(start)
    first = f"{start:g} s ({early})" if early else "the sampler's start"
    context.note(f"using the snapshots from {first} to {end:g} s ({snapshots[end]})")
    return early, snapshots[end]
