"""Another program's pprof profile, or one of ours that another program has changed."""

import re
from typing import Any, Literal

from aps5conv.api import Capture, CaptureBuilder, Context, Frame, Function, Location, Sampling, Source

_MS_IN = {"nanoseconds": 1e-6, "microseconds": 1e-3, "milliseconds": 1.0, "seconds": 1e3}
_ADDRESS = re.compile(r"\+0x(0|[1-9a-f][0-9a-f]{0,15})")
_UNNAMED = re.compile(r"sub_(0|[1-9a-f][0-9a-f]{0,15})")


def read_foreign(source: Source, message: Any, context: Context) -> Capture:
    builder, strings = CaptureBuilder(), list(message.string_table)
    column, divisor, interval_ms = _choose_counts(source, message, strings, context)
    locations = _locations(builder, message, strings)
    for sample in message.sample:
        labels = {strings[label.key]: strings[label.str] if label.str else label.num for label in sample.label}
        tid = str(labels.get("tid", ""))
        stacks = builder.thread(int(tid) if tid.isdecimal() else None, str(labels.get("thread", ""))).stacks
        if sample.value[column] < 0:
            raise source.error(None, "it has negative counts, as a difference does", "use aps5conv diff BEFORE AFTER")
        stack = tuple(map(locations.__getitem__, sample.location_id))[::-1] or (builder.label("[truncated]"),)
        stacks[stack] = stacks.get(stack, 0) + sample.value[column] // divisor
    return builder.build(Sampling(interval_ms=interval_ms))


def _locations(builder: CaptureBuilder, message: Any, strings: list[str]) -> dict[int, int]:
    """Our index for each of the profile's location ids."""
    mappings = {mapping.id: mapping for mapping in message.mapping}
    functions = {function.id: function for function in message.function}
    locations = {}
    for entry in message.location:
        mapping = mappings.get(entry.mapping_id)
        name = re.split(r"[\\/]", strings[mapping.filename])[-1] if mapping else ""
        module, rva = None, entry.address
        if mapping and name:
            module, rva = builder.module(name), entry.address - mapping.memory_start + mapping.file_offset
        frames = []
        for line in reversed(entry.line):
            function = functions[line.function_id]
            shown, symbol = strings[function.name], strings[function.system_name]
            if shown or symbol:
                index = builder.function(_function(shown, symbol, name), module)
                frames.append(Frame(index, strings[function.filename], line.line))
        if not frames:
            if module is None or rva < 0:
                module, rva = builder.module("?"), entry.address
            frames = [Frame(builder.function(Function("", start=rva, kind="address"), module))]
        is_known = entry.address and rva >= 0
        locations[entry.id] = builder.named(Location(module, rva if is_known else None, False), frames)
    return locations


def _function(shown: str, symbol: str, module: str) -> Function:
    """Our own spellings are recognised, because the profile may be one of ours that pprof saved again."""
    kind: Literal["guess", "named"] = "named"
    if module:
        shown = shown.removeprefix(f"{module}!")
        if shown.startswith(module) and (address := _ADDRESS.fullmatch(shown, len(module))):
            return Function("", start=int(address[1], 16), kind="address")
        if unnamed := _UNNAMED.fullmatch(shown):
            return Function("", start=int(unnamed[1], 16), kind="unnamed")
        if shown.startswith("~"):
            shown, kind = shown.removeprefix("~"), "guess"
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
    if period_ms and unit == period_unit:
        is_whole_periods = not any(sample.value[column] % message.period for sample in message.sample)
        if is_whole_periods:
            return column, message.period, period_ms
    context.note(f"{source.name} has no sample counts, so each 'sample' here is one of its {name} {unit}")
    return column, 1, _MS_IN.get(unit)
