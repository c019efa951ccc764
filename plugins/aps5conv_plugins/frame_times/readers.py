"""Reads AnyPS5's frame-time files that are JSON."""

import json
import re
from itertools import pairwise
from pathlib import PurePath
from typing import Any, NamedTuple

from aps5conv.api import Context, FrameSpan, FrameTimes, Source

# What parsing JSON, and taking a missing or mistyped field from it, can raise.
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)
_COMMIT_IN_NAME = re.compile(r"aps5-trace-(\w+)-\d+\.")
_OVERLAP_SECONDS = 0.01  # Times are rounded to the millisecond.


class _Run(NamedTuple):
    commit: str
    variables: object
    """AnyPS5's own in its environment."""
    spans: list[FrameSpan]
    last_present: float
    """The number of the present that ends its first line."""
    is_only_traced: bool

    def is_like(self, other: "_Run") -> bool:
        return (self.commit, self.variables) == (other.commit, other.variables)

    def may_lie_in(self, interval: "_Run") -> bool:
        """A window's line comes before its run's first interval only if it closed sooner."""
        return self.is_like(interval) and self.last_present <= interval.last_present

    def goes_on_with(self, interval: "_Run") -> bool:
        start = interval.spans[0].start_s
        return interval.commit == self.commit and start != 0 and start >= self.spans[-1].end_s - _OVERLAP_SECONDS


def read_summary(source: Source, context: Context) -> list[FrameTimes]:
    """A line for each interval. Runs share the file, and each starts again at 0.

    A run may trace one window, which has a line too. That is a run of its own unless the intervals just before or
    after it have its commit and environment, and no window yet.
    """
    runs: list[_Run] = []
    traced: list[_Run] = []  # Since the last interval.
    has_its_window = False  # Of the last of `runs`.
    for number, text in source.lines():
        try:
            line = json.loads(text)
            span = _summarised(float(line.get("interval_start_s", 0)), line)
            last_present = float(line["window"].get("first_present") or 0) + span.frames
            new = _Run(
                _commit(line), line.get("env"), [span], last_present, is_only_traced="interval_start_s" not in line
            )
        except _MALFORMED:
            _give_up_on(source, number)
            continue
        if new.is_only_traced:
            if runs and runs[-1].is_like(new) and not has_its_window and not traced:
                has_its_window = True
            else:
                traced.append(new)
            continue
        if runs and runs[-1].goes_on_with(new):
            _extend(runs[-1].spans, span)
        else:
            has_its_window = bool(traced) and traced[-1].may_lie_in(new)
            if has_its_window:
                traced.pop()
            runs += [*traced, new]
        traced.clear()
    return [
        FrameTimes(spans=spans, has_each_frame=False, zero="unknown" if is_traced else "first present", commit=commit)
        for commit, _, spans, _, is_traced in runs + traced
        if spans[0].frames
    ]


def read_bench(source: Source, context: Context) -> list[FrameTimes]:
    document = _document(source)
    try:
        if document["format"] != "aps5-bench/1":
            raise source.error(None, f"its format is {document['format']}", "upgrade aps5conv, or use the summary")
        spans: list[FrameSpan] = []
        for interval in document["intervals"]:
            start = float(interval["start_s"])
            if spans:  # Each frame is cut to whole microseconds, and the interval's start is rounded.
                start = max(start, spans[-1].end_s)
            for microseconds in filter(None, interval["frame_us"]):
                spans.append(FrameSpan.of_one_frame(start, microseconds / 1000))
                start = spans[-1].end_s
        return [FrameTimes(spans=spans, has_each_frame=True, commit=_commit(document))] if spans else []
    except _MALFORMED as failure:
        raise source.error(None, f"this is no bench file ({failure!r})", "use the run's summary") from None


def read_trace(source: Source, context: Context) -> list[FrameTimes]:
    """Its microseconds count from the traced window's first present, which is seldom the run's."""
    document = _document(source)
    try:
        events = document["traceEvents"] if isinstance(document, dict) else document
        presents = [event for event in events if event.get("name") == "present" and event.get("ph") in ("i", "I")]
        presents.sort(key=lambda event: float(event["ts"]))
        times = [float(event["ts"]) for event in presents]
        is_from_the_start = bool(presents) and presents[0].get("args", {}).get("present") == 0
    except _MALFORMED as failure:
        raise source.error(None, f"this is no trace ({failure!r})", "use the run's summary") from None
    spans = [FrameSpan.of_one_frame(start / 1e6, (end - start) / 1000) for start, end in pairwise(times) if start < end]
    if not spans:
        return []
    named = _COMMIT_IN_NAME.match(PurePath(source.name).name)
    return [
        FrameTimes(
            spans=spans,
            has_each_frame=True,
            zero="first present" if is_from_the_start else "unknown",
            commit=named[1] if named else "",
        )
    ]


def _summarised(start: float, line: Any) -> FrameSpan:
    frames, ms = int(line["presents"]), float(line["window"]["ms"])
    if not frames:
        return FrameSpan(start, start + ms / 1000, 0, 0, 0, 0, ms)
    mean = ms / frames
    known = line.get("frame_ms") or {}
    median, p90, p99, longest = sorted(float(known.get(key, mean)) for key in ("p50", "p90", "p99", "max"))
    return FrameSpan(start, start + ms / 1000, frames, median, p90, p99, longest)


def _extend(spans: list[FrameSpan], span: FrameSpan) -> None:
    """An interval in which no frame was shown is part of a long frame, so it joins its neighbour."""
    if spans and not (spans[-1].frames and span.frames):
        last = spans.pop()
        shown, longest = last if last.frames else span, last.longest_ms + span.longest_ms
        span = shown._replace(start_s=last.start_s, end_s=span.end_s, longest_ms=longest)
    spans.append(span)


def _give_up_on(source: Source, number: int) -> None:
    if source.is_unfinished(number):
        source.cut_off(number)
    else:
        source.reject(number, "expected a JSON object with `presents` and `window.ms`", "delete the line")


def _commit(record: Any) -> str:
    commit = str(record.get("commit") or "")
    return f"{commit}-dirty" if commit and record.get("dirty") else commit


def _document(source: Source) -> Any:
    try:
        return json.loads(source.data)
    except _MALFORMED:
        raise source.error(None, "it is cut off, or no JSON", "copy it again, or use the run's summary") from None
