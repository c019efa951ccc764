"""pprof's format. A comment holds what it has no field for, so that aps5conv can read the profile back exactly."""

import re
from collections.abc import Iterator
from dataclasses import asdict
from functools import cache
from itertools import islice
from typing import Any

from aps5conv.api import Context, Error, Frame, Module, ModuleReport, Profile, Stack, Thread, Unit
from aps5conv_plugins import pprof_format, pprof_time
from aps5conv_plugins.outputs.tables import Strings
from aps5conv_plugins.outputs.viewers.wire import LengthPrefixes, number_tag, varint, varints
from aps5conv_plugins.pprof_format import Extras

# Messages of one type concatenate into one, so the profile is written in parts that stay small in memory.
_ROWS_A_PART = 10_000
_MAPPING_SPACING = 1 << 32
_64_BITS = (1 << 64) - 1
_SAMPLE, _LOCATION = LengthPrefixes(2), LengthPrefixes(4)  # Fields of Profile.
_LOCATION_IDS = LengthPrefixes(1)  # A field of Sample.
_ID, _MAPPING_ID, _ADDRESS, _LINE = number_tag(1), number_tag(2), number_tag(3), LengthPrefixes(4)  # Of Location.
_FUNCTION_ID, _LINE_NUMBER = number_tag(1), number_tag(2)  # Of Line.
_LARGEST_VALUE = (1 << 63) - 1
_THREAD_FIELDS = ("id", "name", "source", "total", "is_flat", "is_partial", "captured", "ticks")
_RECORDED_THREAD_FIELDS = ("pid", "process", "never_waits", "ticks_a_second")
_ORIGIN_FIELDS = ("ending", "is_cut_off", "lacks_samples", "omits", "for_stacks")
_LIBRARY = re.compile(r"\.(?:dll|s?prx|sys|drv|so)\b", re.I)


def write(profile: Profile, context: Context) -> Iterator[bytes]:
    return _Writer(profile).parts()


class _Writer:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._new_part = pprof_format.profile_class()
        self._scratch = self._new_part()
        self._ids = varints(len(profile.locations))
        self._strings = Strings({"": 0})
        self._has_inclusive = profile.is_flat and profile.has_inclusive
        self._period = round((profile.sampling.interval_ms or 0) * 1e6)
        self._time_name = "cpu" if all(thread.never_waits for thread in profile.threads) else "wall"
        if profile.total * self._period > _LARGEST_VALUE:
            raise Error("the wall time is too long for pprof's 64 bits", "check --interval")
        used = {function.module for function in profile.functions if function.module}
        # pprof takes the first mapping for the program, and warns if there is none.
        self._modules = sorted(used | profile.reports.keys(), key=_program_first) or [
            Module(profile.title or "profile")
        ]
        self._mapping_ids = {module: index for index, module in enumerate(self._modules, 1)}
        self._function_ids: dict[tuple[int, str], int] = {}
        self._sample_count = 0
        self._sample_of: dict[Stack, int] = {}
        """For the stacks that have times, the index of a sample."""
        self._has_frame_time = any(map(profile.frame_ms_a_sample, profile.threads))

    def parts(self) -> Iterator[bytes]:
        head = self._new_part()
        types = [_value_type(self._profile.unit)]
        if self._has_inclusive:
            types.append(("inclusive", types[0][1]))
        if self._period:
            types.append((self._time_name, "nanoseconds"))
        if self._has_frame_time:
            types.append(("per_frame", "nanoseconds"))
        for name, unit in types:
            head.sample_type.add(type=self._strings[name], unit=self._strings[unit])
        yield head.SerializeToString()
        for thread, label in zip(self._profile.threads, self._profile.thread_labels(), strict=True):
            yield from _in_chunks(self._samples(thread, label))
        yield from _in_chunks(self._locations())
        yield self._tables().SerializeToString()

    def _samples(self, thread: Thread, label: str) -> Iterator[bytes]:
        strings, ids, period = self._strings, self._ids, self._period
        frame_ns_a_sample = (self._profile.frame_ms_a_sample(thread) or 0) * 1e6
        is_timed = thread.times is not None

        @cache
        def values_and_labels(own: int, inclusive: int, state: str) -> bytes:
            sample = self._scratch.sample.add(value=[own])
            if self._has_inclusive:
                sample.value.append(inclusive)
            if period:
                sample.value.append(own * period)
            if self._has_frame_time:
                sample.value.append(round(own * frame_ns_a_sample))
            sample.label.add(key=strings["thread"], str=strings[label])
            if thread.id is not None:
                sample.label.add(key=strings["tid"], str=strings[str(thread.id)])
            if thread.pid is not None:
                sample.label.add(key=strings["pid"], str=strings[str(thread.pid)])
            if thread.process:
                sample.label.add(key=strings["process"], str=strings[thread.process])
            if state:
                sample.label.add(key=strings["state"], str=strings[state])
            return bytes(sample.SerializeToString())

        callers: Stack = ()
        caller_ids = b""
        index = self._sample_count
        for stack, own, inclusive, state in _rows(thread, self._has_inclusive):
            if stack[:-1] != callers:  # Neighbours often differ only in their leaf.
                callers = stack[:-1]
                caller_ids = b"".join([ids[location] for location in callers[::-1]])
            location_ids = ids[stack[-1]] + caller_ids
            sample = _LOCATION_IDS[len(location_ids)] + location_ids + values_and_labels(own, inclusive, state)
            yield _SAMPLE[len(sample)] + sample
            if is_timed:
                self._sample_of[stack] = index
            index += 1
        self._sample_count = index

    def _locations(self) -> Iterator[bytes]:
        profile = self._profile
        templates = {frames: self._template(frames) for frames in sorted(set(profile.frames) - {()})}
        for location_id, (_, rva, _), frames in zip(self._ids, profile.locations, profile.frames, strict=True):
            if frames:
                template, base = templates[frames]
                address = varint((base + rva) & _64_BITS) if base and rva is not None else b"\0"
                location = b"".join((template, location_id, _ADDRESS, address))
                yield _LOCATION[len(location)] + location

    def _template(self, frames: tuple[Frame, ...]) -> tuple[bytes, int]:
        """What the locations with these frames begin with, up to their ids; and their mapping's address."""
        module = self._profile.functions[frames[0].function].module
        mapping_id = self._mapping_ids[module] if module else 0
        fields = [_MAPPING_ID, varint(mapping_id)] if mapping_id else []
        for function, file, number in reversed(frames):
            line = _FUNCTION_ID + varint(self._function_ids.setdefault((function, file), len(self._function_ids) + 1))
            if number:
                line += _LINE_NUMBER + varint(number & _64_BITS)
            fields += _LINE[len(line)], line
        return b"".join(fields) + _ID, mapping_id * _MAPPING_SPACING

    def _tables(self) -> Any:
        profile, strings, part = self._profile, self._strings, self._new_part()
        for module, index in self._mapping_ids.items():
            start = index * _MAPPING_SPACING
            size = min(module.identity.size, _MAPPING_SPACING) if module.identity else _MAPPING_SPACING
            flags = dict.fromkeys(("has_functions", "has_filenames", "has_line_numbers", "has_inline_frames"), True)
            names = {"filename": strings[module.name], "build_id": strings[_build_id(module)]}
            part.mapping.add(id=index, memory_start=start, memory_limit=start + size, **names, **flags)
        shown, facts = profile.viewer_names(), []
        for (index, file), function_id in self._function_ids.items():
            function, name = profile.functions[index], shown[index]
            symbol = function.symbol if function.symbol != name and function.symbol.isprintable() else ""
            part.function.add(id=function_id, name=strings[name], system_name=strings[symbol], filename=strings[file])
            mapping_id = self._mapping_ids[function.module] if function.module else 0
            is_qualified = function.module is not None and name.startswith(f"{function.module.name}!")
            facts.append(
                [mapping_id, function.start, function.kind, is_qualified and name != function.name, *function.aliases]
            )
        names_in_order = [shown[index] for index, _ in self._function_ids] + [module.name for module in self._modules]
        own_total = sum(sum(thread.stacks.values()) for thread in profile.threads)
        comment = pprof_format.as_comment(self._extras(facts), self._sample_count, own_total, names_in_order)
        part.comment.append(strings[comment])
        part.default_sample_type = strings[_value_type(profile.unit)[0]]
        if self._period:
            part.period = self._period
            part.period_type.type, part.period_type.unit = strings[self._time_name], strings["nanoseconds"]
        part.string_table.extend(strings)
        return part

    def _returns(self) -> list[int]:
        locations, frames = self._profile.locations, self._profile.frames
        return [index + 1 for index, location in enumerate(locations) if location.is_return and frames[index]]

    def _extras(self, functions: list[Any]) -> Extras:
        profile = self._profile
        return {
            "modules": [_module_facts(module, profile.reports.get(module)) for module in self._modules],
            "functions": functions,
            "threads": {
                label: {field: getattr(thread, field) for field in (*_THREAD_FIELDS, *_RECORDED_THREAD_FIELDS)}
                for label, thread in zip(profile.thread_labels(), profile.threads, strict=True)
            },
            "has_inclusive": self._has_inclusive,
            "sampling": asdict(profile.sampling),
            "grouping": profile.grouping,
            "returns": self._returns(),
            "guessed_callers": sorted(index + 1 for index in profile.guessed_callers),
            "origin": {field: getattr(profile.origin, field) for field in _ORIGIN_FIELDS},
            "time": pprof_time.encode(profile, self._sample_of),
            "unit": asdict(profile.unit),
            "recorded": [{"build_id": module.build_id, "addresses": module.addresses} for module in self._modules],
        }


def _in_chunks(rows: Iterator[bytes]) -> Iterator[bytes]:
    while chunk := b"".join(islice(rows, _ROWS_A_PART)):
        yield chunk


def _rows(thread: Thread, has_inclusive: bool) -> Iterator[tuple[Stack, int, int, str]]:
    """Each sample's stack, self count, inclusive count, and its state unless it works."""
    parts = [(state, part) for state, part in (("waiting", thread.waiting), ("undecided", thread.undecided)) if part]
    leaves_to_ask = {stack[-1] for _, part in parts for stack in part}  # It is slow to look up every whole stack.
    for stack, count in thread.stacks.items():
        if stack[-1] in leaves_to_ask:
            for state, part in parts:
                if in_state := part.get(stack):
                    yield stack, in_state, in_state, state
                    count -= in_state
        if count:
            yield stack, count, count, ""
    if has_inclusive and thread.returns:
        for location, count in thread.returns.items():
            yield (location,), 0, count, ""


def _value_type(unit: Unit) -> tuple[str, str]:
    """pprof's values are whole, so weights with fractions are given in the last decimal's unit."""
    if unit.decimals:
        return unit.of or "weight", f"x{10**-unit.decimals:g}"
    if unit.name == "samples":
        return "samples" if unit.is_time else unit.of, "count"
    return unit.of or {"nanoseconds": "time", "bytes": "space"}.get(unit.name, unit.name), unit.name


def _program_first(module: Module) -> tuple[bool, bool, str]:
    return module.name == "?", bool(_LIBRARY.search(module.name)), str(module)


def _module_facts(module: Module, report: ModuleReport | None) -> list[Any]:
    """Without paths, which a file that is passed around should not give away."""
    if report is None:
        return [module.records, None, module.checksum]
    in_version_1 = [module.records, report.status, module.checksum, report.has_symbols, list(report.failures)]
    return [*in_version_1, report.is_guest, report.calls_checked, report.calls_missed]


def _build_id(module: Module) -> str:
    if module.build_id:
        return module.build_id
    return f"{module.identity.timestamp or 0:08x}{module.identity.size:x}" if module.identity else ""
