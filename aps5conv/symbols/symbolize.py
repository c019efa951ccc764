"""Turns a Capture into a Profile, by giving each location its frames."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter

from aps5conv.binary.answers import SourceLine
from aps5conv.binary.gate import Wanted, with_pdb
from aps5conv.binary.image import Binary
from aps5conv.context import Context
from aps5conv.descriptors import Locator, SymbolSource
from aps5conv.model.capture import Capture
from aps5conv.model.module import NO_MODULE, Module, ModuleReport
from aps5conv.model.profile import Profile
from aps5conv.registry import Registry
from aps5conv.symbols.chain import Chain, Verdict
from aps5conv.symbols.frames import FrameTable
from aps5conv.symbols.search import Finder, Search


def symbolize(capture: Capture, registry: Registry, context: Context) -> Profile:
    """Name every location that has samples. Stacks are left as they are."""
    lookups: dict[int, dict[int, int]] = defaultdict(dict)  # By module and location, the address to look up.
    given = []
    for index in capture.used_locations():
        module, rva, is_return = capture.locations[index]
        if module is None or capture.frames[index]:
            given.append(index)
        else:  # A return address may be the first byte of the next function, or of the next line.
            lookups[module][index] = (rva or 0) - is_return

    reports = {index: ModuleReport() for index in lookups if capture.modules[index].name != NO_MODULE}
    sources = registry.all(SymbolSource)
    modules = list(capture.modules)
    verdicts: dict[int, tuple[Mapping[int, Verdict], Mapping[int, Sequence[SourceLine]]]] = {}
    binaries = _binaries(capture, reports, Finder(registry.all(Locator), context), context)
    for module, binary in context.track(binaries, "naming modules", len(reports)):
        addresses = sorted(set(lookups[module].values()) - {-1, 0})
        chain = Chain(sources, binary, reports[module], context)
        functions = chain.functions(addresses)
        reports[module].sources.update(Counter(map(attrgetter("source"), functions.values())))
        reports[module].has_symbols = bool(binary.pdb or "symbols" in binary.tables) and not reports[module].failures
        verdicts[module] = functions, chain.inlines(addresses) if context.settings.inline else {}
        if reports[module].status != "verified":
            modules[module] = modules[module]._replace(checksum=zlib.crc32(binary.data))
        del binary, chain

    capture = _with_modules(capture, modules)
    table = FrameTable(capture, context.settings.names)
    table.keep_given(given)
    for module in sorted(lookups, key=lambda index: str(capture.modules[index])):
        table.name(capture.modules[module], lookups[module], *verdicts.get(module, ({}, {})))
    return table.profile({capture.modules[index]: report for index, report in reports.items()})


def _with_modules(capture: Capture, modules: list[Module]) -> Capture:
    new = {old: module for old, module in zip(capture.modules, modules, strict=True) if old not in capture.reports}
    functions = [f._replace(module=new.get(f.module, f.module)) if f.module else f for f in capture.functions]
    return replace(capture, modules=modules, functions=functions)


def _binaries(
    capture: Capture, reports: Mapping[int, ModuleReport], finder: Finder, context: Context
) -> Iterator[tuple[int, Binary]]:
    """Each module's binary, with its PDB if it has one. The reports are complete when this is exhausted."""
    searches: dict[Search, int] = {}
    for index, report in sorted(reports.items(), key=lambda item: capture.modules[item[0]].name):
        module = capture.modules[index]
        near = tuple(dict.fromkeys(path.parent for path in capture.module_paths.get(index, capture.paths)))
        if len(module.records) > 1:
            report.status = "shared name"
        elif (module.identity and module.identity.timestamp is not None) or context.settings.unverified:
            searches[Search(Wanted(name=module.name, identity=module.identity, near=near), report.rejected)] = index
        else:
            report.status = "no record"

    # PDBs are looked for together afterwards, so that their downloads can run side by side.
    held: dict[Search, tuple[int, Binary]] = {}
    for search, binary in finder.find(list(searches)):
        assert isinstance(binary, Binary)
        index = searches[search]
        _note_accepted(reports[index], capture.modules[index], binary)
        if binary.pdb_name:
            near = (binary.path.parent, *search.wanted.near)
            wanted = Wanted(name=binary.pdb_name, identity=binary.pdb_identity, near=near)
            held[Search(wanted, reports[index].rejected_pdbs)] = index, binary
        else:
            yield index, binary
        del binary
    for search, index in searches.items():
        if search.found_at is None and search.rejected:
            reports[index].status = "ambiguous" if search.is_ambiguous else "rejected"

    for search, pdb in finder.find(list(held)):
        assert isinstance(pdb, bytes)
        index, binary = held.pop(search)
        reports[index].pdb_path = search.found_at
        yield index, with_pdb(binary, pdb)
    yield from held.values()


def _note_accepted(report: ModuleReport, module: Module, binary: Binary) -> None:
    report.path, report.pdb_name = binary.path, binary.pdb_name
    if module.identity and module.identity.is_strong:
        report.status = "verified"
    else:
        report.status = "weak" if module.identity and module.identity.timestamp == 0 else "unverified"
