"""Gathers the samples of all of a recording's events, and makes a capture of those of one."""

import re
from array import array
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise

from aps5conv.api import Capture, CaptureBuilder, Clock, Context, Origin, Sampling, Source, Stack, Thread, Unit

# The kernel ends a call chain here, unless its perf_event_max_stack or the event says otherwise.
USUAL_MOST_FRAMES = 127
TRUNCATED = "[truncated]"
CLOCKS = ("cpu-clock", "task-clock")
"""The events whose period is in nanoseconds."""
_TIME_EVENTS = (*CLOCKS, "cycles", "cpu-cycles", "ref-cycles", "")
_LONGEST_SECONDS = 10**9
# A hybrid processor has one event for each kind of core, as in `cpu_atom/cycles/P`.
_ON_ONE_KIND_OF_CORE = re.compile(r"cpu_[a-z]+/([^/]+)/(.*)")
_ON_THE_PROCESSOR = re.compile(r"cpu(?:_[a-z]+)?/([^/]+)/")
_MODIFIERS = re.compile(r":[ukhIGHpPSDWebRX]*$|(?<=/)[ukhIGHpPSDWebRX]+$")
# These say how to sample. Other terms, as in `cpu/event=0xc4/`, say what.
_SAMPLING_TERMS = re.compile(r"(?<=[/,])(?:period|freq|time|call-graph|stack-size|max-stack)=[^,/]*,?")


@dataclass(eq=False, slots=True)
class Process:
    pid: int | None
    name: str = ""


@dataclass(eq=False, slots=True)
class Task:
    """A thread. It and its process get their names as the recording goes on, and keep the last."""

    tid: int | None
    name: str
    process: Process


@dataclass(eq=False, slots=True)
class Track:
    """One thread's samples of one event."""

    task: Task
    event: str
    seconds: "array[float]" = field(default_factory=lambda: array("d"))
    stack_ids: "array[int]" = field(default_factory=lambda: array("I"))


class Samples:
    def __init__(self) -> None:
        self.builder = CaptureBuilder()
        self.tracks: list[Track] = []
        self._stack_ids: dict[Stack, int] = {}

    def new_track(self, task: Task, event: str) -> Track:
        self.tracks.append(Track(task, event))
        return self.tracks[-1]

    def stack_id(self, stack: Stack) -> int:
        return self._stack_ids.setdefault(stack or (self.builder.label("[truncated]"),), len(self._stack_ids))

    def choose_event(self, in_order: Sequence[str], source: Source, context: Context) -> list[str]:
        """The first event that has samples, or the one that `--value` names, with any that are parts of the same."""
        sampled = {track.event for track in self.tracks}
        by_full_name: dict[str, list[str]] = defaultdict(list)
        for event in (event for event in in_order if event in sampled):
            by_full_name[_on_any_core(event)].append(event)
        variants: dict[str, list[str]] = defaultdict(list)
        for name in by_full_name:
            variants[plain_name(name)].append(name)
        choices: dict[str, list[str]] = {}
        for plain, names in variants.items():
            # `cycles` and `cycles:u` count the same work twice, unless one was recorded after the other.
            if context.settings.value in names or self._overlap([by_full_name[name] for name in names]):
                choices |= {name: by_full_name[name] for name in names}
            else:
                choices[plain] = [event for name in names for event in by_full_name[name]]
        if not (names := list(filter(None, choices))):
            return list(sampled)
        return choices[source.choose_value(names, names[0])]

    def _overlap(self, groups_of_events: Sequence[Sequence[str]]) -> bool:
        if len(groups_of_events) == 1:
            return False
        spans = []
        for events in groups_of_events:
            columns = [track.seconds for track in self.tracks if track.event in events]
            spans.append((min(map(min, columns)), max(map(max, columns))))
        return any(later[0] <= earlier[1] for earlier, later in pairwise(sorted(spans)))

    def build(
        self, events: Sequence[str], rates: Mapping[str, float], source: Source, *, has_stacks: bool, has_times: bool
    ) -> Capture:
        """`rates` has, where it is known, how many samples of an event a running thread gives in a second."""
        name = plain_name(events[0]) if events else ""
        is_time = name.partition("#")[0] in _TIME_EVENTS
        rate = rates.get(events[0]) if events and is_time else None
        by_thread: dict[Thread, Track] = {}
        thread_of = cache(self._new_thread)
        for track in (track for track in self.tracks if track.event in events):
            task = track.task
            thread = thread_of(task.tid, task.name, task.process.pid, task.process.name)
            if by_thread.setdefault(thread, track) is not track:
                by_thread[thread].seconds += track.seconds
                by_thread[thread].stack_ids += track.stack_ids
        stacks = list(self._stack_ids)
        for thread, track in by_thread.items():
            thread.never_waits, thread.ticks_a_second, thread.is_flat = True, rate, not has_stacks
            self.builder.add_instants(thread, track.seconds, track.stack_ids, stacks)
            if not has_times:
                thread.times = thread.ticks_a_second = None
        return self.builder.build(
            Sampling(interval_ms=1000 / rate if rate else None),
            Origin(for_stacks="record with perf record -g"),
            _clock(list(by_thread.values()), rate, source) if has_times and by_thread else None,
            unit=Unit(of=name, is_time=is_time),
        )

    def _new_thread(self, tid: int | None, name: str, pid: int | None, process: str) -> Thread:
        """A later thread may get the id of one that has ended. Their names tell them apart."""
        if tid is None:
            return self.builder.thread(None, name, pid=pid, process=process)
        return self.builder.separate_thread(tid, name, pid=pid, process=process)


def plain_name(event: str) -> str:
    """`cycles` for `cycles:uP`, `cycles/period=9/` and `cpu_core/cycles/P`."""
    name = _SAMPLING_TERMS.sub("", _MODIFIERS.sub("", event)).replace(",/", "/").removesuffix("//")
    match = _ON_THE_PROCESSOR.fullmatch(name)
    return match[1] if match else name


def _on_any_core(event: str) -> str:
    match = _ON_ONE_KIND_OF_CORE.fullmatch(event)
    return ":".join(filter(None, match.groups())) if match else event


def _clock(tracks: Sequence[Track], rate: float | None, source: Source) -> Clock:
    """The last sample stands for one period more."""
    start = min(0.0, *(min(track.seconds) for track in tracks))
    end = max(max(track.seconds) for track in tracks) + (1 / rate if rate else 0)
    if max(-start, end) > _LONGEST_SECONDS:
        raise source.error(None, "its samples lie years apart, so their times are damaged", "record it again")
    return Clock(start_s=start, end_s=end)
