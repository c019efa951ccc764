"""The Firefox Profiler's processed format, at a version that the viewer upgrades by itself."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from aps5conv.api import CallTree, Context, Module, Profile, Stack, Thread
from aps5conv_plugins import viewer_notes
from aps5conv_plugins.outputs.remarks import frame_facts
from aps5conv_plugins.outputs.tables import Strings
from aps5conv_plugins.outputs.viewers import firefox_time
from aps5conv_plugins.outputs.viewers.firefox_samples import SampleTables
from aps5conv_plugins.outputs.viewers.firefox_tables import Frames, table

# The viewer drops weights when several threads are selected, and draws a weighted row at one instant. So up to here
# each sample gets a row of its own, if there are several threads or real times.
_MOST_ROWS = 2_000_000
_COLOURS = ("orange", "green", "purple", "yellow", "red", "brown", "magenta", "blue")
_INTERVAL_MARKER = 1


class _Track(NamedTuple):
    label: str
    thread: Thread | None
    """None for the track that has them all."""
    stacks: Mapping[Stack, int]


def write(profile: Profile, context: Context) -> str:
    frames, strings, names = Frames(profile), Strings(), profile.viewer_names()
    tracks = _tracks(profile, frames)
    merged = _merged(tracks)
    wants_rows = len(tracks) > 1 or profile.clock is not None
    row_per_sample = wants_rows and profile.unit.is_samples and profile.total <= _MOST_ROWS
    selected = list(range(len(tracks))) if row_per_sample else [0]
    if len(tracks) > 1 and not row_per_sample:
        tracks.insert(0, _Track(viewer_notes.ALL_THREADS, None, merged))

    tree, sample_tables = CallTree(merged), SampleTables(profile, row_per_sample)
    node_of = cache(lambda stack, waits: tree.node_of[frames.stack_of(stack, waits)])
    placed = {thread: firefox_time.placed(thread, node_of, row_per_sample) for thread in profile.threads}

    def samples_of(track: _Track) -> dict[str, Any]:
        if profile.clock and track.stacks:
            own = [track.thread] if track.thread else profile.threads
            rate = track.thread.ticks_a_second if track.thread else None
            return sample_tables.timed([row for thread in own for row in placed[thread].rows], rate)
        return sample_tables.untimed({tree.node_of[stack]: count for stack, count in track.stacks.items()})

    threads = []
    for track, tid in zip(tracks, _distinct_ids(tracks), strict=True):
        markers = firefox_time.markers(profile) if profile.clock and track is tracks[0] else []
        entry = _thread(track, tid, samples_of(track), _marker_table(markers, strings))
        if track.thread:
            stretches = placed[track.thread].stretches
            entry[viewer_notes.KEY] = viewer_notes.of_thread(track.thread, profile, stretches=stretches)
        threads.append(entry)

    meta = _meta(frames.modules, len(tracks), selected) | sample_tables.meta()
    longest = max((end - start for each in placed.values() for start, end in each.stretches), default=0)
    meta["product"] = f"{profile.title} ({'; '.join(_about_time(profile, longest))})"
    document = {
        "meta": meta | _time_meta(profile, context.settings.top),
        "libs": [_lib(module) for module in frames.modules],
        "pages": [],
        viewer_notes.KEY: viewer_notes.of_profile(profile, names, files=frames.stray_files()),
        "shared": frames.shared_tables(tree, names, strings),
        "threads": threads,
    }
    return json.dumps(document, separators=(",", ":"), check_circular=False)


def _tracks(profile: Profile, frames: Frames) -> list[_Track]:
    """One for each thread that has samples, and at least one."""
    tracks = [
        _Track(label, thread, frames.stacks(thread.stacks, thread.waiting or {}))
        for label, thread in zip(profile.thread_labels(), profile.threads, strict=True)
    ]
    return [track for track in tracks if track.stacks] or tracks[:1]


def _merged(tracks: Sequence[_Track]) -> dict[Stack, int]:
    merged: dict[Stack, int] = {}
    for track in tracks:
        for stack, count in track.stacks.items():
            merged[stack] = merged.get(stack, 0) + count
    return merged


def _distinct_ids(tracks: Sequence[_Track]) -> list[int | str]:
    """The viewer needs a different id for each track."""
    ids = [track.thread.id if track.thread else None for track in tracks]
    uses = Counter(ids)
    distinct: list[int | str] = []
    for index, tid in enumerate(ids):
        if tid is None:
            distinct.append(str(index))
        else:
            distinct.append(tid if uses[tid] == 1 else f"{tid}.{index}")
    return distinct


def _marker_table(markers: Sequence[firefox_time.Marker], strings: Strings) -> dict[str, Any]:
    return table(
        data=[marker.data for marker in markers],
        name=[strings[marker.name] for marker in markers],
        startTime=[round(marker.start_ms, 3) for marker in markers],
        endTime=[round(marker.end_ms, 3) for marker in markers],
        phase=_INTERVAL_MARKER,
        category=0,
    )


def _thread(track: _Track, tid: int | str, samples: dict[str, Any], markers: dict[str, Any]) -> dict[str, Any]:
    thread = track.thread or Thread()
    return {
        "name": track.label,
        "isMainThread": tid == thread.pid,
        "processType": "default",
        "processName": thread.process or ("AnyPS5" if thread.pid is None else thread.process_label),
        "pid": str(thread.pid or 0),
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
    breakpad_id = ""
    if re.fullmatch("[0-9a-f]+", module.build_id):
        import uuid  # It is slow to import, and only recorders give build ids.

        guid = uuid.UUID(bytes_le=bytes.fromhex(module.build_id[:32].ljust(32, "0")))
        breakpad_id, code_id = f"{guid.hex.upper()}0", module.build_id
    return {"arch": "x86_64", **names, "breakpadId": breakpad_id, "codeId": code_id}


def _meta(modules: Sequence[Module], tracks: int, selected: list[int]) -> dict[str, Any]:
    categories = [("Other", "grey"), ("Waiting", "lightblue")]
    categories += [(module.name, _COLOURS[index % len(_COLOURS)]) for index, module in enumerate(modules)]
    return {
        "version": 32,
        "preprocessedProfileVersion": 60,
        "startTime": 0,
        "processType": 0,
        "stackwalk": 1,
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


def _about_time(profile: Profile, longest_stretch_s: float) -> list[str]:
    """The viewer always draws a timeline, so its heading says how far to trust that."""
    if profile.clock is None:
        words = ["the order of samples is not time"]
        if profile.unit.label == "samples" and not profile.sampling.interval_ms:
            words.append("1 ms stands for one sample")
    elif longest_stretch_s:
        words = [f"times are right to within {max(0.1, longest_stretch_s):.1f} s"]
    else:
        words = ["each sample has its own time"]
    if profile.unit.label not in ("samples", "nanoseconds"):
        words.append(f"counts are {profile.unit.label}")
    if profile.frame_ms:
        words.append(f"{profile.frame_ms:.2f} ms a frame")
    return words


def _time_meta(profile: Profile, top: int) -> dict[str, Any]:
    meta: dict[str, Any] = {}
    if clock := profile.clock:
        meta["profilingStartTime"] = round(1000 * clock.start_s, viewer_notes.DECIMALS_OF_A_TIME)
        meta["profilingEndTime"] = 1000 * clock.end_s + 0.001  # The viewer leaves out a sample at the very end.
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
