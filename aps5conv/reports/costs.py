"""What each function costs a frame in each run of a profile."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field, replace

from aps5conv.model import samples
from aps5conv.model.capture import Thread
from aps5conv.model.clock import Stack
from aps5conv.model.function import UNLISTED, Function
from aps5conv.model.profile import Measure, Profile, one_of_each_run
from aps5conv.model.stacks import project
from aps5conv.reports.spread import Estimate


@dataclass(eq=False)
class RunCosts:
    """Milliseconds a frame in one run. Stacks are of indexes into the profile's `functions`."""

    profile: Profile
    """This run's threads alone."""
    frame_ms: float
    ms_a_sample: float = 0.0
    busy: dict[Stack, float] = field(default_factory=lambda: defaultdict(float))
    idle: dict[Stack, float] = field(default_factory=lambda: defaultdict(float))
    """Waiting, or perhaps waiting."""
    undecided_ms: float = 0.0
    busy_by_thread: dict[str, float] = field(default_factory=lambda: defaultdict(float))

    @property
    def missing_ms(self) -> float:
        """The part of the frame whose samples the capture lacks: all of it, if it cannot tell how many."""
        origin, threads = self.profile.origin, self.profile.threads
        if not (origin.is_cut_off or origin.lacks_samples):
            return 0.0
        missing = max(1 - thread.captured / thread.ticks for thread in threads if thread.ticks)
        return self.frame_ms * (missing if origin.lacks_samples else 1)

    def estimate(self, ms: float) -> Estimate:
        """The variance of a count is at most the count."""
        return Estimate(ms, ms * self.ms_a_sample)

    def by_function(self, stacks: Mapping[Stack, float], measure: Measure) -> dict[Function, float]:
        totals: dict[int, float] = defaultdict(float)
        for stack, ms in stacks.items():
            for index in set(stack) if measure == "inclusive" else stack[-1:]:
                totals[index] += ms
        functions = self.profile.functions
        return {functions[index]: ms for index, ms in totals.items() if functions[index] != UNLISTED}


def split_runs(profile: Profile) -> list[Profile]:
    """A profile for each run, all on the same tables."""
    threads: dict[int, list[Thread]] = defaultdict(list)
    for thread in profile.threads:
        threads[thread.run].append(thread)
    return [profile] if len(threads) == 1 else [replace(profile, threads=each) for each in threads.values()]


def costs_of(profile: Profile, undecided_modules: Iterable[str] = ()) -> list[RunCosts]:
    """Samples that end in one of the modules, given in lower case, are undecided whatever their names say."""
    names = set(undecided_modules)
    doubted = {index for index, module in enumerate(profile.modules) if module.name.lower() in names}
    table = profile.function_table
    found = []
    for run in split_runs(profile):
        (longest,) = one_of_each_run(run.threads)
        costs = RunCosts(run, longest.frame_ms or profile.frame_ms or 0)
        for thread in run.threads:
            cost = run.frame_ms_a_sample(thread) or 0
            costs.ms_a_sample = max(costs.ms_a_sample, cost)
            name = _lasting_name(thread, profile)
            idle_stacks = project(_idle_stacks(thread, profile, doubted), table)
            idle_samples = 0
            for stack, count in project(thread.stacks, table).items():
                # Nothing is known of unlisted samples, so they may be waits too.
                worked = 0 if profile.functions[stack[-1]] == UNLISTED else count - idle_stacks.get(stack, 0)
                if worked:
                    costs.busy[stack] += worked * cost
                    costs.busy_by_thread[name] += worked * cost
                if count > worked:
                    costs.idle[stack] += (count - worked) * cost
                    idle_samples += count - worked
            costs.undecided_ms += (idle_samples - thread.waiting_total) * cost
        found.append(costs)
    return found


def _idle_stacks(thread: Thread, profile: Profile, doubted: Set[int]) -> dict[Stack, int]:
    """The samples that wait or may, and all that end in the modules with these indexes."""
    idle = samples.idle(thread)
    if doubted:
        idle |= {stack: n for stack, n in thread.stacks.items() if profile.locations[stack[-1]].module in doubted}
    return idle


def _lasting_name(thread: Thread, profile: Profile) -> str:
    """What another run's copy of a thread is called too. Ids differ, and so do the labels of repeats."""
    if thread.name or profile.runs > 1:
        return thread.name
    return thread.source.rpartition("/")[2]
