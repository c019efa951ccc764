"""The Firefox Profiler's processed format, at a version that the viewer upgrades by itself."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain, repeat
from typing import Any, NamedTuple

from aps5conv.api import CallTree, Context, Module, Profile, Stack, Thread
from aps5conv_plugins.outputs.remarks import frame_facts
from aps5conv_plugins.outputs.tables import Strings
from aps5conv_plugins.outputs.viewers import firefox_time
from aps5conv_plugins.outputs.viewers.firefox_tables import Frames, table

# The viewer drops weights when several threads are selected, and draws a weighted row at one instant. So up to here
# each sample gets a row of its own, if there are several threads or real times.
_MOST_ROWS = 2_000_000
_COLOURS = ("orange", "green", "purple", "yellow", "red", "brown", "magenta", "blue")
_INTERVAL_MARKER = 1


class _Track(NamedTuple):
    label: str
    tid: int | None
    threads: Sequence[Thread]
    stacks: Mapping[Stack, int]


def write(profile: Profile, context: Context) -> str:
    frames, strings = Frames(profile), Strings()
    tracks = [
        _Track(label, thread.id, [thread], frames.stacks(thread.stacks, thread.waiting or {}))
        for label, thread in zip(profile.thread_labels(), profile.threads, strict=True)
    ]
    tracks = [track for track in tracks if track.stacks] or tracks[:1]
    merged: dict[Stack, int] = {}
    for track in tracks:
        for stack, count in track.stacks.items():
            merged[stack] = merged.get(stack, 0) + count
    row_per_sample = (len(tracks) > 1 or profile.clock is not None) and profile.total <= _MOST_ROWS
    selected = list(range(len(tracks))) if row_per_sample else [0]
    if len(tracks) > 1 and not row_per_sample:
        tracks.insert(0, _Track("All threads", None, profile.threads, merged))

    tree, interval = CallTree(merged), _interval(profile)
    threads: list[dict[str, Any]] = []
    for track, tid in zip(tracks, _distinct([track.tid for track in tracks]), strict=True):
        if profile.clock and track.stacks:
            samples = _timed_samples(track, frames, tree, row_per_sample)
        else:
            counts = {tree.node_of[stack]: count for stack, count in track.stacks.items()}
            samples = _samples(counts, interval, row_per_sample)
        markers = firefox_time.markers(profile) if profile.clock and not threads else []  # On the first track.
        threads.append(_thread(track.label, tid, samples, _marker_table(markers, strings)))
    document = {
        "meta": _meta(profile, frames.modules, len(tracks), selected) | _time_meta(profile, context.settings.top),
        "libs": [_lib(module) for module in frames.modules],
        "pages": [],
        "shared": frames.shared_tables(tree, strings),
        "threads": threads,
    }
    return json.dumps(document, separators=(",", ":"), check_circular=False)


def _interval(profile: Profile) -> float:
    clock, ticks = profile.clock, max(thread.ticks for thread in profile.threads)
    if not profile.sampling.interval_ms and clock and clock.is_continuous and ticks:
        return 1000 * (clock.end_s - clock.start_s) / ticks or 1
    return profile.sampling.interval_ms or 1


def _distinct(ids: Sequence[int | None]) -> list[int | str]:
    """The viewer needs a different id for each track."""
    uses = Counter(ids)
    distinct: list[int | str] = []
    for index, tid in enumerate(ids):
        if tid is None:
            distinct.append(str(index))
        else:
            distinct.append(tid if uses[tid] == 1 else f"{tid}.{index}")
    return distinct


def _samples(counts: Mapping[int, int], interval: float, row_per_sample: bool) -> dict[str, Any]:
    if not counts:  # The viewer cannot summarise a thread without rows.
        return {**table(stack=[None], timeDeltas=0), "weight": [0], "weightType": "samples"}
    nodes = sorted(counts)
    if row_per_sample:
        nodes = list(chain.from_iterable(repeat(node, counts[node]) for node in nodes))
    weights = None if row_per_sample else [counts[node] for node in nodes]
    steps = [interval] * len(nodes) if weights is None else [weight * interval for weight in weights]
    return {**table(stack=nodes, timeDeltas=[0, *steps][:-1]), "weight": weights, "weightType": "samples"}


def _timed_samples(track: _Track, frames: Frames, tree: CallTree, row_per_sample: bool) -> dict[str, Any]:
    placed: list[tuple[float, int, int]] = []
    for thread in track.threads:
        rows = (row for row in thread.times or () if row.state != "returns")
        nodes = ((row, tree.node_of[frames.stack_of(row)] if row.stack else None) for row in rows)
        placed += firefox_time.placed(nodes, row_per_sample)
    placed.sort()
    columns = table(stack=[node for _, node, _ in placed], time=[round(time, 3) for time, _, _ in placed])
    weights = None if row_per_sample else [weight for _, _, weight in placed]
    return {**columns, "weight": weights, "weightType": "samples"}


def _marker_table(markers: Sequence[firefox_time.Marker], strings: Strings) -> dict[str, Any]:
    return table(
        data=[marker.data for marker in markers],
        name=[strings[marker.name] for marker in markers],
        startTime=[round(marker.start_ms, 3) for marker in markers],
        endTime=[round(marker.end_ms, 3) for marker in markers],
        phase=_INTERVAL_MARKER,
        category=0,
    )


def _thread(name: str, tid: int | str, samples: dict[str, Any], markers: dict[str, Any]) -> dict[str, Any]:
    return {
        "name": name,
        "isMainThread": False,
        "processType": "default",
        "processName": "AnyPS5",
        "pid": "0",
        "tid": tid,
        "processStartupTime": 0,
        "processShutdownTime": None,
        "registerTime": 0,
        "unregisterTime": None,
        "pausedRanges": [],
        "samples": samples,
        "markers": markers,
    }


def _lib(module: Module) -> dict[str, Any]:
    identity = module.identity
    code_id = f"{identity.timestamp:08X}{identity.size:x}" if identity and identity.timestamp is not None else None
    names = dict.fromkeys(("name", "path", "debugName", "debugPath"), module.name)
    return {"arch": "x86_64", **names, "breakpadId": "", "codeId": code_id}


def _meta(profile: Profile, modules: Sequence[Module], tracks: int, selected: list[int]) -> dict[str, Any]:
    categories = [("Other", "grey"), ("Waiting", "lightblue")]
    categories += [(module.name, _COLOURS[index % len(_COLOURS)]) for index, module in enumerate(modules)]
    return {
        "version": 32,
        "preprocessedProfileVersion": 60,
        "interval": _interval(profile),
        "startTime": 0,
        "processType": 0,
        "stackwalk": 1,
        "product": f"{profile.title} ({'; '.join(_about_time(profile))})",
        "importedFrom": "aps5conv",
        "categories": [{"name": name, "color": colour, "subcategories": ["Other"]} for name, colour in categories],
        "markerSchema": [],
        "initialVisibleThreads": list(range(tracks)),
        "initialSelectedThreads": selected,
        "symbolicated": True,
        "symbolicationNotSupported": True,
        "usesOnlyOneStackType": True,
        "sourceCodeIsNotOnSearchfox": True,
        "keepProfileThreadOrder": True,
    }


def _about_time(profile: Profile) -> list[str]:
    """The viewer always draws a timeline, so its heading says how far to trust that."""
    if profile.clock is None:
        words = ["the order of samples is not time"]
        if not profile.sampling.interval_ms:
            words.append("1 ms stands for one sample")
    elif longest := max((row.end_s - row.start_s for t in profile.threads for row in t.times or ()), default=0):
        words = [f"times are right to within {longest:.1f} s"]
    else:
        words = ["each sample has its own time"]
    if profile.frame_ms:
        words.append(f"{profile.frame_ms:.2f} ms a frame")
    return words


def _time_meta(profile: Profile, top: int) -> dict[str, Any]:
    meta: dict[str, Any] = {}
    if clock := profile.clock:
        meta["profilingStartTime"], meta["profilingEndTime"] = 1000 * clock.start_s, 1000 * clock.end_s
        meta["markerSchema"] = firefox_time.MARKER_SCHEMA
    # Its call tree has one weight, which is samples, so these go in the panel about the profile.
    rows = [row for row in profile.hottest("self", top) if row.ms_per_frame is not None] if profile.frame_ms else []
    entries = [(row.function.short_name, f"{row.ms_per_frame:.2f} ms") for row in rows]
    if profile.frame_times:
        entries.insert(0, ("Frame", frame_facts(profile.frame_times)))
    if entries:
        fields = [{"label": label, "format": "string", "value": value} for label, value in entries]
        meta["extra"] = [{"label": "Milliseconds a frame, by self", "entries": fields}]
    return meta
