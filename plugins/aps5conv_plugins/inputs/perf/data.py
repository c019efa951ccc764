"""`perf.data`: its records are replayed in order, so that each address is read against the mappings of its moment."""

import os
import struct
import sys
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from aps5conv.api import Capture, Clock, Context, Source
from aps5conv_plugins.inputs.perf.events import Event
from aps5conv_plugins.inputs.perf.files import Files
from aps5conv_plugins.inputs.perf.gaps import notes_on_gaps
from aps5conv_plugins.inputs.perf.header import DamagedError, Header, refusal, text_of
from aps5conv_plugins.inputs.perf.kernel import Kernel
from aps5conv_plugins.inputs.perf.memory import MappingRecord, Memory
from aps5conv_plugins.inputs.perf.records import COMM, EXIT, FORK, Records, Row
from aps5conv_plugins.inputs.perf.samples import TRUNCATED, Process, Samples, Task, Track

_IDS, _IDS_WITH_PARENTS = struct.Struct("<8xii"), struct.Struct("<8xiiii")
_IS_EXEC = 1 << 13
"""On a new name, that exec gave it. On a fork, that perf made the record up for a process that was there already."""
_KERNEL, _USER, _ELSEWHERE = 1, 2, 3
_FIRST_MARKER = (1 << 64) - 4095
_MODE_OF_MARKER = {(1 << 64) - 128: _KERNEL, (1 << 64) - 512: _USER}


def read_data(source: Source, context: Context) -> Capture:
    try:
        with source.stream() as file:
            header = Header(file, source)
            records, replay = Records(file, header, source, context), _Replay(header, source, context)
            for batch in records.batches():
                replay.play(batch)
    except (DamagedError, struct.error, KeyError, OverflowError) as failure:
        cause = failure if isinstance(failure, DamagedError) else "a record does not fit its event"
        raise source.error(None, f"the perf recording is damaged ({cause})", "copy or record it again") from None
    if records.was_throttled:
        context.note(f"{source.name}: the kernel throttled the sampling at times, so it has gaps; a lower -F has none")
    if records.lost:
        fix = "record with a lower -F or a larger -m"
        context.warn(f"{source.name}: perf lost {records.lost} records, so counts are too low; {fix}")
    return replay.capture()


class _Program(NamedTuple):
    """A process from one exec to the next."""

    process: Process
    memory: Memory


class _Replay:
    def __init__(self, header: Header, source: Source, context: Context) -> None:
        self._header, self._source, self._context = header, source, context
        self._samples = Samples()
        self._builder = self._samples.builder
        self._files = Files(self._builder, source)
        self._kernel = Kernel(self._builder, header.build_ids, context)
        self._in_kernel = cache(self._kernel.location)
        self._programs: dict[int, _Program] = {}
        self._tasks: dict[int, Task] = {}
        self._tracks: dict[int, dict[tuple[int, Event], tuple[Track, Memory]]] = {}
        """By process, then by thread and event."""
        self._zero: int | None = None

    def play(self, rows: Iterable[Row]) -> None:
        tracks = self._tracks
        for time, event, pid, tid, content in rows:
            if event is None:
                self._follow(pid, tid, content, time)
                continue
            try:
                track, memory = tracks[pid][tid, event]
            except KeyError:
                track, memory = self._begin_track(pid, tid, event, time)
            known = memory.space.known
            stack_id = known.get(content)
            if stack_id is None:
                stack_id = known[content] = self._stack_id(memory, event, *content)
            track.seconds.append((time - (self._zero or 0)) / 1e9)
            track.stack_ids.append(stack_id)

    def capture(self) -> Capture:
        events = self._header.events
        names = self._samples.choose_event(list(dict.fromkeys(e.name for e in events)), self._source, self._context)
        chosen = [event for event in events if event.name in names]
        capture = self._samples.build(
            names,
            {event.name: rate for event in chosen if (rate := event.samples_a_second)},
            self._source,
            has_stacks=any(event.has_stacks for event in chosen),
            has_times=all(event.has_times for event in chosen),
        )
        capture.modules = self._files.identified(capture.modules, self._header.build_ids, self._replaced(capture.clock))
        if any(event.keeps_only_the_latest for event in chosen) and not self._context.settings.window:
            self._context.warn(
                f"{self._source.name}: with --overwrite, perf keeps less time of a busy processor than of a quiet one, "
                "so shares may be wrong; see in --to timeline when all threads are there, and give that --window"
            )
        for note in notes_on_gaps(capture):
            self._context.note(f"{self._source.name}: {note}")
        return capture

    def _replaced(self, clock: Clock | None) -> list[str]:
        is_this_machine = sys.platform == "linux" and self._header.host_name == os.uname().nodename
        if not (is_this_machine and clock):
            return []
        paths = self._files.replaced_while_recording(self._header.build_ids, clock.end_s)
        for path in paths:
            problem = f"{path} was replaced during the recording, or written to, so nothing says which build ran"
            fix = "give the original if this file is a copy; else record again, for ELF files with --buildid-mmap"
            self._context.warn(f"{self._source.name}: {problem}; {fix}")
        return paths

    def _begin_track(self, pid: int, tid: int, event: Event, time: int) -> tuple[Track, Memory]:
        if not event.has_places:
            raise refusal(self._source, "has samples without an address or a thread")
        if self._zero is None:
            self._zero = time
        found = self._samples.new_track(self._task(pid, tid), event.name), self._program(pid).memory
        self._tracks.setdefault(pid, {})[tid, event] = found
        return found

    def _stack_id(self, memory: Memory, event: Event, mode: int, address: int, chain: bytes) -> int:
        """Markers in a chain say whose addresses follow. The first after one is where that code was interrupted."""
        known, leaf = memory.space.known, (mode, address, False)
        places: list[tuple[int, int, bool]] = []
        is_return = False
        for entry in memoryview(chain).cast("Q"):
            if entry >= _FIRST_MARKER:
                mode, is_return = _MODE_OF_MARKER.get(entry, _ELSEWHERE), False
            else:
                places.append((mode, entry, is_return))
                is_return = True
        stack = [self._builder.label(TRUNCATED)] if len(places) == event.most_frames else []
        # The sample's own address is the more exact, and a chain may leave out the kernel's part.
        begins_with_the_leaf = bool(places) and places[0][0] == leaf[0]
        places = [leaf, *places[1:]] if begins_with_the_leaf else [leaf, *places]
        for place in reversed(places):
            location = known.get(place)
            if location is None:
                location = known[place] = self._location(memory, *place)
            stack.append(location)
        return self._samples.stack_id(tuple(stack))

    def _location(self, memory: Memory, mode: int, address: int, is_return: bool) -> int:
        if mode == _KERNEL:
            return self._in_kernel(address, is_return)
        if mode == _USER and (mapping := memory.space.at(address)):
            return self._builder.address(mapping.module, address - mapping.start + mapping.offset, is_return)
        return self._builder.address(self._builder.module("?"), address, is_return)

    def _follow(self, kind: int, misc: int, record: bytes, time: int) -> None:
        if kind == COMM:
            pid, tid = _IDS.unpack_from(record)
            self._rename(pid, tid, text_of(record[_IDS.size :]), is_exec=bool(misc & _IS_EXEC))
        elif kind == FORK:
            self._fork(*_IDS_WITH_PARENTS.unpack_from(record), inherits=not misc & _IS_EXEC)
        elif kind == EXIT:
            pid, _, tid, _ = _IDS_WITH_PARENTS.unpack_from(record)
            if pid == tid:  # A few samples may still come, so only what can be worked out again is let go.
                self._program(pid).memory.space.known.clear()
        elif misc & 7 == _KERNEL:
            self._kernel.add(MappingRecord(kind, misc, record))
        elif misc & 7 == _USER:
            mapped = MappingRecord(kind, misc, record)
            self._files.now_s = 0 if self._zero is None else max(0, time - self._zero) / 1e9
            self._program(mapped.pid).memory.add(mapped)

    def _rename(self, pid: int, tid: int, name: str, *, is_exec: bool) -> None:
        if is_exec:
            self._start_program(pid, Memory(self._files))
        task = self._task(pid, tid)
        task.name = name
        if tid == pid or not task.process.name:
            task.process.name = name

    def _fork(self, pid: int, parent_pid: int, tid: int, parent_tid: int, *, inherits: bool) -> None:
        name = self._tasks[parent_tid].name if parent_tid in self._tasks else ""
        if pid == tid and pid != parent_pid:
            self._start_program(pid, Memory(self._files, self._program(parent_pid).memory if inherits else None))
            self._program(pid).process.name = name
        self._tasks[tid] = Task(tid, name, self._program(pid).process)
        for event in self._header.events:  # The id may be that of a thread that has ended.
            self._tracks.get(pid, {}).pop((tid, event), None)

    def _start_program(self, pid: int, memory: Memory) -> None:
        self._programs[pid] = _Program(Process(pid, "" if pid else "swapper"), memory)
        self._tracks.pop(pid, None)

    def _program(self, pid: int) -> _Program:
        if pid not in self._programs:
            self._start_program(pid, Memory(self._files))
        return self._programs[pid]

    def _task(self, pid: int, tid: int) -> Task:
        process = self._program(pid).process
        if tid not in self._tasks or self._tasks[tid].process is not process:
            self._tasks[tid] = Task(tid, process.name if tid == pid else "", process)
        return self._tasks[tid]
