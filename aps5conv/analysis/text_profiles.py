"""Recognises, in a profile that came as text, the functions and threads of the profiles that it is compared with."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from aps5conv.analysis.rewrite import rewrite_functions, rewrite_stacks, without_unused
from aps5conv.model.capture import Grouping
from aps5conv.model.clock import Stack
from aps5conv.model.function import Function
from aps5conv.model.names import MANGLED, NameStyle
from aps5conv.model.profile import Profile

_SPACE_BEFORE_A_FINAL_NUMBER = re.compile(r"[ _]+(?=[0-9.]+$)")


def recognise_spellings(profiles: Sequence[Profile], by: Grouping) -> list[Profile]:
    """In a profile whose frames are mere text, put the other profiles' function for each text that spells one.

    Text cannot say that `host!main` has a module, that `a.dll` is a group or that its root is a thread.
    """
    known = [profile for profile in profiles if not is_mere_text(profile)]
    texts = [profile for profile in profiles if is_mere_text(profile)]
    if not texts:
        return list(profiles)
    profiles = [_in_the_style_of(texts, profile) if profile in known else profile for profile in profiles]
    known = [profile for profile in profiles if profile not in texts]
    return [_recognised(profile, known or profiles, by) if profile in texts else profile for profile in profiles]


def _in_the_style_of(texts: Sequence[Profile], profile: Profile) -> Profile:
    """Text cannot be given other `--names`, so the profile takes on those that the text was written with."""
    spellings = {function.spelling for text in texts for function in text.functions}

    def fixed(function: Function, style: NameStyle) -> Function:
        if not function._has_a_name or not function.symbol.startswith(MANGLED):
            return function
        name = function._replace(kind="named", style=style, given_name="").name
        return function._replace(symbol=name, style="raw", given_name="")

    def matches(functions: Sequence[Function]) -> int:
        return sum(function.spelling in spellings for function in functions)

    choices = [
        profile.functions,
        *([fixed(each, style) for each in profile.functions] for style in get_args(NameStyle)),
    ]
    best = max(choices, key=matches)
    return profile if best is profile.functions else rewrite_functions(profile, best)


def is_mere_text(profile: Profile) -> bool:
    return not any(module.is_recorded for module in profile.modules) and not any(
        report.accepted for report in profile.reports.values()
    )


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
            function = loosely.get(spelling) or (not function.module and exactly.get(spelling)) or function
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
