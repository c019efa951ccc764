"""The summary and the diff as JSON. schemas/ describes both."""

import json
from typing import Any

from aps5conv.api import (
    Change,
    Comparison,
    Context,
    FrameTimes,
    Measure,
    Module,
    ModuleReport,
    Onset,
    Profile,
    Row,
    Shift,
    Thread,
    TimeComparison,
    timeline,
)
from aps5conv_plugins.outputs.remarks import MEASURES
from aps5conv_plugins.outputs.verdict import headline


def write(profile: Profile, context: Context) -> str:
    top, labels = context.settings.top, profile.thread_labels()
    return _text(
        {
            "samples": profile.total,
            **{measure: [_row(row) for row in profile.hottest(measure, top)] for measure in MEASURES},
            "modules": [_module(module, profile.reports[module]) for module in sorted(profile.reports, key=str)],
            "captured": profile.captured,
            "waiting": profile.waiting,
            "maybe_waiting": profile.maybe_waiting(),
            "truncated": None if profile.is_flat else profile.truncated,
            "unlisted": profile.unlisted,
            "has_stacks": not profile.is_flat,
            "inclusive_is_upper_bound": profile.is_flat,
            "interval_ms": profile.sampling.interval_ms,
            "frame_ms": profile.frame_ms,
            "threads": [
                _thread(profile, thread, label)
                for thread, label in zip(profile.threads, labels, strict=True)
                if thread.id is not None or thread.name or thread.source
            ],
            **_frames(profile.frame_times),
            **_timeline(profile, top),
        }
    )


def write_diff(comparison: Comparison, context: Context) -> str:
    time = comparison.time
    document: dict[str, Any] = {
        "before": _side(comparison.before),
        "after": _side(comparison.after),
        "method": time.method if time else comparison.method,
        "comparisons": comparison.tests,
    }
    for measure in MEASURES:
        document[measure] = _changes(comparison, measure, context.settings.top)
    return _text((document | _verdict(time)) if time else document)


def _text(document: dict[str, Any]) -> str:
    # Escaped to ASCII, it survives a shell that decodes a pipe in the wrong code page.
    return json.dumps(document, indent=2) + "\n"


def _row(row: Row) -> dict[str, Any]:
    times = {"ms": row.ms, "ms_per_frame": row.ms_per_frame}
    known = {key: round(time, 6) for key, time in times.items() if time is not None}
    return {"symbol": row.function.spelling, "count": row.samples, **known}


def _thread(profile: Profile, thread: Thread, label: str) -> dict[str, Any]:
    waits = {"waiting": thread.waiting_total, "maybe_waiting": profile.maybe_waiting(thread)}
    return {"id": thread.id, "name": label, "samples": thread.total, **waits}


def _module(module: Module, report: ModuleReport) -> dict[str, Any]:
    return {
        "name": module.name,
        "candidate_accepted": report.accepted,
        "identity_recorded": any(record.timestamp is not None for record in module.records),
        "identity_matches": report.status in ("verified", "weak"),
        "status": report.status,
    }


def _change(change: Change) -> dict[str, Any]:
    return {
        "symbol": change.function.spelling,
        "before": change.before,
        "after": change.after,
        "before_percent": round(change.before_percent, 6),
        "after_percent": round(change.after_percent, 6),
        "points": round(change.points, 6),
        "significant": change.significant,
    }


def _frames(frames: FrameTimes | None) -> dict[str, Any]:
    if frames is None:
        return {}
    facts = {"count": frames.frames, "seconds": frames.seconds, "median_ms": frames.median_ms, "p99_ms": frames.p99_ms}
    rounded = {key: round(value, 3) for key, value in facts.items()}
    return {"frames": {**rounded, "percentiles_are_exact": frames.has_each_frame, "commit": frames.commit or None}}


def _timeline(profile: Profile, top: int) -> dict[str, Any]:
    if profile.clock is None:
        return {}
    found = timeline(profile, top)
    stretches = [
        {
            "start_s": round(stretch.start_s, 6),
            "end_s": round(stretch.end_s, 6),
            "samples": stretch.samples,
            "self": list(map(_row, stretch.hottest)),
            "frame_ms": round(stretch.frames.mean_ms, 6) if stretch.frames else None,
        }
        for stretch in found.stretches
    ]
    return {"timeline": stretches, "onsets": list(map(_onset, found.onsets))}


def _onset(onset: Onset) -> dict[str, Any]:
    return {
        "symbol": onset.function.spelling,
        "kind": onset.kind,
        "earliest_s": round(onset.earliest_s, 6),
        "latest_s": round(onset.latest_s, 6),
        "end_s": onset.end_s,
    }


def _side(profile: Profile) -> dict[str, Any]:
    return {
        "title": profile.title,
        "samples": profile.total,
        "captured": profile.captured,
        "frame_ms": profile.frame_ms,
        "runs": profile.runs,
        **_frames(profile.frame_times),
    }


def _changes(comparison: Comparison, measure: Measure, top: int) -> list[dict[str, Any]]:
    time, changes = comparison.time, comparison.changes(measure)
    shifts = [time.of(change.function, measure) for change in changes] if time else []
    if not any(shifts):  # A flat capture's inclusive counts have no times.
        return list(map(_change, comparison.changes(measure, top)))
    rows = []
    for change, shift in zip(changes, shifts, strict=True):
        if shift:
            busy, waiting = shift.busy, shift.waiting
            whole = Shift(before=busy.before + waiting.before, after=busy.after + waiting.after)
            in_time = {"significant": busy.significant, **_shift(whole), "busy_ms_per_frame": round(busy.ms, 6)}
            rows.append(_change(change) | in_time)
    rows.sort(key=lambda row: -max(abs(row["ms_per_frame"]), abs(row["busy_ms_per_frame"])))
    return sorted(rows[: top or None], key=lambda row: (-row["busy_ms_per_frame"], -row["ms_per_frame"]))


def _shift(shift: Shift) -> dict[str, float]:
    times = {"before_ms_per_frame": shift.before, "after_ms_per_frame": shift.after, "ms_per_frame": shift.ms}
    return {key: round(ms, 6) for key, ms in times.items()}


def _verdict(time: TimeComparison) -> dict[str, Any]:
    causes = [
        {
            "symbol": cause.function.spelling,
            "called": cause.called.spelling if cause.called else None,
            "is_inclusive": cause.is_inclusive,
            **_shift(cause.busy),
            "onset": _onset(cause.onset) if cause.onset else None,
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
