"""`--by module` and `--by address`: counts samples for something other than functions."""

from itertools import groupby

from aps5conv.analysis.rewrite import rewrite_frames, rewrite_stacks
from aps5conv.model.capture import Stack
from aps5conv.model.function import Function
from aps5conv.model.profile import Profile


def by_module(profile: Profile) -> Profile:
    """Each frame becomes its module, and calls within a module become one frame."""

    def module_of(location: int) -> list[tuple[Function, str, int]]:
        function = profile.functions[profile.frames[location][0].function]
        return [(Function(function.module.name, function.module, kind="group") if function.module else function, "", 0)]

    grouped = rewrite_frames(profile, module_of)

    def crossings(stack: Stack) -> Stack:
        return tuple([*run][-1] for _, run in groupby(stack, grouped.frames.__getitem__))

    return rewrite_stacks(grouped, crossings)


def by_address(profile: Profile) -> Profile:
    """Each frame becomes `module+0x1a2b4 (function)`."""

    def address_of(location: int) -> list[tuple[Function, str, int]]:
        index, file, line = profile.frames[location][-1]
        function, rva = profile.functions[index], profile.locations[location].rva
        if function.module and rva is not None and function.kind not in ("address", "group"):
            function = Function(f"{function.module.name}+{rva:#x} ({function.name})", function.module, rva, "group")
        return [(function, file, line)]

    return rewrite_frames(profile, address_of)
