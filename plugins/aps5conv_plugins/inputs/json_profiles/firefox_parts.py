"""What is the same in the Firefox Profiler's processed format and in Gecko's own: libraries, weights and times."""

import re
from collections.abc import Container, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from aps5conv.api import Capture, CaptureBuilder, Clock, Context, Identity, Module, Source, Stack, Thread, Unit
from aps5conv_plugins.inputs.json_profiles import checked
from aps5conv_plugins.inputs.json_profiles.rows import BYTES, TIME, Threads, weights_of

VALUE_OF = {"samples": "samples", "tracing-ms": "time", "bytes": "bytes"}

_PE_NAME = re.compile(r"(?i)\.(?:exe|dll|sys|drv|prx|ocx|pyd|node|pdb)$")
_PE_CODE_ID = re.compile(r"(?i)([0-9a-f]{8})([0-9a-f]{1,8})")
_BUILD_ID = re.compile(r"(?i)(?:[0-9a-f]{2}){8,}")
_SOURCE_INDEX = re.compile(r"\[\d{1,9}\]$")
# With fewer samples than this, or an interval that is off by less than this factor, the stated one stands.
_FEWEST_TO_MEASURE, _MOST_FACTOR = 100, 1.2


class Libraries:
    """A module for each build, however many processes list it."""

    def __init__(self, builder: CaptureBuilder) -> None:
        self._builder = builder
        self._modules: dict[tuple[str, str], int] = {}

    def module(self, lib: Any) -> int:
        name, code_id = checked.text(lib["name"]) or "?", checked.text(lib.get("codeId"))
        key = name, code_id or checked.text(lib.get("breakpadId"))
        if key not in self._modules:
            self._modules[key] = self._builder.separate_module(_module(name, code_id, lib))
        return self._modules[key]


def _module(name: str, code_id: str, lib: Any) -> Module:
    """A PE file's code id is its timestamp and size, and an ELF file's is its build id."""
    path = checked.text(lib.get("path"))
    path = "" if path == name else path
    is_named_as_pe = _PE_NAME.search(name) or _PE_NAME.search(checked.text(lib.get("debugName")))
    if (pe := _PE_CODE_ID.fullmatch(code_id)) and (is_named_as_pe or not _BUILD_ID.fullmatch(code_id)):
        return Module(name, (Identity(int(pe[2], 16), int(pe[1], 16)),)).as_recorded(path=path)
    if is_named_as_pe and not _BUILD_ID.fullmatch(code_id):
        return Module(name).as_recorded(path=path)
    build_id = code_id if _BUILD_ID.fullmatch(code_id) else ""
    return Module(name).as_recorded(build_id=build_id, path=path, addresses="from first segment")


def without_source_index(name: str) -> str:
    """After a script's address Firefox writes `[3]`, an index that differs from process to process."""
    return _SOURCE_INDEX.sub("", name) if "://" in name or name.startswith("self-hosted") else name


class Track(NamedTuple):
    """A thread's samples, as columns."""

    thread: Thread
    milliseconds: list[float]
    stack_ids: list[int]
    stacks: list[Stack]
    weights: list[float] | None
    is_from_firefox: bool = False
    """Firefox samples each thread at every turn, whether it runs or not."""
    is_waiting: bool = False
    """Whether the thread is known to have been off the processor in all of these rows."""


def is_from_firefox(columns: Container[str]) -> bool:
    return "eventDelay" in columns and "threadCPUDelta" in columns


def times_of(samples: Any) -> list[float]:
    if samples.get("time") is not None:
        times = checked.numbers(samples["time"], "a time")
    else:
        times = list(accumulate(checked.numbers(samples["timeDeltas"], "a time")))
    checked.same_length(times, samples["stack"])
    return times


def weights_in(samples: Any, source: Source) -> list[float] | None:
    if samples.get("weight") is None:
        return None
    checked.same_length(samples["weight"], samples["stack"])
    return weights_of(samples["weight"], source)


def value_of(thread: Any, source: Source) -> str:
    weight_type = thread["samples"].get("weightType") or "samples"
    if weight_type not in VALUE_OF:
        problem = f"its weights are {weight_type!r:.40}, which aps5conv does not read"
        raise source.error(None, problem, "record samples, time or bytes")
    return VALUE_OF[weight_type]


def unit_for(value: str, weights: Sequence[list[float] | None]) -> tuple[Unit, int]:
    """With the counts in a weight of 1."""
    if value == "time":
        return TIME, 10**6
    unit = BYTES if value == "bytes" else Unit.fitting(weight for own in weights for weight in own or ())
    return unit, 10**unit.decimals


def counts_of(weights: list[float] | None, scale: int, rows: int) -> list[int] | None:
    """None if each row is one count."""
    if scale == 1 and (weights is None or weights.count(1) == rows):
        return None
    return [scale] * rows if weights is None else [round(weight * scale) for weight in weights]


def capture_of(threads: Threads, tracks: Sequence[Track], value: str, meta: Any, context: Context) -> Capture:
    """Its seconds count from where the viewer's timeline begins."""
    unit, scale = unit_for(value, [track.weights for track in tracks])
    ends = [end(track.milliseconds) for track in tracks if track.milliseconds for end in (min, max)]
    ends += [checked.number(meta[key], key) for key in ("profilingStartTime", "profilingEndTime") if meta.get(key)]
    start, end = min(ends, default=0), max(ends, default=0)
    for track in tracks:
        seconds = [(time - start) / 1000 for time in track.milliseconds]
        counts = counts_of(track.weights, scale, len(seconds))
        threads.add_instants(track.thread, seconds, track.stack_ids, track.stacks, counts, are_waiting=track.is_waiting)
    interval_ms = None
    if value == "samples" and checked.number(meta.get("interval", 0), "the interval") > 0:
        interval_ms = _true_interval(meta["interval"], tracks, context) / scale
    threads.set_rate(unit, interval_ms)
    return threads.build(unit, interval_ms, Clock(start_s=0, end_s=(end - start) / 1000))


def _true_interval(stated_ms: float, tracks: Sequence[Track], context: Context) -> float:
    """Firefox may fall behind the interval that it states, and the viewer's importers state 1 for any."""
    fullest = max(tracks, key=lambda track: len(track.milliseconds), default=None)
    if fullest is None or fullest.weights or len(fullest.milliseconds) < _FEWEST_TO_MEASURE:
        return stated_ms
    gaps = sorted(later - earlier for earlier, later in pairwise(sorted(fullest.milliseconds)))
    mean, median = sum(gaps) / len(gaps), gaps[len(gaps) // 2]
    if fullest.is_from_firefox and mean > _MOST_FACTOR * stated_ms:
        measured = mean
    elif median and _MOST_FACTOR * mean < stated_ms:  # Longer gaps may be pauses of the thread.
        measured = median
    else:
        return stated_ms
    context.note(f"the profile states an interval of {stated_ms:g} ms; its samples show {measured:.3g}, which is used")
    return measured


def note_empty_stacks(tracks: Sequence[Track], source: Source, context: Context) -> None:
    empty = sum(track.stack_ids.count(track.stacks.index(())) for track in tracks if () in track.stacks)
    if empty:
        context.note(f"{source.name}: samples without a stack are left out, as in the Firefox Profiler ({empty})")
