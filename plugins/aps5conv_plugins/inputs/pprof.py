"""pprof profiles. Ours come back exactly as they were written; other programs' are read by their names."""

import re
from dataclasses import replace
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
    Sampling,
    Source,
    Stack,
    Thread,
)
from aps5conv_plugins import pprof_format
from aps5conv_plugins.pprof_format import Extras

_MS_IN = {"nanoseconds": 1e-6, "microseconds": 1e-3, "milliseconds": 1.0, "seconds": 1e3}


def read_pprof(source: Source, context: Context) -> Capture:
    message = None if source.is_cut_off else pprof_format.parse(source.data)
    if message is None:
        raise source.error(None, "this is no pprof profile, or one that is cut off", "copy the file again")
    try:
        extras = pprof_format.extras_in(message)
        return _read_ours(source, message, extras) if extras else _read_foreign(source, message, context)
    except pprof_format.NewerVersionError:
        raise source.error(None, "a newer aps5conv wrote this profile", "upgrade aps5conv") from None
    except (LookupError, TypeError, ValueError) as failure:
        raise source.error(None, f"the pprof profile is damaged ({failure!r})", "copy the file again") from None


def _read_ours(source: Source, message: Any, extras: Extras) -> Capture:
    builder, strings = CaptureBuilder(), list(message.string_table)
    modules = {}
    for mapping, (records, status, checksum, *more) in zip(message.mapping, extras["modules"], strict=True):
        module = Module(strings[mapping.filename], tuple(Identity(*record) for record in records), checksum)
        report = status and ModuleReport(status=status, has_symbols=more[0] if more else None)
        modules[mapping.id] = builder.separate_module(module, report)
    bases = {mapping.id: mapping.memory_start for mapping in message.mapping}
    names = {mapping.id: strings[mapping.filename] for mapping in message.mapping}
    functions = {}
    for entry, (mapping, start, kind, has_module) in zip(message.function, extras["functions"], strict=True):
        name = strings[entry.name].removeprefix(f"{names[mapping]}!" if has_module else "")
        name = name.removeprefix("~") if kind == "guess" else name
        symbol = strings[entry.system_name]
        function = Function(symbol or name, None, start, kind, given_name=name if symbol else "")
        if kind in ("address", "unnamed"):
            function = Function("", None, start, kind)
        functions[entry.id] = builder.function(function, modules.get(mapping)), strings[entry.filename]
    locations = {}
    for entry in message.location:
        rva = entry.address - bases[entry.mapping_id] if entry.mapping_id and entry.address else None
        frames = [Frame(*functions[line.function_id], line.line) for line in reversed(entry.line)]
        if frames:
            locations[entry.id] = builder.named(Location(modules.get(entry.mapping_id), rva, False), frames)

    threads = {label: Thread(**fields, waiting={}) for label, fields in extras["threads"].items()}
    for thread in threads.values():
        thread.returns = {} if thread.is_flat and extras["has_inclusive"] else None
    unlisted = {entry.id for entry in message.location if not entry.mapping_id}  # All else that is flat has a module.
    for sample in message.sample:
        labels = {strings[label.key]: strings[label.str] for label in sample.label}
        thread = threads[labels["thread"]]
        if thread.is_flat and sample.location_id[0] in unlisted:  # The core works it out from the total.
            continue
        stack, own = _stack(source, sample, locations), _count(sample.value[0])
        _add(thread.stacks, stack, own)
        if labels.get("state") == "waiting" and thread.waiting is not None:
            _add(thread.waiting, stack, own)
        if thread.returns is not None and (returns := _count(sample.value[1] - own)):
            thread.returns[stack[0]] = thread.returns.get(stack[0], 0) + returns
    if any(not thread.is_flat and thread.total != sum(thread.stacks.values()) for thread in threads.values()):
        raise ValueError("a thread's samples do not add up")
    return replace(builder.build(Sampling(**extras["sampling"])), threads=list(threads.values()))


def _read_foreign(source: Source, message: Any, context: Context) -> Capture:
    builder, strings = CaptureBuilder(), list(message.string_table)
    column, divisor, interval_ms = _choose_counts(source, message, strings, context)
    mappings = {mapping.id: mapping for mapping in message.mapping}
    entries = {function.id: function for function in message.function}
    locations = {}
    for entry in message.location:
        mapping = mappings.get(entry.mapping_id)
        name = re.split(r"[\\/]", strings[mapping.filename])[-1] if mapping else ""
        module = builder.module(name) if name else None
        rva = entry.address - mapping.memory_start + mapping.file_offset if mapping and name else entry.address
        frames = []
        for line in reversed(entry.line):
            function = entries[line.function_id]
            shown, symbol = strings[function.name], strings[function.system_name]
            if shown or symbol:
                shown = shown.removeprefix(f"{name}!") if name else shown
                index = builder.function(_foreign_function(shown, symbol, name), module)
                frames.append(Frame(index, strings[function.filename], line.line))
        if not frames:
            module, rva = (builder.module("?"), entry.address) if module is None or rva < 0 else (module, rva)
            frames = [Frame(builder.function(Function("", start=rva, kind="address"), module))]
        locations[entry.id] = builder.named(
            Location(module, rva if entry.address and rva >= 0 else None, False), frames
        )

    for sample in message.sample:
        labels = {strings[label.key]: strings[label.str] if label.str else label.num for label in sample.label}
        tid = str(labels.get("tid", ""))
        thread = builder.thread(int(tid) if tid.isdecimal() else None, str(labels.get("thread", "")))
        if sample.value[column] < 0:
            raise source.error(None, "it has negative counts, as a difference does", "use aps5conv diff BEFORE AFTER")
        stack = _stack(source, sample, locations) if sample.location_id else (builder.label("[truncated]"),)
        _add(thread.stacks, stack, sample.value[column] // divisor)
    return builder.build(Sampling(interval_ms=interval_ms))


def _foreign_function(shown: str, symbol: str, module: str) -> Function:
    """Our own spellings are recognised, because the profile may be one of ours that pprof saved again."""
    if (
        module
        and (match := re.fullmatch(r"(.*\+0x|sub_)([1-9a-f][0-9a-f]{0,15}|0)", shown))
        and match[1] in (f"{module}+0x", "sub_")
    ):
        return Function("", start=int(match[2], 16), kind="unnamed" if match[1] == "sub_" else "address")
    is_guess = bool(module) and shown.startswith("~")
    shown = shown[is_guess:]
    kind: Literal["guess", "named"] = "guess" if is_guess else "named"
    return Function(symbol or shown, kind=kind, style="full", given_name="" if shown == symbol else shown)


def _choose_counts(source: Source, message: Any, strings: list[str], context: Context) -> tuple[int, int, float | None]:
    """Which of a sample's values to count, what to divide it by, and the milliseconds that one count stands for."""
    types = [(strings[each.type], strings[each.unit]) for each in message.sample_type]
    period_unit = strings[message.period_type.unit]
    period_ms = message.period * _MS_IN[period_unit] if message.period > 0 and period_unit in _MS_IN else None
    if ("samples", "count") in types:
        return types.index(("samples", "count")), 1, period_ms
    names = [name for name, _ in types]
    default = strings[message.default_sample_type]
    column = names.index(default) if default in names else len(types) - 1
    name, unit = types[column]
    if (
        period_ms
        and unit == period_unit
        and not any(sample.value[column] % message.period for sample in message.sample)
    ):
        return column, message.period, period_ms
    context.note(f"{source.name} has no sample counts, so each 'sample' here is one of its {name} {unit}")
    return column, 1, _MS_IN.get(unit)


def _stack(source: Source, sample: Any, locations: dict[int, int]) -> Stack:
    source.check_depth(None, len(sample.location_id))
    if not sample.location_id:
        raise ValueError("a sample has no stack")
    return tuple(map(locations.__getitem__, sample.location_id))[::-1]


def _count(value: int) -> int:
    if value < 0:
        raise ValueError("a count is negative")
    return value


def _add(stacks: dict[Stack, int], stack: Stack, count: int) -> None:
    if count:
        stacks[stack] = stacks.get(stack, 0) + count
