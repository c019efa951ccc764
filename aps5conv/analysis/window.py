"""`--window` on a capture whose samples have times."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise
from typing import TypeVar

from aps5conv.analysis.threads import without_empty_runs
from aps5conv.base.errors import Error
from aps5conv.model import samples, ticks
from aps5conv.model.capture import Capture, Sampling, Thread
from aps5conv.model.clock import Clock, Times
from aps5conv.run.context import Context

C = TypeVar("C", bound=Capture)

_LONGEST_USUAL_GAP_S = 0.5
_STEPS = 1000


def select_window(capture: C, window: tuple[float, float], context: Context) -> C:
    """A stretch is never split: the window's ends move to the nearest ends of stretches."""
    place, clock = capture.paths[0] if capture.paths else capture.title, capture.clock
    if clock is None:
        fix = "give a folder of snapshots that aps5conv watch filled, or use --since"
        raise Error("--window needs times, and this capture has none", fix, path=place)
    uncut = ticks.with_even_rates(capture.threads, clock)
    threads = [samples.between(thread, *window) for thread in uncut]
    whole, clock = clock, _narrowed(clock, window, _times_of(threads), _times_of(uncut))
    if clock is None:
        fix = f"widen the window: the capture goes from {whole.start_s:g} s to {whole.end_s:g} s"
        problem = "nothing was sampled in the window"
        if any(thread.times and not thread.times._are_instants for thread in uncut):
            problem = "no stretch of samples has its middle in the window"
        raise Error(problem, fix, path=place)
    context.note(f"using the samples of {capture.title} from {clock.start_s:g} s to {clock.end_s:g} s")
    busiest = _busiest(threads)
    for thread, before in zip(threads, uncut, strict=True):
        (by_rate,) = ticks.ticks_between(before, [(clock.start_s, clock.end_s)])
        thread.ticks = max(by_rate, thread.captured) if by_rate else busiest[thread.source]
    threads = [_with_frames_in(clock, thread) for thread in without_empty_runs(threads, context)]
    if capture.origin.lacks_frames and (clock.start_s, clock.end_s) != (whole.start_s, whole.end_s):
        if not (context.settings.frame_ms or context.settings.frame_times):
            context.note(f"{capture.title} keeps only its mean frame, which is not the window's; use its run's folder")
        threads = [thread if thread.frame_times else replace(thread, frame_ms=None) for thread in threads]
    sampling = Sampling(interval_ms=_interval_in(clock, threads, replace(capture, threads=uncut)))
    return replace(capture, threads=threads, clock=clock, sampling=sampling)


def warn_of_a_standstill(capture: Capture, context: Context) -> None:
    """A given frame time is laid over the whole recording, but a game that has no samples for long shows no frames."""
    clock, times = capture.clock, [thread.times for thread in capture.threads if thread.times]
    if not (clock and clock.is_continuous and times and all(each._are_instants for each in times)):
        return
    seconds = clock.end_s - clock.start_s
    if capture.origin.is_saved or seconds <= _LONGEST_USUAL_GAP_S:  # A saved profile may have only some threads.
        return
    step = seconds / _STEPS
    sampled = {int((time - clock.start_s) / step) for each in times for time in each._middles()}
    gaps = [
        f"from {clock.start_s + (before + 1) * step:.1f} s to {clock.start_s + after * step:.1f} s"
        for before, after in pairwise([-1, *sorted(sampled), _STEPS])
        if (after - before - 1) * step > max(_LONGEST_USUAL_GAP_S, seconds / 10)
    ]
    if gaps:
        problem = f"nothing was sampled {' or '.join(gaps)}, so milliseconds a frame may be too low"
        context.warn(f"{capture.title}: {problem}; give a --window in which the game ran")


def _times_of(threads: list[Thread]) -> list[Times]:
    return [thread.times for thread in threads if thread.times]


def _narrowed(clock: Clock, window: tuple[float, float], kept: list[Times], every: list[Times]) -> Clock | None:
    """None if the window holds nothing."""
    hitches = tuple(hitch for hitch in clock.hitches if hitch.start_s < window[1] and window[0] < hitch.end_s)
    extents = [extent for each in kept if (extent := each._extent())]
    if not hitches and not extents:
        return None
    start, end = max(window[0], clock.start_s), min(window[1], clock.end_s)
    if not all(each._are_instants for each in kept):
        first, last = min(first for first, _ in extents), max(last for _, last in extents)
        # A thread that was saved alone may have been silent for a part of the window, in which time still passed.
        start, end = _between_the_others(every, start, end) if clock.is_continuous else (first, last)
        start, end = min(start, first), max(end, last)
    return replace(clock, start_s=start, end_s=end, hitches=hitches)


def _between_the_others(every: list[Times], start_s: float, end_s: float) -> tuple[float, float]:
    """A window less the parts of the stretches that reach into it, and have their middles outside."""
    spans = {span for each in every for span in each._spans()}
    ends_before = [end for start, end in spans if (start + end) / 2 < start_s]
    starts_after = [start for start, end in spans if (start + end) / 2 >= end_s]
    return max([start_s, *ends_before]), min([end_s, *starts_after])


def _interval_in(clock: Clock, threads: list[Thread], whole: Capture) -> float | None:
    ticks_in_window = max(thread.ticks for thread in threads)
    if ticks_in_window and ticks.has_a_measured_interval(whole):
        return 1000 * (clock.end_s - clock.start_s) / ticks_in_window
    return whole.sampling.interval_ms


def _busiest(threads: list[Thread]) -> Counter[str]:
    """For each merged capture, how often its sampler ran."""
    ticks: Counter[str] = Counter()
    for thread in threads:
        ticks[thread.source] = max(ticks[thread.source], thread.captured)
    return ticks


def _with_frames_in(clock: Clock, thread: Thread) -> Thread:
    if thread.frame_times is None:
        return thread
    frames = None if thread.frame_times.zero == "unknown" else thread.frame_times.between(clock.start_s, clock.end_s)
    return replace(thread, frame_times=frames, frame_ms=frames.mean_ms if frames else None)
