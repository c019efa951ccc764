"""A named capture, and the views of it that writers need."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from aps5conv.base.errors import ProfileWarning
from aps5conv.base.ranking import largest
from aps5conv.model import samples
from aps5conv.model.capture import Capture, Thread
from aps5conv.model.clock import Stack
from aps5conv.model.frame_times import FrameTimes, pooled
from aps5conv.model.function import TRUNCATED, UNLISTED, Function
from aps5conv.model.module import Module, ModuleReport, Naming
from aps5conv.model.names import looks_like_a_nid
from aps5conv.model.stacks import add_up, by_callers, project

Measure = Literal["self", "inclusive"]


class Totals(NamedTuple):
    """Samples by index: those in the item itself, and those with the item anywhere in their stack."""

    own: list[int]
    inclusive: list[int]

    def of(self, measure: Measure) -> list[int]:
        if measure not in ("self", "own", "inclusive"):
            warnings.warn(f'the measure {measure!r} is not "self", so it is taken for "inclusive"', ProfileWarning, 2)
        return self.own if measure in ("self", "own") else self.inclusive


class Row(NamedTuple):
    function: Function
    samples: int
    ms: float | None
    """Wall time, if the interval is known."""
    ms_per_frame: float | None
    """If the frame time is known."""


class ModuleRow(NamedTuple):
    module: Module
    own: int
    named: int
    """The part of `own` that is in functions with a certain name."""


class Pool(NamedTuple):
    """The counts of some threads together. Workers run the same code, so that this is often far less to go through."""

    stacks: Mapping[Stack, int]
    returns: Mapping[int, int]


@dataclass(kw_only=True, eq=False)
class Profile(Capture):
    """A capture in which every used location has frames, and every function is used. Treat it as read-only.

    A flat thread has an `[unlisted]` stack for the samples that it has no row for.
    """

    frame_ms: float | None = None
    """The mean frame, if it is known."""
    _naming: Mapping[str, Naming] = field(default_factory=dict, repr=False)
    """By a module's lower-case name. It is noted before any filter can hide the evidence."""
    _made_with: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The settings with which it was read and named."""
    _unfiltered_files: frozenset[str] = field(default=frozenset(), repr=False)
    """The source files that it had before any filter, so that one is not taken for another of its name."""
    _reports_of_the_other_side: Mapping[Module, ModuleReport] = field(default_factory=dict, repr=False)
    """In a diff. A source file may be that of the other side's build."""

    @property
    def waiting(self) -> int:
        return sum(thread.waiting_total for thread in self.threads)

    @property
    def truncated(self) -> int:
        """Samples whose outermost callers are missing."""
        return self._samples_under(TRUNCATED)

    @property
    def unlisted(self) -> int:
        return self._samples_under(UNLISTED)

    @property
    def has_inclusive(self) -> bool:
        """False if samples were taken out of a flat thread, which cannot tell whose callees they were."""
        return not any(thread.is_flat and thread.returns is None for thread in self.threads)

    @property
    def has_lines(self) -> bool:
        """Whether any frame is inlined or has a source line."""
        return any(len(frames) > 1 or frames[0].line for frames in set(self.frames) if frames)

    @cached_property
    def runs(self) -> int:
        """How many runs of the game are merged in it."""
        return len({thread.run for thread in self.threads})

    @cached_property
    def frame_times(self) -> FrameTimes | None:
        """The frames while it was sampled, if a file gave them. Those of several runs are laid end to end."""
        known = [thread.frame_times for thread in one_of_each_run(self.threads) if thread.frame_times]
        return pooled(known) if len(known) == self.runs else None

    @cached_property
    def function_table(self) -> list[Stack]:
        """For each location its functions, outermost first: a table for `project`."""
        return list(self._function_table)

    def function_stacks(self, thread: Thread | None = None) -> dict[Stack, int]:
        """Samples by stack of indexes into `functions`, for one thread or all."""
        return project(thread.stacks if thread else self._pool.stacks, self._function_table)

    def totals(self, thread: Thread | None = None) -> Totals:
        """Samples by index into `functions`, for one thread or all.

        A function counts once in a stack. Flat threads count each occurrence, as deep as their sampler went.
        The lists are the caller's to change.
        """
        if thread is None or len(self.threads) == 1:
            return Totals(list(self._totals.own), list(self._totals.inclusive))
        return tally(_pool_of([thread]), self._function_table, len(self.functions))

    def _own_by_host(self) -> list[tuple[Function, int]]:
        """Self samples, with inlined code counting for the function that holds it. Much quicker than `totals`."""
        own: dict[int, int] = defaultdict(int)
        for thread in self.threads:
            for stack, count in thread.stacks.items():
                own[self.frames[stack[-1]][0].function] += count
        return [(self.functions[index], count) for index, count in own.items()]

    def maybe_waiting(self, thread: Thread | None = None) -> int:
        """Samples that do not count as waiting, but end in unnamed code that makes system calls."""
        threads = [thread] if thread else self.threads
        return sum(sum(samples.undecided(each).values()) for each in threads)

    def frame_ms_a_sample(self, thread: Thread) -> float | None:
        """What one sample of this thread adds to the mean frame, if the frame time is known.

        A thread spends the whole of every frame somewhere, so a share of its ticks is that share of the frame.
        """
        frame_ms = thread.frame_ms or self.frame_ms
        if not (frame_ms and thread.ticks and self.unit.is_time) or (self.clock and not self.clock.is_continuous):
            return None
        return frame_ms / thread.ticks / self.runs

    def hottest(self, measure: Measure = "self", top: int = 0) -> list[Row]:
        """The functions with the most samples, `top` of them or all. Ties go by spelling."""
        if measure == "inclusive" and not self.has_inclusive:
            return []
        counts = self._totals.of(measure)
        sampled = [index for index, count in enumerate(counts) if count and self.functions[index] != UNLISTED]
        interval, per_frame = self.sampling.interval_ms, self._ms_per_frame(measure)
        rows = []
        for index in largest(sampled, top, counts.__getitem__, lambda index: self.functions[index].spelling):
            ms = counts[index] * interval if interval else None
            rows.append(Row(self.functions[index], counts[index], ms, per_frame.get(index)))
        return rows

    def module_rows(self) -> list[ModuleRow]:
        """The modules in use, most self samples first."""
        own: Counter[Module] = Counter()
        named: Counter[Module] = Counter()
        for function, count in zip(self.functions, self._totals.own, strict=True):
            if function.module:
                own[function.module] += count
                if self._has_a_true_name(function):
                    named[function.module] += count
        ranked = sorted(own, key=lambda module: (-own[module], module.name, str(module.records)))
        return [ModuleRow(module, own[module], named[module]) for module in ranked]

    def viewer_names(self) -> list[str]:
        """For each function its name, with the module only where two modules share the name."""
        names = [function.name for function in self.functions]
        homes = {(name, function.module) for name, function in zip(names, self.functions, strict=True)}
        modules_with = Counter(name for name, _ in homes)
        return [
            function.spelling if modules_with[name] > 1 else name
            for name, function in zip(names, self.functions, strict=True)
        ]

    @cached_property
    def _function_table(self) -> list[Stack]:
        alone = [(function,) for function in range(len(self.functions))]  # Nearly all are, and they share these.
        return [
            alone[frames[0].function] if len(frames) == 1 else tuple([frame.function for frame in frames])
            for frames in self.frames
        ]

    @property
    def _placed_frames(self) -> FrameTimes | None:
        """Its frames, if it is known where they lie on its clock."""
        frames = self.frame_times
        return frames if frames and frames.zero != "unknown" else None

    @cached_property
    def _pool(self) -> Pool:
        return _pool_of(self.threads)

    @cached_property
    def _totals(self) -> Totals:
        return tally(self._pool, self._function_table, len(self.functions))

    def _has_a_true_name(self, function: Function) -> bool:
        """In a game's module or a host library that has only exports, a name of that form is a hash."""
        if function.kind != "named":
            return False
        report = self.reports.get(function.module) if function.module else None
        if report is None or report.has_symbols or not function.module:
            return True
        has_hashes = report.is_guest or function.module.name.lower().endswith("prx")
        return not (has_hashes and looks_like_a_nid(function.symbol))

    def _samples_under(self, root: Function) -> int:
        """Most outputs need no totals, and this is much quicker than they are."""
        if root not in self.functions:
            return 0
        function = self.functions.index(root)
        if "_totals" in vars(self) or self.is_flat:
            return self._totals.inclusive[function]
        places = {location for location, inside in enumerate(self._function_table) if function in inside}
        return sum(count for stack, count in self._pool.stacks.items() if not places.isdisjoint(stack))

    def _ms_per_frame(self, measure: Measure) -> dict[int, float]:
        """By index into `functions`. Empty if the frame time is not known."""
        threads_by_cost: dict[float, list[Thread]] = defaultdict(list)
        for thread in self.threads:
            if cost := self.frame_ms_a_sample(thread):
                threads_by_cost[cost].append(thread)
        times: dict[int, float] = defaultdict(float)
        for cost, threads in threads_by_cost.items():
            is_all = len(threads) == len(self.threads)
            totals = self._totals if is_all else tally(_pool_of(threads), self._function_table, len(self.functions))
            for index, count in enumerate(totals.of(measure)):
                times[index] += cost * count
        return times


def one_of_each_run(threads: Sequence[Thread]) -> list[Thread]:
    """The thread that has the most of its run's frames. A merged capture may have covered only some."""
    by_run: dict[int, list[Thread]] = defaultdict(list)
    for thread in threads:
        by_run[thread.run].append(thread)
    return [max(own, key=lambda each: each.frame_times.seconds if each.frame_times else 0) for own in by_run.values()]


def _pool_of(threads: Sequence[Thread]) -> Pool:
    stacks = threads[0].stacks if len(threads) == 1 else add_up(thread.stacks for thread in threads)
    return Pool(stacks, add_up(thread.returns or {} for thread in threads))


def tally(pool: Pool, table: Sequence[Stack], size: int) -> Totals:
    """Totals for the `size` items that `table` maps locations to."""
    own, inclusive = [0] * size, [0] * size
    for callers, leaves in by_callers(pool.stacks, table):
        above, in_all = set(callers), sum(leaves.values())
        for item in above:
            inclusive[item] += in_all
        for leaf, count in leaves.items():
            if leaf or callers:
                own[(leaf or callers)[-1]] += count
            for item in set(leaf) - above:
                inclusive[item] += count
    for location, count in pool.returns.items():
        for item in set(table[location]):
            inclusive[item] += count
    return Totals(own, inclusive)
