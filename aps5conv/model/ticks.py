"""How often a thread's sampler ran. A share of those ticks is that share of the time, whatever filters drop."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from aps5conv.model.capture import Capture, Thread
from aps5conv.model.clock import Clock, Times
from aps5conv.model.unit import Unit

_NEARLY_ALL = 0.98


def with_baselines(threads: Sequence[Thread], clock: Clock | None) -> list[Thread]:
    """Note the size of each thread of one capture, before anything is merged with it or filtered out of it."""
    ticks = max(thread.total for thread in threads)
    return [
        replace(
            thread, captured=thread.captured or thread.total, ticks=thread.ticks or _ticks_in(clock, thread) or ticks
        )
        for thread in threads
    ]


def at_interval(thread: Thread, interval_ms: float) -> Thread:
    """A thread that was sampled only while it ran, at the rate that the user gave. Its ticks are to be counted anew."""
    return replace(thread, ticks_a_second=1000 / interval_ms, ticks=0) if thread.never_waits else thread


def at_stated_rate(thread: Thread, interval_ms: float | None, unit: Unit) -> Thread:
    """Likewise at the rate that its own capture implies, if its reader left that open."""
    if not thread.never_waits or thread.ticks_a_second or thread.ticks:
        return thread
    if unit.name == "nanoseconds" and unit.is_time:
        return replace(thread, ticks_a_second=unit.count(1e9))
    return at_interval(thread, interval_ms) if interval_ms and unit.is_samples else thread


def _ticks_in(clock: Clock | None, thread: Thread) -> int:
    """The count of a thread that ran from the clock's start to its end, if its rate is known. Else 0."""
    if clock is None or thread.ticks_a_second is None:
        return 0
    return max(round((clock.end_s - clock.start_s) * thread.ticks_a_second), thread.captured, thread.total)


def with_even_rates(threads: Sequence[Thread], clock: Clock | None) -> list[Thread]:
    """A sampler's busiest thread shows how often it ran in each stretch. If that is gone, it is taken to run evenly.

    `--thread` may have left it out, its walks may have failed, or its file may lack the times of filtered samples.
    """
    if clock is None or not clock.is_continuous or clock.end_s <= clock.start_s:
        return list(threads)
    without_a_rate = [thread for thread in threads if not thread.ticks_a_second and not thread.never_waits]
    most_timed: Counter[str] = Counter()
    for thread in without_a_rate:
        rows = (thread.times or Times())._totals()
        timed = sum(count for (_, state), count in rows.items() if state != "returns")
        most_timed[thread.source] = max(most_timed[thread.source], timed)
    evened = {
        thread: replace(thread, ticks_a_second=thread.ticks / (clock.end_s - clock.start_s))
        for thread in without_a_rate
        if most_timed[thread.source] < _NEARLY_ALL * thread.ticks
    }
    return [evened.get(thread, thread) for thread in threads]


def ticks_between(thread: Thread, stretches: Sequence[tuple[float, float]]) -> list[int]:
    """What a thread would gain by running all through each stretch, if its rate is known. Else 0."""
    rate = thread.ticks_a_second
    if rate is None:
        return [0] * len(stretches)
    earliest, latest = recorded_within(thread) or (-math.inf, math.inf)
    return [max(0, round((min(end, latest) - max(start, earliest)) * rate)) for start, end in stretches]


def recorded_within(thread: Thread) -> tuple[float, float] | None:
    """Its own recording holds its samples and lasts for its ticks. In a merge, the clock may go on for longer."""
    if not (thread.ticks_a_second and thread.times and (sampled := thread.times._extent())):
        return None
    length = (thread.ticks + 1) / thread.ticks_a_second
    return sampled[1] - length, sampled[0] + length


def has_a_measured_interval(capture: Capture) -> bool:
    """Whether its interval is only its length over its ticks. A sampler's rate drifts, so a window has another."""
    interval_ms, clock, threads = capture.sampling.interval_ms, capture.clock, capture.threads
    if not (interval_ms and clock) or any(thread.ticks_a_second for thread in threads):
        return False
    sampled_ms = interval_ms * max(thread.ticks for thread in threads)
    return math.isclose(sampled_ms, 1000 * (clock.end_s - clock.start_s), rel_tol=1e-6)
