"""A named capture, and the views of it that writers need."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from aps5conv.model.capture import Capture, Stack, Thread
from aps5conv.model.function import TRUNCATED, UNLISTED, Function
from aps5conv.model.module import Module
from aps5conv.model.stacks import add_up, project

Measure = Literal["self", "inclusive"]


class Totals(NamedTuple):
    """Samples by index: those in the item itself, and those with the item anywhere in their stack."""

    own: list[int]
    inclusive: list[int]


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


@dataclass(kw_only=True, eq=False)
class Profile(Capture):
    """A capture in which every used location has frames, and every function is used. Treat it as read-only.

    A flat thread has an `[unlisted]` stack for the samples that it has no row for.
    """

    frame_ms: float | None = None

    @property
    def captured(self) -> int:
        """The total before any filter."""
        return sum(thread.captured for thread in self.threads)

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
        return any(len(frames) > 1 or (frames and frames[0].line) for frames in self.frames)

    @cached_property
    def function_table(self) -> list[Stack]:
        """For each location its functions, outermost first: a table for `project`."""
        functions = {frames: tuple(frame.function for frame in frames) for frames in set(self.frames)}
        return list(map(functions.__getitem__, self.frames))

    def function_stacks(self, thread: Thread | None = None) -> dict[Stack, int]:
        """Samples by stack of indexes into `functions`, for one thread or all."""
        threads = [thread] if thread else self.threads
        return add_up(project(each.stacks, self.function_table) for each in threads)

    def totals(self, thread: Thread | None = None) -> Totals:
        """Samples by index into `functions`, for one thread or all.

        A function counts once in a stack. Flat threads count each occurrence, so theirs is an upper bound.
        """
        if thread is None or len(self.threads) == 1:
            return self._totals
        return tally([thread], self.function_table, len(self.functions))

    def maybe_waiting(self, thread: Thread | None = None) -> int:
        """Samples that do not count as waiting, but lie in system code that could not be named."""
        unnamed = {i for i, f in enumerate(self.functions) if f.kind == "address" and f.module and f.module.is_system}
        if not unnamed:
            return 0
        return sum(
            count - (each.waiting or {}).get(stack, 0)
            for each in ([thread] if thread else self.threads)
            for stack, count in each.stacks.items()
            if self.frames[stack[-1]][0].function in unnamed
        )

    def hottest(self, measure: Measure = "self", top: int = 0) -> list[Row]:
        """The functions with the most samples, `top` of them or all. Ties go by spelling."""
        if measure == "inclusive" and not self.has_inclusive:
            return []
        column = ("self", "inclusive").index(measure)
        counts = self.totals()[column]
        ranked = [index for index, count in enumerate(counts) if count and self.functions[index] != UNLISTED]
        if 0 < top < len(ranked):  # Only the rows that may be shown are demangled.
            least = sorted((counts[index] for index in ranked), reverse=True)[top - 1]
            ranked = [index for index in ranked if counts[index] >= least]
        ranked.sort(key=lambda index: (-counts[index], self.functions[index].spelling))
        interval = self.sampling.interval_ms
        per_frame = self._ms_per_frame(column)
        return [
            Row(self.functions[i], counts[i], interval and counts[i] * interval, per_frame[i] if per_frame else None)
            for i in ranked[: top or None]
        ]

    def module_rows(self) -> list[ModuleRow]:
        """The modules in use, most self samples first."""
        own: Counter[Module] = Counter()
        named: Counter[Module] = Counter()
        for function, count in zip(self.functions, self.totals().own, strict=True):
            if function.module:
                own[function.module] += count
                named[function.module] += count if function.kind == "named" else 0
        ranked = sorted(own, key=lambda module: (-own[module], module.name, str(module.records)))
        return [ModuleRow(module, own[module], named[module]) for module in ranked]

    def viewer_names(self) -> list[str]:
        """For each function its name, with the module only where two modules share the name."""
        names = [function.name for function in self.functions]
        homes = Counter(name for name, _ in {(n, f.module) for n, f in zip(names, self.functions, strict=True)})
        return [f.spelling if homes[name] > 1 else name for name, f in zip(names, self.functions, strict=True)]

    @cached_property
    def _totals(self) -> Totals:
        return tally(self.threads, self.function_table, len(self.functions))

    def _samples_under(self, root: Function) -> int:
        return self.totals().inclusive[self.functions.index(root)] if root in self.functions else 0

    def _ms_per_frame(self, column: int) -> list[float]:
        """Each thread spends the whole of every frame somewhere, so a share of its ticks is a share of the frame."""
        if not self.frame_ms:
            return []
        times = [0.0] * len(self.functions)
        for ticks in sorted({thread.ticks for thread in self.threads} - {0}):
            threads = [thread for thread in self.threads if thread.ticks == ticks]
            for index, count in enumerate(tally(threads, self.function_table, len(times))[column]):
                times[index] += self.frame_ms * count / ticks
        return times


def tally(threads: Sequence[Thread], table: Sequence[Stack], size: int) -> Totals:
    """Totals for the `size` items that `table` maps locations to."""
    own, inclusive = [0] * size, [0] * size
    for thread in threads:
        for stack, count in project(thread.stacks, table).items():
            own[stack[-1]] += count
            for item in set(stack):
                inclusive[item] += count
        for location, count in (thread.returns or {}).items():
            for item in set(table[location]):
                inclusive[item] += count
    return Totals(own, inclusive)
