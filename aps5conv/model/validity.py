"""The check that every capture passes after its reader. All later code relies on what it shows."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from operator import itemgetter
from typing import Any, get_args

from aps5conv.base import limits
from aps5conv.model.capture import Capture, Origin, Sampling, Thread
from aps5conv.model.clock import Clock, Stack, State, Times
from aps5conv.model.frame_times import FrameSpan, FrameTimes
from aps5conv.model.function import KINDS
from aps5conv.model.module import Addresses, Identity, Module
from aps5conv.model.unit import Unit


class InvalidCaptureError(Exception):
    pass


def check(capture: object) -> set[int]:
    """Raise InvalidCaptureError, or return the locations that have samples. A count of zero is removed.

    Whole columns are checked at once, because a large capture has millions of cells.
    """
    if not isinstance(capture, Capture):
        raise InvalidCaptureError(f"it is {type(capture).__name__}, not Capture")
    try:
        _require(capture.threads, "it has no thread")
        if capture.clock:
            _check_clock(capture.clock)
        for thread in capture.threads:
            _check_thread(thread)
            _check_times(thread, capture.clock)
        _check_sampling(capture.sampling)
        _check_unit(capture.unit)
        _require(isinstance(capture.origin, Origin) and isinstance(capture.title, str), "its origin or title is wrong")
        _require(0 <= capture.origin.share_left_out <= 1, "the share that it leaves out is no share")
        used = capture.used_locations()
        _check_indexes(used, len(capture.locations), "a stack", "location")
        _check_locations(capture, used)
        _check_functions(capture)
    except (AttributeError, LookupError, TypeError, ValueError) as failure:
        raise InvalidCaptureError(f"a field has the wrong type ({failure})") from None
    return used


def _require(condition: object, flaw: str) -> None:
    if not condition:
        raise InvalidCaptureError(flaw)


def _is_whole(number: object) -> bool:
    return hasattr(number, "__index__")  # NumPy's integers are no `int`.


def _are_whole(numbers: Collection[Any]) -> bool:
    return _is_whole(sum(numbers))


def _check_indexes(indexes: Collection[int], size: int, owner: str, table: str) -> None:
    _require(_are_whole(indexes), f"{owner} refers to a {table} by what is no index")
    for index in (min(indexes), max(indexes)) if indexes else ():
        _require(0 <= index < size, f"{owner} refers to {table} {index}, and there are {size}")


def _check_counts(counts: dict[Any, int]) -> None:
    _require(_are_whole(counts.values()), "a count is no whole number")
    least = min(counts.values(), default=1)
    _require(least >= 0, f"a count is {least}")
    if least == 0:
        for key in [key for key, count in counts.items() if not count]:
            del counts[key]


def _check_thread(thread: Thread) -> None:
    for counts in (thread.stacks, thread.waiting or {}, thread.undecided or {}, thread.returns or {}):
        _check_counts(counts)
    _require(all(issubclass(kind, tuple) for kind in set(map(type, thread.stacks))), "a stack is no tuple")
    _require(() not in thread.stacks, "a stack is empty")
    _require(thread.id is None or _is_whole(thread.id), f"a thread's id is {thread.id!r}")
    _require(isinstance(thread.name, str) and isinstance(thread.source, str), "a thread's name is no text")
    _require(thread.pid is None or _is_whole(thread.pid), f"a process's id is {thread.pid!r}")
    _require(isinstance(thread.process, str), "a process's name is no text")
    rate = thread.ticks_a_second
    _require(rate is None or 0 < rate < limits.SAMPLES, f"a thread is sampled {rate} times a second")
    sizes = (thread.total, thread.captured, thread.ticks)
    _require(_are_whole(sizes) and min(sizes) >= 0, "a thread's total is negative, or no whole number")
    if thread.is_flat:
        _require(all(len(stack) == 1 for stack in thread.stacks), "a flat thread has a stack of several frames")
    else:
        listed = sum(thread.stacks.values())
        _require(thread.total == listed, f"a thread's total is {thread.total}, and its stacks hold {listed}")
    for part in (thread.waiting or {}, thread.undecided or {}):
        _require(_is_part_of(part, thread.stacks), "a stack waits in more samples than it has")
    _require(thread.frame_ms is None or 0 < thread.frame_ms < math.inf, f"a frame takes {thread.frame_ms} ms")
    if thread.frame_times:
        check_frame_times(thread.frame_times)


def _check_clock(clock: Clock) -> None:
    stretches = [(clock.start_s, clock.end_s), *(hitch[:2] for hitch in clock.hitches)]
    _require(all(_is_a_stretch(*stretch) for stretch in stretches), "its clock runs backwards, or beyond the limit")


def _check_times(thread: Thread, clock: Clock | None) -> None:
    if clock is None:
        _require(thread.times is None, "its samples have times, and it has no clock")
        return
    times = thread.times or Times()
    _require(times._lies_within(clock.start_s, clock.end_s), "a sample's time is outside its clock")
    _require(not times._has_empty_rows(), "a timed row has no samples")
    timed: dict[Stack, int] = defaultdict(int)
    states = get_args(State)
    for (stack, state), count in times._totals().items():
        _require(state in states, "a timed row has an unknown state")
        if stack and state != "returns":
            timed[stack] += count
        elif stack and thread.returns is not None:
            _require(stack[0] in thread.returns, "a timed row's caller is none of the thread's")
    _require(timed == thread.stacks, "a thread's timed samples are not those of its stacks")


def check_frame_times(frame_times: FrameTimes) -> None:
    """Raise InvalidCaptureError unless the frames are in order, and each took some time."""
    _require(isinstance(frame_times.spans, Sequence) and frame_times.spans, "a run has no list of frames")
    _require(all(isinstance(span, FrameSpan) for span in frame_times.spans), "a span is no FrameSpan")
    previous_start = -math.inf
    most_s, most_ms = limits.SECONDS, 1000 * limits.SECONDS
    for start, end, frames, median, p90, p99, longest in frame_times.spans:  # So many that calls would take a while.
        if not (-most_s < start < end < most_s and previous_start <= start):
            raise InvalidCaptureError("its frames are not in order")
        if not 0 < frames < limits.SAMPLES:
            raise InvalidCaptureError(f"a span has {frames} frames")
        if not (0 <= median < most_ms and 0 <= p90 < most_ms and 0 <= p99 < most_ms and 0 <= longest < most_ms):
            raise InvalidCaptureError("a frame's length is impossible")
        previous_start = start


def _is_a_stretch(start_s: float, end_s: float) -> bool:
    return -limits.SECONDS < start_s <= end_s < limits.SECONDS


def _is_part_of(part: Mapping[Any, int], whole: Mapping[Any, int]) -> bool:
    return all(count <= whole.get(key, 0) for key, count in part.items())


def _check_sampling(sampling: Sampling) -> None:
    for name, value in vars(sampling).items():
        _require(value is None or 0 <= value < math.inf, f"its {name} is {value}")


def _check_unit(unit: Unit) -> None:
    _require(isinstance(unit, Unit) and unit.name and (unit.name + unit.of).isprintable(), "its unit has no plain name")
    _require(_is_whole(unit.decimals) and 0 <= unit.decimals <= limits.DECIMALS, f"it has {unit.decimals} decimals")


def _check_locations(capture: Capture, used: set[int]) -> None:
    locations, frames = capture.locations, capture.frames
    _require(len(frames) == len(locations), f"it has frames for {len(frames)} of {len(locations)} locations")
    modules = set(map(itemgetter(0), locations))
    _check_indexes(modules - {None}, len(capture.modules), "a location", "module")
    addresses = list(filter(None, map(itemgetter(1), locations)))
    _require(_are_whole(addresses) and min(addresses, default=0) >= 0, "an address is negative, or no whole number")
    if None in modules or len(addresses) < len(locations):
        unknown = (index for index, (module, rva, _) in enumerate(locations) if module is None or rva is None)
        _require(
            all(frames[index] for index in used.intersection(unknown)), "a location has neither address nor frames"
        )


def _check_functions(capture: Capture) -> None:
    frames = {frame for frames in filter(None, capture.frames) for frame in frames}
    _check_indexes([frame.function for frame in frames], len(capture.functions), "a frame", "function")
    for frame in frames:
        _require(isinstance(frame.file, str) and _is_whole(frame.line), "a frame's file or line is wrong")
    for function in capture.functions:
        if not isinstance(function.symbol, str):  # A message for each of so many would take longer than the check.
            raise InvalidCaptureError(f"a function's symbol is {function.symbol!r}")
        if not isinstance(function.module, Module | None):
            raise InvalidCaptureError(f"a function's module is {function.module!r}")
        if function.kind not in KINDS:
            raise InvalidCaptureError(f"a function's kind is {function.kind!r}")
        if function.kind in ("address", "unnamed"):
            _require(_is_whole(function.start), "a function has neither a name nor a start")
    for module in capture.modules:
        _require(isinstance(module.name, str), f"a module's name is {module.name!r}")
        _require(re.fullmatch("([0-9a-f]{2}){0,64}", module.build_id), f"the build id of {module.name} is no hex")
        _require(module.addresses in get_args(Addresses), f"the addresses of {module.name} are {module.addresses!r}")
        if (mapping := module.code_mapping) is not None:
            is_a_pair = isinstance(mapping, tuple) and len(mapping) == 2 and _are_whole(mapping) and min(mapping) >= 0
            _require(is_a_pair, f"the code mapping of {module.name} is no pair of numbers")
        _require(isinstance(module.path, str), f"the path of {module.name} is no text")
        _require(all(isinstance(each, Identity) for each in module.records), f"{module.name} has no Identity")
        for size, timestamp in module.records:
            _require(_are_whole((size, timestamp or 0)), f"the identity of {module.name} is no pair of numbers")
