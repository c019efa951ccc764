"""Inlined frames and lines for a profile that was named without them. Its modules pass the gate again."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache

from aps5conv.base.text import printable
from aps5conv.model.function import Frame, Function
from aps5conv.model.module import Module, ModuleReport
from aps5conv.model.names import NameStyle
from aps5conv.model.profile import Profile
from aps5conv.naming.answers import SourceLine
from aps5conv.naming.chain import Chain
from aps5conv.naming.descriptors import SymbolSource
from aps5conv.naming.readmit import binary_again
from aps5conv.run.context import Context

Lines = Mapping[int, Sequence[SourceLine]]
"""By location, the function that holds it and then those inlined there."""


def lines_of(profile: Profile, locations: Iterable[int], context: Context) -> Lines:
    """The run can do without them, so what they lack is a note and no warning."""
    found: dict[int, Sequence[SourceLine]] = {}
    for module, addresses in context.track(_addresses(profile, locations).items(), "reading source lines"):
        binary = binary_again(profile, module, context._silenced())
        if isinstance(binary, str):
            continue
        chain = Chain(context._plugins.all(SymbolSource), binary, ModuleReport(), context._lenient())
        answers = chain.inlines(sorted(set(addresses.values())))
        found |= {location: answers[address] for location, address in addresses.items() if answers.get(address)}
        del binary, chain  # Before the next one is read.
    return found


def with_lines(profile: Profile, lines: Lines, style: NameStyle) -> Profile:
    """The profile's own functions keep their indexes, and the inlined ones follow them.

    An inlined copy stays apart from the function itself, since it is no part of that function's count.
    """
    if not lines:
        return profile
    index_of = {function: index for index, function in enumerate(profile.functions)}
    frames = list(profile.frames)
    shown = cache(printable)  # Paths are long and few.
    for location, (outermost, *inlined) in sorted(lines.items(), key=lambda item: profile.locations[item[0]]):
        host = frames[location][0].function
        inside = [Frame(host, shown(outermost.file), outermost.line)]
        for symbol, file, line in inlined:
            function = Function(symbol, profile.functions[host].module, None, "named", style)
            inside.append(Frame(index_of.setdefault(function, len(index_of)), shown(file), line))
        frames[location] = tuple(inside)
    return replace(profile, frames=frames, functions=list(index_of))


def _addresses(profile: Profile, locations: Iterable[int]) -> dict[Module, dict[int, int]]:
    """For each module that a file named, by location the address to look up."""
    named = {module for module, report in profile.reports.items() if report.accepted}
    addresses: dict[Module, dict[int, int]] = defaultdict(dict)
    for location in sorted(set(locations) - profile.guessed_callers):
        module, rva, is_return = profile.locations[location]
        if module is not None and rva and profile.modules[module] in named:
            addresses[profile.modules[module]][location] = rva - 1 if is_return else rva
    return addresses
