"""`--by module`, `--by address` and `--by line`: counts samples for something other than functions."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise

from aps5conv.analysis.rewrite import NewFrames, rewrite_frames, rewrite_functions, rewrite_locations, rewrite_stacks
from aps5conv.model.builder import function_spelled
from aps5conv.model.capture import Grouping
from aps5conv.model.clock import Stack
from aps5conv.model.function import Frame, Function
from aps5conv.model.profile import Profile
from aps5conv.model.source_paths import short_names

_LINE_ROW = re.compile(r"(?P<module>[^!]+!)?(?P<file>[^!:]+):(?:(?P<line>[0-9]{1,10})|\?) \((?P<name>.+)\)")


def grouped(profile: Profile, by: Grouping) -> Profile:
    """A profile that was saved in coarser groups than these stays as it is."""
    if by == "module":
        return replace(_by_module(profile), grouping="module")
    if by == "address" and profile.grouping == "function":
        return replace(_by_address(profile), grouping="address")
    if by == "line" and profile.grouping == "function":
        return replace(_by_line(profile), grouping="line")
    return profile


def without_line_rows(profile: Profile) -> Profile:
    """Undo `--by line`, which is the one grouping that loses nothing."""
    if profile.grouping != "line":
        return profile
    return replace(rewrite_functions(profile, [row.whole for row in profile.functions]), grouping="function")


def with_spelled_lines(profile: Profile) -> Profile:
    """Undo `--by line` in a profile that came as text, whose rows are mere names."""

    def with_lines(rows: tuple[Frame, ...]) -> NewFrames:
        frames = []
        for index, file, line in rows:
            function = profile.functions[index]
            if not file and (row := _LINE_ROW.fullmatch(function.symbol)):
                function = function_spelled((row["module"] or "") + row["name"])._replace(module=function.module)
                file, line = row["file"], int(row["line"] or 0)
            frames.append((function, file, line))
        return frames

    return rewrite_frames(profile, with_lines)


def without_moved_addresses(profile: Profile, modules: Collection[str]) -> Profile:
    """In these modules, given in lower case, each row of `--by address` becomes the function that it names."""

    def function_of(row: Function) -> Function:
        return function_named_in(row) if row.module and row.module.name.lower() in modules else row

    return rewrite_functions(profile, list(map(function_of, profile.functions)))


def function_named_in(row: Function) -> Function:
    """The function of a row of `--by address`. Any other row is its own."""
    if not row._is_an_address_row:
        return row
    return function_spelled(row._name_in_row)._replace(module=row.module)


def one_address_row(rows: Sequence[Function]) -> str:
    """The text for several rows of `--by address` at one address: `m.dll+0x1a2b4 (draw or sub_1a2b0)`."""
    names = sorted({row._name_in_row for row in rows})
    return f"{_address_of(rows[0])} ({' or '.join(names)})"


def _address_of(row: Function) -> str:
    return Function("", row.module, row.start, "address").name


def _by_module(profile: Profile) -> Profile:
    """Each frame becomes its module, and calls within a module become one frame."""

    def module_of(frames: tuple[Frame, ...]) -> NewFrames:
        function = profile.functions[frames[0].function]
        if function.module:
            function = Function(function.module.name, function.module, kind="group")
        return [(function, "", 0)]

    by_module = rewrite_frames(profile, module_of)
    module_at = by_module.function_table

    def crossings(stack: Stack) -> Stack:
        """The innermost location of each run of them in one module."""
        exits = [caller for caller, called in pairwise(stack) if module_at[caller] != module_at[called]]
        return (*exits, stack[-1])

    return rewrite_stacks(by_module, crossings)


def _by_address(profile: Profile) -> Profile:
    """Each frame becomes `module+0x1a2b4 (function)`."""

    def address_of(location: int) -> NewFrames:
        index, file, line = profile.frames[location][-1]
        function, rva = profile.functions[index], profile.locations[location].rva
        if function.module and rva is not None and function.kind not in ("address", "group"):
            function = Function(f"{function.module.name}+{rva:#x} ({function.name})", function.module, rva, "group")
        return [(function, file, line)]

    return rewrite_locations(profile, range(len(profile.locations)), address_of)


def _by_line(profile: Profile) -> Profile:
    """Each frame that has a source file becomes `driver.cpp:43 (function)`."""
    frames = {frame for inside in set(profile.frames) for frame in inside}
    names = short_names(frame.file for frame in frames if frame.file)
    rows = {}
    for frame in sorted(frames):
        index, file, line = frame
        function = profile.functions[index]
        rows[frame] = function._at_line(file, line, f"{names[file]}:{line or '?'}") if file else function

    def lines_of(inside: tuple[Frame, ...]) -> NewFrames:
        return [(rows[frame], frame.file, frame.line) for frame in inside]

    return rewrite_frames(profile, lines_of)
