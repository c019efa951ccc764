"""Another program's pprof profile, or one of ours that another program has changed."""

import re
from typing import Any

from aps5conv.api import Capture, CaptureBuilder, Context, Origin, Sampling, Source, Thread
from aps5conv_plugins.inputs.pprof.foreign_places import Places
from aps5conv_plugins.inputs.pprof.message import what_is_left
from aps5conv_plugins.inputs.pprof.pruning import UnusablePatternError, dropped_names
from aps5conv_plugins.inputs.pprof.values import Values, choose_values


def read_foreign(source: Source, message: Any, context: Context) -> Capture:
    _check_ids(source, message)
    builder, strings = CaptureBuilder(), list(message.string_table)
    values = choose_values(source, message, strings, context)
    names = (strings[function.name] for function in message.function)
    try:
        dropped = dropped_names(strings[message.drop_frames], strings[message.keep_frames], names)
    except UnusablePatternError:
        context.warn(f"{source.name}: its drop_frames pattern cannot be used here, so those frames stay; use --hide")
        dropped = set()
    places = Places(builder, message, strings, dropped)
    thread_of: dict[bytes, Thread] = {}
    for sample, count in zip(message.sample, values.counts, strict=True):
        if count < 0:
            raise source.error(None, "it has negative counts, as a difference does", "use aps5conv diff BEFORE AFTER")
        stack = places.stack(sample.location_id[::-1]) or (builder.label("[truncated]"),)
        labels = what_is_left(sample, "location_id", "value")
        if labels not in thread_of:
            thread_of[labels] = _thread(builder, sample, strings)
        stacks = thread_of[labels].stacks
        stacks[stack] = stacks.get(stack, 0) + count
    if values.is_processor_time:
        for thread in set(thread_of.values()):
            _mark_as_running(thread, values, message.duration_nanos)
    return builder.build(Sampling(interval_ms=values.interval_ms), Origin(is_on_demand=True), unit=values.unit)


def _check_ids(source: Source, message: Any) -> None:
    """As pprof does. Two files end to end parse as one, whose samples would get each other's names."""
    for what, table in (("mapping", message.mapping), ("function", message.function), ("location", message.location)):
        if len({entry.id for entry in table}) < len(table):
            fix = "if several files were joined into it, give each as an argument"
            raise source.error(None, f"the pprof profile is damaged (two {what}s have one id)", fix)


def _mark_as_running(thread: Thread, values: Values, duration_ns: int) -> None:
    """Its share of a frame is its share of the duration. That may pass 1: Go's profiles have all threads as one."""
    thread.never_waits = True
    rate = values.counts_a_second
    if rate and duration_ns > 0:
        thread.ticks_a_second, thread.ticks = rate, max(1, round(duration_ns / 1e9 * rate))


def _thread(builder: CaptureBuilder, sample: Any, strings: list[str]) -> Thread:
    labels = {strings[label.key]: str(strings[label.str] if label.str else label.num) for label in sample.label}
    tid, pid = _number(labels.get("tid", "")), _number(labels.get("pid", ""))
    return builder.thread(tid, labels.get("thread", ""), pid=pid, process=labels.get("process", ""))


def _number(text: str) -> int | None:
    return int(text) if re.fullmatch("[0-9]{1,18}", text) else None
