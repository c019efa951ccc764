"""Why each module has the names that it has, and how well the sampler did."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from aps5conv.base.text import percent
from aps5conv.model.capture import Grouping
from aps5conv.model.module import NO_MODULE, Module, ModuleReport, Status
from aps5conv.model.profile import Profile, tally
from aps5conv.model.unit import Unit
from aps5conv.naming.next_steps import next_step
from aps5conv.run.settings import Settings


@dataclass(frozen=True, kw_only=True)
class ModuleFinding:
    module: Module
    status: Status | Literal["no module", "given"]
    """`given` is a module whose frames came as names, and which was not looked for."""
    own: int
    inclusive: int
    """Without stacks a sample counts for each of its frames that lie in the module."""
    named_percent: float
    """Of its self samples, or of its addresses if it has no self samples."""
    report: ModuleReport
    """Empty if the module was not looked for."""
    next_step: str | None


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    """None is unknown."""

    samples: int
    truncated: int | None
    failed_walks: int | None
    suspended_us_mean: float | None
    suspended_us_max: float | None
    overhead_percent: float | None
    modules: list[ModuleFinding]
    """Most self samples first."""
    unit: Unit = field(default_factory=Unit)


def diagnose(profile: Profile) -> Diagnosis:
    sampling = profile.sampling
    failed_walks = overhead = None
    has_one_walk_a_tick = len(profile.threads) == 1 and profile.threads[0].id is None and not profile.is_flat
    if sampling.attempts and has_one_walk_a_tick:
        failed_walks = max(0, sampling.attempts - profile.captured)
    if sampling.suspended_us_mean is not None and sampling.interval_ms:
        overhead = percent(sampling.suspended_us_mean, sampling.interval_ms * 1000)
    return Diagnosis(
        samples=profile.total,
        truncated=None if profile.is_flat else profile.truncated,
        failed_walks=failed_walks,
        suspended_us_mean=sampling.suspended_us_mean,
        suspended_us_max=sampling.suspended_us_max,
        overhead_percent=overhead,
        modules=_modules(profile, Settings(**profile._made_with)),
        unit=profile.unit,
    )


def _modules(profile: Profile, settings: Settings) -> list[ModuleFinding]:
    rows = profile.module_rows()
    row_of = {row.module: index for index, row in enumerate(rows)}
    table: list[tuple[int, ...]] = []
    named_addresses: Counter[Module] = Counter()
    other_addresses: Counter[Module] = Counter()
    for frames in profile.frames:
        function = profile.functions[frames[0].function] if frames else None
        if function is None or function.module is None:
            table.append(())
            continue
        table.append((row_of[function.module],))
        (named_addresses if profile._has_a_true_name(function) else other_addresses)[function.module] += 1
    inclusive = tally(profile._pool, table, len(rows)).inclusive
    total = profile.total

    findings = []
    for (module, own, named), in_stacks in zip(rows, inclusive, strict=True):
        status, advice = _verdict(
            module, profile.reports.get(module), settings, profile.grouping, is_fully_named=not other_addresses[module]
        )
        addresses = named_addresses[module] + other_addresses[module]
        findings.append(
            ModuleFinding(
                module=module,
                status=status,
                own=own,
                inclusive=min(in_stacks, total),
                named_percent=percent(named, own) if own else percent(named_addresses[module], addresses),
                report=profile.reports.get(module) or ModuleReport(),
                next_step=advice,
            )
        )
    return findings


def _verdict(
    module: Module, report: ModuleReport | None, settings: Settings, grouping: Grouping, *, is_fully_named: bool
) -> tuple[Status | Literal["no module", "given"], str | None]:
    if report:
        return report.status, next_step(module, report, settings, grouping, is_fully_named=is_fully_named)
    if module.name == NO_MODULE:
        return "no module", "nothing can name code that lies in no module, such as generated code"
    return "given", None
