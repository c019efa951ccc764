"""Puts several captures on one set of tables."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from aps5conv.analysis.script_paths import paths_for_merging
from aps5conv.analysis.threads import without_empty_runs
from aps5conv.analysis.units import in_one_unit
from aps5conv.base.errors import Error
from aps5conv.model import samples
from aps5conv.model.builder import CaptureBuilder
from aps5conv.model.capture import Capture, Grouping, Origin, Sampling, Thread
from aps5conv.model.clock import Clock
from aps5conv.model.function import Function
from aps5conv.model.module import Module, ModuleReport
from aps5conv.run.context import Context

_SAME_INTERVAL = 1.1
"""A measured interval differs a little from run to run."""


def merge(captures: Sequence[Capture], labels: Sequence[str], run_keys: Sequence[object], context: Context) -> Capture:
    """One capture in which each of these keeps its own threads. Two builds of a module stay two modules.

    They are threads of one run, unless their `run_keys` or their frames differ. Even without a clock they keep their
    times, for `mark_waiting`.
    """
    captures = paths_for_merging(in_one_unit(captures, "merged"), are_repeats=context.settings.runs)
    try:
        grouping = common_grouping(captures, context.settings.by)
    except Error as mismatch:
        context.warn(f"rows are of different kinds, because {mismatch}")
        grouping = "function"
    clock = _merged_clock(captures, context)
    builder = CaptureBuilder()
    modules = _Modules(builder)
    runs = _Runs()
    threads = []
    for capture, label, run_key in zip(captures, labels, run_keys, strict=True):
        module_ids = [modules.add(module, capture) for module in capture.modules]
        for thread in move_threads(capture, builder, module_ids, together=captures):
            run = runs.number_of(thread, _part_of(thread, capture), run_key)
            source = f"{label}: {thread.source}" if thread.source else label
            threads.append(replace(thread, source=source, run=run))
    if runs.have_crossed_parts():
        problem = "one of the captures overlaps two parts of its run, so milliseconds a frame are wrong"
        context.warn(f"{problem}; merge the same seconds of each thread, or parts that do not overlap")
    intervals = {capture.sampling.interval_ms for capture in captures}
    if len(known := sorted(filter(None, intervals))) > 1 and known[-1] > _SAME_INTERVAL * known[0]:
        apart = f"from {known[0]:g} to {known[-1]:g} ms"
        context.note(f"the captures' samples stand for different times, {apart}, so shares are not shares of time")
    sampling = Sampling(interval_ms=intervals.pop() if len(intervals) == 1 else None)
    merged = builder.build(sampling, _merged_origin(captures), clock, unit=captures[0].unit)
    return replace(
        merged,
        reports={merged.modules[index]: report for index, report in modules.reports.items()},
        threads=without_empty_runs(threads, context),
        title=", ".join(labels),
        paths=tuple(path for capture in captures for path in capture.paths),
        module_paths=modules.paths,
        grouping=grouping,
    )


def common_grouping(captures: Sequence[Capture], by: Grouping) -> Grouping:
    """How captures that are used together are grouped. They may differ only if `--by` will even that out."""
    groupings = {capture.grouping for capture in captures}
    if len(groupings) == 1:
        return groupings.pop()
    if by == "module" or groupings <= {"function", "line", by}:
        return "function"
    coarsest = "module" if "module" in groupings else "address"
    raise Error("the files are not all saved with the same --by", f"pass --by {coarsest} here too, or use other files")


def move_threads(
    capture: Capture, builder: CaptureBuilder, module_ids: Sequence[int], *, together: Sequence[Capture]
) -> list[Thread]:
    """A capture's threads in terms of the builder's tables, given the builder's index for each of its modules.

    `together` are all the captures that go on those tables.
    """
    some_are_saved = any(each.origin.is_saved for each in together)
    index_of = dict(zip(capture.modules, module_ids, strict=True))
    functions = []
    for function in capture.functions:
        if capture.origin.is_saved or (some_are_saved and function._is_styled):
            function = _fully_named(function)
        module = index_of[function.module] if function.module else None
        functions.append(builder.function(function._replace(module=None), module))
    table = []
    for index, (location, frames) in enumerate(zip(capture.locations, capture.frames, strict=True)):
        module = None if location.module is None else module_ids[location.module]
        if frames or module is None or location.rva is None:
            moved = [frame._replace(function=functions[frame.function]) for frame in frames]
            table.append(
                builder.named(location._replace(module=module), moved, is_guessed_caller=index in capture._guessed)
            )
        elif index in capture._guessed:
            table.append(builder.guessed_caller(module, location.rva))
        else:
            table.append(builder.address(module, location.rva, location.is_return))
    if table == list(range(len(table))):  # As it is for the first capture that a builder gets.
        return list(capture.threads)
    return [samples.remap(thread, lambda stack: tuple(map(table.__getitem__, stack))) for thread in capture.threads]


class _Part(NamedTuple):
    """The seconds of its run that a thread covers."""

    start_s: float
    end_s: float
    is_timed: bool
    """Whether they are on its capture's clock."""
    lacks_its_start: bool


def _part_of(thread: Thread, capture: Capture) -> _Part | None:
    """Only frames show that two captures are of one run."""
    frames = thread.frame_times
    if frames is None:
        return None
    return _Part(frames.start_s, frames.end_s, thread.times is not None, capture.origin.share_left_out > 0)


class _Runs:
    """Decides which threads of different captures ran side by side, so that their milliseconds a frame add up."""

    def __init__(self) -> None:
        self._count = 0
        self._numbers: dict[object, dict[_Part | None, int]] = defaultdict(dict)
        """For each run of the game, the number that each of its parts got."""

    def number_of(self, thread: Thread, part: _Part | None, run_key: object) -> int:
        frames = thread.frame_times
        numbers = self._numbers[run_key, frames.run if frames else (thread.run, thread.frame_ms)]
        if part not in numbers:
            beside = (number for other, number in numbers.items() if not _are_apart(part, other))
            numbers[part] = next(beside, self._count)
            self._count = max(self._count, numbers[part] + 1)
        return numbers[part]

    def have_crossed_parts(self) -> bool:
        """Whether a part overlaps two that are apart, so that neither a sum nor a mean is right."""
        for numbers in self._numbers.values():
            for one, other in combinations(numbers, 2):
                add_up, should_add_up = numbers[one] == numbers[other], not _are_apart(one, other)
                if add_up != should_add_up:
                    return True
        return False


def _are_apart(one: _Part | None, other: _Part | None) -> bool:
    """Whether they are two windows of their run, which are averaged as repeats are."""
    if one is None or other is None or one.is_timed != other.is_timed:  # They share no clock.
        return False
    if not (one.is_timed or one.lacks_its_start or other.lacks_its_start):  # Both go back to the sampler's start.
        return False
    overlap = min(one.end_s, other.end_s) - max(one.start_s, other.start_s)
    return overlap < min(one.end_s - one.start_s, other.end_s - other.start_s) / 2


class _Modules:
    """Decides which modules of different captures are one."""

    def __init__(self, builder: CaptureBuilder) -> None:
        self.paths: dict[int, tuple[Path, ...]] = {}
        """For a module whose build is still open, the captures beside which to look for it."""
        self.reports: dict[int, ModuleReport] = {}
        """Where one saved profile has names for a module and another has not, the report of the one that has not."""
        self._builder = builder
        self._indexes: dict[object, int] = {}
        self._spellings: dict[str, str] = {}

    def add(self, module: Module, capture: Capture) -> int:
        report = capture.reports.get(module)
        module = module._replace(name=self._spellings.setdefault(module.name.lower(), module.name))
        # Only its file can show which build a weak record stands for. Naming joins those whose files are equal.
        is_open = not (report and report.accepted) and not module.is_identified
        folders = frozenset(os.path.abspath(path.parent) for path in capture.paths) if is_open else None
        if (module, folders) not in self._indexes:
            index = self._indexes[module, folders] = self._builder.separate_module(module, report)
            if is_open:
                self.paths[index] = capture.paths
        index = self._indexes[module, folders]
        if report and (index not in self.reports or not report.accepted):
            self.reports[index] = replace(report, is_saved=True)
        elif report:
            self.reports[index] = self.reports[index]._with_doubts_of(report)
        return index


def _merged_origin(captures: Sequence[Capture]) -> Origin:
    """The advice is that of the first capture that needs any."""
    flat = next((capture for capture in captures if capture.is_flat), captures[0])
    return replace(
        flat.origin,
        is_cut_off=any(capture.origin.is_cut_off for capture in captures),
        lacks_samples=any(capture.origin.lacks_samples for capture in captures),
        lacks_frames=any(capture.origin.lacks_frames for capture in captures),
        is_on_demand=any(capture.origin.is_on_demand for capture in captures),
        is_saved=any(capture.origin.is_saved for capture in captures),
        filters=_common_filters(captures),
    )


def _common_filters(captures: Sequence[Capture]) -> tuple[str, ...] | None:
    known = [set(capture.origin.filters) for capture in captures if capture.origin.filters is not None]
    return tuple(sorted(set.intersection(*known))) if len(known) == len(captures) else None


def _merged_clock(captures: Sequence[Capture], context: Context) -> Clock | None:
    """Each capture keeps its own seconds. If one has no times, the merge has none."""
    clocks = [capture.clock for capture in captures if capture.clock]
    if len(clocks) < len(captures):
        return None
    hitches = {hitch for clock in clocks for hitch in clock.hitches}
    if hitches and not all(clock.hitches for clock in clocks):  # Views take every sample to lie in one of them.
        context.note("the hitches' samples count, but the hitches are listed only if all the captures are of hitches")
        hitches = set()
    return Clock(
        start_s=min(clock.start_s for clock in clocks),
        end_s=max(clock.end_s for clock in clocks),
        is_continuous=all(clock.is_continuous for clock in clocks),
        hitches=tuple(sorted(hitches)),
    )


def _fully_named(function: Function) -> Function:
    """Profiles may have been saved with different `--names`, and must agree before their functions can be joined."""
    has_symbol = function.module and function._has_a_name
    return function._replace(style="full", given_name="") if has_symbol else function
