"""The text of `perf script`. Its frames are names already, so no binary is looked for."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import pairwise, takewhile
from operator import attrgetter

from aps5conv.api import Capture, Context, Frame, Location, Source, Stack
from aps5conv_plugins.inputs.perf import script_lines
from aps5conv_plugins.inputs.perf.gaps import about_missing_callers
from aps5conv_plugins.inputs.perf.samples import (
    CLOCKS,
    TRUNCATED,
    USUAL_MOST_FRAMES,
    Process,
    Samples,
    Task,
    Track,
    plain_name,
)
from aps5conv_plugins.inputs.perf.script_lines import INLINED, FrameLine
from aps5conv_plugins.inputs.perf.script_parser import Parser

_UNKNOWN = "[unknown]"
_NO_FILE = frozenset(["", _UNKNOWN])
_KERNELS_HALF = 1 << 63
_GENERATED_CODE = re.compile(r"perf-\d+\.map|jitted-\d+-\d+\.so|\[JIT\] tid \d+")
# A thread's times may go back now and then, as where two files were joined.
_FEW_STEPS_BACK, _SHARE_OF_STEPS_BACK = 3, 0.1
# The text does not say how the stacks were walked.
_FOR_CALLERS = "-g needs -fno-omit-frame-pointer, and --call-graph dwarf room for large frames, as in dwarf,65528"
_LINES_OF_CALLERS = "after -g, perf gives a caller the line that follows its call; perf.data itself gives the call's"


def read_script(source: Source, context: Context) -> Capture:
    if script_lines.is_a_bare_list(source):
        problem = "without call chains, perf's text needs each sample's time"
        raise source.error(None, problem, "run perf script without -F, or give perf.data itself")
    form = script_lines.heading_form(source)
    if form is None:
        raise source.error(None, "this is not what perf script prints", "run it without -F, or give perf.data itself")
    parser = Parser(source, form)
    tally = _Tally(parser.frames)
    for heading, frames in parser.samples():
        tally.add(heading, frames)
    if parser.lost:
        context.warn(f"{source.name}: perf lost {parser.lost} records, so counts are too low; record with a lower -F")
    if parser.first_title:
        context.note(f"{source.name}:{parser.first_title}: left out what comes before the first sample")
    if numbers := parser.commented_out:
        left_out = f"left out {len(numbers)} of its samples as comments"
        context.note(f"{source.name}:{numbers[0]}: {left_out}; if a thread's name begins with #, give perf.data itself")
    if parser.has_stacks and any(frame.line for frame in parser.frames.values()):
        context.note(f"{source.name}: {_LINES_OF_CALLERS}")
    return tally.capture(source, context, has_stacks=parser.has_stacks)


class _Tally:
    def __init__(self, frames: Mapping[str, FrameLine]) -> None:
        self._frames = frames
        self._samples = Samples()
        self._stack_id = cache(self._new_stack_id)
        self._location = cache(self._new_location)
        self._tracks: dict[tuple[str | None, ...], Track] = {}
        self._processes: dict[str, Process] = {}
        self._tasks: dict[tuple[str, str], Task] = {}
        self._periods: dict[str, set[str | None]] = defaultdict(set)
        """By event, up to two of them."""
        self._zero: float | None = None
        self._callerless: set[Stack] = set()

    def add(self, heading: re.Match[str], frames: list[str]) -> None:
        event, time = heading["event"] or "", float(heading["time"] or 0)
        if self._zero is None and heading["time"]:
            self._zero = time
        if len(self._periods[event]) < 2:
            self._periods[event].add(heading["period"])
        key = heading.group("command", "pid", "tid", "event")
        if key not in self._tracks:
            self._tracks[key] = self._samples.new_track(self._task(heading), event)
        track = self._tracks[key]
        track.seconds.append(round(time - (self._zero or 0), 9))
        track.stack_ids.append(self._stack_id(*frames))

    def capture(self, source: Source, context: Context, *, has_stacks: bool) -> Capture:
        events = self._samples.choose_event(list(self._periods), source, context)
        rates = {}
        for event, (period, *others) in self._periods.items():
            if plain_name(event) in CLOCKS and period and 0 < int(period) < 10**12 and not others:
                rates[event] = 1e9 / int(period)
        has_times = self._zero is not None
        if has_times and events and (leader := self._leader_of(events[0])):
            problem = f"{events[0]} has samples only where {leader} has, so they may count that event"
            context.warn(f"{source.name}: {problem}; record it outside a group with :S")
        if has_times and self._times_keep_going_back():
            context.note(f"{source.name}: its times are left out, because they keep going back, as with --deltatime")
            has_times = False
        capture = self._samples.build(events, rates, source, has_stacks=has_stacks, has_times=has_times)
        for note in about_missing_callers(capture, lambda stack: stack in self._callerless, _FOR_CALLERS):
            context.note(f"{source.name}: {note}")
        return capture

    def _leader_of(self, event: str) -> str | None:
        """Where a group's first event samples for all, perf prints that sample again for each counter that moved."""
        earlier = list(takewhile(lambda other: other != event, self._periods))
        moments = self._moments_of(event) if earlier else set()
        return next((other for other in earlier if moments <= self._moments_of(other)), None)

    def _moments_of(self, event: str) -> set[tuple[int | None, float, int]]:
        tracks = (track for track in self._samples.tracks if track.event == event)
        return {(track.task.tid, *row) for track in tracks for row in zip(track.seconds, track.stack_ids, strict=True)}

    def _times_keep_going_back(self) -> bool:
        columns = [track.seconds for track in self._samples.tracks]
        steps_back = sum(later < earlier for column in columns for earlier, later in pairwise(column))
        return steps_back > max(_FEW_STEPS_BACK, _SHARE_OF_STEPS_BACK * sum(map(len, columns)))

    def _task(self, heading: re.Match[str]) -> Task:
        """By default perf prints no process, and then each command stands for one."""
        command, pid, tid = heading.group("command", "pid", "tid")
        if pid is None:
            return Task(None if tid is None else int(tid), command, Process(None, command))
        process = self._processes.setdefault(pid, Process(int(pid), command))
        task = self._tasks.setdefault((pid, tid), Task(int(tid), command, process))
        task.name = command
        if pid == tid:
            process.name = command
        return task

    def _new_stack_id(self, *texts: str) -> int:
        """An inlined frame comes before the one that holds it, and has its address."""
        frames = [self._frames[text] for text in texts]
        stack, first = [], 0
        for index, frame in enumerate(frames, 1):
            if frame.path != INLINED or index == len(frames) or frames[index].address != frame.address:
                stack.append(self._location(*frames[first:index]))
                first = index
        if len(stack) == USUAL_MOST_FRAMES:
            stack.append(self._samples.builder.label(TRUNCATED))
        root_first = tuple(reversed(stack))
        if _lacks_callers(frames):
            self._callerless.add(root_first)
        return self._samples.stack_id(root_first)

    def _new_location(self, *innermost_first: FrameLine) -> int:
        """It gets no address, because perf's may count from the module's file or from nowhere."""
        builder, module = self._samples.builder, None
        name = innermost_first[-1].path.rpartition("/")[2]
        if name not in ("", _UNKNOWN, INLINED):
            module = builder.module("[jit]" if _GENERATED_CODE.fullmatch(name) else name)
        frames = [
            Frame(builder.function_called(frame.symbol or _UNKNOWN, module), frame.file, frame.line)
            for frame in reversed(innermost_first)
        ]
        return builder.named(Location(module, None, False), frames)


def _lacks_callers(leaf_first: Sequence[FrameLine]) -> bool:
    """Whether the program was interrupted in a file, and no frame outside that lies in one."""
    for depth, frame in enumerate(leaf_first, 1):
        if frame.address < _KERNELS_HALF and frame.path != INLINED:
            return frame.path not in _NO_FILE and _NO_FILE.issuperset(map(attrgetter("path"), leaf_first[depth:]))
    return False
