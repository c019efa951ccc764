"""A pprof profile that we wrote, with the extras that make it the profile that was saved."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import Any, Literal

from aps5conv.api import (
    Capture,
    CaptureBuilder,
    Context,
    Frame,
    Function,
    Identity,
    Location,
    Module,
    ModuleReport,
    Origin,
    Sampling,
    Source,
    Unit,
)
from aps5conv_plugins import pprof_time
from aps5conv_plugins.inputs.pprof.saved_samples import threads_and_stacks
from aps5conv_plugins.pprof_format import Extras

_LINE_ROW = re.compile(r".*?:(?:-?[0-9]+|\?) \((.*)\)")
_NAMED = ("verified", "weak", "unverified")


def read_saved(source: Source, message: Any, extras: Extras, context: Context) -> Capture:
    builder, strings = CaptureBuilder(), list(message.string_table)
    modules = _modules(builder, message, strings, extras)
    functions = _functions(builder, message, strings, extras, modules)
    locations = _locations(builder, message, modules, functions, extras)
    threads, stacks = threads_and_stacks(message, strings, extras, locations)
    clock = pprof_time.decode(extras["time"], threads, stacks) if "time" in extras else None
    origin = Origin(
        **extras.get("origin", {}),
        is_saved=True,
        share_left_out=extras.get("share_left_out", 0.0),
        lacks_frames=bool(extras.get("lacks_frames")),
        is_on_demand=bool(extras.get("is_on_demand")),
        filters=tuple(map(str, extras["filters"])) if "filters" in extras else None,
    )
    if origin.is_cut_off or origin.lacks_samples:
        cause = "is cut off" if origin.is_cut_off else "is cut off, or whose walks failed"
        context.warn(f"{source.name} was saved from a file that {cause}, so samples are missing")
    capture = builder.build(Sampling(**extras["sampling"]), origin, clock, unit=Unit(**extras.get("unit", {})))
    return replace(capture, threads=threads, grouping=extras.get("grouping") or _grouping_in_version_1(capture))


def _modules(builder: CaptureBuilder, message: Any, strings: list[str], extras: Extras) -> dict[int, int]:
    """Our index for each mapping's id."""
    modules = {}
    recorded: list[dict[str, Any]] = extras.get("recorded") or [{} for _ in message.mapping]
    code_mappings = extras.get("code_mappings") or [None for _ in message.mapping]
    rows = zip(message.mapping, extras["modules"], recorded, code_mappings, strict=True)
    for mapping, facts, recorded_facts, code_mapping in rows:
        records, status, checksum, *more = facts
        module = Module(strings[mapping.filename], tuple(Identity(*record) for record in records), checksum)
        module = module.as_recorded(**recorded_facts, code_mapping=tuple(code_mapping) if code_mapping else None)
        report = _report(status, *more) if status else None
        modules[mapping.id] = builder.separate_module(module, report)
    return modules


def _report(
    status: Any,
    has_symbols: bool | None = None,
    failed: Iterable[str] = (),
    is_guest: bool = False,
    calls_checked: int = 0,
    calls_missed: int = 0,
    sampled_checked: int = 0,
    sampled_missed: int = 0,
    *_: object,
) -> ModuleReport:
    """The facts are in the file's order. Earlier versions wrote fewer, and later ones may write more."""
    return ModuleReport(
        status=status,
        has_symbols=has_symbols,
        failures=dict.fromkeys(failed, "when saved"),
        is_guest=bool(is_guest),
        calls_checked=int(calls_checked),
        calls_missed=int(calls_missed),
        sampled_checked=int(sampled_checked),
        sampled_missed=int(sampled_missed),
    )


def _functions(
    builder: CaptureBuilder, message: Any, strings: list[str], extras: Extras, modules: dict[int, int]
) -> dict[int, tuple[int, str]]:
    """Our index and the source file for each function's id."""
    module_names = {mapping.id: strings[mapping.filename] for mapping in message.mapping}
    functions = {}
    for entry, (mapping, start, kind, is_qualified, *aliases) in zip(
        message.function, extras["functions"], strict=True
    ):
        name, symbol = strings[entry.name], strings[entry.system_name]
        if is_qualified:
            name = name.removeprefix(f"{module_names[mapping]}!")
        if extras.get("grouping") == "line" and entry.filename and (row := _LINE_ROW.fullmatch(name)):
            name = row[1]  # The core makes the rows again, from each location's line.
        if kind == "guess":
            name = name.removeprefix("~")
        if kind in ("address", "unnamed"):
            function = Function("", None, start, kind)
        else:
            function = Function(symbol or name, None, start, kind, given_name=name if symbol else "")
            function = function.with_aliases(tuple(map(str, aliases)))
        functions[entry.id] = builder.function(function, modules.get(mapping)), strings[entry.filename]
    return functions


def _returns(message: Any, extras: Extras) -> set[int]:
    """Only version 3 lists them all. Each use of an address has its own location, so their places in samples tell."""
    listed = set(extras.get("returns", ()))
    if "recorded" in extras:
        return listed
    statuses = [status for _, status, *_ in extras["modules"]]
    untold = set()
    for mapping, status in zip(message.mapping, statuses, strict=True):
        if status in _NAMED or (status and "returns" not in extras):
            untold.add(mapping.id)
    candidates = {entry.id for entry in message.location if entry.mapping_id in untold and entry.address}
    for sample in message.sample:
        if sample.value[0]:
            candidates.discard(sample.location_id[0])
    return listed | candidates


def _locations(
    builder: CaptureBuilder,
    message: Any,
    modules: dict[int, int],
    functions: dict[int, tuple[int, str]],
    extras: Extras,
) -> dict[int, int]:
    """Our index for each location's id."""
    bases = {mapping.id: mapping.memory_start for mapping in message.mapping}
    returns, guessed = _returns(message, extras), set(extras.get("guessed_callers", ()))
    frame_at = cache(lambda function_id, line: Frame(*functions[function_id], line))
    locations = {}
    for entry in message.location:
        id, mapping_id, address = entry.id, entry.mapping_id, entry.address
        rva = (address - bases[mapping_id]) % (1 << 64) if mapping_id and address else None
        frames = [frame_at(line.function_id, line.line) for line in reversed(entry.line)]
        if frames:
            location = Location(modules.get(mapping_id), rva, id in returns)
            locations[id] = builder.named(location, frames, is_guessed_caller=id in guessed)
    return locations


def _grouping_in_version_1(capture: Capture) -> Literal["function", "module", "address"]:
    """That version does not record it, but only grouping makes groups that have a module."""
    for function in capture.functions:
        if function.kind == "group" and function.module:
            return "module" if function.start is None else "address"
    return "function"
