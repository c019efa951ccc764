"""What the readers of our own speedscope and Firefox files share. Earlier releases wrote them without notes."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from aps5conv.api import Capture, Clock, Function, Origin, Source, Thread, Unit
from aps5conv_plugins import viewer_notes
from aps5conv_plugins.inputs.json_profiles import checked
from aps5conv_plugins.inputs.json_profiles.rows import Threads
from aps5conv_plugins.inputs.spellings import function_spelled
from aps5conv_plugins.viewer_notes import Notes

_NAMELESS_THREAD = re.compile(r"thread (\d{1,18})")


def notes_in(root: Any, names: Sequence[str], source: Source) -> Notes | None:
    notes: Notes = root.get(viewer_notes.KEY, {})
    if notes.get("version", 0) > viewer_notes.VERSION:
        raise source.error(None, "a newer aps5conv wrote this profile", "upgrade aps5conv")
    return notes if viewer_notes.are_intact(notes, names) else None


def noted_thread(threads: Threads, notes: Notes) -> Thread:
    """Its `captured` is left for `finish`, because adding samples adds to it."""
    fields = {field: notes[field] for field in viewer_notes.THREAD_FIELDS if field in notes}
    for field, value in fields.items():
        kind = viewer_notes.THREAD_FIELDS[field]
        if kind is str:
            fields[field] = checked.text(value)
        elif type(value) not in (kind, int) or not 0 <= value < 1 << 64 or (kind is float and not 0 < value < 1e15):
            raise checked.DamagedError(f"a thread's {field} is {value!r:.40}")
    thread = threads.new(None, fields.pop("name", ""), None, fields.pop("process", ""), fields.pop("source", ""))
    vars(thread).update(fields, captured=0, waiting={})
    return thread


def finish(threads: Threads, thread_notes: Sequence[Notes], notes: Notes, clock: Clock | None) -> Capture:
    for thread, own in zip(threads.all, thread_notes, strict=True):
        thread.captured = max(thread.total, own.get("captured", 0))
        if thread.is_flat and any(len(stack) > 1 for stack in thread.stacks):
            raise checked.DamagedError("a thread without stacks has one")
    capture = threads.build(Unit(**notes["unit"]), notes["interval_ms"], clock)
    has_a_mean = any(thread.frame_ms for thread in capture.threads)
    origin = Origin(
        is_saved=True,
        share_left_out=notes.get("share_left_out", 0.0),
        lacks_frames=has_a_mean,
        is_on_demand=bool(notes.get("is_on_demand")),
        filters=tuple(map(str, notes["filters"])) if "filters" in notes else None,
    )
    return replace(capture, grouping=notes["grouping"], origin=origin)


def labelled_thread(threads: Threads, label: str, title: str, tid: Any = None) -> Thread:
    """A thread that has no name was labelled with its id, or else with the file's title."""
    if nameless := _NAMELESS_THREAD.fullmatch(label):
        return threads.new(nameless[1])
    return threads.new(tid, "" if label == title else label)


def function_written_as(name: str, module: str, start: int | None = None) -> Function:
    return Function(name, kind="group") if name == "[unlisted]" else function_spelled(name, module, start)
