"""Gets each module of a capture its checked binary and companions, with one module's bytes in memory at a time."""

import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from aps5conv.base.files import real_path
from aps5conv.model.capture import Capture
from aps5conv.model.module import Module, ModuleReport, Rejection, Status
from aps5conv.naming import companions, originals
from aps5conv.naming.binary import Binary
from aps5conv.naming.footprints import Footprints
from aps5conv.naming.gate import admit, with_companion, with_embedded_symbols
from aps5conv.naming.headers import pdb
from aps5conv.naming.search import Finder, Search
from aps5conv.naming.wanted import Wanted
from aps5conv.run.context import Context

# In the order in which they are looked for. The first that is found ends the search, but for a linked debug file.
_ROUNDS = ("pdb", "debug", "breakpad")


@dataclass(eq=False)
class _SetAside:
    """A module that passed the gate and waits for a companion, without its bytes."""

    module: int
    wanted: Wanted
    path: Path
    fingerprint: object
    companions: dict[str, Wanted] = field(default_factory=dict)
    """By kind."""


def binaries_of(
    capture: Capture,
    reports: Mapping[int, ModuleReport],
    footprints: Mapping[int, Footprints],
    finder: Finder,
    context: Context,
    *,
    needs_dwarf: bool,
) -> Iterator[tuple[int, Binary]]:
    """Each module's index and binary. The reports are complete when this is exhausted."""
    searches = _searches(capture, reports, footprints, context, needs_dwarf)
    waiting: list[_SetAside] = []
    for search, binary in finder.find(list(searches)):
        assert isinstance(binary, Binary)
        index = searches[search]
        report = reports[index]
        report.status, report.path, report.pdb_name = _status(capture.modules[index]), binary.path, binary.pdb_name
        if search.fit:
            report.calls_checked, report.calls_missed = search.fit.calls
            report.sampled_checked, report.sampled_missed = search.fit.sampled
        near = (binary.path.parent, *search.wanted.near)
        binary = _with_original(binary, near, report, finder, context)
        if not binary.debug and (wanted := _companions_of(binary, near, context)):
            report._debug_name = wanted["debug"].name if "debug" in wanted else None
            waiting.append(_SetAside(index, search.wanted, binary.path, _fingerprint(binary), wanted))
        else:
            yield index, with_embedded_symbols(binary, report)
        del binary
    for search, index in searches.items():
        if search.found_at is None and search.rejected:
            reports[index].status = "ambiguous" if search.is_ambiguous else "rejected"
    yield from _with_companions(waiting, reports, finder)


def _searches(
    capture: Capture,
    reports: Mapping[int, ModuleReport],
    footprints: Mapping[int, Footprints],
    context: Context,
    needs_dwarf: bool,
) -> dict[Search, int]:
    """A search for each module that a file could be shown to fit, with the module's index."""
    searches = {}
    for index in sorted(reports, key=lambda index: capture.modules[index].name):
        module, report = capture.modules[index], reports[index]
        if len(module.records) > 1:
            report.status = "shared name"
        elif _status(module) != "unverified" or context.settings.unverified:
            near = tuple(dict.fromkeys(path.parent for path in capture.module_paths.get(index, capture.paths)))
            wanted = Wanted(
                name=module.name,
                identity=module.identity,
                near=near,
                loaded_from=module.path,
                _build_id=module.build_id,
                _addresses=module.addresses,
                _code_mapping=module.code_mapping,
                _footprints=footprints.get(index, Footprints()),
                _checksum=module.checksum,
                _can_skip_dwarf=module.is_identified and not needs_dwarf,
            )
            searches[Search(wanted, report.rejected)] = index
        else:
            report.status = "no record"
    return searches


def _status(module: Module) -> Status:
    """How sure a file that passes the gate for this module is to be the one that ran."""
    if module.is_identified:
        return "verified"
    return "unverified" if module.identity is None or module.identity.timestamp is None else "weak"


def _with_original(
    binary: Binary, near: tuple[Path, ...], report: ModuleReport, finder: Finder, context: Context
) -> Binary:
    """An original is known by the image's code, so it is looked for while that is at hand."""
    wanted = companions.original_of(binary, near)
    report.is_guest = wanted is not None
    if wanted and "symbols" not in binary.tables:
        for search, original in finder.find([Search(wanted, report.rejected_companions)]):
            assert isinstance(original, Binary)
            report.companion_path = search.found_at
            report.patched_bytes = originals.patched_bytes(binary, original)
            report._original_has_another_id = originals.has_another_build_id(binary, original)
            its_debug_file = _companions_of(original, (original.path.parent, *near), context).get("debug")
            debug = _debug_file(its_debug_file, original, report, finder) if its_debug_file else None
            binary = with_companion(binary, wanted, original if debug is None else debug)
    return binary


def _debug_file(wanted: Wanted, owner: Binary, report: ModuleReport, finder: Finder) -> Binary | None:
    """For a module that has a companion already."""
    search = Search(wanted, seen={real_path(owner.path)})
    debug = next((file for _, file in finder.find([search]) if isinstance(file, Binary)), None)
    report.rejected_companions += search.rejected
    if debug is None:
        report._refused_debug_files = tuple(search.rejected)
    return debug


def _companions_of(binary: Binary, near: tuple[Path, ...], context: Context) -> dict[str, Wanted]:
    found = []
    if binary.pdb_name:
        found.append(Wanted(name=binary.pdb_name, identity=binary.pdb_identity, near=near))
    lacks_lines = context.settings.inline and not companions.has_dwarf(binary)
    # After `strip --strip-debug` a module keeps its symbols, and after `strip -x` some. Its link says that it lost any.
    if lacks_lines or "symbols" not in binary.tables or binary.section_named(".gnu_debuglink"):
        found += filter(None, [companions.debug_file_of(binary, near), companions.breakpad_file_of(binary, near)])
    return {wanted.kind: replace(wanted, module_path=binary.path) for wanted in found}


def _with_companions(
    waiting: list[_SetAside], reports: Mapping[int, ModuleReport], finder: Finder
) -> Iterator[tuple[int, Binary]]:
    """Each kind is looked for for all modules together, so that downloads can run side by side."""
    left = dict.fromkeys(waiting)
    for kind in _ROUNDS:
        searches = {}
        for each in left:
            if kind in each.companions:
                report = reports[each.module]
                rejected = report.rejected_pdbs if kind == "pdb" else report.rejected_companions
                searches[Search(each.companions[kind], rejected, seen={real_path(each.path)})] = each
        for search, companion in finder.find(list(searches)):
            each = searches[search]
            del left[each]
            report = reports[each.module]
            if binary := _admitted_again(each, report):
                binary = with_companion(binary, search.wanted, companion)
                if kind == "pdb":
                    report.pdb_path = search.found_at
                    report._pdb_is_stripped = isinstance(companion, bytes) and pdb.is_stripped(companion)
                    binary = _with_linked_file(binary, each, report, finder)
                else:
                    report.companion_path = search.found_at
                yield each.module, binary
            del binary, companion
    for each in left:
        if binary := _admitted_again(each, reports[each.module]):
            yield each.module, with_embedded_symbols(binary, reports[each.module])
        del binary


def _with_linked_file(binary: Binary, set_aside: _SetAside, report: ModuleReport, finder: Finder) -> Binary:
    """The debug file that a module links to counts beside its PDB, to which GNU ld gives only public symbols."""
    wanted = set_aside.companions.get("debug")
    if wanted and binary.section_named(".gnu_debuglink") and (debug := _debug_file(wanted, binary, report, finder)):
        report.companion_path = debug.path
        return with_companion(binary, wanted, debug)
    return binary


def _fingerprint(binary: Binary) -> object:
    """What differs if the file is replaced by another build."""
    return binary.identity, binary.pdb_identity, None if binary.identity.is_strong else zlib.crc32(binary.data)


def _admitted_again(set_aside: _SetAside, report: ModuleReport) -> Binary | None:
    binary = admit(set_aside.wanted, set_aside.path)
    if isinstance(binary, Binary) and _fingerprint(binary) == set_aside.fingerprint:
        return binary
    report.status, report.path = "rejected", None
    report.rejected.append(Rejection(set_aside.path, "mismatch", "changed since this conversion began"))
    return None
