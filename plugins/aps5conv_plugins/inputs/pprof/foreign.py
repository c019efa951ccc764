"""Another program's pprof profile, or one of ours that another program has changed."""

import re
import zlib
from collections import Counter
from typing import Any, Literal, NamedTuple

from aps5conv.api import Capture, CaptureBuilder, Context, Frame, Function, Location, Module, Sampling, Source, Stack
from aps5conv_plugins.inputs.pprof.pruning import Pruning, UnusablePatternError
from aps5conv_plugins.inputs.pprof.values import choose_values

_ADDRESS = re.compile(r"\+0x(0|[1-9a-f][0-9a-f]{0,15})")
_UNNAMED = re.compile(r"sub_(0|[1-9a-f][0-9a-f]{0,15})")
_GNU_BUILD_ID = re.compile(r"(?:[0-9a-f]{2}){8,64}", re.I)


class _Mapping(NamedTuple):
    name: str
    module: int
    bias: int
    """What to add to an address for its offset in the file."""
    is_to_be_named: bool


class _Place(NamedTuple):
    """One of the profile's locations."""

    location: int | None
    """None if all its frames are dropped."""
    ends_a_stack: bool
    """Whether any is dropped, and with it all that it calls."""
    unpruned: int


def read_foreign(source: Source, message: Any, context: Context) -> Capture:
    builder, strings = CaptureBuilder(), list(message.string_table)
    values = choose_values(source, message, strings, context)
    try:
        pruning = Pruning(strings[message.drop_frames], strings[message.keep_frames])
    except UnusablePatternError:
        context.warn(f"{source.name}: its drop_frames pattern cannot be used here, so those frames stay; use --hide")
        pruning = Pruning("", "")
    places = _places(builder, message, strings, pruning)
    for sample, count in zip(message.sample, values.counts, strict=True):
        if count < 0:
            raise source.error(None, "it has negative counts, as a difference does", "use aps5conv diff BEFORE AFTER")
        labels = {strings[label.key]: str(strings[label.str] if label.str else label.num) for label in sample.label}
        tid, pid = (_number(labels.get(key, "")) for key in ("tid", "pid"))
        stacks = builder.thread(tid, labels.get("thread", ""), pid=pid, process=labels.get("process", "")).stacks
        stack = _pruned([places[each] for each in reversed(sample.location_id)]) or (builder.label("[truncated]"),)
        stacks[stack] = stacks.get(stack, 0) + count
    return builder.build(Sampling(interval_ms=values.interval_ms), unit=values.unit)


def _number(text: str) -> int | None:
    return int(text) if re.fullmatch("[0-9]{1,18}", text) else None


def _pruned(places: list[_Place]) -> Stack:
    """As in pprof, frames are dropped only below one that is not, so that no stack is left empty."""
    stack: list[int] = []
    has_a_kept_caller = False
    for location, ends_a_stack, unpruned in places:
        if ends_a_stack and has_a_kept_caller:
            return tuple(stack) if location is None else (*stack, location)
        stack.append(unpruned if location is None else location)
        has_a_kept_caller = has_a_kept_caller or not ends_a_stack
    return tuple(stack)


def _mappings(builder: CaptureBuilder, message: Any, strings: list[str]) -> dict[int, _Mapping]:
    """Files of one name are one module, unless their build ids differ, or without those their paths."""
    with_lines = {entry.mapping_id for entry in message.location if entry.line}
    files = {}
    for mapping in message.mapping:
        path = strings[mapping.filename]
        if name := re.split(r"[\\/]", path)[-1]:
            files[mapping.id] = name.lower(), strings[mapping.build_id] or path.lower()
    builds = Counter(name for name, _ in set(files.values()))
    modules: dict[Module, int] = {}
    spellings: dict[str, str] = {}
    mappings = {}
    for mapping in (mapping for mapping in message.mapping if mapping.id in files):
        path, build_id = strings[mapping.filename], strings[mapping.build_id]
        name = re.split(r"[\\/]", path)[-1]
        module = Module(spellings.setdefault(name.lower(), name))
        is_to_be_named = False
        if _GNU_BUILD_ID.fullmatch(build_id):
            is_to_be_named = not mapping.has_functions and mapping.id not in with_lines
            addresses: Literal["file offset", "rva"] = "file offset" if is_to_be_named else "rva"
            module = module.as_recorded(build_id=build_id, path=path, addresses=addresses)
        elif builds[module.name.lower()] > 1:
            module = module._replace(checksum=zlib.crc32(files[mapping.id][1].encode()))
        if module not in modules:
            modules[module] = builder.separate_module(module)
        bias = mapping.file_offset - mapping.memory_start
        mappings[mapping.id] = _Mapping(name, modules[module], bias, is_to_be_named)
    return mappings


def _places(builder: CaptureBuilder, message: Any, strings: list[str], pruning: Pruning) -> dict[int, _Place]:
    """By the profile's location ids."""
    mappings = _mappings(builder, message, strings)
    functions = {function.id: function for function in message.function}
    places = {}
    for entry in message.location:
        mapping = mappings.get(entry.mapping_id)
        module, rva = (mapping.module, entry.address + mapping.bias) if mapping else (None, entry.address)
        frames, names = [], []
        for line in reversed(entry.line):
            function = functions[line.function_id]
            shown, symbol = strings[function.name], strings[function.system_name]
            if shown or symbol:
                index = builder.function(_function(shown, symbol, mapping.name if mapping else ""), module)
                frames.append(Frame(index, strings[function.filename], line.line))
                names.append(shown)
        if frames:
            location = Location(module, rva if entry.address and rva >= 0 else None, False)
            kept = pruning.kept(names)
            pruned = builder.named(location, frames[:kept]) if kept else None
            places[entry.id] = _Place(pruned, kept < len(frames), builder.named(location, frames))
        else:
            unnamed = _unnamed(builder, mapping, entry.address)
            places[entry.id] = _Place(unnamed, False, unnamed)
    return places


def _unnamed(builder: CaptureBuilder, mapping: _Mapping | None, address: int) -> int:
    """A caller's address lies within its call already, by the format's own rule."""
    if mapping is None or address + mapping.bias < 0:
        module, rva = builder.module("?"), address
    else:
        module, rva = mapping.module, address + mapping.bias
        if mapping.is_to_be_named:
            return builder.address(module, rva, is_return=False)
    function = builder.function(Function("", start=rva, kind="address"), module)
    return builder.named(Location(module, rva if address else None, False), [Frame(function)])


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
