"""Recognises, in a profile that came as text, the functions and threads of the profiles that it is compared with."""

import re
from collections.abc import Sequence, Set
from dataclasses import replace
from itertools import permutations

from aps5conv.analysis.rewrite import rewrite_functions, rewrite_stacks, without_unused
from aps5conv.analysis.text_styles import in_the_style_of
from aps5conv.base.text import listed
from aps5conv.model.builder import function_spelled
from aps5conv.model.capture import Grouping
from aps5conv.model.clock import Stack
from aps5conv.model.function import Function
from aps5conv.model.module import Module
from aps5conv.model.profile import Profile
from aps5conv.run.context import Context
from aps5conv.run.settings import Settings

_SPACE_BEFORE_A_FINAL_NUMBER = re.compile(r"[ _]+(?=[0-9.]+$)")


def spelled_alike(profiles: Sequence[Profile], context: Context) -> list[Profile]:
    """The profiles with the modules that text leaves open, and in the style of any text. Filters come after."""
    profiles = list(profiles)
    if not any(map(is_mere_text, profiles)):
        return profiles
    modules = _modules_in(profiles)
    profiles = [_with_modules(each, modules, context.settings) if is_mere_text(each) else each for each in profiles]
    for text, other in permutations(range(len(profiles)), 2):
        if is_mere_text(profiles[text]):
            profiles[other] = in_the_style_of(profiles[text], profiles[other], context)
    return profiles


def recognise_spellings(profiles: Sequence[Profile], by: Grouping) -> list[Profile]:
    """In a profile whose frames are mere text, put the other profiles' function for each text that spells one.

    Text cannot say that `a.dll` is a group, that `~Guard` is a destructor or that its root is a thread.
    """
    known = [profile for profile in profiles if not is_mere_text(profile)]
    return [profile if profile in known else _recognised(profile, known or profiles, by) for profile in profiles]


def note_unknown_builds(profiles: Sequence[Profile], context: Context) -> None:
    """Text may be of another build, so a diff cannot compare its `sub_` functions with those of a known one."""
    recorded = {module.name.lower() for profile in profiles for module in profile.modules if module.is_recorded}
    for text in filter(is_mere_text, profiles):
        unnamed = {each.module.name for each in text.functions if each.module and each.kind == "unnamed"}
        if names := sorted(name for name in unnamed if name.lower() in recorded):
            cause = f"{text.title} does not say which build ran"
            context.note(f"{listed(names)}: unnamed functions are one row, because {cause}; save captures as pprof")


def is_mere_text(profile: Profile) -> bool:
    return not any(module.is_recorded for module in profile.modules) and not any(
        report.accepted for report in profile.reports.values()
    )


def _modules_in(profiles: Sequence[Profile]) -> set[str]:
    """Their names. In text, what stands before a mangled symbol is one too."""
    names = set()
    for function in (function for profile in profiles for function in profile.functions):
        before, _, after = function.symbol.partition("!")
        if function.module:
            names.add(function.module.name)
        elif before and after.startswith("_Z"):
            names.add(before)
    return names


def _with_modules(text: Profile, names: Set[str], settings: Settings) -> Profile:
    """By itself, text shows only the modules that have a suffix such as `.dll`."""
    functions, modules, naming = [], dict.fromkeys(text.modules), dict(text._naming)
    for function in text.functions:
        before, _, after = function.symbol.partition("!")
        if function.kind == "named" and not function.module and before in names and after:
            function = function_spelled(after)._replace(module=Module(before))
            if settings.names and function._has_a_name:
                function = function._replace(style=settings.names, given_name="")
            modules[Module(before)] = None
            naming[before.lower()] = "given"
        functions.append(function)
    if functions == text.functions:
        return text
    return replace(rewrite_functions(text, functions), modules=list(modules), _naming=naming)


def _recognised(profile: Profile, others: Sequence[Profile], by: Grouping) -> Profile:
    others = [other for other in others if other is not profile]
    own = {function.spelling for function in profile.functions}
    exactly: dict[str, Function] = {}
    loosely: dict[str, Function] = {}
    for function in (function for other in others for function in other.functions):
        spelling = function.spelling
        if function.module:
            exactly[spelling] = function
        if spelling not in own and _loosely(spelling) != spelling:
            loosely[_loosely(spelling)] = function
    functions = []
    naming = dict(profile._naming)
    for function in profile.functions:
        if function._has_a_name and function.start is None:
            spelling = function.spelling
            is_open = function.module is None or function.kind == "guess"
            function = loosely.get(spelling) or (is_open and exactly.get(spelling)) or function
        if function.module and function.kind != "address":
            naming[function.module.name.lower()] = "given"
        functions.append(function)
    if functions != profile.functions:
        profile = replace(rewrite_functions(profile, functions), _naming=naming)
    return _without_thread_roots(profile, others, by)


def _loosely(spelling: str) -> str:
    """The spelling without what text uses to part frames from each other, from a count and from a comment."""
    spelling = _SPACE_BEFORE_A_FINAL_NUMBER.sub("_", spelling.replace(";", ":").strip())
    return f"_{spelling}" if spelling.startswith("#") else spelling


def _without_thread_roots(profile: Profile, others: Sequence[Profile], by: Grouping) -> Profile:
    """Drop the outermost frames that only name a thread of another profile, or its process."""
    names = set()
    for other in others:
        for thread in other.threads:
            names |= {_loosely(thread.source), _loosely(thread.process_label), _loosely(thread.name)}
            if (thread.source or thread.process_label) and thread.id is not None:
                names.add(f"thread-{thread.id}")
    if not any(names):
        return profile
    names -= {function.spelling for other in others for function in other.functions}
    if by == "module":  # A main thread may have its program's name.
        names -= {module.name for other in others for module in other.modules}
    threads = {index for index, function in enumerate(profile.functions) if function.spelling in names}

    def below_the_thread(stack: Stack) -> Stack:
        while len(stack) > 1 and profile.frames[stack[0]][0].function in threads:
            stack = stack[1:]
        return stack

    return without_unused(rewrite_stacks(profile, below_the_thread)) if threads else profile
