"""Self samples go to inlined functions only where those are known, so a diff needs them on both sides or on neither."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import permutations

from aps5conv.analysis.rewrite import NewFrames, rewrite_frames, rewrite_functions
from aps5conv.analysis.text_profiles import is_mere_text
from aps5conv.analysis.unequal_names import self_shares
from aps5conv.base.text import listed
from aps5conv.model.function import Frame
from aps5conv.model.module import Module
from aps5conv.model.profile import Profile
from aps5conv.run.context import Context

_COUNT_FOR_THEIR_HOSTS = "only one side has inlined frames, so they count for the functions that hold them"
_LEAST_SHARE = 0.01
_MOST_OF = 0.75  # A new callee lowers its caller's share too, but by less.


def with_equal_inlining(profiles: Sequence[Profile], context: Context) -> list[Profile]:
    if not _agree_on_inlining(profiles):
        context.note(_COUNT_FOR_THEIR_HOSTS)
        return [rewrite_functions(profile, profile.functions, levels=1) for profile in profiles]
    if modules := _with_lines_on_one_side(profiles):
        context.note(f"{listed(sorted(modules.values()))}: {_COUNT_FOR_THEIR_HOSTS}")
        return [_without_inlining(profile, modules) for profile in profiles]
    return list(profiles)


def note_inlining_in_text(profiles: Sequence[Profile], context: Context) -> None:
    """Text does not say which frames are inlined. A real change can look the same, so this must never change a row."""
    if any(profile.has_lines for profile in profiles):
        return
    for text, other in permutations(profiles, 2):
        if is_mere_text(text) and _has_callees_in_place_of_self(text, other):
            context.note(
                f"{text.title} may have inlined frames, whose samples the other side counts for their callers; "
                "name both sides with --inline, or both without"
            )


def warn_of_mixed_inlining(merged: Profile, context: Context) -> None:
    """One address has the same inlined frames in every capture that was named with them."""
    levels: dict[tuple[Module, int, bool], set[int]] = defaultdict(set)
    for (module, rva, is_return), frames in zip(merged.locations, merged.frames, strict=True):
        if frames and module is not None and rva is not None:
            levels[merged.modules[module], rva, is_return].add(len(frames))
    if any(1 in found and len(found) > 1 for found in levels.values()):
        problem = "only some of the captures have inlined frames, so the same code counts for different functions"
        context.warn(f"{merged.title}: {problem}; name them all with --inline, or all without")


def _agree_on_inlining(profiles: Sequence[Profile]) -> bool:
    """Text has inlined functions as frames like any other."""
    with_lines = [profile for profile in profiles if profile.has_lines]
    hosts: set[str] = set()
    inlined: set[str] = set()
    for profile in with_lines:
        for frames in set(profile.frames) - {()}:
            hosts.add(profile.functions[frames[0].function].spelling)
            inlined.update(profile.functions[frame.function].spelling for frame in frames[1:])
    if not inlined:
        return True
    only_inlined = inlined - hosts
    for profile in profiles:
        if with_lines and not profile.has_lines:
            spellings = (function.spelling for function in profile.functions)
            if not is_mere_text(profile) or only_inlined.isdisjoint(spellings):
                return False
    return True


def _has_callees_in_place_of_self(text: Profile, other: Profile) -> bool:
    """Whether callees that only the text has hold self samples that their caller has on the other side."""
    own, others = _shares_by_spelling(text), _shares_by_spelling(other)
    if sum(share for spelling, share in own.items() if spelling not in others) < _LEAST_SHARE:
        return False
    spellings, total = [function.spelling for function in text.functions], text.total
    in_callees: dict[str, float] = defaultdict(float)
    for thread in text.threads:
        for stack, count in thread.stacks.items():
            leaf_first = (spellings[text.frames[location][0].function] for location in reversed(stack))
            leaf = next(leaf_first)
            if leaf not in others:
                host = next((spelling for spelling in leaf_first if spelling in others), "")
                if _are_in_one_module(host, leaf):
                    in_callees[host] += count / total
    return any(
        share >= _LEAST_SHARE and others[host] - own[host] > _MOST_OF * share for host, share in in_callees.items()
    )


def _shares_by_spelling(profile: Profile) -> dict[str, float]:
    """Of the self samples, for every function."""
    shares = {function.spelling: 0.0 for function in profile.functions}
    for function, share in self_shares(profile):
        shares[function.spelling] += share
    return shares


def _are_in_one_module(spelling: str, other: str) -> bool:
    module, mark, _ = spelling.partition("!")
    return bool(mark) and other.startswith(f"{module}!")


def _with_lines_on_one_side(profiles: Sequence[Profile]) -> dict[str, str]:
    """By lower-case name, the modules that have inlined frames on one side, and no debug information on another."""
    if not all(profile.has_lines for profile in profiles):
        return {}
    with_inlining: dict[str, str] = {}
    without_lines: set[str] = set()
    for profile in profiles:
        sampled, with_lines = set(), set()
        for frames in set(profile.frames) - {()}:
            if module := profile.functions[frames[0].function].module:
                name = module.name.lower()
                sampled.add(name)
                if len(frames) > 1:
                    with_inlining[name] = module.name
                if len(frames) > 1 or frames[0].file:
                    with_lines.add(name)
        without_lines |= sampled - with_lines
    one_sided = with_inlining.keys() & without_lines
    return {name: with_inlining[name] for name in one_sided if not _has_the_same_files(profiles, name)}


def _has_the_same_files(profiles: Sequence[Profile], name: str) -> bool:
    """A side without lines was then only sampled in code that has none."""
    reports = [report for each in profiles for module, report in each.reports.items() if module.name.lower() == name]
    files = {(report.path, report.pdb_path, report.companion_path) for report in reports}
    return len(reports) == len(profiles) and len(files) == 1 and reports[0].path is not None


def _without_inlining(profile: Profile, modules: Collection[str]) -> Profile:
    def kept(frames: tuple[Frame, ...]) -> NewFrames:
        module = profile.functions[frames[0].function].module
        if module and module.name.lower() in modules:
            frames = frames[:1]
        return [(profile.functions[index], file, line) for index, file, line in frames]

    return rewrite_frames(profile, kept)
