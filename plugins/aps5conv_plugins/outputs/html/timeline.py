"""What the page holds of a profile's time."""

import statistics

from aps5conv.api import Breakdown, Clock, FrameTimes, Profile, Settings
from aps5conv_plugins.outputs.html.functions import Json

_MOST_FRAME_BARS = 1200


def timeline_data(profile: Profile, found: Breakdown, settings: Settings) -> Json | None:
    clock = profile.clock
    if clock is None or found.timeline is None or not found.slices:
        return None
    frames = profile.frame_times
    placed = frames.between(clock.start_s, clock.end_s) if frames and frames.zero != "unknown" else None
    return {
        "start": min(clock.start_s, found.slices[0].start_s),
        "end": max(clock.end_s, *(each.end_s for each in found.slices)),
        "isContinuous": clock.is_continuous,
        "hasHitches": bool(clock.hitches),
        "fineness": _fineness(clock, found, found.timeline.resolution_s),
        "hasAMeasuredInterval": found.has_a_measured_interval,
        "givenFrameMs": _frame_of_any_window(profile, settings),
        "runs": profile.runs,
        "slices": [
            {
                "start": each.start_s,
                "end": each.end_s,
                "label": each.label,
                "frames": each.frames.frames if each.frames else 0,
                "frameSeconds": each.frames.seconds if each.frames else 0,
            }
            for each in found.slices
        ],
        "longestFrames": _longest_frames(placed) if placed else [],
    }


def _frame_of_any_window(profile: Profile, settings: Settings) -> float | None:
    """One that the user gave. The mean that a viewer's file keeps is the whole run's alone."""
    if profile.frame_times or (profile.origin.lacks_frames and not settings.frame_ms):
        return None
    return profile.frame_ms


def _fineness(clock: Clock, found: Breakdown, resolution_s: float) -> str:
    if clock.hitches:
        return "the sampler ran only in hitches, so a share of the samples is no share of the time"
    if resolution_s:
        return f"a sample's time is known to within {max(0.1, resolution_s):.1f} s"
    step = statistics.median(each.end_s - each.start_s for each in found.slices)
    return f"each sample has its own time; the page keeps it to {step:.3g} s"


def _longest_frames(frames: FrameTimes) -> list[list[float]]:
    """Bars of a start, an end and milliseconds. Frames too short for a bar each share one, as high as the longest."""
    shortest_s = (frames.end_s - frames.start_s) / _MOST_FRAME_BARS
    bars: list[list[float]] = []
    for span in frames.spans:
        if bars and span.end_s - bars[-1][0] <= shortest_s:
            bars[-1][1:] = span.end_s, max(bars[-1][2], span.longest_ms)
        else:
            bars.append([span.start_s, span.end_s, span.longest_ms])
    return [[round(number, 4) for number in bar] for bar in bars]
