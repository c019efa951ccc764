"""How long a game's frames took. These are the frames that it shows, and have nothing to do with a stack's."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple, Self

from aps5conv.base.text import printable

HITCH = 2.0
"""A frame that takes this many times the median is a hitch."""
_STEPS_OF_BISECTION = 40


class FrameSpan(NamedTuple):
    """Consecutive frames: a single one, or an interval of which only a summary is known."""

    start_s: float
    end_s: float
    frames: float
    """A fraction where a window cuts the span."""
    median_ms: float
    p90_ms: float
    p99_ms: float
    longest_ms: float

    @classmethod
    def of_one_frame(cls, start_s: float, ms: float) -> Self:
        return cls(start_s, start_s + ms / 1000, 1, ms, ms, ms, ms)

    @property
    def seconds(self) -> float:
        return self.end_s - self.start_s

    def frames_up_to(self, ms: float) -> float:
        """About how many of its frames took this long at most, by straight lines between its percentiles."""
        _, _, frames, median, p90, p99, longest = self
        shortest = max(0.0, 2 * median - p90)
        if ms < shortest:
            return 0.0
        low, low_share = shortest, 0.0
        for high, high_share in ((median, 0.5), (p90, 0.9), (p99, 0.99), (longest, 1.0)):
            if ms < high:
                return frames * (low_share + (high_share - low_share) * (ms - low) / (high - low))
            low, low_share = high, high_share
        return frames


@dataclass(frozen=True, kw_only=True, eq=False)
class FrameTimes:
    """The frames of one run, or of a part of it."""

    spans: Sequence[FrameSpan]
    """In order, and never empty."""
    has_each_frame: bool
    """Whether every span is one frame. If not, percentiles are estimates."""
    zero: Literal["first present", "steady clock", "unknown"] = "first present"
    """What the spans' seconds count from. In a capture they are moved to its clock, if it has one."""
    commit: str = ""
    path: Path | None = None
    """The file that they were read from, in this run. The core fills this in, and the rest."""
    run: str = ""
    """Equal for all the frames of one run."""
    runs_in_file: int = 1
    is_in_doubt: bool = False
    """Whether there was a warning that they may not be the capture's, or not all of them."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "commit", printable(self.commit))

    @property
    def start_s(self) -> float:
        return self.spans[0].start_s

    @property
    def end_s(self) -> float:
        return self.spans[-1].end_s

    @cached_property
    def seconds(self) -> float:
        return sum(span.seconds for span in self.spans)

    @cached_property
    def frames(self) -> float:
        return sum(span.frames for span in self.spans)

    @property
    def mean_ms(self) -> float:
        return 1000 * self.seconds / self.frames

    @cached_property
    def median_ms(self) -> float:
        return self._percentile(0.5)

    @cached_property
    def p99_ms(self) -> float:
        return self._percentile(0.99)

    def is_hitch(self, span: FrameSpan) -> bool:
        """Whether one of its spans holds a frame that took over twice the median."""
        return span.longest_ms > HITCH * self.median_ms

    def between(self, start_s: float, end_s: float) -> Self | None:
        """The frames in this stretch, if there are any. A span that it cuts counts in proportion."""
        first = bisect_right(self.spans, start_s, key=lambda span: span.end_s)
        last = bisect_left(self.spans, end_s, key=lambda span: span.start_s)
        spans = []
        for span in self.spans[first:last]:
            start, end = max(span.start_s, start_s), min(span.end_s, end_s)
            if end - start < span.seconds:
                span = span._replace(start_s=start, end_s=end, frames=span.frames * (end - start) / span.seconds)
            if span.frames > 0:
                spans.append(span)
        return replace(self, spans=spans) if spans else None

    def _shifted(self, seconds: float) -> Self:
        spans = [FrameSpan(start + seconds, end + seconds, *rest) for start, end, *rest in self.spans]
        return replace(self, spans=spans)

    def _percentile(self, share: float) -> float:
        if self.has_each_frame:  # By nearest rank, as AnyPS5's own summaries are.
            lengths = sorted(span.longest_ms for span in self.spans)
            return lengths[math.ceil(share * len(lengths)) - 1]
        low, high = 0.0, max(span.longest_ms for span in self.spans)
        for _ in range(_STEPS_OF_BISECTION):
            middle = (low + high) / 2
            if sum(span.frames_up_to(middle) for span in self.spans) < share * self.frames:
                low = middle
            else:
                high = middle
        return high


def pooled(runs: Sequence[FrameTimes]) -> FrameTimes:
    """The frames of several runs, laid end to end."""
    if len(runs) == 1:
        return runs[0]
    spans: list[FrameSpan] = []
    for run in runs:
        spans += run._shifted((spans[-1].end_s if spans else 0) - run.start_s).spans
    commits = dict.fromkeys(run.commit for run in runs if run.commit)
    has_each_frame = all(run.has_each_frame for run in runs)
    return FrameTimes(
        spans=spans,
        has_each_frame=has_each_frame,
        zero="unknown",
        commit=", ".join(commits),
        is_in_doubt=any(run.is_in_doubt for run in runs),
    )
