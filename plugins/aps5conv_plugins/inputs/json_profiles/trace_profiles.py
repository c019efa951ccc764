"""The V8 profiles among trace events, which Chrome and Node.js write whole or in chunks."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable
from operator import attrgetter
from typing import Any, NamedTuple

from aps5conv.api import Context, Source
from aps5conv_plugins.inputs.json_profiles import checked

ThreadKey = tuple[Hashable, Hashable]
"""Its process's id and its own, which may be any text."""


class _Found(NamedTuple):
    time: float
    """Of the event that begins it."""
    thread: ThreadKey
    profile: Any
    is_the_tracers: bool
    """Whether the tracer started it, and not `console.profile()` or the like."""


def thread_key(event: Any) -> ThreadKey:
    """7 and "7" are one id."""
    pid, tid = (id if checked.id_of(id) is None else int(id) for id in (event.get("pid"), event.get("tid")))
    return pid, tid


def v8_profiles(events: list[Any], source: Source, context: Context) -> list[tuple[ThreadKey, Any]]:
    """Those with samples, in the form of a .cpuprofile."""
    found, orphans = _assembled(events)
    if orphans:
        context.warn(
            f"{source.name}: {orphans:,} samples are left out, because the trace lacks the start of their profile; "
            "record a shorter run, or with a larger buffer"
        )
    sampled = [each for each in found if each.profile["samples"]]
    kept = _one_at_a_time(sampled)
    if len(kept) < len(sampled):
        context.note(
            f"{source.name}: profiles that sampled a thread while another did are left out ({len(sampled) - len(kept)})"
        )
    return [(each.thread, each.profile) for each in kept]


def _assembled(events: list[Any]) -> tuple[list[_Found], int]:
    """The profiles, and the number of samples in chunks that belong to none.

    Chunks come from another thread, and have their profile's id. A later profile may have that id again.
    """
    parts = [event for event in events if event.get("name") in ("CpuProfile", "Profile", "ProfileChunk")]
    by_id: dict[Hashable, list[_Found]] = defaultdict(list)
    orphans = 0
    for event in sorted(parts, key=lambda event: (event["name"] == "ProfileChunk", event.get("ts", 0))):
        data, time = (event.get("args") or {}).get("data") or {}, event.get("ts", 0)
        with_its_id = by_id[event.get("pid"), event.get("id", event.get("tid"))]
        if profile := _profile_begun_by(event, data):
            with_its_id.append(_Found(time, thread_key(event), profile, data.get("source") == "Internal"))
        elif event["name"] == "ProfileChunk":
            chunk = data.get("cpuProfile", {})
            if not with_its_id:
                orphans += len(chunk.get("samples", []))
                continue
            latest = bisect_right(with_its_id, time, lo=1, key=attrgetter("time")) - 1
            profile = with_its_id[latest].profile
            profile["nodes"] += chunk.get("nodes", [])
            profile["samples"] += chunk.get("samples", [])
            profile["timeDeltas"] += data.get("timeDeltas", [])
    return [each for with_one_id in by_id.values() for each in with_one_id], orphans


def _profile_begun_by(event: Any, data: Any) -> Any:
    if event["name"] == "CpuProfile":
        return data.get("cpuProfile")
    if event["name"] == "Profile" and event.get("ph") == "P":
        return {"startTime": data.get("startTime", event["ts"]), "nodes": [], "samples": [], "timeDeltas": []}
    return None


def _one_at_a_time(found: list[_Found]) -> list[_Found]:
    """Two profilers of one thread see the same time. The tracer's own counts, as in DevTools, or else the longer."""
    spans = [_span(each.profile) for each in found]

    def rank(index: int) -> tuple[bool, float]:
        start, end = spans[index]
        return not found[index].is_the_tracers, start - end

    taken: dict[ThreadKey, list[tuple[float, float]]] = defaultdict(list)
    kept = []
    for index in sorted(range(len(found)), key=rank):
        (start, end), in_order = spans[index], taken[found[index].thread]
        place = bisect_right(in_order, (start, end))
        neighbours = in_order[max(0, place - 1) : place + 1]
        if not any(other_start < end and start < other_end for other_start, other_end in neighbours):
            in_order.insert(place, (start, end))
            kept.append(index)
    return [found[index] for index in sorted(kept)]


def _span(profile: Any) -> tuple[float, float]:
    """From its start to its last sample."""
    start = checked.number(profile["startTime"], "startTime")
    return start, start + sum(checked.numbers(profile["timeDeltas"], "a time"))
