"""Turns a Capture into a Profile, by giving each location its frames."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

from aps5conv.analysis.rewrite import without_unused
from aps5conv.model.capture import Capture, Location
from aps5conv.model.module import NO_MODULE, Module, ModuleReport
from aps5conv.model.profile import Profile
from aps5conv.naming.addresses import shift_of_offsets, to_rva
from aps5conv.naming.answers import SourceLines
from aps5conv.naming.binary import Binary
from aps5conv.naming.chain import Chain, Verdict
from aps5conv.naming.descriptors import Locator, SymbolSource
from aps5conv.naming.footprints import footprints_in
from aps5conv.naming.frames import FrameTable
from aps5conv.naming.gate import shares_its_build_id
from aps5conv.naming.modules import binaries_of
from aps5conv.naming.search import Finder
from aps5conv.run.context import Context
from aps5conv.run.plugins import Plugins


class _Answers(NamedTuple):
    """What the symbol sources said of one module, by address."""

    functions: Mapping[int, Verdict]
    inlines: Mapping[int, SourceLines]


def symbolize(capture: Capture, plugins: Plugins, context: Context) -> Profile:
    """Name every location that has samples. Stacks are left as they are."""
    lookups, given = _lookups(capture)
    reports = {index: ModuleReport() for index in lookups if capture.modules[index].name != NO_MODULE}
    sources = plugins.all(SymbolSource)
    modules, locations = list(capture.modules), list(capture.locations)
    answers: dict[int, _Answers] = {}
    footprints, finder = footprints_in(capture, lookups), Finder(plugins.all(Locator), context)
    binaries = binaries_of(capture, reports, footprints, finder, context, needs_dwarf=context.settings.inline)
    for module, binary in context.track(binaries, "naming modules", len(reports)):
        if (recorded := modules[module]).addresses != "rva":
            _move_to_rvas(binary, recorded, lookups[module], locations)
            modules[module] = recorded.as_recorded(build_id=recorded.build_id, path=recorded.path)
        addresses = sorted(set(lookups[module].values()) - {-1, 0})
        answers[module] = _ask(sources, binary, addresses, reports[module], context)
        if reports[module].status != "verified" or shares_its_build_id(binary):
            modules[module] = _as_its_file_tells(modules[module], binary)
        del binary  # Before the next one is read.

    capture = _with_modules(replace(capture, locations=locations), modules)
    table = FrameTable(capture, context.settings.names)
    table.keep_given(given)
    for module in sorted(lookups, key=lambda index: str(capture.modules[index])):
        table.name(capture.modules[module], lookups[module], *answers.get(module, _Answers({}, {})))
    profile = table.profile(_by_module(reports, capture.modules))
    return without_unused(profile) if capture._guessed else profile


def _lookups(capture: Capture) -> tuple[dict[int, dict[int, int]], list[int]]:
    """By module and location, the address to look up; and the locations that came with their frames."""
    lookups: dict[int, dict[int, int]] = defaultdict(dict)
    given = []
    locations, frames = capture.locations, capture.frames
    for index in capture._used_locations or capture.used_locations():
        location = locations[index]
        module = location.module
        if module is None or frames[index]:
            given.append(index)
        elif location.is_return:  # It may be the first byte of the next function, or of the next line.
            lookups[module][index] = (location.rva or 0) - 1
        else:
            lookups[module][index] = location.rva or 0
    capture._used_locations = None
    return lookups, given


def _move_to_rvas(binary: Binary, module: Module, lookups: dict[int, int], locations: list[Location]) -> None:
    """Change the module's lookups and locations in place. An address that is in no code is not looked up."""
    shift = shift_of_offsets(binary, module.code_mapping)
    for index, lookup in lookups.items():
        _, address, is_return = location = locations[index]
        rva = to_rva(binary, module.addresses, (address or 0) + shift, is_return=is_return)
        if rva is None:
            lookups[index] = -1
        else:
            lookups[index], locations[index] = lookup + rva - (address or 0), location._replace(rva=rva)


def _as_its_file_tells(module: Module, binary: Binary) -> Module:
    """For one whose record does not tell its build. A recorder that has paths may note a build id another time."""
    if module.path and binary.build_id:
        module = Module(module.name).as_recorded(build_id=binary.build_id.hex(), path=module.path)
        if not shares_its_build_id(binary):
            return module
    return module._replace(checksum=zlib.crc32(binary.data))


def _ask(
    sources: Sequence[SymbolSource], binary: Binary, addresses: Sequence[int], report: ModuleReport, context: Context
) -> _Answers:
    chain = Chain(sources, binary, report, context)
    functions = chain.functions(addresses)
    report.sources.update(Counter(map(attrgetter("source"), functions.values())))
    debug_has_symbols = binary.debug is not None and "symbols" in binary.debug.tables
    has_symbols = bool(binary.pdb or binary.breakpad or debug_has_symbols or "symbols" in binary.tables)
    report.has_symbols = has_symbols and not report.failures
    if not context.settings.inline:
        return _Answers(functions, {})
    if context._can_do_without_lines:
        chain = Chain(sources, binary, ModuleReport(sources=report.sources), context._lenient())
    messages_before = context._reporter.messages_given
    inlines = chain.inlines(addresses)
    report._has_message_on_lines = context._reporter.messages_given > messages_before
    return _Answers(functions, inlines)


def _by_module(reports: Mapping[int, ModuleReport], modules: Sequence[Module]) -> dict[Module, ModuleReport]:
    """Merged captures whose searches ended at equal files have one module, and the doubts of all."""
    joined: dict[Module, ModuleReport] = {}
    for index, report in reports.items():
        joined[modules[index]] = report._with_doubts_of(joined.get(modules[index]))
    return joined


def _with_modules(capture: Capture, modules: list[Module]) -> Capture:
    """The capture with these in place of its modules, in the functions that came with it too."""
    new = {old: module for old, module in zip(capture.modules, modules, strict=True) if old not in capture.reports}
    functions = [
        function._replace(module=new[function.module]) if function.module in new else function
        for function in capture.functions
    ]
    return replace(capture, modules=modules, functions=functions)
