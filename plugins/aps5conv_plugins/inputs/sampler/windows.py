"""Windows: a fork appends one every ten seconds. Its stacks are leaf first, and its rows repeat them.

# window 0 at 10 s: 6 samples; cpu 7.10 s user + 0.40 s kernel over 10.0 s wall
MODULE 0xRVA SELF INCLUSIVE
stack 4 F F F
"""

import re
from dataclasses import dataclass, field

from aps5conv.api import Capture, CaptureBuilder, Clock, Context, Sampling, Source, Timed
from aps5conv_plugins.inputs.sampler import grammar
from aps5conv_plugins.inputs.sampler.siblings import borrow_records
from aps5conv_plugins.inputs.sampler.timed import NUMBER, add_flat_rows, last_run, stack_of, whole_lines

_CPU = re.compile(rf"cpu +{NUMBER} +s +user +\+ +{NUMBER} +s +kernel", re.I)
_WALL = re.compile(rf"over +{NUMBER} +s +wall", re.I)
_STACK = re.compile(r"stack +([0-9]+)(?: +(.*))?", re.I)
# A module's name may have spaces, so only a space after an address ends a frame.
_FRAME = re.compile(r".+?\+0x[0-9a-f]+(?= |$)|.+", re.I)
_DEEPEST = 64


@dataclass
class _Window:
    start_s: float
    end_s: float
    samples: int
    cpu_s: float
    rows: list[tuple[int, re.Match[str]]] = field(default_factory=list)
    stacks: list[tuple[int, re.Match[str]]] = field(default_factory=list)


def read_windows(source: Source, context: Context) -> Capture:
    builder = CaptureBuilder()
    borrow_records(builder, source, context)
    windows = last_run(_runs(source), source, context)
    thread = builder.thread()
    if not any(window.stacks for window in windows) and any(window.rows for window in windows):
        thread.is_flat, thread.returns = True, {}
    for window in windows:
        before = thread.total
        if thread.is_flat:
            add_flat_rows(builder, thread, window.rows, (window.start_s, window.end_s), source)
        for number, line in window.stacks:
            if stack := stack_of(builder, _FRAME.findall(line[2] or ""), deepest=_DEEPEST):
                builder.add(thread, Timed(window.start_s, window.end_s, stack, source.count(number, line[1])))
            else:
                source.reject(number, "expected `stack COUNT FRAME FRAME ...`")
        if (unlisted := window.samples - (thread.total - before)) > 0:
            builder.add(thread, Timed(window.start_s, window.end_s, (builder.label("[unlisted]"),), unlisted))
    if not windows:
        return builder.build()
    wall = sum(window.end_s - window.start_s for window in windows)
    if cpu := sum(window.cpu_s for window in windows):
        context.note(f"{source.name}: the thread used {cpu:.1f} s of CPU in {wall:.1f} s")
    clock = Clock(start_s=min(window.start_s for window in windows), end_s=max(window.end_s for window in windows))
    return builder.build(
        Sampling(interval_ms=1000 * wall / thread.total if thread.total and wall else None), clock=clock
    )


def _runs(source: Source) -> list[list[_Window]]:
    runs: list[list[_Window]] = [[]]
    window, previous = None, (-1, 0.0)
    for number, text in whole_lines(source, "windows"):
        if heading := re.match(grammar.WINDOW_HEADING, text):
            index, end = int(heading[1]), float(heading[2])
            if index <= previous[0] or end < previous[1]:
                runs.append([])
            previous = index, end
            cpu, wall = _CPU.search(text), _WALL.search(text)
            # The end is in whole seconds, so windows are laid end to end, unless that is far from their length.
            start = runs[-1][-1].end_s if runs[-1] else 0.0
            if wall and end - float(wall[1]) > start + 1:
                start = end - float(wall[1])
            if end <= start:  # The last one is written as the game ends, which may be within the same second.
                end = start + float(wall[1]) if wall else start
            window = _Window(start, end, source.count(number, heading[3]), float(cpu[1]) + float(cpu[2]) if cpu else 0)
            runs[-1].append(window)
        elif window and (stack := _STACK.fullmatch(text)):
            window.stacks.append((number, stack))
        elif window and (row := grammar.FLAT_ROW.fullmatch(text)):
            window.rows.append((number, row))
        elif not text.startswith("#") or text.lower().startswith("# window "):
            source.reject(number, "expected `# window N at S s: N samples`, a row, or `stack COUNT FRAME ...`")
    return runs
