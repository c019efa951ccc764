"""The summary as JSON, as schemas/summary.schema.json describes it."""

from typing import Any

from aps5conv.api import (
    Context,
    Module,
    ModuleReport,
    Profile,
    Row,
    Thread,
)
from aps5conv_plugins.outputs.remarks import MEASURES
from aps5conv_plugins.outputs.text.json_parts import as_text, frames_as_json, onset_as_json, row_as_json, unit_as_json


def write(profile: Profile, context: Context) -> str:
    top, labels, unit = context.settings.top, profile.thread_labels(), profile.unit
    interval = profile.sampling.interval_ms
    return as_text(
        {
            "samples": unit.number(profile.total),
            **{measure: [_row(profile, row) for row in profile.hottest(measure, top)] for measure in MEASURES},
            "modules": [_module(module, profile.reports[module]) for module in sorted(profile.reports, key=str)],
            "captured": unit.number(profile.captured),
            "waiting": unit.number(profile.waiting),
            "maybe_waiting": unit.number(profile.maybe_waiting()),
            "truncated": None if profile.is_flat else unit.number(profile.truncated),
            "unlisted": unit.number(profile.unlisted),
            "has_stacks": not profile.is_flat,
            "inclusive_is_upper_bound": profile.is_flat,
            "interval_ms": interval and interval * unit.count(1),
            "frame_ms": profile.frame_ms,
            "threads": [
                _thread(profile, thread, label)
                for thread, label in zip(profile.threads, labels, strict=True)
                if thread.id is not None or thread.name or thread.source or thread.process_label
            ],
            **unit_as_json(unit),
            "processes": [
                {"pid": process.pid, "name": process.name, "samples": unit.number(process.samples)}
                for process in profile.processes()
            ],
            **frames_as_json(profile.frame_times),
            **_timeline(profile, top),
        }
    )


def _row(profile: Profile, row: Row) -> dict[str, Any]:
    return row_as_json(row, profile.unit, with_line=profile.grouping == "line")


def _thread(profile: Profile, thread: Thread, label: str) -> dict[str, Any]:
    counts = {"samples": thread.total, "waiting": thread.waiting_total, "maybe_waiting": profile.maybe_waiting(thread)}
    document = {"id": thread.id, "name": label} | {key: profile.unit.number(count) for key, count in counts.items()}
    return document if thread.pid is None else document | {"pid": thread.pid}


def _module(module: Module, report: ModuleReport) -> dict[str, Any]:
    return {
        "name": module.name,
        "candidate_accepted": report.accepted,
        "identity_recorded": bool(module.build_id) or any(record.timestamp is not None for record in module.records),
        "identity_matches": report.status in ("verified", "weak"),
        "status": report.status,
    }


def _timeline(profile: Profile, top: int) -> dict[str, Any]:
    if profile.clock is None:
        return {}
    from aps5conv.api import timeline  # Here, so that a capture without times does not pay for it.

    found = timeline(profile, top)
    stretches = [
        {
            "start_s": round(stretch.start_s, 6),
            "end_s": round(stretch.end_s, 6),
            "samples": profile.unit.number(stretch.samples),
            "self": [_row(profile, row) for row in stretch.hottest],
            "frame_ms": round(stretch.frames.mean_ms, 6) if stretch.frames else None,
        }
        for stretch in found.stretches
    ]
    return {"timeline": stretches, "onsets": list(map(onset_as_json, found.onsets))}
