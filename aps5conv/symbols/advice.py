"""Puts the module reports into words: the warnings of a run, and the next thing to try."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from aps5conv.context import Level
from aps5conv.model.module import Module, ModuleReport, Rejection, Status, rebuilt
from aps5conv.model.profile import Profile
from aps5conv.settings import Settings
from aps5conv.text import listed, percent

_ELSEWHERE = "pass --libs DIR, or for system DLLs --system-root DIR or --symbol-server URL"
_NAMED_ONCE = "a saved profile is not named again, so convert the sampler's own file"
_NEXT: dict[Status, str] = {
    "not found": _ELSEWHERE,
    "rejected": "pass --libs with a folder that holds the build that ran",
    "ambiguous": "pass --libs with a folder that holds only the one that ran",
    "no record": "use the collapsed file, or pass --unverified to trust the files as they are",
    "shared name": "rename one of them and sample again",
}


def messages(profile: Profile, settings: Settings) -> Iterator[tuple[Level, str]]:
    """What kept modules from being named, and what leaves their names in doubt."""
    reports = {module: profile.reports[module] for module in sorted(profile.reports, key=str)}
    saved = {module: report for module, report in reports.items() if report.is_saved}
    reports = {module: report for module, report in reports.items() if module not in saved}
    says_where = settings.libs or settings.system_root or settings.symbol_servers or settings.unverified
    if modules := [module for module, report in saved.items() if says_where and not report.accepted]:
        yield "note", f"{_names(modules)}: saved without names; {_NAMED_ONCE}"
    if saved and settings.inline and not profile.has_lines:
        yield "note", f"{profile.title} was saved without --inline; {_NAMED_ONCE}"
    several = rebuilt(module for module in profile.modules if module.records or module.checksum is not None)
    if modules := [module for module in profile.modules if module.name.lower() in several]:
        yield "note", f"{_names(modules)}: the captures ran different builds, whose functions are counted apart"

    by_status: dict[Status, list[Module]] = defaultdict(list)
    failed: dict[tuple[str, ...], list[Module]] = {}
    for module, report in reports.items():
        by_status[report.status].append(module)
        if problem := _problem(module, report):
            yield "warning", f"{module.name}: {problem}"
        if report.path and report.path.name.lower() != module.name.lower():
            yield "note", f"{module.name}: using {report.path}, which has its size and timestamp"
        if report.failures:
            failed.setdefault(tuple(report.failures), []).append(module)
    for modules in failed.values():
        reasons = "; ".join(f"the source {name} failed: {why}" for name, why in reports[modules[0]].failures.items())
        yield "warning", f"{_names(modules)}: names may be missing, because {reasons}"
    is_any_named = any(report.accepted for report in reports.values())
    if settings.inline and is_any_named and not profile.has_lines:
        yield "note", "--inline found no source lines; they need a PDB, or a build with -g"

    if modules := by_status["no record"]:
        cause = f"{profile.title} has no module lines for them that say which build ran"
        if profile.is_flat:
            cause += f" (an older sampler, or a copy that was cut off); {_NEXT['no record']}"
        else:
            cause += "; pass --unverified to trust the files as they are"
        yield "warning", f"{_names(modules)}: addresses are not named, because {cause}"
    if modules := by_status["not found"]:
        own = _own_samples(profile)
        modules.sort(key=lambda module: -own.get(module, 0))
        share = percent(sum(own.get(module, 0) for module in modules), profile.total)
        yield "warning", f"not found: {_names(modules)}, with {share:.1f}% of the samples; {_ELSEWHERE}"
    if modules := by_status["weak"]:
        yield "note", f"{_names(modules)}: a weak match, by size alone, because the timestamp is 0"
    if modules := by_status["unverified"]:
        yield "note", f"{_names(modules)}: unverified, so the names are right only if these files are the ones that ran"


def next_step(report: ModuleReport, *, is_fully_named: bool) -> str | None:
    """What would give this module more names, or surer ones."""
    if report.is_saved:
        return None if is_fully_named else _NAMED_ONCE
    if not report.accepted:
        return _NEXT[report.status]
    if report.failures:
        return "replace the damaged file with a whole copy, or mend the plugin that failed"
    if report.status == "unverified":
        return "use a capture with module lines, so that the file can be checked"
    if is_fully_named:
        return None
    if report.pdb_name and not report.pdb_path:
        return f"put this build's {report.pdb_name} beside it or in --libs, or pass --symbol-server URL"
    if report.has_symbols:
        return "the rest has no symbol in this file; --by address shows where the samples are"
    return "it has no symbol table: sample a build that is not stripped, if there is one"


def _problem(module: Module, report: ModuleReport) -> str | None:
    if report.status == "shared name":
        records = "; ".join(map(str, module.records))
        return f"not named, because two loaded modules share this name ({records}); {_NEXT[report.status]}"
    if report.status == "ambiguous":
        paths = listed([str(rejection.path) for rejection in report.rejected if rejection.cause == "other"])
        return f"not named: it is ambiguous which of these different files ran: {paths}; {_NEXT[report.status]}"
    if report.status == "rejected":
        recorded = f"the capture has {module.identity}, but " if module.identity else ""
        return f"not named: {recorded}{_most_telling(report.rejected)}; {_NEXT[report.status]}"
    if report.rejected_pdbs and not report.pdb_path:
        return f"its PDB is not used: {_most_telling(report.rejected_pdbs)}; put this build's PDB beside it"
    return None


def _most_telling(rejections: Sequence[Rejection]) -> str:
    first = min(rejections, key=lambda rejection: ("damaged", "mismatch", "other").index(rejection.cause))
    more = f" ({len(rejections) - 1} more refused: see aps5conv doctor)" if len(rejections) > 1 else ""
    return f"{first.path} is {first.reason}{more}"


def _own_samples(profile: Profile) -> dict[Module, int]:
    """From the leaves alone, which is much quicker than the totals that most outputs never need."""
    by_index: dict[int | None, int] = defaultdict(int)
    for thread in profile.threads:
        for stack, count in thread.stacks.items():
            by_index[profile.locations[stack[-1]].module] += count
    own: Counter[Module] = Counter()
    for index, module in enumerate(profile.modules):  # After a merge, several indexes can be one module.
        own[module] += by_index[index]
    return own


def _names(modules: Iterable[Module]) -> str:
    return listed(list(dict.fromkeys(module.name for module in modules)))
