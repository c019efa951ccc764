"""Lets the modules that were saved without names be looked for again, where the user says where or a merge does."""

from dataclasses import replace

from aps5conv.model.capture import Capture
from aps5conv.model.module import Module
from aps5conv.run.settings import Settings


def _says_where(settings: Settings) -> bool:
    places = (settings.libs, settings.system_root, settings.symbol_servers, settings.debuginfod, settings.symbol_cache)
    return any(places) or settings.unverified


def _still_to_be_named(capture: Capture) -> set[Module]:
    """The modules in which a sampler's file, merged with the saved one, has addresses, if they are surely one build."""
    pairs = zip(capture.locations, capture.frames, strict=True)
    indexes = {module for (module, _, _), frames in pairs if module is not None and not frames}
    return {capture.modules[index] for index in indexes if capture.modules[index].is_identified}


def reopen(capture: Capture, settings: Settings) -> tuple[Capture, set[int]]:
    """The capture with those modules' addresses as a sampler's file has them, and the locations that are."""
    unnamed = {module for module, report in capture.reports.items() if report.is_saved and not report.accepted}
    if unnamed and not _says_where(settings):
        unnamed &= _still_to_be_named(capture)
    if not unnamed or capture.grouping in ("module", "address"):
        return capture, set()
    frames, reopened = list(capture.frames), set()
    for index, (module, rva, _) in enumerate(capture.locations):
        if module is None or rva is None or not frames[index] or capture.modules[module] not in unnamed:
            continue
        if capture.functions[frames[index][0].function].kind == "address":  # Another file of a merge may have names.
            frames[index] = ()
            reopened.add(index)
    reports = {module: report for module, report in capture.reports.items() if module not in unnamed}
    return replace(capture, frames=frames, reports=reports), reopened
