"""Who waits: each waiting sample goes to its first caller that is not system code."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from aps5conv.model.function import Function
from aps5conv.model.profile import Profile
from aps5conv.model.stacks import project
from aps5conv.reports.owners import Owners


@dataclass(frozen=True, kw_only=True)
class Wait:
    caller: Function
    called: Function | None
    """The library function, or unnamed module, in which it waits. None if the whole stack is library code."""
    is_certain: bool
    """False for samples that end in unnamed code that makes system calls."""
    samples: int
    ms: float | None
    ms_per_frame: float | None


def waits(profile: Profile) -> list[Wait]:
    """Most samples first."""
    owners, table = Owners(profile.functions), profile.function_table
    counts: Counter[tuple[Function, Function | None, bool]] = Counter()
    per_frame: dict[tuple[Function, Function | None, bool], float] = defaultdict(float)
    for thread in profile.threads:
        cost = profile.frame_ms_a_sample(thread)
        for is_certain, stacks in ((True, thread.waiting), (False, thread.undecided)):
            for stack, count in project(stacks or {}, table).items():
                key = (*owners.of(stack), is_certain)
                counts[key] += count
                if cost:
                    per_frame[key] += count * cost
    interval = profile.sampling.interval_ms
    found = [
        Wait(
            caller=caller,
            called=called,
            is_certain=is_certain,
            samples=count,
            ms=count * interval if interval else None,
            ms_per_frame=per_frame.get((caller, called, is_certain)),
        )
        for (caller, called, is_certain), count in counts.items()
    ]
    return sorted(found, key=lambda wait: (-wait.samples, wait.caller.spelling, str(wait.called), wait.is_certain))
