"""The next thing to try for a module that lacks names, or sure ones."""

import os
from collections.abc import Sequence

from aps5conv.model.capture import Grouping
from aps5conv.model.module import Module, ModuleReport, Status
from aps5conv.run.settings import Settings

NAMED_ONCE = "convert the capture itself, since a saved profile keeps the names that it has"
# The kernel maps it into every process, and it is no file.
VDSO = ("linux-vdso.so.1", "linux-gate.so.1", "[vdso]")


def next_step(
    module: Module, report: ModuleReport, settings: Settings, grouping: Grouping, *, is_fully_named: bool
) -> str | None:
    """What would give this module more names, or surer ones. It is never what the user has done already."""
    if module.name in VDSO and not report.accepted:
        return None
    if report.is_saved:
        if not report.accepted:
            return for_a_saved_module(report.status, grouping)
        if report._is_doubted:
            return "check that it was saved with the file that ran; if not, convert the capture itself with that one"
        return None if is_fully_named else NAMED_ONCE
    if not report.accepted:
        return for_a_file(report.status, [module], settings)
    if report.failures:
        return "replace the damaged file with a whole copy, or mend the plugin that failed"
    if report._is_doubted:
        return "check that this file is the one that ran; if it is not, put that one in --libs"
    if report.status == "unverified":
        return "use a capture with module lines, so that the file can be checked"
    if is_fully_named:
        return None
    if report.is_guest and report.companion_path and not report.has_symbols:
        return f"{report.companion_path} is stripped too: put the unstripped one in --libs"
    if report.is_guest and not report.companion_path:
        original = "put the unstripped ELF that it was relinked from in --libs"
        return original if settings.nids else f"{original}, or for its exports pass --nids FILE"
    if report.pdb_name and not report.pdb_path and not report.companion_path:
        beside = f"put this build's {report.pdb_name} beside it or in --libs"
        return beside if _has_servers(settings) else f"{beside}, or pass --symbol-server URL"
    if report._pdb_is_stripped:
        return f"{report.pdb_path} has only public symbols; if you have this build's full PDB, put it in --libs"
    if report.has_symbols:
        return "the rest has no symbol in this file; --by address shows where the samples are"
    if report._debug_name:
        debug_file = f"this build's debug file or unstripped twin beside it or in --libs, as {report._debug_name}"
        return f"it has no symbol table: put {debug_file}"
    twin = "put its unstripped twin in --libs, which fits if strip kept its size"
    if module.identity and module.identity.is_strong:
        twin += " and, as with -p, its timestamp"
    return f"it has no symbol table: {twin}; or link it with --build-id, by which a debug file is known"


def for_a_saved_module(status: Status, grouping: Grouping) -> str:
    if grouping in ("module", "address") or status == "shared name":
        return NAMED_ONCE
    if status == "no record":
        return "pass --unverified and --libs DIR to name them now"
    return "pass --libs DIR or --symbol-server URL to name them now"


def _has_servers(settings: Settings) -> bool:
    symbol_paths = (os.environ.get(name, "") for name in ("_NT_SYMBOL_PATH", "_NT_ALT_SYMBOL_PATH"))
    return bool(settings.symbol_servers) or any("://" in path for path in symbol_paths)


def for_a_file(status: Status, modules: Sequence[Module], settings: Settings) -> str:
    """Advice for modules that no file has named. A server cannot be asked for one that is known only by its size."""
    fetchable = [module for module in modules if module.is_identified]
    pass_libs = "add to --libs" if settings.libs else "pass --libs with"
    match status:
        case "rejected":
            advice = f"{pass_libs} a folder that holds the build that ran"
            may_have_been_updated = any(module.is_system for module in fetchable) and not _has_servers(settings)
            return f"{advice}, or pass --symbol-server URL" if may_have_been_updated else advice
        case "ambiguous":
            return "let --libs hold only the one that ran"
        case "no record":
            return "use a capture with module lines, or pass --unverified to trust the files as they are"
        case "shared name":
            return "rename one of them and sample again"
    untried = []
    if not settings.system_root:
        untried.append("--system-root DIR")
    if fetchable and not _has_servers(settings):
        untried.append("--symbol-server URL")
    elif fetchable and settings.offline:
        untried.append("no --offline")
    advice = "add their folder to --libs" if settings.libs else "pass --libs DIR"
    return f"{advice}, or for system DLLs {' or '.join(untried)}" if untried else advice
