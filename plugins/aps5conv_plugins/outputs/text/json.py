"""The summary and the diff as JSON. schemas/ describes both."""

import json
from typing import Any

from aps5conv.api import Change, Comparison, Context, Module, ModuleReport, Profile, Row, Thread
from aps5conv_plugins.outputs.remarks import MEASURES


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
        }
    )


def write_diff(comparison: Comparison, context: Context) -> str:
    sides = {"before": comparison.before, "after": comparison.after}
    return _text(
        {
            **{name: {"title": p.title, "samples": p.total, "captured": p.captured} for name, p in sides.items()},
            "method": comparison.method,
            "comparisons": comparison.tests,
            **{m: [_change(change) for change in comparison.changes(m, context.settings.top)] for m in MEASURES},
        }
    )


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
