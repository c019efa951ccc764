"""The Firefox Profiler's rows and markers for a profile whose samples have times. Its times are milliseconds."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from aps5conv.api import Profile, Timed

# Beyond this many, only the frames that are hitches get a marker.
_MOST_FRAME_MARKERS = 200_000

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


def placed(rows: Iterable[tuple[Timed, int | None]], row_per_sample: bool) -> Iterator[tuple[float, int, int]]:
    """Each row's time, node and weight. A stretch's samples are spread evenly over it, function by function.

    The node is None for samples that a filter dropped, which leave a gap.
    """
    stretches: dict[tuple[float, float], list[tuple[int, int]]] = defaultdict(list)
    for row, node in rows:
        stretches[row.start_s, row.end_s].append((-1 if node is None else node, row.samples))
    for (start, end), counts in stretches.items():
        time, step = 1000 * start, 1000 * (end - start) / sum(count for _, count in counts)
        for node, count in sorted(counts):
            if node >= 0 and row_per_sample:
                yield from ((time + step * index, node, 1) for index in range(count))
            elif node >= 0:
                yield time, node, count
            time += step * count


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
