"""A saved profile's clock, frames and timed samples, as they are kept among its extras from version 2."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Final

from aps5conv.api import Clock, FrameSpan, FrameTimes, Hitch, Profile, Stack, Thread, Timed, Times

_STATES: Final = ("working", "waiting", "undecided", "returns")
_WORKING = _STATES.index("working")
_DROPPED = -1
_FRAME_FIELDS = ("has_each_frame", "zero", "commit", "run", "is_in_doubt")

_Row = tuple[float, float, tuple[int, int], int]
"""Its start, its end, the indexes of its sample and its state, and its count."""


def encode(profile: Profile, sample_of: Mapping[Stack, int]) -> dict[str, Any]:
    """`sample_of` has, for each timed stack, the index of a sample with that stack. Threads are in their order."""
    frames = list(dict.fromkeys(thread.frame_times for thread in profile.threads if thread.frame_times))
    return {
        "clock": vars(profile.clock) if profile.clock else None,
        "frames": list(map(_encode_frames, frames)),
        "threads": [
            {
                "run": thread.run,
                "frame_ms": thread.frame_ms or profile.frame_ms,
                "frames": frames.index(thread.frame_times) if thread.frame_times else None,
                "times": None if thread.times is None else _encode_times(thread.times, sample_of),
            }
            for thread in profile.threads
        ],
    }


def decode(saved: Mapping[str, Any], threads: Sequence[Thread], stacks: Sequence[Stack]) -> Clock | None:
    """Fills in the threads. `stacks` has each sample's."""
    frames = list(map(_decode_frames, saved["frames"]))
    for thread, fields in zip(threads, saved["threads"], strict=True):
        thread.run, thread.frame_ms = int(fields["run"]), fields["frame_ms"]
        if fields["frames"] is not None:
            thread.frame_times = frames[fields["frames"]]
        if fields["times"] is not None:
            thread.times = _decode_times(fields["times"], stacks)
    if saved["clock"] is None:
        return None
    hitches = tuple(Hitch(*hitch) for hitch in saved["clock"]["hitches"])
    return Clock(**saved["clock"] | {"hitches": hitches})


def _encode_frames(frames: FrameTimes) -> dict[str, Any]:
    """A whole single frame is its start and its milliseconds."""
    spans = [
        [round(span.start_s, 6), span.longest_ms] if frames.has_each_frame and span.frames == 1 else span
        for span in frames.spans
    ]
    fields = {name: getattr(frames, name) for name in _FRAME_FIELDS}
    return {**fields, "spans": spans}


def _decode_frames(saved: dict[str, Any]) -> FrameTimes:
    spans = [FrameSpan.of_one_frame(*span) if len(span) == 2 else FrameSpan(*span) for span in saved["spans"]]
    fields = {name: saved[name] for name in _FRAME_FIELDS if name in saved}  # Some files lack `is_in_doubt`.
    return FrameTimes(spans=spans, **fields)


def _encode_times(times: Times, sample_of: Mapping[Stack, int]) -> object:
    def as_numbers(stack: Stack, state: str) -> tuple[int, int]:
        return sample_of.get(stack, _DROPPED), _STATES.index(state)

    return _as_instants(times.converted(as_numbers)) or _as_stretches(times.converted(as_numbers))


def _as_instants(rows: Iterable[_Row]) -> dict[str, list[Any]] | None:
    """From version 3, if every row is one working sample at an instant: the times, and the samples' indexes."""
    seconds, samples = [], []
    for start, end, (sample, state), count in rows:
        if end != start or count != 1 or state != _WORKING:
            return None
        seconds.append(start)
        samples.append(sample)
    return {"seconds": seconds, "samples": samples}


def _as_stretches(rows: Iterable[_Row]) -> list[list[Any]]:
    """For each stretch its start, its end, and then three numbers a row: a sample's index, a count and a state."""
    stretches: dict[tuple[float, float], list[Any]] = {}
    for start, end, (sample, state), count in rows:
        numbers = stretches.setdefault((start, end), [start, end])
        numbers += sample, count, state
    return list(stretches.values())


def _decode_times(saved: Any, stacks: Sequence[Stack]) -> Times:
    if isinstance(saved, dict):
        pairs = zip(saved["seconds"], saved["samples"], strict=True)
        return Times(Timed(time, time, () if sample == _DROPPED else stacks[sample], 1) for time, sample in pairs)
    times = Times()
    for start, end, *numbers in saved:
        for sample, count, state in zip(numbers[::3], numbers[1::3], numbers[2::3], strict=True):
            times.append(Timed(start, end, () if sample == _DROPPED else stacks[sample], count, _STATES[state]))
    return times
