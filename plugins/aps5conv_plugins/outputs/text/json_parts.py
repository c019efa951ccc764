"""What the JSON of a summary and that of a diff share."""

import json
from typing import TYPE_CHECKING, Any

from aps5conv.api import FrameTimes, Row, Unit

if TYPE_CHECKING:
    from aps5conv.api import Onset


def as_text(document: dict[str, Any]) -> str:
    # Escaped to ASCII, it survives a shell that decodes a pipe in the wrong code page.
    return json.dumps(document, indent=2) + "\n"


def unit_as_json(unit: Unit) -> dict[str, Any]:
    return {"unit": unit.name, "value": unit.of or None}


def row_as_json(row: Row, unit: Unit, *, with_line: bool = False) -> dict[str, Any]:
    count = unit.number(row.samples)
    times = {"ms": count / 1e6 if unit.name == "nanoseconds" else row.ms, "ms_per_frame": row.ms_per_frame}
    known = {key: round(time, 6) for key, time in times.items() if time is not None}
    document: dict[str, Any] = {"symbol": row.function.spelling, "count": count, **known}
    if with_line:
        document |= {"file": row.function.file or None, "line": row.function.line or None}
    if row.function.aliases:
        document["aliases"] = [twin.spelling for twin in row.function.twins]
    return document


def frames_as_json(frames: FrameTimes | None) -> dict[str, Any]:
    if frames is None:
        return {}
    facts = {"count": frames.frames, "seconds": frames.seconds, "median_ms": frames.median_ms, "p99_ms": frames.p99_ms}
    rounded = {key: round(value, 3) for key, value in facts.items()}
    return {"frames": {**rounded, "percentiles_are_exact": frames.has_each_frame, "commit": frames.commit or None}}


def onset_as_json(onset: "Onset") -> dict[str, Any]:
    return {
        "symbol": onset.function.spelling,
        "kind": onset.kind,
        "earliest_s": round(onset.earliest_s, 6),
        "latest_s": round(onset.latest_s, 6),
        "end_s": onset.end_s,
    }
