"""The text of `perf script`. Its frames are names already, so no binary is looked for."""

import re
from collections import defaultdict
from functools import cache

from aps5conv.api import Capture, Context, Frame, Location, Source
from aps5conv_plugins.inputs.perf import script_lines
from aps5conv_plugins.inputs.perf.samples import CLOCKS, Process, Samples, Task, Track, plain_name
from aps5conv_plugins.inputs.perf.script_lines import INLINED, FrameLine

_UNKNOWN = "[unknown]"
_GENERATED_CODE = re.compile(r"perf-\d+\.map|jitted-\d+-\d+\.so|\[JIT\] tid \d+")
_OTHER_RECORD = "PERF_RECORD_"
_LOST = re.compile(r"PERF_RECORD_LOST\b.*?lost[ :]+(\d{1,18})")


def read_script(source: Source, context: Context) -> Capture:
    form = script_lines.heading_form(source)
    if form is None:
        raise source.error(None, "this is not what perf script prints", "run it without -F, or give perf.data itself")
    reader = _Reader(source, form)
    reader.read()
    if reader.lost:
        context.warn(f"{source.name}: perf lost {reader.lost} records, so counts are too low; record with a lower -F")
    if reader.first_title:
        context.note(f"{source.name}:{reader.first_title}: left out what comes before the first sample")
    return reader.capture(context)


class _Reader:
    def __init__(self, source: Source, form: re.Pattern[str]) -> None:
        self.lost = 0
        self.first_title: int | None = None
        self._source, self._form = source, form
        self._samples = Samples()
        self._frames: dict[str, FrameLine] = {}
        """By their text, which for one with a source line is both lines."""
        self._stack_id = cache(self._new_stack_id)
        self._location = cache(self._new_location)
        self._tracks: dict[tuple[str | None, ...], Track] = {}
        self._processes: dict[str, Process] = {}
        self._periods: dict[str, set[str | None]] = defaultdict(set)
        """By event, up to two of them."""
        self._zero: float | None = None
        self._has_stacks = False

    def read(self) -> None:
        source, known = self._source, self._frames
        heading: re.Match[str] | None = None
        frames: list[str] = []
        previous, is_bare = -1, script_lines.has_bare_headings(self._form)
        for number, text in source.lines():
            if number == previous + 1 and text in known and heading:  # As most lines are.
                frames.append(text)
                previous = number
                continue
            follows_a_gap, previous = number > previous + 1 or heading is None, number
            if follows_a_gap and is_bare and text[0] != "#":
                self._add(heading, frames)
                heading, frames = self._form.match(""), []
            elif follows_a_gap and source.is_unfinished(number) and not text.endswith(")") and self._has_modules():
                source.cut_off(number)  # In a heading, so the sample before it is whole.
                self._add(heading, frames)
                return
            if heading and text in known:
                frames.append(text)
            elif text[0] == "#" or _OTHER_RECORD in text:
                self.lost += sum(map(int, _LOST.findall(text)))
            elif found := script_lines.heading_in(text, self._form, follows_a_gap=follows_a_gap):
                if not is_bare:
                    self._add(heading, frames)
                heading, frames = found, []
                if source.is_unfinished(number) and not text.endswith(")"):
                    source.cut_off(number)
            elif heading is None:
                self._before_any_sample(number, text)
            else:
                self._read_frame(number, text, frames)
        if not source.is_cut_off:  # The last sample may lack its callers.
            self._add(heading, frames)

    def capture(self, context: Context) -> Capture:
        events = self._samples.choose_event(list(self._periods), self._source, context)
        rates = {}
        for event, (period, *others) in self._periods.items():
            if plain_name(event) in CLOCKS and period and 0 < int(period) < 10**12 and not others:
                rates[event] = 1e9 / int(period)
        has_times = self._zero is not None
        return self._samples.build(events, rates, self._source, has_stacks=self._has_stacks, has_times=has_times)

    def _before_any_sample(self, number: int, text: str) -> None:
        if (frame := script_lines.frame_in(text)) and frame.path:
            self._source.reject(number, "a frame comes before any sample's heading", "give the whole file")
        self.first_title = self.first_title or number

    def _read_frame(self, number: int, text: str, frames: list[str]) -> None:
        frame = script_lines.frame_in(text)
        if frame and (frame.path or not self._source.is_unfinished(number) or not self._has_modules()):
            self._frames[text] = frame
            frames.append(text)
        elif frames and (placed := script_lines.with_source_line(self._frames[frames[-1]], text)):
            frames[-1] += f"\n{text}"
            self._frames[frames[-1]] = placed
        else:
            self._source.reject(number, "expected a sample's heading, or `ADDRESS SYMBOL (MODULE)`")

    def _has_modules(self) -> bool:
        return any(frame.path for frame in self._frames.values())

    def _add(self, heading: re.Match[str] | None, frames: list[str]) -> None:
        if heading is None or not (frames or heading.string.strip()):
            return
        if frames:
            self._has_stacks = True
        elif (own := script_lines.frame_in(rest := heading.string[heading.end() :])) and (own.path or own.symbol):
            self._frames[rest], frames = own, [rest]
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

    def _task(self, heading: re.Match[str]) -> Task:
        """By default perf prints no process, and then each command stands for one."""
        command, pid, tid = heading.group("command", "pid", "tid")
        process = Process(None, command)
        if pid is not None:
            process = self._processes.setdefault(pid, Process(int(pid), command))
            if pid == tid:
                process.name = command
        return Task(None if tid is None else int(tid), command, process)

    def _new_stack_id(self, *texts: str) -> int:
        """An inlined frame comes before the one that holds it, and has its address."""
        frames = [self._frames[text] for text in texts]
        stack, first = [], 0
        for index, frame in enumerate(frames, 1):
            if frame.path != INLINED or index == len(frames) or frames[index].address != frame.address:
                stack.append(self._location(*frames[first:index]))
                first = index
        return self._samples.stack_id(tuple(reversed(stack)))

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
