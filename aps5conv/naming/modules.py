"""Gets each module of a capture its checked binary and PDB, with one module's bytes in memory at a time."""

import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from aps5conv.model.capture import Capture
from aps5conv.model.module import Module, ModuleReport, Rejection, Status
from aps5conv.naming.binary import Binary
from aps5conv.naming.gate import Wanted, admit, with_pdb
from aps5conv.naming.search import Finder, Search
from aps5conv.run.context import Context


class _SetAside(NamedTuple):
    """A module that passed the gate and waits for its PDB, without its bytes."""

    module: int
    wanted: Wanted
    path: Path
    fingerprint: object


def binaries_of(
    capture: Capture, reports: Mapping[int, ModuleReport], finder: Finder, context: Context
) -> Iterator[tuple[int, Binary]]:
    """Each module's index and binary. The reports are complete when this is exhausted."""
    searches = _searches(capture, reports, context)
    # PDBs are looked for together afterwards, so that their downloads can run side by side.
    pdb_searches: dict[Search, _SetAside] = {}
    for search, binary in finder.find(list(searches)):
        assert isinstance(binary, Binary)
        index = searches[search]
        report = reports[index]
        report.status, report.path, report.pdb_name = _status(capture.modules[index]), binary.path, binary.pdb_name
        if binary.pdb_name:
            near = (binary.path.parent, *search.wanted.near)
            wanted = Wanted(name=binary.pdb_name, identity=binary.pdb_identity, near=near)
            set_aside = _SetAside(index, search.wanted, binary.path, _fingerprint(binary))
            pdb_searches[Search(wanted, report.rejected_pdbs)] = set_aside
        else:
            yield index, binary
        del binary
    for search, index in searches.items():
        if search.found_at is None and search.rejected:
            reports[index].status = "ambiguous" if search.is_ambiguous else "rejected"

    for search, pdb in finder.find(list(pdb_searches)):
        assert isinstance(pdb, bytes)
        set_aside = pdb_searches.pop(search)
        reports[set_aside.module].pdb_path = search.found_at
        yield from _admitted_again(set_aside, pdb, reports[set_aside.module])
        del pdb
    for set_aside in pdb_searches.values():
        yield from _admitted_again(set_aside, None, reports[set_aside.module])


def _searches(capture: Capture, reports: Mapping[int, ModuleReport], context: Context) -> dict[Search, int]:
    """A search for each module that a file could be shown to fit, with the module's index."""
    searches = {}
    for index in sorted(reports, key=lambda index: capture.modules[index].name):
        module, report = capture.modules[index], reports[index]
        if len(module.records) > 1:
            report.status = "shared name"
        elif _status(module) != "unverified" or context.settings.unverified:
            near = tuple(dict.fromkeys(path.parent for path in capture.module_paths.get(index, capture.paths)))
            searches[Search(Wanted(name=module.name, identity=module.identity, near=near), report.rejected)] = index
        else:
            report.status = "no record"
    return searches


def _status(module: Module) -> Status:
    """How sure a file that passes the gate for this module is to be the one that ran."""
    if module.identity is None or module.identity.timestamp is None:
        return "unverified"
    return "verified" if module.identity.is_strong else "weak"


def _fingerprint(binary: Binary) -> object:
    """What differs if the file is replaced by another build."""
    return binary.identity, binary.pdb_identity, None if binary.identity.is_strong else zlib.crc32(binary.data)


def _admitted_again(set_aside: _SetAside, pdb: bytes | None, report: ModuleReport) -> Iterator[tuple[int, Binary]]:
    binary = admit(set_aside.wanted, set_aside.path)
    if isinstance(binary, Binary) and _fingerprint(binary) == set_aside.fingerprint:
        yield set_aside.module, with_pdb(binary, pdb) if pdb else binary
    else:
        report.status, report.path, report.pdb_path = "rejected", None, None
        report.rejected.append(Rejection(set_aside.path, "mismatch", "changed since this conversion began"))
