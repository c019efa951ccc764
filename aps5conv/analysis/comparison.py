"""Compares two named profiles, function by function."""

from dataclasses import dataclass
from typing import NamedTuple

from aps5conv.analysis import noise
from aps5conv.analysis.rewrite import rewrite_frames
from aps5conv.context import Context
from aps5conv.errors import Error
from aps5conv.model.function import UNLISTED, Function
from aps5conv.model.module import NO_MODULE, Module, rebuilt
from aps5conv.model.names import MANGLED, without_clones
from aps5conv.model.profile import Measure, Profile
from aps5conv.text import listed, percent


class Change(NamedTuple):
    function: Function
    before: int
    after: int
    before_percent: float
    after_percent: float
    significant: bool
    """Whether it exceeds sampling noise."""

    @property
    def points(self) -> float:
        """The rise in percentage points."""
        return self.after_percent - self.before_percent


@dataclass(frozen=True, kw_only=True, eq=False)
class Comparison:
    """Two profiles whose functions were joined: one function is an equal `Function` in both."""

    before: Profile
    after: Profile
    _changes: dict[Measure, list[Change]]
    tests: int
    """How many comparisons the threshold for `significant` allows for."""
    method: str = noise.METHOD

    def changes(self, measure: Measure = "self", top: int = 0) -> list[Change]:
        """The `top` largest changes either way, or all, from the largest rise to the largest fall."""
        changes = self._changes[measure]
        if top:
            changes = sorted(changes, key=lambda change: -abs(change.points))[:top]
        return sorted(changes, key=lambda change: -change.points)

    def rises(self, points: float = 0) -> list[tuple[Measure, Change]]:
        """The significant rises of more than `points`, largest first."""
        found = [(measure, c) for measure, all_ in self._changes.items() for c in all_ if c.significant]
        return sorted((item for item in found if item[1].points > points), key=lambda item: -item[1].points)


def compare(before: Profile, after: Profile, context: Context) -> Comparison:
    for profile in (before, after):
        if not profile.total:
            raise Error(f"{profile.title} has no samples to compare", "sample for longer, or loosen the filters")
    if any(thread.is_partial for profile in (before, after) for thread in profile.threads):
        context.warn("a file lists only some addresses, so one that enters or leaves its list shows as a change")
    if context.settings.interval or context.settings.frame_ms:
        context.note("a diff compares shares, so it shows no time")
    before, after = _join(before, after, context)
    measures: list[Measure] = ["self"]
    if before.is_flat == after.is_flat and before.has_inclusive and after.has_inclusive:
        measures.append("inclusive")
    # A flat capture counts occurrences, to which the test for shares of samples does not apply.
    tested = ["self"] if before.is_flat else measures
    counts = {measure: _paired_counts(before, after, measure) for measure in measures}
    tests = sum(len(counts[measure]) for measure in measures if measure in tested)
    old_total, new_total = before.total, after.total
    changes: dict[Measure, list[Change]] = {"self": [], "inclusive": []}
    for measure, pairs in counts.items():
        for function, (old, new) in pairs.items():
            chance = noise.p_value(old, old_total, new, new_total) if measure in tested else 1.0
            significant = chance * tests < noise.FALSE_ALARM_RATE
            shares = percent(old, old_total), percent(new, new_total)
            changes[measure].append(Change(function, old, new, *shares, significant))
    return Comparison(before=before, after=after, _changes=changes, tests=tests)


def _paired_counts(before: Profile, after: Profile, measure: Measure) -> dict[Function, list[int]]:
    pairs: dict[Function, list[int]] = {}
    for side, profile in enumerate((before, after)):
        totals = profile.totals()
        for function, count in zip(
            profile.functions, totals.own if measure == "self" else totals.inclusive, strict=True
        ):
            if count and function != UNLISTED:
                pairs.setdefault(function, [0, 0])[side] = count
    return pairs


def _join(before: Profile, after: Profile, context: Context) -> tuple[Profile, Profile]:
    """Both profiles with functions that are told apart by module name and function name alone."""
    modules = {m.name.lower(): Module(m.name) for profile in (before, after) for m in profile.modules}
    moved = rebuilt(before.modules + after.modules) | {NO_MODULE}
    if context.settings.by == "function" and _grouping(before) != _grouping(after):
        raise Error("the sides were saved with different --by", "pass that --by here too, or compare other files")
    # Self samples go to inlined functions only where those are known.
    levels = None if before.has_lines == after.has_lines else 1
    if levels:
        context.note("only one side has inlined frames, so they count for the functions that hold them")
    one_sided = _named_unequally(before, after)
    if one_sided:
        names = listed(sorted(modules[name].name for name in one_sided))
        context.warn(
            f"{names}: the file, or its symbols or PDB, was found for one side only, so it is compared as a whole; "
            "pass --before-libs and --after-libs"
        )

    def joined(function: Function) -> Function:
        name = function.module.name.lower() if function.module else ""
        module = modules.get(name)
        has_name = function.kind in ("named", "guess")
        if module and function.kind == "group" and function.start is None:
            return Function(module.name, module, kind="group")
        if name in one_sided or (name in moved and not has_name):
            return Function("[all]" if name in one_sided else "[unnamed]", module)
        if has_name:
            # A saved profile may have been written with other --names.
            is_mangled = function.symbol.startswith(MANGLED) or "_nid_" in function.symbol
            given_name = "" if is_mangled else function.given_name
            plain = function._replace(kind="named", style=context.settings.names or "full", given_name=given_name)
            return Function(without_clones(plain.name), module, kind=function.kind)
        return Function(function.symbol, module, function.start, function.kind)

    def rewritten(profile: Profile) -> Profile:
        functions = list(map(joined, profile.functions))
        return rewrite_frames(profile, lambda i: [(functions[f.function], "", 0) for f in profile.frames[i][:levels]])

    return rewritten(before), rewritten(after)


def _grouping(profile: Profile) -> str:
    groups = (function for function in profile.functions if function.kind == "group" and function.module)
    return next(("module" if function.start is None else "address" for function in groups), "function")


def _named_unequally(before: Profile, after: Profile) -> set[str]:
    """The modules for which only one side had the file, or its symbols."""
    without_file = (_lacking_file(before) & _with_names(after)) | (_lacking_file(after) & _with_names(before))
    old, new = ({(m.name.lower(), r.has_symbols) for m, r in p.reports.items()} for p in (before, after))
    return without_file | {name for name, has in old if has is not None and (name, not has) in new}


def _lacking_file(profile: Profile) -> set[str]:
    with_addresses = {f.module.name.lower() for f in profile.functions if f.module and f.kind == "address"}
    accepted = {module.name.lower() for module, report in profile.reports.items() if report.accepted}
    return with_addresses - accepted - _with_names(profile)


def _with_names(profile: Profile) -> set[str]:
    return {f.module.name.lower() for f in profile.functions if f.module and f.kind not in ("address", "group")}
