"""Puts the module reports into words: the warnings and notes of a run."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from aps5conv.base.text import listed, percent
from aps5conv.model.module import AMBIGUOUS, NO_MODULE, Module, ModuleReport, Rejection, Status, most_telling, rebuilt
from aps5conv.model.profile import Profile
from aps5conv.naming.next_steps import NAMED_ONCE, VDSO, for_a_file, for_a_saved_module
from aps5conv.run.context import Level
from aps5conv.run.settings import Settings

_UNNAMED: tuple[Status, ...] = ("not found", "rejected", "ambiguous", "no record", "shared name")
_FEWEST_CALLS_TO_TRUST = 5

Message = tuple[Level, str]


def messages(profile: Profile, settings: Settings) -> Iterator[Message]:
    """What kept modules from being named, and what leaves their names in doubt."""
    saved: dict[Module, ModuleReport] = {}
    searched: dict[Module, ModuleReport] = {}
    for module in sorted(profile.reports, key=str):
        report = profile.reports[module]
        if module.name in VDSO and not report.accepted:
            yield "note", f"{module.name} is the kernel's and no file, so its addresses stay unnamed"
        else:
            (saved if report.is_saved else searched)[module] = report
    yield from _about_saved_modules(profile, saved, settings)
    yield from _about_spelled_addresses(profile, settings)
    yield from _about_several_builds(profile)
    yield from _about_each_module(searched, settings)
    yield from _about_sampled_addresses(saved | searched)
    yield from _about_patches(searched)
    yield from _about_rebuilt_originals(searched)
    if settings.inline and not profile.has_lines and _nothing_explains_the_lack_of_lines(searched):
        yield "note", "no source lines were found; they need a full PDB, a debug file or a build with -g"
    yield from _about_missing_files(profile, searched, settings)
    yield from _about_weak_matches(saved, searched)
    accepted = {module: report for module, report in (saved | searched).items() if report.accepted}
    doubted = [module for module, report in accepted.items() if report._calls.raises_a_doubt]
    if modules := list(filter(_is_known_by_its_timestamp, doubted)):
        doubt = "the timestamp fits, but return addresses follow no call; if builds share it, this may be another"
        yield "note", f"{_names(modules)}: {doubt}"
    if modules := _with_status(saved | searched, "unverified"):
        yield "note", f"{_names(modules)}: unverified, so the names are right only if these files are the ones that ran"


def _nothing_explains_the_lack_of_lines(reports: Mapping[Module, ModuleReport]) -> bool:
    some_module_was_read = any(report.accepted and not report.failures for report in reports.values())
    return some_module_was_read and not any(report._has_message_on_lines for report in reports.values())


def _with_status(reports: Mapping[Module, ModuleReport], status: Status) -> list[Module]:
    return [module for module, report in reports.items() if report.status == status]


def _about_saved_modules(
    profile: Profile, reports: Mapping[Module, ModuleReport], settings: Settings
) -> Iterator[Message]:
    for status in _UNNAMED:
        if modules := _with_status(reports, status):
            names, share = _by_share(modules, profile)
            fix = for_a_saved_module(status, profile.grouping)
            yield "warning", f"{names}: saved without names ({status}), {share}; {fix}"
    if modules := [module for module, report in reports.items() if report.failures]:
        yield "warning", f"{_names(modules)}: names may be missing, because a source failed; {NAMED_ONCE}"
    for module, report in reports.items():
        if doubt := _doubt_about_the_build(module, report):
            yield "warning", f"{module.name}: {doubt}"
    if settings.nids and (guests := [m for m, report in reports.items() if report.is_guest and report.accepted]):
        yield "note", f"{_names(guests)}: --nids is not used; {NAMED_ONCE}"
    if reports and settings.inline and not _any_has_lines(reports, profile):
        yield "note", f"{profile.title} was saved without --inline; {NAMED_ONCE}"


def _any_has_lines(saved: Mapping[Module, ModuleReport], profile: Profile) -> bool:
    """Modules that were named only now have theirs, however the profile was saved."""
    with_lines = {frame.function for frames in profile.frames for frame in frames if frame.line or len(frames) > 1}
    return any(profile.functions[index].module in saved for index in with_lines)


def _about_spelled_addresses(profile: Profile, settings: Settings) -> Iterator[Message]:
    """Their modules have no report, since no file is looked for."""
    if not (profile.origin.is_saved and (settings.libs or settings.symbol_servers)):
        return
    used = {function.module for function in profile.functions if function.module and function.module.name != NO_MODULE}
    named = {function.module for function in profile.functions if function.kind != "address"}
    if modules := sorted(used.difference(named, profile.reports), key=str):
        problem = "not named, because a viewer's file keeps an address only as text"
        yield "note", f"{_names(modules)}: {problem}; convert the capture itself, or a pprof file"


def _about_several_builds(profile: Profile) -> Iterator[Message]:
    used = {function.module for function in profile.functions}
    known = [module for module in profile.modules if module in used and _tells_its_build(module)]
    several = rebuilt(known)
    if modules := [module for module in known if module.name.lower() in several]:
        ran = "the captures ran different builds" if len(profile.paths) > 1 else "different builds ran"
        yield "note", f"{_names(modules)}: {ran}, whose functions are counted apart"
    unknown = {module.name.lower() for module in used if module and not _tells_its_build(module)}
    modules = [module for module in known if module.name.lower() in unknown]
    if modules and len(profile.paths) > 1:
        problem = "only some of the captures say which build ran, so functions may be listed twice"
        yield "note", f"{_names(modules)}: {problem}; in place of folded text, merge the capture or a pprof file"


def _tells_its_build(module: Module) -> bool:
    return module.is_recorded or module.checksum is not None


def _about_weak_matches(
    saved: Mapping[Module, ModuleReport], searched: Mapping[Module, ModuleReport]
) -> Iterator[Message]:
    """A file that is still where a recording says it was needs no word."""
    searched = {module: report for module, report in searched.items() if str(report.path) != module.path}
    saved = {module: report for module, report in saved.items() if not module.build_id}
    if modules := _with_status({**saved, **searched}, "weak"):
        yield "note", f"{_names(modules)}: a weak match, because the timestamp is 0"
    if modules := [module for module in _with_status(searched, "weak") if _lacks_evidence(searched[module])]:
        yield "note", f"{_names(modules)}: known by size alone, with too few return addresses to tell builds apart"


def _lacks_evidence(report: ModuleReport) -> bool:
    return report.calls_checked - report.calls_missed < _FEWEST_CALLS_TO_TRUST and not report.sampled_checked


def _about_each_module(reports: Mapping[Module, ModuleReport], settings: Settings) -> Iterator[Message]:
    by_failed_sources: dict[tuple[str, ...], list[Module]] = defaultdict(list)
    for module, report in reports.items():
        if problem := _problem(module, report, settings):
            yield "warning", f"{module.name}: {problem}"
        if report.path and report.path.name.lower() != module.name.lower() and not module.build_id:
            yield "note", f"{module.name}: using {report.path}, which has its size and timestamp"
        if rivals := [str(rival.path) for rival in report._rivals]:
            doubt = f"using {report.path}, but another build fits as well: {listed(rivals)}"
            yield "note", f"{module.name}: {doubt}; if that one ran, the names may be wrong, so let --libs hold only it"
        if report.failures:
            by_failed_sources[tuple(report.failures)].append(module)
    for modules in by_failed_sources.values():
        first = reports[modules[0]]
        reasons = "; ".join(f"the source {name} failed: {why}" for name, why in first.failures.items())
        if first.pdb_path:
            reasons += f" (the PDB is {first.pdb_path})"
        yield "warning", f"{_names(modules)}: names may be missing, because {reasons}"


def _about_patches(reports: Mapping[Module, ModuleReport]) -> Iterator[Message]:
    """A game may have dozens of patched guests, so one note has them all, the most changed first."""
    patched = [module for module, report in reports.items() if report.patched_bytes]
    if not patched:
        return
    first, *others = sorted(patched, key=lambda module: -reports[module].patched_bytes)
    report = reports[first]
    note = f"{first.name}: {report.patched_bytes:,} bytes of its code differ from {report.companion_path}"
    note += "; the names are right if the relinker patched that very file"
    if others:
        note += f". The same goes for {_names(others)}: see aps5conv doctor"
    yield "note", note


def _about_rebuilt_originals(reports: Mapping[Module, ModuleReport]) -> Iterator[Message]:
    if modules := [module for module, report in reports.items() if report._original_has_another_id]:
        files = listed([str(reports[module].companion_path) for module in modules])
        doubt = f"named from a build with equal code but another build id ({files})"
        yield "note", f"{_names(modules)}: {doubt}; names and lines are wrong where its source has changed since"


def _about_missing_files(
    profile: Profile, reports: Mapping[Module, ModuleReport], settings: Settings
) -> Iterator[Message]:
    if modules := _with_status(reports, "no record"):
        cause = f"{profile.title} has no module lines for them that say which build ran"
        if any(module.path for module in modules):
            cause = f"{profile.title} does not say which build ran, and the files are not where they were, unchanged"
        fix = "pass --unverified to trust the files as they are"
        if profile.origin.ending in ("short", "unmarked"):
            cause += " (an older sampler, or a copy that was cut off)"
            fix = f"{profile.where_stacks_are}, or {fix}"
        yield "warning", f"{_names(modules)}: addresses are not named, because {cause}; {fix}"
    if modules := _with_status(reports, "not found"):
        names, share = _by_share(modules, profile)
        yield "warning", f"not found: {names}, {share}; {for_a_file('not found', modules, settings)}"


def _by_share(modules: Sequence[Module], profile: Profile) -> tuple[str, str]:
    """The modules' names, the hottest first, and words for how much they matter."""
    own = _own_samples(profile)
    share = percent(sum(own[module] for module in modules), profile.total)
    return _names(sorted(modules, key=lambda module: -own[module])), f"with {share:.1f}% of the samples"


def _problem(module: Module, report: ModuleReport, settings: Settings) -> str | None:
    fix = for_a_file(report.status, [module], settings)
    if report.status == "shared name":
        records = "; ".join(map(str, module.records))
        return f"not named, because two loaded modules share this name ({records}); {fix}"
    if report.status == "ambiguous":
        paths = listed([str(rejection.path) for rejection in report.rejected if rejection.reason == AMBIGUOUS])
        return f"not named: it is ambiguous which of these different files ran: {paths}; {fix}"
    if report.status == "rejected":
        evidence = f"build id {module.build_id}" if module.build_id else module.identity
        recorded = f"the capture has {evidence}, but " if evidence else ""
        return f"not named: {recorded}{_why_refused(report.rejected)}; {fix}"
    if doubt := _doubt_about_the_build(module, report):
        return doubt
    if telling := _worth_a_word(report._refused_debug_files):
        return _unused_debug_file(telling)
    if report.pdb_path or report.companion_path:
        return None
    if report.rejected_pdbs:
        return f"its PDB is not used: {_why_refused(report.rejected_pdbs)}; put this build's PDB beside it"
    if telling := _worth_a_word(report.rejected_companions):
        if report.is_guest:
            return f"no original is used: {_why_refused(telling)}; let --libs hold only the one that was relinked"
        return _unused_debug_file(telling)
    return None


def _worth_a_word(rejections: Iterable[Rejection]) -> list[Rejection]:
    """Another program in --libs may well be as large as a guest's original."""
    return [each for each in rejections if each.cause != "other" or each.reason == AMBIGUOUS]


def _unused_debug_file(rejections: Sequence[Rejection]) -> str:
    return f"its debug file is not used: {_why_refused(rejections)}; put this build's beside it"


def _is_known_by_its_timestamp(module: Module) -> bool:
    return module.is_identified and not module.build_id


def _doubt_about_the_build(module: Module, report: ModuleReport) -> str | None:
    """The gate lets a file pass in which only a part of the code has moved. A packed module gets only a note."""
    if not report._calls.raises_a_doubt or _is_known_by_its_timestamp(module):
        return None
    checked, missed = report._calls
    return _may_be_another_build(f"{missed} of its {checked} return addresses follow no call", report)


def _about_sampled_addresses(reports: Mapping[Module, ModuleReport]) -> Iterator[Message]:
    """A text capture may be a list of any addresses that someone wants named, so there a doubt is only a note."""
    for module, report in reports.items():
        if report.accepted and report._sampled.raises_a_doubt and not report._calls.raises_a_doubt:
            checked, missed = report._sampled
            doubt = _may_be_another_build(f"{missed} of {checked} sampled addresses start no instruction", report)
            yield "warning" if module.path else "note", f"{module.name}: {doubt}"


def _may_be_another_build(strays: str, report: ModuleReport) -> str:
    file = report.path or "the file that named it"
    return f"its names may be another build's: {strays} in {file}; check that it is the one that ran"


def _why_refused(rejections: Sequence[Rejection]) -> str:
    first = most_telling(rejections)
    more = f" ({len(rejections) - 1} more refused: see aps5conv doctor)" if len(rejections) > 1 else ""
    return f"{first.path} is {first.reason}{more}"


def _own_samples(profile: Profile) -> Counter[Module | None]:
    own: Counter[Module | None] = Counter()
    for function, count in profile._own_by_host():
        own[function.module] += count
    return own


def _names(modules: Iterable[Module]) -> str:
    return listed(list(dict.fromkeys(module.name for module in modules)))
