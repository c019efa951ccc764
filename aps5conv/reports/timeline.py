"""What ran in each stretch of time, beside the frame time; what began when; and the slowest frames."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from aps5conv.base.errors import Error
from aps5conv.base.ranking import largest
from aps5conv.model.frame_times import FrameTimes
from aps5conv.model.function import UNLISTED
from aps5conv.model.profile import Profile, Row
from aps5conv.reports.onsets import Onset, onsets
from aps5conv.reports.stretches import Tally, resolution_s, stretches, tallies

_SLOWEST = 10


@dataclass(frozen=True, kw_only=True)
class Stretch:
    start_s: float
    end_s: float
    label: str
    """A hitch's own words."""
    samples: int
    waiting: int
    frames: FrameTimes | None
    hottest: list[Row]
    """By self samples."""


@dataclass(frozen=True, kw_only=True)
class Timeline:
    stretches: list[Stretch]
    """In order. Where the sampler ran only in hitches, each is one, together with any that overlap it."""
    resolution_s: float
    """How far a sample's time may be off: the usual length of the capture's own stretches. 0 for instants."""
    onsets: list[Onset]
    slowest: list[Stretch]
    """The longest hitches, longest first. One has samples only if their times are fine enough to lie within it."""


def timeline(profile: Profile, top: int = 0) -> Timeline:
    """Each stretch gets its `top` hottest functions, or all."""
    clock = profile.clock
    if clock is None:
        raise Error(f"{profile.title} has no times", "give a folder of snapshots that aps5conv watch filled")
    tallied = stretches(profile, clock)
    slow = tallied if clock.hitches else tallies(profile, _slow_frames(profile), only_whole_rows=True)
    slowest = sorted(slow, key=lambda tally: tally.start_s - tally.end_s)[: top or None]
    return Timeline(
        stretches=_described(tallied, profile, top),
        resolution_s=resolution_s(profile),
        onsets=onsets(profile, tallied) if clock.is_continuous and profile.unit.is_samples else [],
        slowest=_described(slowest, profile, top),
    )


def _slow_frames(profile: Profile) -> list[Tally]:
    frames = profile._placed_frames
    if frames is None or not frames.has_each_frame:
        return []
    hitches = [span for span in frames.spans if frames.is_hitch(span) and span.frames == 1]
    longest = sorted(hitches, key=lambda span: -span.longest_ms)[:_SLOWEST]
    return [Tally(span.start_s, span.end_s) for span in sorted(longest)]


def _described(tallied: Sequence[Tally], profile: Profile, top: int) -> list[Stretch]:
    spelling_of = cache(lambda index: profile.functions[index].spelling)
    is_continuous = profile.clock is not None and profile.clock.is_continuous
    described = []
    for tally in tallied:
        own, ticks = _by_leaf(tally)
        sampled = [index for index, _ in own.most_common() if profile.functions[index] != UNLISTED]
        # One mean for the whole run would hide the very changes that a timeline is for.
        frame_ms = tally.frames.mean_ms if tally.frames and is_continuous else None
        rows = [
            Row(profile.functions[index], own[index], None, frame_ms * ticks[index] / tally.ticks if frame_ms else None)
            for index in largest(sampled, top, own.__getitem__, spelling_of)
        ]
        described.append(
            Stretch(
                start_s=tally.start_s,
                end_s=tally.end_s,
                label=tally.label,
                samples=own.total(),
                waiting=sum(part.waiting for part in tally.parts),
                frames=tally.frames,
                hottest=rows,
            )
        )
    return described


def _by_leaf(tally: Tally) -> tuple[Counter[int], dict[int, float]]:
    """Each function's self samples, and how many of the stretch's ticks they stand for."""
    own: Counter[int] = Counter()
    ticks: dict[int, float] = defaultdict(float)
    for part in tally.parts:
        weight = tally.weight_of(part)
        for stack, count in part.stacks.items():
            own[stack[-1]] += count
            ticks[stack[-1]] += count * weight
    return own, ticks
