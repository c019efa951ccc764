"""The bytes of a named profile's modules, for a view of their code. They pass the gate again."""

from dataclasses import replace
from pathlib import Path
from typing import get_args

from aps5conv.model.module import NO_MODULE, Module, ModuleReport, most_telling
from aps5conv.model.profile import Profile
from aps5conv.naming.binary import Binary
from aps5conv.naming.descriptors import Locator
from aps5conv.naming.footprints import footprints_in
from aps5conv.naming.modules import binaries_of
from aps5conv.naming.search import Finder
from aps5conv.naming.wanted import FileKind, Wanted
from aps5conv.run.context import Context

_WHERE = "pass --libs with a folder that holds the build that ran"


def binary_again(profile: Profile, module: Module, context: Context) -> Binary | str:
    """The module's binary, or the reason why there is none."""
    earlier = profile.reports.get(module)
    is_a_mere_region = module.name.startswith("[") and module.name.endswith("]")  # Such as `[kernel.kallsyms]`.
    if module.name == NO_MODULE or is_a_mere_region or module not in profile.modules:
        return "this code is in no module's file"
    if earlier and not earlier.is_saved and not earlier.accepted:  # This run has looked for it already.
        return _why_not(module, earlier)
    if module.addresses != "rva":
        return f"{module.name} was not there when its addresses were named; {_WHERE}"
    if module.checksum is not None:  # That is better evidence than any record.
        context = replace(context, settings=replace(context.settings, unverified=True))
    index, report = profile.modules.index(module), ModuleReport()
    finder = Finder([_where_it_was(earlier or report), *context._plugins.all(Locator)], context)
    footprints = {}
    if not module.is_identified and module.checksum is None:  # No file has named it.
        own = [at for at in profile.used_locations() if profile.locations[at].module == index]
        footprints = footprints_in(profile, {index: own})
    for _, binary in binaries_of(profile, {index: report}, footprints, finder, context, needs_dwarf=True):
        return binary
    return _why_not(module, report)


def _where_it_was(report: ModuleReport) -> Locator:
    def find(wanted: Wanted, context: Context) -> list[Path]:
        path = {"module": report.path, "pdb": report.pdb_path}.get(wanted.kind, report.companion_path)
        return [path] if path else []

    return Locator(name="named", help="the files that named the module", find=find, kinds=get_args(FileKind))


def _why_not(module: Module, report: ModuleReport) -> str:
    if report.status == "no record":
        return f"the capture does not say which build of {module.name} ran; pass --unverified to trust a file as it is"
    if report.status == "shared name":
        return f"two loaded modules are called {module.name}, and the capture does not say which this is"
    if report.status == "ambiguous":
        return f"several different files fit {module.name}; let --libs hold only the one that ran"
    if report.rejected:
        rejection = most_telling(report.rejected)
        return f"{rejection.path} is {rejection.reason}; {_WHERE}"
    return f"{module.name} was not found; {_WHERE}"
