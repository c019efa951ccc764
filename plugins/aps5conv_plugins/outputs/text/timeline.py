"""`--to timeline`: what began when, what ran in each stretch, and the slowest frames."""

import math
from collections.abc import Iterator, Sequence

from aps5conv.api import Context, Profile, Row, Stretch, Unit, percent, timeline
from aps5conv_plugins.outputs.remarks import count_cell, count_heading, count_width, remarks
from aps5conv_plugins.outputs.wording import onset_facts, short

_FUNCTIONS_A_LINE = 4
_LEAST_PERCENT = 2.0
_MOST_DECIMALS = 6


def write(profile: Profile, context: Context) -> Iterator[str]:
    top, clock = context.settings.top, profile.clock
    assert clock
    found = timeline(profile, top)
    digits = 1 if clock.hitches else _decimals_for(found.stretches)
    yield f"{profile.unit.amount(profile.total)} from {clock.start_s:.{digits}f} s to {clock.end_s:.{digits}f} s; "
    if found.resolution_s:
        yield f"a sample's time is known to within {max(0.1, found.resolution_s):.1f} s\n"
    else:
        yield "each has its own time\n"
    if found.onsets:
        yield "what began when:\n"
        for onset in found.onsets[: top or None]:
            yield f"  {onset.function.spelling} {onset_facts(onset, profile.unit)}\n"
    if not clock.hitches:
        yield from _table(found.stretches, profile, digits)
    if found.slowest:
        yield f"slowest of {len(clock.hitches)} hitches:\n" if clock.hitches else "slowest frames:\n"
        for stretch in found.slowest:
            yield from _hitch(stretch, profile.unit, is_sampled=not found.resolution_s)
    if not clock.is_continuous:
        yield "the sampler ran only at times, so a share of the samples is no share of the time\n"
    elif not profile.frame_times:
        yield "without frame times a stall cannot be told from a steady cost; --per-frame reads them\n"
    yield from (f"{remark}\n" for remark in remarks(profile))


def _decimals_for(stretches: Sequence[Stretch]) -> int:
    """Enough for the usual stretch to end at another number than it starts at."""
    lengths = sorted(stretch.end_s - stretch.start_s for stretch in stretches)
    usual = lengths[len(lengths) // 2] if lengths else 0
    return min(_MOST_DECIMALS, max(1, math.ceil(-math.log10(usual)))) if usual else 1


def _table(stretches: Sequence[Stretch], profile: Profile, digits: int) -> Iterator[str]:
    has_frames = any(stretch.frames for stretch in stretches)
    in_ms = any(row.ms_per_frame is not None for stretch in stretches for row in stretch.hottest)
    headings = f"{'from s':>8} {'to s':>8} {count_heading(profile.unit):>{count_width(profile.unit)}}"
    if has_frames:
        headings += f" {'ms/frame':>8} {'longest':>8}"
    yield f"{headings}  hottest by self, in ms/frame\n" if in_ms else f"{headings}  hottest by self\n"
    for stretch in stretches:
        line = f"{stretch.start_s:8.{digits}f} {stretch.end_s:8.{digits}f} {count_cell(profile.unit, stretch.samples)}"
        if frames := stretch.frames:
            line += f" {frames.mean_ms:8.1f} {max(span.longest_ms for span in frames.spans):8.1f}"
        elif has_frames:
            line += f" {'-':>8} {'-':>8}"
        rows = [row for row in stretch.hottest if percent(row.samples, stretch.samples) >= _LEAST_PERCENT]
        cells = [_cell(row, stretch) for row in (rows or stretch.hottest)[:_FUNCTIONS_A_LINE]]
        yield f"{line}  {', '.join(cells)}".rstrip() + "\n"


def _cell(row: Row, stretch: Stretch) -> str:
    if row.ms_per_frame is None:
        return f"{short(row.function)} {percent(row.samples, stretch.samples):.0f}%"
    return f"{short(row.function)} {row.ms_per_frame:.1f}"


def _hitch(stretch: Stretch, unit: Unit, *, is_sampled: bool) -> Iterator[str]:
    line = f"{1000 * (stretch.end_s - stretch.start_s):10.1f} ms at {stretch.start_s:.2f} s  {stretch.label}".rstrip()
    yield f"{line}, {unit.amount(stretch.samples)}\n" if is_sampled else f"{line}\n"
    for row in stretch.hottest[:_FUNCTIONS_A_LINE]:
        yield f"{count_cell(unit, row.samples, 16)}  {row.function.spelling}\n"
