"""A comparison as JSON, as schemas/diff.schema.json describes it."""

from collections.abc import Sequence
from typing import Any

from aps5conv.api import (
    Change,
    Comparison,
    Context,
    HotLine,
    Measure,
    Profile,
    Shift,
    TimeComparison,
    Unit,
)
from aps5conv_plugins.outputs.remarks import MEASURES
from aps5conv_plugins.outputs.text.json_parts import as_text, frames_as_json, onset_as_json, unit_as_json
from aps5conv_plugins.outputs.verdict import headline


def write_diff(comparison: Comparison, context: Context) -> str:
    time = comparison.time
    document: dict[str, Any] = {
        "before": _side(comparison.before),
        "after": _side(comparison.after),
        "method": time.method if time and not _is_by_share(comparison) else comparison.method,
        "comparisons": comparison.tests,
    }
    for measure in MEASURES:
        document[measure] = _changes(comparison, measure, context.settings.top)
    document |= unit_as_json(comparison.after.unit)
    return as_text((document | _verdict(time, with_lines=comparison.is_by_line)) if time else document)


def _is_by_share(comparison: Comparison) -> bool:
    """With one `--frame-ms` for both sides, times are only shares in another unit, and rows are judged as shares."""
    before, after = comparison.before, comparison.after
    return before.frame_ms == after.frame_ms and not (before.frame_times or after.frame_times)


def _side(profile: Profile) -> dict[str, Any]:
    return {
        "title": profile.title,
        "samples": profile.unit.number(profile.total),
        "captured": profile.unit.number(profile.captured),
        "frame_ms": profile.frame_ms,
        "runs": profile.runs,
        **frames_as_json(profile.frame_times),
    }


def _changes(comparison: Comparison, measure: Measure, top: int) -> list[dict[str, Any]]:
    time, changes = comparison.time, comparison.changes(measure)
    shifts = [time.of(change.function, measure) for change in changes] if time else []
    if not any(shifts):  # A flat capture's inclusive counts have no times.
        return [_change(change, comparison) for change in comparison.changes(measure, top)]
    rows = []
    for change, shift in zip(changes, shifts, strict=True):
        if shift:
            busy, waiting = shift.busy, shift.waiting
            whole = Shift(before=busy.before + waiting.before, after=busy.after + waiting.after)
            in_time = {**_shift(whole), "busy_ms_per_frame": round(busy.ms, 6), "busy_significant": busy.significant}
            rows.append(_change(change, comparison) | in_time)
    if _is_by_share(comparison):
        shown = {change.function.spelling for change in comparison.changes(measure, top)}
        return [row for row in rows if row["symbol"] in shown]
    rows = [row | {"significant": row["busy_significant"]} for row in rows]
    rows.sort(key=lambda row: -max(abs(row["ms_per_frame"]), abs(row["busy_ms_per_frame"])))
    return sorted(rows[: top or None], key=lambda row: (-row["busy_ms_per_frame"], -row["ms_per_frame"]))


def _change(change: Change, comparison: Comparison) -> dict[str, Any]:
    unit = comparison.after.unit
    return {
        "symbol": change.function.spelling,
        "before": unit.number(change.before),
        "after": unit.number(change.after),
        "before_percent": round(change.before_percent, 6),
        "after_percent": round(change.after_percent, 6),
        "points": round(change.points, 6),
        "significant": change.significant,
        **(_lines(*comparison.lines(change.function), unit) if comparison.is_by_line else {}),
    }


def _lines(before: Sequence[HotLine], after: Sequence[HotLine], unit: Unit) -> dict[str, Any]:
    def counted(line: HotLine) -> dict[str, Any]:
        time = {} if line.ms_per_frame is None else {"busy_ms_per_frame": round(line.ms_per_frame, 6)}
        return {**_place(line), "count": unit.number(line.samples), **time}

    hottest = after[0] if after else None
    return {**_place(hottest), "before_lines": list(map(counted, before)), "after_lines": list(map(counted, after))}


def _place(line: HotLine | None) -> dict[str, Any]:
    return {"file": line.file if line else None, "line": line.line if line else None}


def _shift(shift: Shift) -> dict[str, float]:
    times = {"before_ms_per_frame": shift.before, "after_ms_per_frame": shift.after, "ms_per_frame": shift.ms}
    return {key: round(ms, 6) for key, ms in times.items()}


def _verdict(time: TimeComparison, *, with_lines: bool) -> dict[str, Any]:
    causes = [
        {
            "symbol": cause.function.spelling,
            "called": cause.called.spelling if cause.called else None,
            "is_inclusive": cause.is_inclusive,
            **_shift(cause.busy),
            "onset": onset_as_json(cause.onset) if cause.onset else None,
            **(_place(cause.line) if with_lines else {}),
        }
        for cause in time.causes
    ]
    return {
        "verdict": headline(time),
        "busy": {**_shift(time.busy), "significant": time.busy.significant},
        "waiting": _shift(time.waiting),
        "undecided": _shift(time.undecided),
        "causes": causes,
    }
