"""The Firefox Profiler's rows and markers for a profile whose samples have times. Its times are milliseconds."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

from aps5conv.api import Profile, Stack, Thread, Times

# Beyond this many, only the frames that are hitches get a marker.
_MOST_FRAME_MARKERS = 200_000
_GAP = -1

MARKER_SCHEMA = [
    {
        "name": name,
        "display": display,
        "chartLabel": "{marker.data.text}",
        "tableLabel": "{marker.data.text}",
        "fields": [{"key": "text", "label": "Details", "format": "string"}],
    }
    for name, display in (
        ("Frame", ["marker-chart", "marker-table"]),
        ("Hitch", ["marker-chart", "marker-table", "timeline-overview"]),
    )
]


class Marker(NamedTuple):
    name: str
    start_ms: float
    end_ms: float
    text: str

    @property
    def data(self) -> dict[str, Any]:
        return {"type": "Hitch" if self.name == "Hitch" else "Frame", "text": self.text}


class Placed(NamedTuple):
    rows: list[tuple[float, int, int]]
    """Each one's time, node and count."""
    stretches: list[tuple[float, float]]
    """In seconds, and in order. The other rows are instants."""


def placed(thread: Thread, node_of: Callable[[Stack, bool], int], row_per_sample: bool) -> Placed:
    """A stretch's samples are spread evenly over it, function by function. Those that a filter dropped leave a gap."""

    def node_or_none(stack: Stack, state: str) -> int | None:
        if state == "returns":
            return None
        return node_of(stack, state == "waiting") if stack else _GAP

    rows: list[tuple[float, int, int]] = []
    stretches: dict[tuple[float, float], list[tuple[int, int]]] = defaultdict(list)
    for start, end, node, samples in (thread.times or Times()).converted(node_or_none):
        if node is None:
            continue
        if start < end or (samples > 1 and row_per_sample):
            stretches[start, end].append((node, samples))
        elif node != _GAP:
            rows.append((1000 * start, node, samples))
    for (start, end), counts in stretches.items():
        time, step = 1000 * start, 1000 * (end - start) / sum(count for _, count in counts)
        for node, count in sorted(counts):
            if node != _GAP and row_per_sample:
                rows += ((time + step * index, node, 1) for index in range(count))
            elif node != _GAP:
                rows.append((time, node, count))
            time += step * count
    return Placed(rows, sorted((start, end) for start, end in stretches if start < end))


def markers(profile: Profile) -> list[Marker]:
    """In order of their starts."""
    assert profile.clock
    found = [Marker("Hitch", 1000 * start, 1000 * end, label) for start, end, label in profile.clock.hitches]
    frames = profile.frame_times
    if frames is None or frames.zero == "unknown":
        return sorted(found, key=lambda marker: marker.start_ms)
    for span in frames.spans:
        start, end = 1000 * span.start_s, 1000 * span.end_s
        if not frames.has_each_frame:
            text = f"{(end - start) / span.frames:.1f} ms a frame, {span.longest_ms:.1f} at most"
            found.append(Marker("Frames", start, end, text))
            continue
        if len(frames.spans) <= _MOST_FRAME_MARKERS:
            found.append(Marker("Frame", start, end, f"{span.longest_ms:.1f} ms"))
        if frames.is_hitch(span):
            found.append(Marker("Hitch", start, end, f"{span.longest_ms:.1f} ms"))
    return sorted(found, key=lambda marker: marker.start_ms)
