"""Reads `frame-timing.log`, which has a line for each flip."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from aps5conv.api import Context, FrameSpan, FrameTimes, Source

# A line has kilobytes of other fields, and a pattern that begins with a fixed character passes them ten times as fast.
_FIELD = re.compile(r" (frame|output|flip_interval_ms|\w+_at_ms)=([0-9]{1,18}(?:\.[0-9]{1,18})?)(?!\S)")
# If other outputs flip alone for more than this share of a run's frames, a part of the run is missing.
_MOST_SKIPPED_SHARE = 0.1
_LEAST_SHARE_LOGGED, _MOST_SHARE_MISSED = 0.5, 0.02
_ROUNDING_MS = 0.01


class _Flip(NamedTuple):
    frame: float
    output: float | None
    at_ms: float | None
    ms: float | None

    def follows(self, previous: "_Flip") -> bool:
        """Whether it is of the same run. Two queues take their numbers at different times, so the clock overrules."""
        if self.frame > previous.frame:
            return True
        if self.at_ms is None or self.ms is None or previous.at_ms is None:
            return False
        return abs(self.at_ms - self.ms - previous.at_ms) < _ROUNDING_MS

    def missed_since(self, previous: "_Flip") -> float:
        """How many frames in between took time and have no line."""
        if self.at_ms is None or self.ms is None or previous.at_ms is None:
            return 0
        has_a_gap = self.at_ms - self.ms - previous.at_ms > _ROUNDING_MS
        return self.frame - previous.frame - 1 if has_a_gap else 0


@dataclass
class _Run:
    first: _Flip
    last: _Flip
    spans: list[FrameSpan] = field(default_factory=list)
    lines: int = 0
    skipped_in_a_row: int = 0
    most_skipped: int = 0
    missed: float = 0

    @property
    def has_gaps(self) -> bool:
        return self.missed > _MOST_SHARE_MISSED * self.lines

    def is_of_another_screen(self, flip: _Flip) -> bool:
        return self.first.output is not None and flip.output not in (None, self.first.output) and flip.frame > 1

    def skip(self) -> None:
        self.lines += 1
        self.skipped_in_a_row += 1
        self.most_skipped = max(self.most_skipped, self.skipped_in_a_row)

    def add(self, flip: _Flip) -> None:
        ms, at, last = flip.ms, flip.at_ms, self.last
        if ms is None and at is not None and last.at_ms is not None and flip.frame == last.frame + 1:
            ms = at - last.at_ms
        if ms and ms > 0:
            end_of_last = self.spans[-1].end_s if self.spans else 0.0
            start = end_of_last if at is None else max(end_of_last, (at - ms) / 1000)
            self.spans.append(FrameSpan.of_one_frame(start, ms))
        self.missed += max(0, flip.missed_since(last) - self.skipped_in_a_row)
        self.last, self.skipped_in_a_row = flip, 0
        self.lines += 1


def read_log(source: Source, context: Context) -> list[FrameTimes]:
    runs: list[_Run] = []
    for flip, _ in groupby(_flips(source)):  # A line that is there twice must not begin a new run.
        if runs and runs[-1].is_of_another_screen(flip):
            runs[-1].skip()
            continue
        if not runs or not flip.follows(runs[-1].last):
            runs.append(_Run(flip, flip))
        runs[-1].add(flip)
    if runs:
        _check_that_it_is_whole(runs[-1], source, context)
    return [
        FrameTimes(
            spans=spans,
            has_each_frame=True,
            zero="steady clock" if spans[0].start_s else "first present",
            is_in_doubt=run.has_gaps and run is runs[-1],
        )
        for run in runs
        if (spans := run.spans)
    ]


def _flips(source: Source) -> Iterator[_Flip]:
    for number, text in source.lines():
        if "[FrameTiming]" not in text:
            continue
        may_have_lost_digits = source.is_unfinished(number) and not re.search(r"flip_interval_ms=\S{1,40} ", text)
        if may_have_lost_digits:
            source.cut_off(number)
            continue
        fields = {key: float(value) for key, value in _FIELD.findall(text)}
        if "frame" in fields:
            at = fields.get("flip_complete_at_ms")
            if at is None:
                at = max((value for key, value in fields.items() if key.endswith("_at_ms")), default=None)
            yield _Flip(fields["frame"], fields.get("output"), at, fields.get("flip_interval_ms"))


def _check_that_it_is_whole(run: _Run, source: Source, context: Context) -> None:
    frames = run.last.frame - run.first.frame + 1
    if run.lines < _LEAST_SHARE_LOGGED * frames:  # Some builds log every sixteenth frame, and the slow ones.
        problem = f"it has only {run.lines:,} of its {frames:,.0f} frames, whose mean is not the run's"
        raise source.error(None, problem, "use the run's summary, or give --frame-ms")
    if run.has_gaps:
        problem = f"{run.missed:,.0f} of its {frames:,.0f} frames are missing, so its mean may not be the run's"
        context.warn(f"{source.name}: {problem}; use the run's summary, or give --frame-ms")
    if run.most_skipped > _MOST_SKIPPED_SHARE * len(run.spans):
        left_out = f"{run.most_skipped:,} flips in a row are left out"
        context.warn(f"{source.name}: {left_out}, as they are not of output {run.first.output:.0f}")
