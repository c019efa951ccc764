"""The Firefox Profiler's processed format, which samply and the viewer itself write."""

import re
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

from aps5conv.api import Capture, CaptureBuilder, Context, Location, Source, Stack
from aps5conv_plugins.inputs.json_profiles import checked, firefox_ours, gecko, pauses
from aps5conv_plugins.inputs.json_profiles import firefox_parts as parts
from aps5conv_plugins.inputs.json_profiles.firefox_tables import NEWEST, OLDEST, Tables, tables_of
from aps5conv_plugins.inputs.json_profiles.names import Definition, Names
from aps5conv_plugins.inputs.json_profiles.rows import Threads, interned
from aps5conv_plugins.inputs.json_profiles.tree import Budget

_ADDRESS = re.compile(r"0x[0-9a-fA-F]{1,16}")
# For a function's line it gives the first that a thread happened to be sampled on.
_PYTHONS_OWN = "Tachyon Sampling Profiler"


def read(root: Any, source: Source, context: Context) -> Capture:
    if "meta" not in root or "preprocessedProfileVersion" not in root["meta"]:
        return gecko.read(root, source, context)
    version = checked.number(root["meta"]["preprocessedProfileVersion"], "its version")
    if not OLDEST <= version <= NEWEST:
        problem = f"it is version {version} of the Firefox Profiler's format, and aps5conv reads {OLDEST} to {NEWEST}"
        if version < OLDEST:
            raise source.error(None, problem, "open it at profiler.firefox.com, and download it from there")
        raise source.error(None, problem, "upgrade aps5conv, or give the file that the recorder itself wrote")
    if root["meta"].get("importedFrom") == "aps5conv":
        return firefox_ours.read(root, source)

    sampled = [thread for thread in root["threads"] if thread["samples"]["stack"]]
    sampled = [thread for thread in sampled if not _is_a_processors_track(thread)] or sampled
    values = list(dict.fromkeys(parts.value_of(thread, source) for thread in sampled)) or ["samples"]
    value = source.choose_value(values, values[0])
    sampled = [thread for thread in sampled if parts.value_of(thread, source) == value]
    builder = CaptureBuilder()
    threads, tables = Threads(builder), tables_of(root, sampled, Budget(source))
    stacks = _Stacks(builder, root["libs"], tables, has_first_lines=root["meta"].get("importedFrom") != _PYTHONS_OWN)
    never_waits = all(map(_ran_for_every_sample, sampled))
    tracks = []
    for entry, own_tables in zip(sampled, tables, strict=True):
        name, process = checked.text(entry.get("name")), checked.text(entry.get("processName"))
        thread, samples = threads.new(_id(entry.get("tid")), name, _id(entry.get("pid")), process), entry["samples"]
        thread.never_waits = never_waits
        stack_ids, nodes = interned(samples["stack"])
        own_stacks = stacks.of(own_tables, nodes)
        times, weights = parts.times_of(samples), parts.weights_in(samples, source)
        tracks.append(parts.Track(thread, times, stack_ids, own_stacks, weights, parts.is_from_firefox(samples)))
    parts.note_empty_stacks(tracks, source, context)
    columns = [entry["samples"] for entry in sampled]
    if value == "samples" and pauses.are_recorded(tracks, columns):
        tracks = [part for track, own in zip(tracks, columns, strict=True) for part in pauses.split(track, own)]
    return parts.capture_of(threads, tracks, value, root["meta"], context)


class _Stacks:
    def __init__(
        self, builder: CaptureBuilder, libs: list[Any], tables: Sequence[Tables], has_first_lines: bool
    ) -> None:
        self._builder, self._has_first_lines = builder, has_first_lines
        libraries = parts.Libraries(builder)
        self._module = cache(lambda lib: None if lib is None else libraries.module(checked.item(libs, lib, "library")))
        self._definitions = {each: self._definitions_in(each) for each in dict.fromkeys(tables)}
        self._names = Names(builder, (each for own in self._definitions.values() for each in own))
        self._callers = {each: cache(partial(self._new_location, each, is_caller=True)) for each in self._definitions}
        self._leaf = cache(partial(self._new_location, is_caller=False))
        self._stack = cache(self._new_stack)

    def of(self, tables: Tables, nodes: list[Any]) -> list[Stack]:
        """Threads that share a stack share its tuple, which the budget relies on."""
        return [self._stack(tables, frames) if frames else () for frames in tables.stacks(nodes)]

    def _new_stack(self, tables: Tables, frames: Stack) -> Stack:
        *callers, leaf = tables.grouped(frames)
        return (*map(self._callers[tables], callers), self._leaf(tables, leaf))

    def _definitions_in(self, tables: Tables) -> list[Definition]:
        """For each frame."""
        definitions = []
        for frame in tables.frames:
            name, file, first_line, column, _ = tables.functions[frame.function]
            name = parts.without_source_index(name) or "(anonymous)"
            first_line = first_line if self._has_first_lines else 0
            definitions.append(Definition(name, file, first_line, column, self._module(frame.lib)))
        return definitions

    def _new_location(self, tables: Tables, group: Stack, is_caller: bool) -> int:
        definitions, frame = self._definitions[tables], tables.frames[group[0]]
        host = definitions[group[0]]
        if _ADDRESS.fullmatch(host.name):
            if host.module is None or frame.address is None:
                return self._builder.address(self._builder.module("?"), int(host.name, 16), False)
            # The file has moved a caller's address back into its call, which naming will do again.
            return self._builder.address(host.module, frame.address + 1 if is_caller else frame.address, is_caller)
        if len(group) == 1:
            return self._names.location(host, frame.line)
        frames = [self._names.frame(definitions[index], tables.frames[index].line) for index in group]
        return self._builder.named(Location(host.module, None, False), frames)


def _is_a_processors_track(thread: Any) -> bool:
    """With `--per-cpu-threads`, samply lists each sample twice more: for its processor, and for all of them."""
    return thread.get("processName") == "CPU" and thread.get("pid") in (0, "0")


def _id(value: Any) -> Any:
    """samply writes `412.1` for the second user of an id."""
    return value.partition(".")[0] if isinstance(value, str) else value


def _ran_for_every_sample(thread: Any) -> bool:
    """A recorder that samples waiting threads too says of those samples that they used no processor time."""
    used = thread["samples"].get("threadCPUDelta")
    return bool(used) and all(used[1:])
