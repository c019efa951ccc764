"""Samples as they were read, before they are named."""

import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from aps5conv.base.errors import Error
from aps5conv.model.clock import Clock, Stack, Times
from aps5conv.model.frame_times import FrameTimes
from aps5conv.model.function import Frame, Function
from aps5conv.model.module import Module, ModuleReport
from aps5conv.model.unit import Unit

Grouping = Literal["function", "module", "address", "line"]


class Location(NamedTuple):
    """An address that was sampled. A frame that came as a name may have neither module nor RVA."""

    module: int | None
    """An index into `modules`."""
    rva: int | None
    is_return: bool


@dataclass(kw_only=True, eq=False)
class Thread:
    """One thread's samples. Only `model/samples.py` changes them, once a reader has made them."""

    id: int | None = None
    name: str = ""
    source: str = ""
    """Which of several merged captures it is from."""
    total: int = 0
    stacks: dict[Stack, int] = field(default_factory=dict)
    """Samples by stack of locations. No stack is empty and no count is zero."""
    is_flat: bool = False
    """The sampler kept no stacks, so each stack here is a leaf alone."""
    returns: dict[int, int] | None = None
    """For a flat thread, how often each location was a caller. None if that is not known."""
    is_partial: bool = False
    """Rows may be missing: the sampler kept only the hottest, or the file was cut off."""
    waiting: dict[Stack, int] | None = None
    """The part of `stacks` that was spent waiting. In a Profile it is never None."""
    captured: int = 0
    """The total before any filter."""
    ticks: int = 0
    """How often the sampler ran during this thread's capture."""
    undecided: dict[Stack, int] | None = None
    """The part of `stacks` that may have been spent waiting: it ends in unnamed code that makes system calls."""
    times: Times | None = None
    """The same samples with their times, if the capture has a clock."""
    run: int = 0
    """Which run of the game it is from, where several are merged. Milliseconds a frame are the mean of the runs."""
    frame_ms: float | None = None
    """The mean frame while it was sampled."""
    frame_times: FrameTimes | None = None
    pid: int | None = None
    process: str = ""
    """The name of its process, where a recording can hold several."""
    never_waits: bool = False
    """Whether it was sampled only while it ran on a processor, as perf and ETW do. No sample then counts as waiting."""
    ticks_a_second: float | None = None
    """What its count would gain in a second of running. If that is unknown, and follows from no interval or unit of
    time either, the busiest thread is taken never to have paused."""

    @property
    def waiting_total(self) -> int:
        return sum(self.waiting.values()) if self.waiting else 0

    @property
    def process_label(self) -> str:
        """Such as `game.exe (412)`. Empty if its process is not known."""
        if self.pid is None:
            return self.process
        return f"{self.process} ({self.pid})" if self.process else f"process {self.pid}"


class Process(NamedTuple):
    label: str
    pid: int | None
    name: str
    samples: int


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """What a header says of the sampler itself. None is unknown."""

    attempts: int | None = None
    """Samples taken, failed walks included; or rounds, if each round samples every thread."""
    interval_ms: float | None = None
    """The time that one count stands for. Counts that are nanoseconds need none."""
    suspended_us_mean: float | None = None
    suspended_us_max: float | None = None


@dataclass(frozen=True, kw_only=True)
class Origin:
    """What only the input plugin knows about the file that it read."""

    ending: Literal["whole", "short", "unmarked", "unknown"] | None = None
    """Whether the writer had finished the file. None is whole if the rows add up to the stated count, else unknown.

    | whole    | it has the mark with which the format ends                                  |
    | short    | it has a part of that mark, and all its rows                                |
    | unmarked | it has none: it is cut off, or is from a writer that is too old to leave one |
    | unknown  | nothing tells                                                               |
    """
    is_cut_off: bool = False
    """Whether it was plainly cut off. The core fills this in."""
    lacks_samples: bool = False
    """Whether it holds far fewer samples than it says were taken. Its threads' `ticks` are then the stated count."""
    omits: str = ""
    """For a format that leaves rows out, words that follow the file's name: `keeps only the top 10 rows`."""
    twins: tuple[Path, ...] = ()
    """Where its writer puts the same samples with their stacks."""
    for_stacks: str = "use a capture that has stacks"
    """Advice for a flat capture, if no twin is there."""
    is_saved: bool = False
    """Whether it is a profile that aps5conv saved, which is named and filtered already."""
    share_left_out: float = 0.0
    """Without a clock: the share of its run's samples that `--since` took off the start."""
    lacks_frames: bool = False
    """Whether its threads' `frame_ms` is the mean of frames that it did not keep, and so fits no part of it."""
    is_on_demand: bool = False
    """Whether its recorder is started apart from the game, so that it may hold any part of the run."""
    filters: tuple[str, ...] | None = ()
    """Those that it has been through, such as `--hide std::`. None if it was saved and does not say."""


@dataclass(kw_only=True, eq=False)
class Capture:
    """What an input plugin returns. Make one with CaptureBuilder."""

    modules: list[Module]
    locations: list[Location]
    frames: list[tuple[Frame, ...]]
    """For each location its function, then what is inlined there, outermost first. Empty until it is named."""
    functions: list[Function]
    threads: list[Thread]
    sampling: Sampling = field(default_factory=Sampling)
    reports: dict[Module, ModuleReport] = field(default_factory=dict)
    title: str = ""
    paths: tuple[Path, ...] = ()
    """The files that it was read from."""
    module_paths: dict[int, tuple[Path, ...]] = field(default_factory=dict)
    """After a merge, by index into `modules`: the part of `paths` beside which alone that module is looked for."""
    origin: Origin = field(default_factory=Origin)
    grouping: Grouping = "function"
    """What its `functions` stand for: see `--by`."""
    clock: Clock | None = None
    """None if its samples have no times."""
    unit: Unit = field(default_factory=Unit)
    """What its counts are. Names and docs here say "samples" for any of them."""
    _guessed: frozenset[int] = field(default=frozenset(), repr=False)
    _threads_left_out: tuple[Thread, ...] = field(default=(), repr=False)
    """By `--thread`. Only their stretches still count: the sampler ran in those too."""
    _used_locations: set[int] | None = field(default=None, init=False, repr=False)
    """Kept from the validity check to spare naming a pass over every stack. `replace` forgets it."""

    @property
    def total(self) -> int:
        return sum(thread.total for thread in self.threads)

    @property
    def guessed_callers(self) -> frozenset[int]:
        """The locations that the sampler found by scanning a stack."""
        return self._guessed

    @property
    def captured(self) -> int:
        """The total before any filter."""
        return sum(thread.captured for thread in self.threads)

    @property
    def is_flat(self) -> bool:
        """Whether any thread lacks stacks."""
        return any(thread.is_flat for thread in self.threads)

    @property
    def where_stacks_are(self) -> str:
        """Advice for a flat capture: the file with its stacks, if that lies beside it."""
        for twin in self.origin.twins:
            if os.path.isfile(twin):
                return f"use {twin}"
        return self.origin.for_stacks

    def require_stacks(self, question: str) -> None:
        if self.is_flat:
            raise Error(f"{question} needs stacks, and {self.title} has none", self.where_stacks_are)

    def used_locations(self) -> set[int]:
        """The locations that have samples. The table may hold others."""
        used: set[int] = set()
        for thread in self.threads:
            used.update(*thread.stacks, thread.returns or ())
        return used

    def processes(self) -> list[Process]:
        """Those that are known, most samples first."""
        totals: Counter[tuple[str, int | None, str]] = Counter()
        for thread in self.threads:
            if thread.process_label:
                totals[thread.process_label, thread.pid, thread.process] += thread.total
        return [Process(*key, total) for key, total in totals.most_common()]

    def thread_labels(self) -> list[str]:
        """A different label for each thread, in the order of `threads`."""
        uses = Counter((thread.source, thread.process_label, thread.name) for thread in self.threads)
        processes_in = Counter(source for source, _ in {(source, process) for source, process, _ in uses})
        labels = []
        for thread in self.threads:
            own = thread.name
            if thread.id is not None and not own:
                own = f"thread {thread.id}"
            elif thread.id is not None and uses[thread.source, thread.process_label, own] > 1:
                own = f"{own} ({thread.id})"
            is_telling = processes_in[thread.source] > 1 and thread.process_label != thread.name
            process = thread.process_label if is_telling else ""
            labels.append(": ".join(filter(None, [thread.source, process, own])) or self.title or "samples")
        return _numbered(labels)


def _numbered(labels: list[str]) -> list[str]:
    """A thread's own name may be what another's label came out as."""
    taken, next_number = set(labels), dict.fromkeys(labels, 1)
    if len(taken) == len(labels):
        return labels
    distinct = []
    for label in labels:
        number = next_number[label]
        while number > 1 and f"{label} #{number}" in taken:
            number += 1
        next_number[label] = number + 1
        distinct.append(f"{label} #{number}" if number > 1 else label)
    return distinct
